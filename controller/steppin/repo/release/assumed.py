"""What the commits so far say about the cluster, supposing that each was synced and went well."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from steppin.core.decide.rollback import FastRollback, VersionHistory, fast_rollback
from steppin.core.pin.approval import Approval
from steppin.core.pin.limit import PREVIEW, PROMOTE
from steppin.core.pin.positions import (
    NOT_STARTED,
    end_index,
    held_index,
    stall_on_the_way,
    unpinned_index,
)
from steppin.core.pin.reasons import Reason, State
from steppin.repo.release.live import LiveState
from steppin.repo.targets.desired import DesiredRollout


@dataclass
class AssumedState:
    """The state of a release after some commits. The oldest is taken to have been stable."""

    stable: list[DesiredRollout] = field(default_factory=list)
    """The way back: each stable version as last committed, with the present one last."""
    versions: list[DesiredRollout] = field(default_factory=list)
    """Each template once, in the order of first use."""
    reverted: list[DesiredRollout] = field(default_factory=list)
    tried: list[DesiredRollout] = field(default_factory=list)
    """The versions whose last release steppin saw, and which did not finish."""
    in_flight: bool = False
    """The latest release is short of its end: at its pin, or at a pause since that was removed."""
    was_pinned: bool = False
    """The latest release had a pin at some time."""
    releases: int = 0
    held_at: int | None = None
    """Where the release in flight stands. After a step back that stalled, that is past its pin."""
    recorded: list[DesiredRollout] = field(default_factory=list)
    """The versions that steppin saw as stable. It keeps a record from the first pin on."""
    may_wait: bool = False
    """Only the cluster knows whether the latest release waits: it had no pin, or is `in_window`.

    A later pin is taken to move it, and a later template to find it finished.
    """
    replaced: list[DesiredRollout] = field(default_factory=list)
    """`stable` as it was before the latest release, if that began with no pin."""
    may_have_waited: bool = False
    """The latest release began with no pin, and may still have waited when one came."""
    in_window: bool = False
    """The latest release is a rollback that `may_stay_at_preview`."""
    began_down: bool = False
    """The latest release was `kept_down`. Git cannot see whether that has been mended."""
    approvals: set[Approval] = field(default_factory=set)
    """Every one that a commit has had."""
    is_live: bool = False
    """It was read from the cluster, and not supposed."""
    seen: LiveState | None = None
    """The cluster's word, if it runs the latest commit's version."""

    @classmethod
    def of(cls, commits: Iterable[DesiredRollout]) -> "AssumedState":
        """Follows the Rollout through its commits, oldest first."""
        assumed, last = cls(), None
        for desired in commits:
            assumed._follow(last, desired)
            last = desired
        return assumed

    def corrected(
        self, seen: LiveState, before: DesiredRollout, after: DesiredRollout
    ) -> "AssumedState":
        """This state, with where the release really is and which versions really were stable."""
        versions = [*self.versions, *[after] * (not self.was_seen(after))]
        actual = _stable_among(versions, seen) if seen.in_flight else before
        stable = [each for each in self.stable if not seen.only_tried(each)] or self.stable
        if actual:
            stable = [*takewhile(lambda each: each.template != actual.template, stable), actual]
        held_at = NOT_STARTED if seen.current_step is None else seen.current_step
        # One that is on its way gets there, whatever else the change is about.
        on_its_way = seen.state is State.RECONCILING and before.binds and after.binds
        if on_its_way and (before.template, before.pin) == (after.template, after.pin):
            held_at = held_index(before.rollout, before.intent.limit)
        return replace(
            self,
            stable=stable,
            versions=versions if actual is after else self.versions,
            recorded=[*self.recorded, *(each for each in stable if seen.releases_of(each))],
            tried=[each for each in versions if self._only_tried(each, seen)],
            began_down=seen.reason == Reason.INSIDE_ROLLBACK_WINDOW,
            in_flight=seen.in_flight,
            held_at=held_at if seen.in_flight else None,
            releases=max(self.releases, 1),
            may_wait=False,
            may_have_waited=False,
            in_window=False,
            is_live=actual is not None,
            seen=seen,
        )

    def is_stable(self, desired: DesiredRollout) -> bool:
        return _among(desired, self.stable[-1:])

    def is_previous(self, desired: DesiredRollout) -> bool:
        return _among(desired, self.stable[-2:-1])

    def was_reverted(self, desired: DesiredRollout) -> bool:
        return _among(desired, self.reverted)

    def was_seen(self, desired: DesiredRollout) -> bool:
        return _among(desired, self.versions)

    def fast_rollback(self, desired: DesiredRollout) -> FastRollback | None:
        return fast_rollback(desired.rollout, desired.pin, self._history_of(desired))

    def expedites(self, desired: DesiredRollout) -> bool:
        return self.fast_rollback(desired) is FastRollback.EXPEDITED

    def in_rollback_window(self, desired: DesiredRollout) -> bool:
        return desired.rollout.in_rollback_window(self._history_of(desired).revisions_behind)

    def kept_down(self, desired: DesiredRollout) -> bool:
        """Whether steppin keeps a version down, since Argo would skip its unfinished steps."""
        history = self._history_of(desired)
        at_risk = history.never_stable and self.in_rollback_window(desired)
        return at_risk and not (self.fast_rollback(desired) or desired.intent.limit.hotfix)

    def may_stay_at_preview(self, desired: DesiredRollout) -> bool:
        """Whether a rollback may wait at preview, as it does before Argo 1.10."""
        strategy = desired.rollout.blue_green
        if strategy is None or self.fast_rollback(desired) is not FastRollback.IN_WINDOW:
            return False
        if desired.binds:
            return desired.intent.limit <= PREVIEW
        return not strategy.auto_promotion_enabled or strategy.auto_promotion_seconds > 0

    def may_return_at_once(self, desired: DesiredRollout) -> bool:
        """Whether a rollback is fast if the release that it undoes had not finished unpinned."""
        if not (self.may_have_waited and self.is_previous(desired)):
            return False
        return self.may_wait or (desired.pin.expedites and not desired.rollout.suspended)

    def stop_under(self, desired: DesiredRollout, start: int) -> int:
        """Where this pin takes the latest release from `start`. A rollback passes promote."""
        rollout = desired.rollout
        if not desired.binds:
            return unpinned_index(rollout, start)
        passes = self.in_window and takes_over(desired)
        return end_index(rollout) if passes else held_index(rollout, desired.intent.limit)

    def _history_of(self, desired: DesiredRollout) -> VersionHistory:
        templates, behind = [each.template for each in self.versions], 0
        if self.was_seen(desired):
            behind = templates.index(self.stable[-1].template) - templates.index(desired.template)
        # steppin knows only the versions that it has seen, and does nothing while suspended.
        known = _among(desired, self.recorded) and not desired.rollout.suspended
        return VersionHistory(
            is_stable=self.is_stable(desired),
            is_previous_stable=self.is_previous(desired) and known,
            follows_a_pin=self.was_pinned,
            revisions_behind=max(behind, 0),
            never_stable=desired.binds and _among(desired, self.tried),
        )

    def _only_tried(self, desired: DesiredRollout, seen: LiveState) -> bool:
        # The cluster's record tells versions apart by their images alone.
        by_git = _among(desired, self.tried)
        shared = sum(each.images == desired.images for each in self.versions) > 1
        return seen.only_tried(desired) or (by_git and (shared or not seen.releases_of(desired)))

    def _follow(self, last: DesiredRollout | None, desired: DesiredRollout) -> None:
        if last is None:
            self.stable.append(desired)
        self.approvals.update(filter(None, [desired.standing_pin.approved]))
        if last is not None and self.replaced and _adopts_in_flight(last, desired):
            self.stable, self.replaced = self.replaced, []
            self.in_flight, self.may_wait, self.may_have_waited = True, False, False
        if desired.pin.is_set or self.recorded:
            self.recorded.append(self.stable[-1])
        if last is not None and desired.template != last.template:
            self._change_template(last, desired)
        if not self.was_seen(desired):
            self.versions.append(desired)
        self._move(last, desired)
        if self.is_stable(desired):
            self.stable[-1] = desired

    def _move(self, last: DesiredRollout | None, desired: DesiredRollout) -> None:
        rollout, begins = desired.rollout, last is None or last.template != desired.template
        goes_on = last and last.rollout.steps == rollout.steps and (self.in_flight or self.may_wait)
        was = self.held_at if goes_on and not begins else None
        start = NOT_STARTED if was is None else was
        stop, _ = stall_on_the_way(rollout, start, self.stop_under(desired, start))
        ends, unpinned = stop == end_index(rollout), begins and not desired.binds
        if begins:
            self.may_wait = self.in_window or (self.in_flight and unpinned and not ends)
            self.may_have_waited = self.may_wait and bool(self.replaced)
        elif ends:
            self.may_wait = self.in_window = False
        if self.in_flight:
            self.was_pinned = self.was_pinned or desired.pin.is_set
            self.in_flight = not (ends or unpinned)
            if (not self.in_flight or _switches(desired)) and not self.is_stable(desired):
                self._make_stable(desired)
        self.held_at = (
            stop if not ends and (desired.binds or self.in_flight or self.may_wait) else None
        )

    def _change_template(self, last: DesiredRollout, desired: DesiredRollout) -> None:
        self.releases += 1
        fast, self.in_window = self.fast_rollback(desired), self.may_stay_at_preview(desired)
        self.began_down = self.kept_down(desired)
        if self.began_down:  # It runs only once its ReplicaSet is the newest.
            self.versions = _without(desired, self.versions)
        if self.recorded and not self.is_stable(last):
            self.tried.append(last)
        if self.is_stable(desired) or self.is_previous(desired):
            self.reverted.append(last)
        self.reverted = _without(desired, self.reverted)
        self.in_flight = not fast
        self.replaced = [] if fast or desired.pin.is_set else [*self.stable]
        if fast and not self.is_stable(desired):
            self._make_stable(desired)
        if self.in_flight:
            self.was_pinned = False

    def _make_stable(self, desired: DesiredRollout) -> None:
        self.tried = _without(desired, self.tried)
        if self.is_previous(desired):
            self.stable.pop()
        else:
            self.stable.append(desired)


def takes_over(desired: DesiredRollout) -> bool:
    """Whether a release under this pin becomes Argo's stable version, with nobody's help."""
    if not desired.binds:
        return unpinned_index(desired.rollout) == end_index(desired.rollout)
    return desired.intent.limit.finishes or _switches(desired)


def _adopts_in_flight(last: DesiredRollout, desired: DesiredRollout) -> bool:
    """Whether this is the commit of `init --live` for a release that was in flight."""
    first_pin = desired.binds and not last.pin.is_set
    return first_pin and desired.pin.replaces is not None and last.template == desired.template


def _stable_among(versions: Sequence[DesiredRollout], seen: LiveState) -> DesiredRollout | None:
    for each in versions:
        if each.template_id and each.template_id == seen.stable_template_id:
            return each
    # A cluster may edit templates, and then no id is Git's.
    by_images = [each for each in versions if each.images == seen.stable_images]
    return by_images[0] if len(by_images) == 1 else None


def _switches(desired: DesiredRollout) -> bool:
    return bool(desired.binds and desired.rollout.blue_green and desired.intent.limit == PROMOTE)


def _without(desired: DesiredRollout, others: Iterable[DesiredRollout]) -> list[DesiredRollout]:
    return [each for each in others if each.template != desired.template]


def _among(desired: DesiredRollout, others: Iterable[DesiredRollout]) -> bool:
    return any(each.template == desired.template for each in others)
