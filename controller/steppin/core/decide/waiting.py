"""How long a release has stood still, and when that has become a stall.

Argo keeps no progress deadline during a hold, and none where a router makes it give up each pass.
"""

from dataclasses import replace
from datetime import datetime

from steppin.core.decide.actions import Situation, Verdict, Waiting
from steppin.core.model import digest
from steppin.core.pin.reasons import Reason
from steppin.core.routers.table import needs_every_pod

_OPEN_ENDED = (
    Reason.TRAVELLING,
    Reason.WAITING_FOR_ARGO,
    Reason.WAITING_FOR_PODS,
    Reason.ROLLING_BACK,
    Reason.FULL_PROMOTION,
)


def waited(at: Situation, state: object) -> tuple[Waiting, float]:
    """Since when the release has been in this state, and for how many seconds."""
    record, key = at.record, digest(state)
    since = record.waiting_since if record.waiting_for == key else None
    since = since or record.new_pods_unavailable_since  # As earlier versions stored such a wait.
    began = datetime.fromisoformat(since) if since else at.now
    return Waiting(key, began), (at.now - began).total_seconds()


def within_deadline(at: Situation, verdict: Verdict) -> Verdict:
    observed, status = at.observed, at.status
    short = [each.name for each in observed.replica_sets if each.available < each.wanted]
    # A pause or an analysis has an end of its own, unless Argo cannot get as far as noting it.
    unnoted = verdict.reason is Reason.ANALYSING and short and needs_every_pod(observed.rollout)
    overdue = verdict.reason in (Reason.TIMED_PAUSE, Reason.ANALYSING) and verdict.awaits_argo
    timed = verdict.waiting or verdict.old_pods_unavailable_since
    if verdict.action or timed or not (verdict.reason in _OPEN_ENDED or overdue or unnoted):
        return verdict
    pods = observed.new and observed.new.available
    place = status.current_pod_hash, status.stable_rs, status.current_step_index, at.limit
    waiting, seconds = waited(at, (observed.template.digest, place, pods))
    deadline = observed.rollout.spec.progress_deadline_seconds
    if seconds < deadline:
        left = min(deadline - seconds, verdict.recheck_in or deadline)
        return replace(verdict, recheck_in=left, waiting=waiting)
    cause = f"{short[-1]} lacks pods. Look at those" if short else "Look at Argo's log"
    message = f"{verdict.message} Nothing has moved for over {deadline}s. {cause}, or revert."
    return replace(verdict, reason=Reason.DEADLINE_EXCEEDED, message=message, waiting=waiting)
