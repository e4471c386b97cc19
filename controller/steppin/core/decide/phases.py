"""The one decision: from what is known of a Rollout, the next write and the status to report."""

from dataclasses import dataclass, replace
from datetime import datetime

from steppin.core import keys
from steppin.core.decide import history
from steppin.core.decide.actions import (
    Action,
    SetClearance,
    SetMarker,
    Situation,
    Verdict,
    lift_our_hold,
)
from steppin.core.decide.approvals import due_clearance, end_approval_at_abort
from steppin.core.decide.misrouting import judge_routing
from steppin.core.decide.observed import Observed
from steppin.core.decide.precedence import as_reported, leave_to_argo
from steppin.core.decide.progress import judge_progress, wait_for_argo
from steppin.core.decide.rollback import is_returning
from steppin.core.decide.settling import MarkerPlan, plan_marker
from steppin.core.decide.stages.bluegreen import (
    give_deadline_back,
    keep_old_pods,
    withdraw_promotion,
)
from steppin.core.decide.status import describe
from steppin.core.decide.waiting import within_deadline
from steppin.core.pin.limit import END
from steppin.core.pin.reasons import Reason, State
from steppin.core.pin.rolloutpin import RolloutPinStatus


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    record: RolloutPinStatus
    """The new status, but for its conditions: see `status.to_store`."""
    needs_record: bool
    """False while the Rollout is Argo's alone, and so gets no RolloutPin made for it."""
    record_first: bool = False
    """The action must wait until the record is stored, or a crash could reuse an approval."""


def decide(observed: Observed, stored: RolloutPinStatus, now: datetime) -> Decision:
    """Asks for one write at most. Carry it out, and decide again."""
    versions, on_template = _follow_argo(observed, stored, now)
    written = observed.clearance
    if on_template:  # The clearance follows from the history, so go by the one that is due.
        observed = observed.with_clearance(due_clearance(observed, versions))
    if observed.rollout.suspended:
        return _stand_aside(observed, versions, on_template, now)

    marker_plan = plan_marker(observed, versions, on_template)
    record = history.track_pin(observed, versions, marker_plan, now) if on_template else versions
    at = Situation(observed, record, observed.limit, now)

    progress = judge_progress(at, stored) if on_template else wait_for_argo(observed)
    pinned = _is_ours(at)
    if pinned:
        verdict = within_deadline(at, judge_routing(at, as_reported(progress, at, marker_plan)))
    else:
        verdict = leave_to_argo(progress, at)

    action = _choose_write(at, marker_plan, verdict, on_template)
    clears = observed.clearance != written and not _cannot_wait(action, progress)
    record_first = clears and pinned and record.history != stored.history
    if (
        record_first and action and verdict.reason.state is State.READY
    ):  # That write is yet to come.
        verdict = Verdict(Reason.SETTLING, "Noting the latest commit.")
    if clears:
        action = SetClearance(observed.clearance.text if observed.clearance else None)
    return Decision(
        replace(verdict, action=action),
        describe(at, on_template, replace(progress, waiting=verdict.waiting)),
        needs_record=pinned or _had_a_pin(record) or bool(observed.intent.pin.retry),
        record_first=record_first,
    )


def _follow_argo(
    observed: Observed, stored: RolloutPinStatus, now: datetime
) -> tuple[RolloutPinStatus, bool]:
    """The history with the versions that Argo now has, and whether it is on Git's template."""
    recalled = history.recall(observed, stored, now)
    on_template = observed.on_template(recalled)
    record = history.track_versions(observed, recalled, on_template, now)
    if on_template and not observed.rollout.suspended:
        record = history.note_token(observed, record, stored)
        record = end_approval_at_abort(observed, record, stored)
    return record, on_template


def _stand_aside(
    observed: Observed, record: RolloutPinStatus, on_template: bool, now: datetime
) -> Decision:
    at = Situation(observed, history.close_suspended(observed, record, now), END, now)
    verdict = Verdict(
        Reason.SUSPENDED,
        f"Suspended: no pin is enforced. Remove the {keys.SUSPEND} annotation to end this.",
        lift_our_hold(observed) or give_deadline_back(at),
    )
    return Decision(verdict, describe(at, on_template), observed.intent.pin.is_set)


def _is_ours(at: Situation) -> bool:
    """A release in flight is Argo's again once its pin has gone. Kept pods are still ours."""
    return (
        at.observed.pinned
        or (_had_a_pin(at.record) and not at.status.in_flight)
        or is_returning(at.observed, at.record, at.status.current_pod_hash)
    )


def _had_a_pin(record: RolloutPinStatus) -> bool:
    return bool(record.open_release and record.open_release.pins)


def _choose_write(
    at: Situation, marker_plan: MarkerPlan, verdict: Verdict, on_template: bool
) -> Action | None:
    """What the webhooks go by comes first, then the release, and last the old pods."""
    action = _marker_action(at.observed, marker_plan) or withdraw_promotion(at) or verdict.action
    if action or not on_template:
        return action
    return keep_old_pods(at) or give_deadline_back(at)


def _cannot_wait(action: Action | None, progress: Verdict) -> bool:
    """Only what tightens, and the way out, come before the clearance."""
    return action is not None and (not action.loosens or progress.reason is Reason.ROLLING_BACK)


def _marker_action(observed: Observed, plan: MarkerPlan) -> Action | None:
    # With no workload there are no images to judge, and a marker made now would say so wrongly.
    lacks_workload = observed.rollout.spec.workload_ref and not observed.workload
    if plan.marker == observed.marker or lacks_workload:
        return None
    return SetMarker(plan.marker.text if plan.marker else None, plan.loosens)
