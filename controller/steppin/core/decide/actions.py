"""The writes that a decision can ask for, and the verdict that comes with them."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from steppin.core import keys
from steppin.core.argo.replicaset import ReplicaSet
from steppin.core.argo.rollout import Status
from steppin.core.decide.observed import Observed
from steppin.core.model import Json, timestamp
from steppin.core.pin.limit import Limit
from steppin.core.pin.reasons import Reason
from steppin.core.pin.rolloutpin import RolloutPinStatus

OLD_PODS_SECONDS = 60
TAKE_DOWN: Json = {"abort": True, "abortedAt": keys.NEVER}
_LET_UP: Json = {"abort": None, "abortedAt": None}


@dataclass(frozen=True)
class PatchStatus:
    """A merge patch of the Rollout's status. `event` and `message` announce it."""

    patch: Json
    event: str
    message: str
    loosens: bool = True


@dataclass(frozen=True)
class SetMarker:
    text: str | None
    loosens: bool


@dataclass(frozen=True)
class SetClearance:
    text: str | None
    loosens: bool = True


@dataclass(frozen=True)
class SetDeadline:
    replica_set: ReplicaSet
    deadline: str
    event: str
    message: str
    loosens: bool


Action = PatchStatus | SetMarker | SetClearance | SetDeadline


@dataclass(frozen=True)
class Waiting:
    state: str
    """A digest of what has not changed."""
    since: datetime


@dataclass(frozen=True)
class Verdict:
    reason: Reason
    message: str
    action: Action | None = None
    recheck_in: float | None = None
    awaits_argo: bool = False
    """The next write is Argo's, and it is due now. If none comes, Argo has missed an event."""
    at_pin: bool = False
    """The release is in place, though the old version may lack pods."""
    old_pods_unavailable_since: datetime | None = None
    waiting: Waiting | None = None
    """The waits that are running. The status keeps them for the next decision."""
    overwritten: bool = False
    """A router does not have what Argo gave it. Argo mends that in its next pass."""
    unverified: bool = False
    """A router cannot be read, so it may be overwritten at any time."""


@dataclass(frozen=True)
class Situation:
    """What is observed, with the history brought up to date and the pin that is in effect."""

    observed: Observed
    record: RolloutPinStatus
    limit: Limit
    now: datetime

    @property
    def status(self) -> Status:
        return self.observed.rollout.status


def pauses_without(status: Status, reasons: Collection[str]) -> list[Json]:
    return [
        {"reason": each.reason, "startTime": timestamp(each.start_time)}
        for each in status.pause_conditions
        if each.reason not in reasons
    ]


def lift_pauses(status: Status, reasons: Collection[str], *, completes_pause: bool) -> Json:
    """With `controllerPause` and no pause left, Argo takes the pause it stands on as served."""
    remaining = pauses_without(status, reasons)
    patch: Json = {"pauseConditions": remaining or None}
    if not remaining:
        patch["controllerPause"] = completes_pause or None
    return patch


def unpark(status: Status) -> Json:
    """Lets the step start from its beginning, whatever run a stale write has named for it."""
    patch = lift_pauses(status, {keys.STEP_PINNED, keys.CANARY_PAUSE}, completes_pause=False)
    return patch | {"canary": {"currentStepAnalysisRunStatus": None}}


def lift_our_hold(observed: Observed) -> PatchStatus | None:
    status, steps = observed.rollout.status, observed.rollout.steps
    if status.kept_down:
        return PatchStatus(_LET_UP, "HoldLifted", "Let the version start")
    if status.has_parking_pause:
        return PatchStatus(unpark(status), "HoldLifted", "Lifted the hold")
    if not status.pause(keys.STEP_PINNED):
        return None
    index = status.current_step_index
    on_pause = index < len(steps) and steps[index].kind == "pause"
    patch = lift_pauses(
        status, {keys.STEP_PINNED}, completes_pause=on_pause and status.controller_pause
    )
    return PatchStatus(patch, "HoldLifted", "Lifted the hold")


def promote_fully(status: Status, event: str, message: str) -> PatchStatus:
    return PatchStatus(
        {"promoteFull": True} | (_LET_UP if status.kept_down else {}), event, message
    )


def expedite(at: Situation, reason: Reason, message: str) -> Verdict:
    if at.status.promote_full:
        unanswered = bool(at.status.pause_conditions) or at.observed.new_pods_steady
        return Verdict(reason, f"{message}.", awaits_argo=unanswered)
    return Verdict(reason, f"{message}.", promote_fully(at.status, reason.value, message))


def held(at: Situation, message: str, *, old_pods_up: bool) -> Verdict:
    """The old version's pods get a while to start. Not for ever: this release may be their fix."""
    if old_pods_up:
        return Verdict(Reason.HELD, message, at_pin=True)
    message += " Some pods of the old version are unavailable."
    since, left = countdown(at.record.old_pods_unavailable_since, OLD_PODS_SECONDS, at.now)
    reason = Reason.WAITING_FOR_PODS if left else Reason.HELD
    return Verdict(reason, message, recheck_in=left, at_pin=True, old_pods_unavailable_since=since)


def countdown(stored: str | None, seconds: float, now: datetime) -> tuple[datetime, float | None]:
    """When a wait began, which is now if none is on record, and what is left of it, if anything."""
    since = datetime.fromisoformat(stored) if stored else now
    left = seconds - (now - since).total_seconds()
    return since, left if left > 0 else None
