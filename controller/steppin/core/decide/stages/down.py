"""Judges a version that may have no pod and no traffic. `admission.start` says how that is done."""

from steppin.core.argo.routing import stable_carries
from steppin.core.argo.traffic import weight_at
from steppin.core.decide.actions import TAKE_DOWN, PatchStatus, Situation, Verdict, lift_our_hold
from steppin.core.decide.share import behind_the_canary
from steppin.core.pin.limit import DOWN, START
from steppin.core.pin.reasons import Reason


def judge_down(at: Situation) -> Verdict | None:
    """For a release in flight. None if it is up, and may be."""
    status = at.status
    if status.kept_down and at.limit >= START:
        if _would_skip_the_pause(at):
            return Verdict(Reason.TRAVELLING, "It will start again once its pods have gone.")
        return Verdict(Reason.TRAVELLING, "Starting the release.", lift_our_hold(at.observed))
    if status.kept_down:
        return _kept_down(at)
    # Half a commit may only seem to disown a version, so that switches no traffic back.
    keeps_traffic = status.switched and not at.observed.intent.approved
    if at.limit != DOWN or status.promote_full or keeps_traffic:
        return None
    if _would_inherit_the_weight(at):
        message = (
            "Git allows this version no traffic, and it gets none. The last release keeps its "
            "share until the stable pods are back, and then this version's pods go."
        )
        return Verdict(Reason.STABLE_PODS_UNAVAILABLE, message)
    message = "Taking the version's pods and traffic away"
    action = PatchStatus(TAKE_DOWN, "SteppingBack", message, loosens=False)
    return Verdict(Reason.TRAVELLING, f"{message}.", action)


def _kept_down(at: Situation) -> Verdict:
    status, new, canary = at.status, at.observed.new, at.observed.rollout.canary
    pods = bool(new and new.pods)
    serves = bool(status.router_weight) or (pods and canary is not None and not canary.has_router)
    message = "It has no traffic." if pods else "It has no pods and no traffic."
    return Verdict(
        Reason.TRAVELLING,
        "The canary's traffic is being taken away." if serves else message,
        awaits_argo=serves or not status.fault("RolloutAborted"),
        at_pin=True,
    )


def _would_inherit_the_weight(at: Situation) -> bool:
    """Under `dynamicStableScale`, an aborted version has pods for what the stable ones lack."""
    observed, canary, stable = at.observed, at.observed.rollout.canary, at.observed.stable
    if not (canary and canary.dynamic_stable_scale and stable and at.status.router_weight):
        return False
    carried = stable_carries(canary, observed.rollout.spec.replicas, stable, weight_at(canary, 0))
    return not carried and behind_the_canary(observed) != at.status.current_pod_hash


def _would_skip_the_pause(at: Situation) -> bool:
    """Argo switches at once to pods that have a deadline, and only a pin would refuse it that."""
    observed, new = at.observed, at.observed.new
    unguarded = observed.rollout.blue_green is not None and not observed.intent.pin.is_set
    return unguarded and new is not None and bool(new.wanted and new.deadline)
