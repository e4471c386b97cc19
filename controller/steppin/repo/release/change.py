"""What going from one version of a Rollout to another does to its release. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from steppin.core.argo.traffic import NO_TRAFFIC, Pods
from steppin.core.pin.positions import NOT_STARTED, Position, end_index, position_at
from steppin.core.pin.reasons import Reason, State
from steppin.repo.release.knowledge import Knowledge
from steppin.repo.release.live import LiveState, other_pin, other_version
from steppin.repo.release.rehearsal import destination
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
    kept_down: Reason | None = None
    """Why it gets no pod. It goes to `stop` only once a person has dealt with that."""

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


class Forecast(NamedTuple):
    change: Change
    known: Knowledge | None = None
    """The release before the change, if it has both sides."""
    drift: str | None = None
    """How the cluster differs from `before`."""


def forecast(
    history: Sequence[DesiredRollout],
    before: DesiredRollout | None,
    after: DesiredRollout | None,
    live: LiveState | None = None,
    *,
    binds_id: bool = True,
) -> Forecast:
    """Says what going from `before` to `after` does. The `history` is oldest first."""
    if after is None or pin_error(after):
        return Forecast(Change(ChangeKind.INVALID if after else ChangeKind.REMOVED, before, after))
    # The cluster has not taken up a commit that is invalid.
    commits = [*history, *[before] * (not pin_error(before))] if before else []
    if not commits:
        end = _position(after, end_index(after.rollout))
        nothing = replace(_position(after, NOT_STARTED), pods=end.pods and Pods(0, 0))
        return Forecast(Change(ChangeKind.FIRST_DEPLOY, None, after, nothing, end, True))
    known, drift, last = Knowledge.of(commits), None, commits[-1]
    if live:
        drift = other_version(live, last, lambda: commits, vouching=[after], binds_id=binds_id)
        if drift is None:
            known, drift = known.by_the_cluster(live, [after]), other_pin(live, last)
    work_out = _for_pin if after.version == last.version else _for_template
    return Forecast(work_out(known, known.next(after)), known, drift)


def as_a_release(desired: DesiredRollout) -> Change:
    """What a first deploy is, if the cluster has another version already."""
    start, stop = _position(desired, NOT_STARTED), _position(desired, destination(desired))
    return Change(ChangeKind.NEW_RELEASE, None, desired, start, stop)


def _for_template(known: Knowledge, desired: DesiredRollout) -> Change:
    was, then = known.moving if known.has_releases else known.likely, known.likely.synced(desired)
    before, after = was.desired, then.desired
    change = replace(as_a_release(after), before=before, in_flight=was.in_flight)
    if then.at_once:
        serving = was.is_stable(after) or before.rollout.blue_green
        return replace(
            change,
            kind=ChangeKind.ROLL_BACK,
            start=_other_side(_position(before, was.index)) if serving else change.start,
            stop=_position(after, end_index(after.rollout)),
            skips_steps=True,
            may_stay_at_preview=then.in_flight,
        )
    returns = known.was_committed(after) and not (known.was_reverted(after) or then.down)
    hotfix = after.binds and after.intent.limit.hotfix and not then.down
    return replace(
        change,
        kind=ChangeKind.ROLL_BACK if returns else ChangeKind.NEW_RELEASE,
        skips_steps=hotfix,
        may_skip_steps=returns and not hotfix and known.wary.synced(desired).at_once,
        kept_down=then.down,
    )


def _for_pin(known: Knowledge, desired: DesiredRollout) -> Change:
    was, seen = known.moving, known.seen
    then = was.synced(desired)
    before, after, rollout = was.desired, then.desired, desired.rollout
    start, stop = _position(before, was.index), _position(after, then.index)
    if after.binds and not (was.has_record or seen):
        return Change(ChangeKind.FIRST_PIN, before, after, None, as_a_release(after).stop)
    if seen and seen.state is State.RECONCILING and after.binds and before.pin == after.pin:
        start = stop  # One that is on its way gets there, whatever else the change is about.
    renews_approval = (
        after.pin.replaces and stop.index > start.index and not (was.aborted or was.down)
    )
    if after.pin.retry not in (None, before.pin.retry) and not renews_approval:
        retried = replace(as_a_release(after), before=before, kept_down=then.down)
        return replace(retried, kind=ChangeKind.RETRY, in_flight=was.in_flight)
    change = Change(ChangeKind.NO_MOVE, before, after, start, stop, in_flight=was.in_flight)
    if then.aborted or then.down:
        # A retry would let it go there, so a raise is judged as it was asked for.
        before, after = (replace(each, approval_used=False) for each in (before, after))
        stop = _position(after, destination(after))
        change = replace(change, before=before, after=after, stop=stop)
        if stop.index <= destination(before):
            return replace(change, stop=start)
    if not was.in_flight:
        return change
    restarts = dig(before.manifest.data, *STEPS) != dig(after.manifest.data, *STEPS)
    change = replace(change, restarts=restarts, obstacle=then.obstacle)
    if stop.index == end_index(rollout):
        hotfix = after.binds and after.intent.limit.hotfix
        return replace(change, kind=ChangeKind.FINISH, skips_steps=hotfix)
    # At one step, a new maxTrafficWeight still moves it.
    moved = (not restarts and stop.index - start.index) or stop.share - start.share
    if moved < 0 or then.obstacle:
        return replace(change, kind=ChangeKind.STEP_BACK)
    return replace(change, kind=ChangeKind.PROMOTION) if moved else change


def _other_side(stop: Position) -> Position:
    """The same moment, as the version being replaced sees it."""
    pods = stop.pods and Pods(stop.pods.old, stop.pods.new)
    return Position(NOT_STARTED, "start", 100 - stop.share, pods)


def _position(desired: DesiredRollout, index: int) -> Position:
    return position_at(desired.rollout, index, desired.replicas)
