"""What going from one version of a Rollout to another does to its release. Pure."""

from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum

from steppin.core.traffic import Pods, spell_percent
from steppin.repo.check import STEPS, pin_error
from steppin.repo.declared import Declared
from steppin.repo.documents import dig
from steppin.repo.past import Past
from steppin.repo.stops import (
    NOT_STARTED,
    Stop,
    end_index,
    held_index,
    stall_on_the_way,
    stop_at,
    unpinned_index,
)


class Kind(StrEnum):
    NEW_RELEASE = "new release"
    PROMOTION = "promotion"
    STEP_BACK = "step back"
    FINISH = "finish"
    ROLL_BACK = "roll back"
    RETRY = "retry"
    NO_MOVE = "no move"
    FIRST_DEPLOY = "first deploy"
    REMOVED = "removed"
    INVALID = "invalid"


@dataclass(frozen=True, slots=True)
class Change:
    kind: Kind
    before: Declared | None
    after: Declared | None
    start: Stop | None = None
    stop: Stop | None = None
    """Both are about the version in `after`: its traffic, and its pods as the new ones."""
    skips_steps: bool = False
    restarts: bool = False
    """Argo runs the steps again from the first."""
    obstacle: str | None = None
    """Why the release stalls short of a lower pin."""
    in_flight: bool = False
    """A release was being held before the change."""

    @property
    def declared(self) -> Declared:
        declared = self.after or self.before
        assert declared is not None
        return declared

    @property
    def new_template(self) -> bool:
        return bool(self.before and self.after and self.before.template != self.after.template)

    @property
    def passes(self) -> range:
        """The stops that the release reaches on the way, the last included."""
        if self.skips_steps or not (self.start and self.stop):
            return range(0)
        return range(0 if self.restarts else self.start.index + 1, self.stop.index + 1)


def differs(before: Declared | None, after: Declared | None) -> bool:
    if before is None or after is None:
        return True
    return _essentials(before) != _essentials(after)


def _essentials(declared: Declared) -> tuple[object, ...]:
    companion = declared.companion.data.get("spec") if declared.companion else None
    manifest = declared.manifest
    return manifest.data.get("spec"), manifest.annotations, declared.template, companion


def work_out(before: Declared | None, after: Declared | None, past: Past) -> Change:
    """`past` covers the commits up to `before`."""
    if after is None:
        return Change(Kind.REMOVED, before, None)
    if pin_error(after):
        return Change(Kind.INVALID, before, after)
    end = _stop(after, end_index(after.rollout))
    if before is None:
        nothing = replace(_stop(after, NOT_STARTED), pods=end.pods and Pods(0, 0))
        return Change(Kind.FIRST_DEPLOY, None, after, nothing, end, skips_steps=True)
    # With no release in the history, the likeliest reason to move a pin is one that began earlier.
    held = before.binds and not before.intent.target.finishes
    in_flight = past.in_flight or (held and not past.releases)
    if before.template != after.template:
        return replace(_for_template(before, after, past), in_flight=past.in_flight)
    if in_flight or (past.may_wait and (before.binds or after.binds)):
        return replace(_for_pin(before, after, _standing(before, past)), in_flight=True)
    if _retries(before, after):
        return Change(Kind.RETRY, before, after, _stop(after, NOT_STARTED), _destination(after))
    return Change(Kind.NO_MOVE, before, after, _stop(before, end_index(before.rollout)), end)


def _retries(before: Declared, after: Declared) -> bool:
    return after.pin.retry not in (None, before.pin.retry)


def _for_template(before: Declared, after: Declared, past: Past) -> Change:
    if past.is_stable(after) or past.expedites(after) or past.in_rollback_window(after):
        leaving = (
            _standing(before, past) if past.in_flight else _stop(before, end_index(before.rollout))
        )
        serving = past.is_stable(after) or bool(before.rollout.blue_green)
        start = _other_side(leaving) if serving else _stop(after, NOT_STARTED)
        end = _stop(after, end_index(after.rollout))
        return Change(Kind.ROLL_BACK, before, after, start, end, skips_steps=True)
    returns = past.was_seen(after) and not past.was_reverted(after)
    return Change(
        Kind.ROLL_BACK if returns else Kind.NEW_RELEASE,
        before,
        after,
        _stop(after, NOT_STARTED),
        _destination(after),
        skips_steps=after.binds and after.intent.target.hotfix,
    )


def _for_pin(before: Declared, after: Declared, start: Stop) -> Change:
    rollout = after.rollout
    # Removing the pin finishes the release in flight, through its own pauses too.
    stop = _destination(after) if after.pin.is_set else _stop(after, end_index(rollout))
    if rollout.suspended:
        stop = _stop(after, unpinned_index(rollout, start.index))
    if _retries(before, after):
        return Change(Kind.RETRY, before, after, _stop(after, NOT_STARTED), stop)
    restarts = dig(before.manifest.data, *STEPS) != dig(after.manifest.data, *STEPS)
    change = Change(Kind.NO_MOVE, before, after, start, stop, restarts=restarts)
    if stop.index == end_index(rollout):
        hotfix = after.binds and after.intent.target.hotfix
        return replace(change, kind=Kind.FINISH, skips_steps=hotfix)
    moved = share(stop) - share(start) if restarts else stop.index - start.index
    if moved >= 0:
        return replace(change, kind=Kind.PROMOTION if moved else Kind.NO_MOVE)
    reached, obstacle = stall_on_the_way(rollout, start.index, stop.index)
    if obstacle and not restarts:
        return replace(change, kind=Kind.STEP_BACK, stop=_stop(after, reached), obstacle=obstacle)
    return replace(change, kind=Kind.STEP_BACK)


def share(stop: Stop) -> float:
    return float(stop.traffic.removesuffix("%"))


def _other_side(stop: Stop) -> Stop:
    """The same moment, as the version being replaced sees it."""
    rest = spell_percent(100 - Decimal(stop.traffic.removesuffix("%")))
    return Stop(NOT_STARTED, "start", rest, stop.pods and Pods(stop.pods.old, stop.pods.new))


def _destination(declared: Declared) -> Stop:
    rollout = declared.rollout
    if declared.binds:
        return _stop(declared, held_index(rollout, declared.intent.target))
    return _stop(declared, unpinned_index(rollout))


def _standing(declared: Declared, past: Past) -> Stop:
    return _destination(declared) if past.held_at is None else _stop(declared, past.held_at)


def _stop(declared: Declared, index: int) -> Stop:
    return stop_at(declared.rollout, index, declared.replicas)
