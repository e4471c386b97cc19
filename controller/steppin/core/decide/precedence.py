"""Which of several true things about a release is the one to report."""

from dataclasses import replace

from steppin.core.decide.actions import Situation, Verdict, lift_our_hold
from steppin.core.decide.approvals import awaits_rest_of_commit
from steppin.core.decide.overrides import story_of
from steppin.core.decide.settling import MarkerPlan
from steppin.core.pin.approval import ApprovalState
from steppin.core.pin.reasons import Reason, State

_PAST_ANALYSES = (Reason.ROLLING_BACK, Reason.WAITING_FOR_ARGO, Reason.ABORTED)
_LIKE_HALF_A_COMMIT = (
    Reason.IMAGES_NOT_APPROVED,
    Reason.TEMPLATE_NOT_APPROVED,
    Reason.ABORTED_BEFORE,
    Reason.INSIDE_ROLLBACK_WINDOW,
    Reason.CANNOT_STEP_BACK,
)


def as_reported(verdict: Verdict, at: Situation, plan: MarkerPlan) -> Verdict:
    """What needs a person comes before how far the release has got."""
    observed = at.observed
    returning = verdict.reason is Reason.ROLLING_BACK
    if blocked := _blocked(verdict, at):
        # Neither is ours to clear. A tighter pin still counts.
        tightens = verdict.action is not None and not verdict.action.loosens
        verdict = replace(blocked, action=verdict.action if tightens else None)
    if problem := _problem(verdict, at, returning):
        awaits_argo = verdict.awaits_argo and problem[0] is not Reason.INVALID_ROLLOUT
        return replace(verdict, reason=problem[0], message=problem[1], awaits_argo=awaits_argo)
    if returning or verdict.reason is Reason.WAITING_FOR_ARGO:
        return verdict

    if verdict.at_pin and not observed.intent.approved:
        missing = [
            i for i in observed.intent.pin.for_images or () if i not in observed.template.images
        ]
        message = (
            f"{verdict.message} The pin is for {', '.join(missing)}, and the template has "
            f"{', '.join(observed.template.images)}. To approve this release, run "
            f"`steppin promote {observed.rollout.full_name}`."
        )
        verdict = replace(verdict, reason=Reason.IMAGES_NOT_APPROVED, message=message)
    return _settling(_held_back(verdict, at), at, plan)


def _held_back(verdict: Verdict, at: Situation) -> Verdict:
    """Says why a release does not go as far as Git seems to ask."""
    observed, intent = at.observed, at.observed.intent
    if not at.status.in_flight or at.status.promote_full or verdict.reason.state is State.STALLED:
        return verdict
    name = observed.rollout.full_name
    if intent.skips_unasked and observed.new:
        retry = f"run `steppin retry {name}` and " * intent.aborted_before
        message = (
            f"{verdict.message} steppin has not seen this version finish, and inside "
            "rollbackWindow Argo would skip its steps. Roll it back. To release it step by "
            f"step instead, {retry}have Argo make its ReplicaSet again: kubectl delete replicaset "
            f"{observed.new.name} -n {observed.rollout.metadata.namespace}"
        )
        return replace(verdict, reason=Reason.INSIDE_ROLLBACK_WINDOW, message=message)
    if intent.aborted_before:
        message = (
            f"{verdict.message} This version was aborted before. Roll it back, or run "
            f"`steppin retry {name}` to try it again."
        )
        return replace(verdict, reason=Reason.ABORTED_BEFORE, message=message)
    approval = intent.written.approved
    if approval and intent.approval is ApprovalState.TEMPLATE_NOT_APPROVED:
        message = (
            f"The approval is for the template {approval.template}, which this Rollout has never "
            f"had. It has {observed.template.id}, so it stops at {intent.pin.label}. Run "
            f"`steppin promote {name}` again, with --live if the cluster edits templates."
        )
        return replace(verdict, reason=Reason.TEMPLATE_NOT_APPROVED, message=message)
    if verdict.at_pin and intent.approval is ApprovalState.USED:
        ended = at.record.open_release and at.record.open_release.ended_approvals
        cause = "The abort has ended" if ended else "An earlier release has used"
        remark = f"{cause} the approval; `steppin retry {name}` renews it."
        return replace(verdict, message=f"{verdict.message} {remark}")
    return verdict


def _blocked(verdict: Verdict, at: Situation) -> Verdict | None:
    finished = not at.status.in_flight and verdict.reason.state is State.READY
    if at.observed.rollout.spec.paused and not finished and verdict.reason is not Reason.ABORTED:
        return Verdict(Reason.PAUSED_BY_HAND, "spec.paused is true. Set it to false to go on.")
    if at.status.inconclusive and verdict.reason not in _PAST_ANALYSES:
        return Verdict(
            Reason.INCONCLUSIVE,
            "An analysis or experiment was inconclusive, and no pin overrules that. Judge it, "
            "then promote or abort the Rollout, or revert the release.",
        )
    return None


def _problem(verdict: Verdict, at: Situation, returning: bool) -> tuple[Reason, str] | None:
    observed = at.observed
    if observed.intent.error and not returning:
        if verdict.reason is Reason.PIN_OVERRIDDEN:
            return Reason.INVALID_PIN, f"{story_of(at.record.history[-1])} {observed.intent.error}"
        return Reason.INVALID_PIN, observed.intent.error
    if fault := at.status.fault("InvalidSpec"):
        return Reason.INVALID_ROLLOUT, f"Argo Rollouts refuses the spec: {fault.message}"
    if observed.gate_problem:
        return Reason.GATE_UNAVAILABLE, observed.gate_problem
    fault = at.status.fault("ProgressDeadlineExceeded")
    waiting = verdict.reason.state is State.RECONCILING
    if fault and waiting and verdict.reason is not Reason.WAITING_FOR_ARGO:
        return Reason.DEADLINE_EXCEEDED, f"{fault.message} Look at its pods, or revert."
    return None


def _settling(verdict: Verdict, at: Situation, plan: MarkerPlan) -> Verdict:
    observed = at.observed
    # Once one of these has been reported, a restart must not undo that.
    half_a_commit = awaits_rest_of_commit(observed, at.record) or (
        verdict.reason in _LIKE_HALF_A_COMMIT
        and observed.arrives_apart
        and not observed.settled
        and not (at.record.ready and at.record.ready.reason == verdict.reason)
    )
    if not (plan.waiting or half_a_commit):
        return verdict
    left = max(observed.settle_seconds - observed.quiet_seconds, 0)
    verdict = replace(verdict, recheck_in=min(left, verdict.recheck_in or left))
    if verdict.reason.state is State.STALLED and not half_a_commit:
        return verdict
    message = (
        f"Waiting {observed.settle_seconds:g}s, in case more of the same commit is on its way."
    )
    return replace(verdict, reason=Reason.SETTLING, message=message)


def leave_to_argo(verdict: Verdict, at: Situation) -> Verdict:
    cleanup = lift_our_hold(at.observed)
    if at.status.abort and verdict.reason is not Reason.WAITING_FOR_ARGO:  # A retry needs no pin.
        return replace(verdict, awaits_argo=False)
    if verdict.reason.state is State.READY:
        return Verdict(verdict.reason, verdict.message, cleanup)
    if not at.status.in_flight:
        return Verdict(verdict.reason, verdict.message, cleanup, verdict.recheck_in)
    message = "This release has no pin, so it is Argo's alone."
    recheck_in = verdict.recheck_in if verdict.reason is Reason.WAITING_FOR_ARGO else None
    # Argo may have missed the write that lifted our hold.
    release = at.record.open_release
    awaits_argo = verdict.awaits_argo and bool(release and release.pins)
    return Verdict(Reason.UNPINNED, message, cleanup, recheck_in, awaits_argo)
