"""Judges a Rollout whose version is the stable one."""

from steppin.core.decide.actions import PatchStatus, Situation, Verdict, expedite, lift_our_hold
from steppin.core.decide.overrides import story_of
from steppin.core.decide.shortage import traffic_left_behind
from steppin.core.decide.stages.bluegreen import hold_at_promote, kept_version
from steppin.core.pin.reasons import Reason
from steppin.core.pin.rolloutpin import ReleaseKind

_NEXT_TIME = "The pin applies to the next release."
# An analysis may fail before a revert is expedited. Argo then aborts the finished Rollout again on
# every pass, for as long as its status names that run.
_FORGET_FAILURE = PatchStatus(
    {
        "abort": None,
        "abortedAt": None,
        "blueGreen": {
            "prePromotionAnalysisRunStatus": None,
            "postPromotionAnalysisRunStatus": None,
        },
    },
    "RollingBack",
    "Cleared an abort that the revert has overtaken",
)


def rolled_back(at: Situation) -> bool:
    last = at.record.history[-1]
    return last.pod_template_hash != at.status.stable_rs or last.kind is ReleaseKind.ROLLBACK


def judge_finished(at: Situation) -> Verdict:
    observed, status = at.observed, at.status
    if leftover := lift_our_hold(observed):
        return Verdict(Reason.TRAVELLING, "Going to the end.", leftover)
    if status.abort:
        return Verdict(Reason.ROLLING_BACK, "Returned to the stable version.", _FORGET_FAILURE)
    if status.fault("RolloutAborted"):
        message = "Waiting for Argo Rollouts to withdraw its abort."
        return Verdict(Reason.WAITING_FOR_ARGO, message, awaits_argo=True)
    if observed.rollout.blue_green and status.blue_green.active_selector not in (
        "",
        status.stable_rs,
    ):
        # After a revert between the switch and the end, Argo would ask for approval to go back.
        return expedite(at, Reason.ROLLING_BACK, "Switching traffic back to the stable version")
    if old := kept_version(at):
        return hold_at_promote(at, old)
    if not _serves_alone(at):
        return traffic_left_behind(at) or Verdict(
            Reason.WAITING_FOR_PODS,
            "Waiting for the stable version's pods and traffic.",
            awaits_argo=observed.new_pods_steady,
        )
    if observed.rollout.blue_green and at.limit.finishes and observed.leftovers:
        return Verdict(Reason.SCALING_DOWN, "Traffic has switched; the old pods are draining.")
    return _how_it_ended(at)


def _serves_alone(at: Situation) -> bool:
    observed, status = at.observed, at.status
    if observed.new is None or not observed.new.runs(observed.rollout.spec.replicas):
        return False
    if observed.rollout.blue_green:
        return status.blue_green.active_selector == status.stable_rs
    canary, weights = observed.rollout.canary, status.canary.weights
    if canary is None or canary.traffic_routing is None:
        return not observed.leftovers
    if weights is None:
        return True
    # A weight of 0 may be from before the Services changed sides.
    behind = {weights.canary.pod_template_hash, weights.stable.pod_template_hash}
    return weights.canary.weight == 0 and behind <= {"", status.stable_rs}


def _how_it_ended(at: Situation) -> Verdict:
    last = at.record.history[-1]
    if rolled_back(at):
        return Verdict(Reason.ROLLED_BACK, "Rolled back. The earlier version has all the traffic.")
    if at.limit.finishes:
        return Verdict(Reason.FINISHED, "The release has finished.")
    if last.kind is ReleaseKind.FIRST_DEPLOY:
        message = f"Argo runs no steps on a first deploy, so the pin was not applied. {_NEXT_TIME}"
        return Verdict(Reason.FIRST_DEPLOY, message)
    if last.kind is ReleaseKind.OVERRIDDEN:
        return Verdict(Reason.PIN_OVERRIDDEN, f"{story_of(last)} {_NEXT_TIME}")
    return Verdict(Reason.FINISHED, f"The release has finished. {_NEXT_TIME}")
