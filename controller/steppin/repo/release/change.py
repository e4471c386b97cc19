"""What going from one version of a Rollout to another does to its release. Pure."""

from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum

from steppin.core.argo.traffic import NO_TRAFFIC, Pods
from steppin.core.pin.positions import (
    NOT_STARTED,
    Position,
    end_index,
    held_index,
    position_at,
    stall_on_the_way,
    unpinned_index,
)
from steppin.repo.release.assumed import AssumedState
from steppin.repo.targets.desired import STEPS, DesiredRollout, pin_error
from steppin.repo.yaml.documents import differing, dig, mapping


class ChangeKind(StrEnum):
    NEW_RELEASE = "new release"
    PROMOTION = "promotion"
    STEP_BACK = "step back"
    FINISH = "finish"
    ROLL_BACK = "roll back"
    RETRY = "retry"
    NO_MOVE = "no move"
    FIRST_DEPLOY = "first deploy"
    FIRST_PIN = "first pin"
    REMOVED = "removed"
    INVALID = "invalid"


@dataclass(frozen=True, slots=True)
class Change:
    kind: ChangeKind
    before: DesiredRollout | None
    after: DesiredRollout | None
    start: Position | None = None
    stop: Position | None = None
    """Both are about the version in `after`: its traffic, and its pods as the new ones."""
    skips_steps: bool = False
    restarts: bool = False
    """Argo runs the steps again from the first."""
    obstacle: str | None = None
    """Why the release stalls short of a lower pin."""
    in_flight: bool = False
    """A release was being held before the change."""
    may_stay_at_preview: bool = False
    """A fast rollback that some versions of Argo leave at preview."""
    may_skip_steps: bool = False
    """A rollback that is fast if the release that it undoes did not finish with no pin."""
    kept_down: bool = False
    """Inside `rollbackWindow`. It goes to `stop` only once its ReplicaSet has been deleted."""

    @property
    def desired(self) -> DesiredRollout:
        desired = self.after or self.before
        assert desired is not None
        return desired

    @property
    def new_template(self) -> bool:
        return bool(self.before and self.after and self.before.template != self.after.template)

    @property
    def settings(self) -> list[str]:
        """The fields of the spec that change, other than the images."""
        if not (self.before and self.after):
            return []
        old, new = (
            mapping(_besides_template(each)) | {"template": each.template}
            for each in (self.before, self.after)
        )
        paths = (path for path, _ in differing(old, new) if path[-1] != "image")
        return [".".join(map(str, path)) for path in paths]

    @property
    def peak(self) -> Decimal:
        """The most traffic on the way. Weights need not rise, so it may be more than at the end."""
        passed = (position_at(self.desired.rollout, index, None) for index in self.passes)
        return max((each.share for each in (*passed, self.stop) if each), default=NO_TRAFFIC)

    @property
    def passes(self) -> range:
        """The positions that the release reaches on the way, the last included."""
        if self.skips_steps or not (self.start and self.stop):
            return range(0)
        return range(0 if self.restarts else self.start.index + 1, self.stop.index + 1)


def differs(before: DesiredRollout | None, after: DesiredRollout | None) -> bool:
    if before is None or after is None:
        return True
    return _essentials(before) != _essentials(after)


def _essentials(desired: DesiredRollout) -> tuple[object, ...]:
    companion = desired.companion.data.get("spec") if desired.companion else None
    manifest = desired.manifest
    return _besides_template(desired), manifest.annotations, desired.template, companion


def _besides_template(desired: DesiredRollout) -> object:
    spec = desired.manifest.data.get("spec")
    return spec | {"template": None} if isinstance(spec, dict) else spec


def work_out(
    before: DesiredRollout | None, after: DesiredRollout | None, assumed: AssumedState
) -> Change:
    """Says what a change does. `assumed` covers the commits up to `before`."""
    if after is None:
        return Change(ChangeKind.REMOVED, before, None)
    if pin_error(after):
        return Change(ChangeKind.INVALID, before, after)
    end = _position(after, end_index(after.rollout))
    if before is None:
        nothing = replace(_position(after, NOT_STARTED), pods=end.pods and Pods(0, 0))
        return Change(ChangeKind.FIRST_DEPLOY, None, after, nothing, end, skips_steps=True)
    # With no release in the history, the likeliest reason to move a pin is one that began earlier.
    held = before.binds and not before.intent.limit.finishes
    in_flight = assumed.in_flight or (held and not assumed.releases)
    if before.template != after.template:
        return replace(_for_template(before, after, assumed), in_flight=assumed.in_flight)
    if after.binds and not (before.pin.is_set or assumed.recorded or assumed.seen):
        return Change(ChangeKind.FIRST_PIN, before, after, None, _destination(after))
    if in_flight or (assumed.may_wait and (before.binds or after.binds)):
        return replace(_for_pin(before, after, assumed), in_flight=True)
    if _retries(before, after):
        return Change(
            ChangeKind.RETRY, before, after, _position(after, NOT_STARTED), _destination(after)
        )
    return Change(
        ChangeKind.NO_MOVE, before, after, _position(before, end_index(before.rollout)), end
    )


def as_a_release(desired: DesiredRollout) -> Change:
    """What a first deploy is, if the cluster has another version already."""
    start = _position(desired, NOT_STARTED)
    return Change(ChangeKind.NEW_RELEASE, None, desired, start, _destination(desired))


def _retries(before: DesiredRollout, after: DesiredRollout) -> bool:
    return after.pin.retry not in (None, before.pin.retry)


def _for_template(before: DesiredRollout, after: DesiredRollout, assumed: AssumedState) -> Change:
    if assumed.fast_rollback(after):
        leaving = (
            _resting_position(before, assumed)
            if assumed.in_flight
            else _position(before, end_index(before.rollout))
        )
        serving = assumed.is_stable(after) or bool(before.rollout.blue_green)
        start = _other_side(leaving) if serving else _position(after, NOT_STARTED)
        end = _position(after, end_index(after.rollout))
        may_stay = assumed.may_stay_at_preview(after)
        return Change(
            ChangeKind.ROLL_BACK,
            before,
            after,
            start,
            end,
            skips_steps=True,
            may_stay_at_preview=may_stay,
        )
    kept_down = assumed.kept_down(after)
    returns = assumed.was_seen(after) and not (assumed.was_reverted(after) or kept_down)
    hotfix = after.binds and after.intent.limit.hotfix
    return Change(
        ChangeKind.ROLL_BACK if returns else ChangeKind.NEW_RELEASE,
        before,
        after,
        _position(after, NOT_STARTED),
        _destination(after),
        skips_steps=hotfix,
        may_skip_steps=returns and not hotfix and assumed.may_return_at_once(after),
        kept_down=kept_down,
    )


def _for_pin(before: DesiredRollout, after: DesiredRollout, assumed: AssumedState) -> Change:
    rollout, start = after.rollout, _resting_position(before, assumed)
    restarts = dig(before.manifest.data, *STEPS) != dig(after.manifest.data, *STEPS)
    stop = _position(after, assumed.stop_under(after, NOT_STARTED if restarts else start.index))
    aborted = assumed.seen is not None and assumed.seen.is_aborted
    renews_approval = after.pin.replaces is not None and stop.index > start.index and not aborted
    if _retries(before, after) and not renews_approval:
        return Change(ChangeKind.RETRY, before, after, _position(after, NOT_STARTED), stop)
    change = Change(ChangeKind.NO_MOVE, before, after, start, stop, restarts=restarts)
    if stop.index == end_index(rollout):
        hotfix = after.binds and after.intent.limit.hotfix
        return replace(change, kind=ChangeKind.FINISH, skips_steps=hotfix)
    moved = stop.share - start.share if restarts else stop.index - start.index
    if moved >= 0:
        return replace(change, kind=ChangeKind.PROMOTION if moved else ChangeKind.NO_MOVE)
    reached, obstacle = stall_on_the_way(rollout, start.index, stop.index)
    if obstacle and not restarts:
        return replace(
            change, kind=ChangeKind.STEP_BACK, stop=_position(after, reached), obstacle=obstacle
        )
    return replace(change, kind=ChangeKind.STEP_BACK)


def _other_side(stop: Position) -> Position:
    """The same moment, as the version being replaced sees it."""
    pods = stop.pods and Pods(stop.pods.old, stop.pods.new)
    return Position(NOT_STARTED, "start", 100 - stop.share, pods)


def _destination(desired: DesiredRollout) -> Position:
    rollout = desired.rollout
    if desired.binds:
        return _position(desired, held_index(rollout, desired.intent.limit))
    return _position(desired, unpinned_index(rollout))


def _resting_position(desired: DesiredRollout, assumed: AssumedState) -> Position:
    return _destination(desired) if assumed.held_at is None else _position(desired, assumed.held_at)


def _position(desired: DesiredRollout, index: int) -> Position:
    return position_at(desired.rollout, index, desired.replicas)
