"""What a RolloutPin's status reports of the present, with conditions that follow kstatus."""

from dataclasses import replace
from datetime import datetime

from steppin.core.argo.traffic import spell_percent
from steppin.core.decide.actions import Situation, Verdict
from steppin.core.decide.history import MAX_IMAGES
from steppin.core.decide.observed import Observed
from steppin.core.decide.share import real_share
from steppin.core.model import timestamp
from steppin.core.pin.positions import current_share, pinned_index
from steppin.core.pin.reasons import READY_STATUS, Reason, State, state_of
from steppin.core.pin.resolve import resolve
from steppin.core.pin.rolloutpin import KIND, PinCondition, RolloutPin, RolloutPinStatus

MAX_MESSAGE = 1000
_WAITS = ("old_pods_unavailable_since", "waiting_since", "waiting_for")
_RELEASES = ("rollout_uid", "template_digest", "stable", "previous_stable", "retry", "history")
_LEAVES_ITS_PLACE = (Reason.ABORTED, Reason.SUSPENDED, Reason.UNPINNED, Reason.FULL_PROMOTION)
_ON_THE_WAY = (Reason.TRAVELLING, Reason.WAITING_FOR_ARGO, Reason.WAITING_FOR_PODS)
_ONE_LONG_MOVE = ({Reason.ROLLING_BACK}, {Reason.FULL_PROMOTION})


def describe(at: Situation, on_template: bool, progress: Verdict | None = None) -> RolloutPinStatus:
    """What the status is about, so that a reader can tell a stale one."""
    observed = at.observed
    rollout, pin, written = observed.rollout, observed.intent.pin, observed.intent.written
    step = None
    if rollout.canary and pin.is_set and not observed.intent.error:
        step = pinned_index(rollout, resolve(rollout, pin))
    share = real_share(observed)
    traffic = share if rollout.canary and rollout.canary.has_router else current_share(rollout)
    short, waiting = progress and progress.old_pods_unavailable_since, progress and progress.waiting
    seen = {
        "pin": written.label if pin.is_set else None,
        "for_images": written.for_images,
        "approved": written.approved and written.approved.text,
        "approval": observed.intent.approval and observed.intent.approval.value,
        "pin_in_force": pin.label if pin.is_set else None,
        "template_id": observed.template.id or None,
        "source": (KIND if pin.companion else "Annotation") if pin.is_set else None,
        "step": step,
        "current_step": rollout.reached_index if rollout.steps else None,
        "traffic": None if traffic is None else spell_percent(traffic),
        "share": None if share is None else spell_percent(share),
        "images": observed.template.images[:MAX_IMAGES],
        "rollout_generation": rollout.metadata.generation,
        "template_digest": observed.template.digest,
        "old_pods_unavailable_since": short and timestamp(short),
        "new_pods_unavailable_since": None,
        "waiting_since": waiting and timestamp(waiting.since),
        "waiting_for": waiting and waiting.state,
    }
    if on_template:
        seen["pod_template_hash"] = rollout.status.current_pod_hash
    elif at.record.template_digest != observed.template.digest:
        seen["pod_template_hash"] = None
    return at.record.model_copy(update=seen)


def with_failed_write(verdict: Verdict, error: str) -> Verdict:
    """Never Ready, since a write is still due. A stall keeps its reason: people act on that."""
    failure = f"steppin could not make its next write, and will try again: {error}"
    if verdict.reason.state is State.STALLED:
        return replace(verdict, message=f"{verdict.message} {failure}")
    return replace(verdict, reason=Reason.WRITE_FAILED, message=failure)


def without_rollout(pin: RolloutPin, now: datetime) -> RolloutPinStatus:
    asked, metadata = pin.spec.as_pin(), pin.metadata
    record = RolloutPinStatus()
    if asked.is_set:
        record = RolloutPinStatus(pin=asked.label, pin_in_force=asked.label, source=KIND)
    if pin.status.in_flight:  # The Rollout may be made again, with that release's template.
        record = record.model_copy(update={name: getattr(pin.status, name) for name in _RELEASES})
    message = (
        f"There is no Rollout {metadata.namespace}/{metadata.name} yet. "
        "A RolloutPin takes its Rollout's name."
    )
    return to_store(pin, record, Reason.ROLLOUT_NOT_FOUND, message, now)


def to_store(
    pin: RolloutPin, record: RolloutPinStatus, reason: Reason, message: str, now: datetime
) -> RolloutPinStatus:
    """The whole status. Its conditions follow on from those of the object that it is for."""
    arrived_at = _still_arrived(pin.status, record, reason)
    if reason.state is State.READY:
        # Ready is as old as the arrival, whatever has happened to the pods since.
        arrived_at = arrived_at or timestamp(now)
        now = datetime.fromisoformat(arrived_at)
    continued = {"conditions": pin.status.conditions, "arrived_at": arrived_at}
    return with_conditions(
        record.model_copy(update=continued), reason, message, pin.metadata.generation, now
    )


def _still_arrived(before: RolloutPinStatus, after: RolloutPinStatus, reason: Reason) -> str | None:
    if reason in _LEAVES_ITS_PLACE or _place(before) != _place(after):
        return None
    ready = before.ready  # A status from before `arrivedAt` has only this.
    return before.arrived_at or (
        ready.last_transition_time if ready and ready.status == "True" else None
    )


def _place(record: RolloutPinStatus) -> tuple[object, ...]:
    pin = record.applied_pin if record.step is None else record.step
    return record.rollout_uid, record.pod_template_hash, pin, record.open_release is None


def is_news(before: RolloutPinStatus, after: RolloutPinStatus) -> bool:
    """Whether it is worth an Event: each stall, its end, and each arrival once."""
    was, now = before.ready, after.ready
    if now is None or (was and (was.reason, was.message) == (now.reason, now.message)):
        return False
    if state_of(now.status) is not State.READY:
        return state_of(now.status) is State.STALLED
    recovers = was is not None and state_of(was.status) is State.STALLED
    return recovers or before.arrived_at is None or _place(before) != _place(after)


def with_conditions(
    record: RolloutPinStatus, reason: Reason, message: str, generation: int, now: datetime
) -> RolloutPinStatus:
    if len(message) > MAX_MESSAGE:
        message = f"{message[: MAX_MESSAGE - 3]}..."
    before = record.ready
    unchanged = before is not None and (before.reason, before.message) == (reason, message)
    since = before.last_transition_time if before and unchanged else timestamp(now)
    statuses = {} if reason.state is State.READY else {reason.state.value: "True"}
    statuses["Ready"] = READY_STATUS[reason.state]
    conditions = tuple(
        PinCondition(
            type=kind,
            status=status,
            reason=reason.value,
            message=message,
            observed_generation=generation,
            last_transition_time=since,
        )
        for kind, status in statuses.items()
    )
    return record.model_copy(update={"conditions": conditions, "observed_generation": generation})


def is_only_progress(before: RolloutPinStatus, after: RolloutPinStatus) -> bool:
    """Whether the two differ only in how far a release has got, which nobody acts on."""
    reasons = {each.ready and each.ready.reason for each in (before, after)}
    if not (reasons <= set(_ON_THE_WAY) or reasons in _ONE_LONG_MOVE):
        return False
    fields = ("conditions", "current_step", "traffic", "share", *_WAITS)
    progress = {name: getattr(after, name) for name in fields}
    return before.model_copy(update=progress) == after


def has_nothing_to_record(observed: Observed, reason: Reason) -> bool:
    """Before a first status: no release has begun, and the gate will keep the stable version."""
    stays_stable = observed.rollout.canary is not None and not observed.intent.limit.finishes
    return reason is Reason.WAITING_FOR_ARGO and stays_stable
