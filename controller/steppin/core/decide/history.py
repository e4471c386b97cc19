"""What a RolloutPin's status remembers: the releases, the stable versions and the retry token.

`status` adds what it reports of the present.
"""

from collections.abc import Iterator
from datetime import datetime

from steppin.core.decide import approvals
from steppin.core.decide.observed import Observed
from steppin.core.decide.overrides import cause_of
from steppin.core.decide.rollback import displaced_stable, fast_rollback_to, is_returning
from steppin.core.decide.settling import MarkerPlan
from steppin.core.decide.stages.bluegreen import HELD_DEADLINE
from steppin.core.model import timestamp
from steppin.core.pin.limit import END, Limit
from steppin.core.pin.marker import Marker
from steppin.core.pin.rolloutpin import (
    Interruption,
    InterruptionType,
    Outcome,
    OverrideCause,
    PinMove,
    Release,
    ReleaseKind,
    RolloutPinStatus,
)

MAX_RELEASES = 12
MAX_MOVES = 12
MAX_IMAGES = 16


def recall(observed: Observed, record: RolloutPinStatus, now: datetime) -> RolloutPinStatus:
    """The record if it is this Rollout's. Otherwise what the Rollout itself still shows."""
    rollout, marker = observed.rollout, observed.marker
    if record.rollout_uid == rollout.metadata.uid:
        return approvals.with_last_token(record)
    if record.in_flight and record.template_digest == observed.template.digest:
        # The same release, in a Rollout that was made again. Argo may yet be given its status too.
        kept_on = record.model_copy(update={"rollout_uid": rollout.metadata.uid})
        return _amend(kept_on, override_cause=OverrideCause.STATUS_LOST)
    serving = displaced_stable(observed, RolloutPinStatus())
    shown = serving.pod_hash if serving else rollout.status.stable_rs
    stable = (marker and marker.stable) or shown or None
    previous = marker.previous if marker else None
    past = {"outcome": Outcome.COMPLETED, "ended_at": timestamp(now)}
    history = [
        _release(observed, each).model_copy(update=past) for each in (previous, stable) if each
    ]
    kept = next((each for each in observed.replica_sets if each.deadline == HELD_DEADLINE), None)
    if history and kept:
        history[-1] = _release(observed, history[-1].pod_template_hash).model_copy(
            update={"replaced": kept.pod_hash, "stable_at": timestamp(now)}
        )
    if marker and _held_when_status_was_lost(observed, marker):
        lost = {"override_cause": OverrideCause.STATUS_LOST}
        history.append(_release(observed, marker.hash).model_copy(update=lost))
    return RolloutPinStatus(
        rollout_uid=rollout.metadata.uid,
        stable=stable,
        previous_stable=previous,
        retry=observed.intent.pin.retry,
        history=(*approvals.recalled_releases(observed, timestamp(now)), *history),
    )


def _held_when_status_was_lost(observed: Observed, marker: Marker) -> bool:
    rollout, status = observed.rollout, observed.rollout.status
    was_in_flight = bool(marker.stable and marker.hash) and marker.hash != marker.stable
    same_version = status.current_pod_hash in ("", marker.hash)
    held = not marker.limit(rollout).finishes
    return bool(rollout.steps) and was_in_flight and same_version and held and not status.in_flight


def track_versions(
    observed: Observed, record: RolloutPinStatus, on_template: bool, now: datetime
) -> RolloutPinStatus:
    """Notes a new stable version, and a new release. Either may have happened unwatched."""
    status = observed.rollout.status
    if displaced_stable(observed, record):
        return record
    if status.stable_rs and status.stable_rs != record.stable:
        record = _note_stable(observed, record, timestamp(now))
    if on_template:
        record = _note_release(observed, record, timestamp(now))
        record = _note_interruptions(observed, record, timestamp(now))
        record = approvals.note_approval(observed, record)
    elif _was_aborted(observed, record):
        record = _amend(record, outcome=Outcome.ABORTED)
    tried = record.latest(record.previous_stable)
    if (
        tried
        and tried.kind is ReleaseKind.RELEASE
        and tried.outcome in (Outcome.ABORTED, Outcome.REVERTED)
    ):
        record = record.model_copy(update={"previous_stable": None})
    return _bounded(observed, record)


def _was_aborted(observed: Observed, record: RolloutPinStatus) -> bool:
    """An undo may follow an abort so closely that the two are seen together."""
    status, release = observed.rollout.status, record.open_release
    same = release is not None and release.pod_template_hash == status.current_pod_hash
    return same and status.abort and status.in_flight


def track_pin(
    observed: Observed, record: RolloutPinStatus, plan: MarkerPlan, now: datetime
) -> RolloutPinStatus:
    """Notes the pins that the open release has had, and then ends it if it is over."""
    caught_up = not plan.waiting and plan.marker == observed.marker
    # A marker that is still catching up says nothing about whether blue/green keeps its old pods.
    undecided = not caught_up and observed.rollout.blue_green is not None
    limit = observed.limit if caught_up else observed.intent.limit
    ends = not undecided and _is_over(observed, record, limit)
    for label in _pins_to_note(observed, record, plan, ends):
        by = observed.pin_manager if label == observed.intent.pin.label else None
        record = note_pin(record, label, now, by)
    return close_finished(observed, record, limit, now) if ends else record


def _pins_to_note(
    observed: Observed, record: RolloutPinStatus, plan: MarkerPlan, ends: bool
) -> Iterator[str]:
    release, marker = record.open_release, observed.marker
    if release is None:
        return
    # The pin may have come and gone unwatched.
    unnoted = plan.waiting and not (ends or release.pins)
    if unnoted and marker and marker.pin and marker.hash == release.pod_template_hash:
        yield marker.pin
    # Argo can finish a release before the pin that allowed that is on record. Any other pin that
    # is found at the end is for the next release.
    allowed_the_end = (
        release.kind is ReleaseKind.RELEASE
        and observed.intent.limit.finishes
        and not observed.rollout.status.in_flight
    )
    if not plan.waiting and (allowed_the_end or not ends):
        yield observed.intent.pin.label


def note_pin(
    record: RolloutPinStatus, label: str, now: datetime, by: str | None = None
) -> RolloutPinStatus:
    release = record.open_release
    if release is None or label == (release.pins[-1].pin if release.pins else "none"):
        return record
    moves = (*release.pins, PinMove(pin=label, at=timestamp(now), by=by))
    return _amend(record, pins=moves[-MAX_MOVES:])


def note_token(
    observed: Observed, record: RolloutPinStatus, stored: RolloutPinStatus
) -> RolloutPinStatus:
    """Ties a new token to the one abort that it is to undo, by the time of that abort."""
    status, token = observed.rollout.status, observed.intent.pin.retry
    if status.abort and not status.aborted_at:
        return record  # Argo has yet to carry the abort out.
    aborted_at = status.aborted_at if status.abort else None
    # A token that came with the template is no answer to that release's failure.
    known = stored.open_release and stored.open_release.pod_template_hash == status.current_pod_hash
    asked = token and token != record.retry and known
    retrying = aborted_at if asked or record.retrying == aborted_at else None
    return record.model_copy(update={"retry": token, "retrying": retrying})


def close_finished(
    observed: Observed, record: RolloutPinStatus, limit: Limit, now: datetime
) -> RolloutPinStatus:
    """Ends the release whose version is stable, unless its pin keeps the old pods up."""
    release = record.open_release
    if release is None or not _is_over(observed, record, limit):
        return record
    short_of_end = release.kind is ReleaseKind.RELEASE and not limit.finishes
    same_pin = bool(release.pins) and release.pins[-1].pin == observed.intent.pin.label
    ended = _amend(record, outcome=Outcome.COMPLETED, ended_at=timestamp(now), override_cause=None)
    if short_of_end and (same_pin or release.override_cause):
        return _amend(
            ended, kind=ReleaseKind.OVERRIDDEN, override_cause=cause_of(observed, release)
        )
    return ended


def close_suspended(
    observed: Observed, record: RolloutPinStatus, now: datetime
) -> RolloutPinStatus:
    """Ends a release that finishes under `suspend`, as overridden if its pin was to hold it."""
    release = record.open_release
    if release is None or not _is_over(observed, record, END):
        return record
    record = close_finished(observed, record, END, now)
    if release.kind is ReleaseKind.RELEASE and not observed.intent.limit.finishes:
        return _amend(record, kind=ReleaseKind.OVERRIDDEN, override_cause=OverrideCause.SUSPENDED)
    return record


def _note_interruptions(observed: Observed, record: RolloutPinStatus, now: str) -> RolloutPinStatus:
    release, rollout = record.open_release, observed.rollout
    if release is None or release.pod_template_hash != rollout.status.current_pod_hash:
        return record
    noted = release.interruptions or ()
    for holds, begins, ends in (
        (rollout.status.abort, InterruptionType.ABORTED, InterruptionType.RETRIED),
        (rollout.suspended, InterruptionType.SUSPENDED, InterruptionType.RESUMED),
    ):
        last = next((each.type for each in reversed(noted) if each.type in (begins, ends)), ends)
        if holds != (last is begins):
            noted = (*noted, Interruption(type=begins if holds else ends, at=now))
    return _amend(record, interruptions=noted[-MAX_MOVES:] or None)


def _is_over(observed: Observed, record: RolloutPinStatus, limit: Limit) -> bool:
    release = record.open_release
    if release is None or release.pod_template_hash != record.stable:
        return False
    old = observed.replica_set(release.replaced)
    short_of_end = release.kind is ReleaseKind.RELEASE and not limit.finishes
    return not (short_of_end and observed.rollout.blue_green and old and old.wanted)


def _note_stable(observed: Observed, record: RolloutPinStatus, now: str) -> RolloutPinStatus:
    stable, replaced = observed.rollout.status.stable_rs, record.stable
    returning = is_returning(observed, record, stable)
    reverted = stable == record.previous_stable
    release = record.open_release
    if release is None or release.pod_template_hash != stable:
        record = _begin(observed, record, stable, now)
    made = observed.replica_set(stable)
    if returning or (replaced is None and not (made and made.revision > 1)):
        record = _amend(
            record, kind=ReleaseKind.ROLLBACK if returning else ReleaseKind.FIRST_DEPLOY
        )
    previous = replaced
    if reverted:
        # The version being left was bad, so the way back is now the one that this version had.
        record = _mark_reverted(record, replaced)
        earlier = (each for each in reversed(record.history) if each.pod_template_hash == stable)
        before = (each.replaced for each in earlier if each.replaced)
        previous = next((each for each in before if not _went_wrong(record, each)), None)
    elif replaced and _reverted_unwatched(observed, record, replaced):
        previous = None
    record = _amend(record, replaced=replaced, stable_at=now, outcome=Outcome.IN_PROGRESS)
    return record.model_copy(update={"stable": stable, "previous_stable": previous})


def _went_wrong(record: RolloutPinStatus, pod_hash: str) -> bool:
    """A version that the history has dropped may have."""
    release = record.latest(pod_hash)
    return release is None or release.outcome is not Outcome.COMPLETED


def _reverted_unwatched(observed: Observed, record: RolloutPinStatus, pod_hash: str) -> bool:
    """Whether the Rollout went from this version to the one before it, and only then moved on."""
    left, before = observed.replica_set(pod_hash), observed.replica_set(record.previous_stable)
    if left is None or before is None or before is observed.stable:
        return False
    tried = record.latest(before.pod_hash)
    return before.revision > left.revision and not (tried and tried.revision == before.revision)


def _note_release(observed: Observed, record: RolloutPinStatus, now: str) -> RolloutPinStatus:
    status, release = observed.rollout.status, record.open_release
    pod_hash = status.current_pod_hash
    seen = _release(observed, pod_hash)
    if not status.in_flight:
        if release is not None and release.pod_template_hash != pod_hash and status.stable_rs:
            return _end(record, Outcome.REVERTED, now)
    elif release is None or (release.pod_template_hash, release.revision) != (
        pod_hash,
        seen.revision,
    ):
        record = _begin(observed, record, pod_hash, now)
        earlier, begun = record.history[:-1], record.history[-1]
        record = record.with_release(begun, approvals.on_arrival(observed, earlier, begun))

    last = record.history[-1] if record.history else None
    if last is None or last.pod_template_hash != pod_hash:
        return record
    if last.revision is None:  # Its ReplicaSet had not been seen yet.
        kind = seen.kind if last.kind is ReleaseKind.RELEASE else last.kind
        record = _amend(record, revision=seen.revision, images=seen.images, kind=kind)
    if not status.in_flight:
        return record
    quick = fast_rollback_to(observed, record, pod_hash)
    return _amend(
        record,
        kind=ReleaseKind.ROLLBACK if quick else ReleaseKind.RELEASE,
        outcome=Outcome.ABORTED if status.abort else Outcome.IN_PROGRESS,
        override_cause=None,
    )


def _release(observed: Observed, pod_hash: str) -> Release:
    replica_set = observed.replica_set(pod_hash)
    if replica_set is None:
        return Release(pod_template_hash=pod_hash)
    return Release(
        pod_template_hash=pod_hash,
        revision=replica_set.revision,
        images=replica_set.template.images[:MAX_IMAGES],
        kind=ReleaseKind.FIRST_DEPLOY if replica_set.revision == 1 else ReleaseKind.RELEASE,
    )


def _begin(
    observed: Observed, record: RolloutPinStatus, pod_hash: str, now: str
) -> RolloutPinStatus:
    record = _end(record, Outcome.SUPERSEDED, now)
    release = _release(observed, pod_hash).model_copy(update={"started_at": now})
    return record.model_copy(update={"history": (*record.history, release)})


def _end(record: RolloutPinStatus, outcome: Outcome, now: str) -> RolloutPinStatus:
    release = record.open_release
    if release is None:
        return record
    if release.stable_at is not None:
        outcome = Outcome.COMPLETED
    elif release.outcome is Outcome.ABORTED:
        outcome = Outcome.ABORTED
    return _amend(record, outcome=outcome, ended_at=now)


def _amend(record: RolloutPinStatus, **changes: object) -> RolloutPinStatus:
    *earlier, last = record.history
    if all(getattr(last, name) == value for name, value in changes.items()):
        return record
    return record.model_copy(update={"history": (*earlier, last.model_copy(update=changes))})


def _mark_reverted(record: RolloutPinStatus, pod_hash: str | None) -> RolloutPinStatus:
    undone = record.latest(pod_hash)
    if undone is None:
        return record
    return record.with_release(undone, undone.model_copy(update={"outcome": Outcome.REVERTED}))


def _bounded(observed: Observed, record: RolloutPinStatus) -> RolloutPinStatus:
    surplus = len(record.history) - MAX_RELEASES
    if surplus <= 0:
        return record
    needed = (
        record.latest(record.stable),
        record.latest(record.previous_stable),
        approvals.first_user(record, observed.intent.written.approved),
    )
    spare = [each for each in record.history if not any(each is kept for kept in needed)]
    dropped = {id(each) for each in spare[:surplus]}
    history = tuple(each for each in record.history if id(each) not in dropped)
    return record.model_copy(update={"history": history})
