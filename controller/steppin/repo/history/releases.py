"""The commits that a release in flight is made of, and which of them another target has too."""

from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from steppin.repo.git.log import Commit
from steppin.repo.history.timeline import Move, Timeline, enough
from steppin.repo.release.knowledge import Knowledge
from steppin.repo.release.live import LiveState, runs
from steppin.repo.targets.desired import DesiredRollout


class Settings(NamedTuple):
    """What a commit did to a template, apart from its images."""

    added: frozenset[str]
    removed: frozenset[str]
    commit: Commit | None
    """None for the change that is being planned."""

    @classmethod
    def of(
        cls, before: DesiredRollout | None, after: DesiredRollout | None, commit: Commit | None
    ) -> "Settings | None":
        if not (before and after) or before.settings == after.settings:
            return None
        return cls(after.settings - before.settings, before.settings - after.settings, commit)

    def were_committed_by(self, time: str | None) -> bool:
        """A version that ended before then may look alike, and yet is no trial of them."""
        if self.commit is None or time is None:
            return False
        return datetime.fromisoformat(self.commit.time) <= datetime.fromisoformat(time)

    def are_in(self, settings: Collection[str]) -> bool:
        return self.added.issubset(settings) and self.removed.isdisjoint(settings)


def since_stable(timeline: Timeline, state: LiveState | None) -> Iterator[Move]:
    """Each commit that has changed the template since the stable version, newest first."""
    stable = state.version(state.stable) if state else None
    commits = enough(timeline, (), past_a_stable=True)
    if stable and not any(runs(stable.images, each.desired.images) for each in commits):
        commits = []  # Git took a later version for stable, as it does one that aborted at `end`.
        for each in timeline:
            commits.append(each)
            if runs(stable.images, each.desired.images) or each.rules_out(stable.images):
                break
    states = [each.desired for each in commits]
    origin = stable.made_from(states) if stable else None
    if states and origin is None:
        wary = Knowledge.of(reversed(states)).wary
        origin = next(filter(wary.is_stable, states), None)
    for newer, older in pairwise(commits):
        if origin and newer.desired.version == origin.version:
            return
        if newer.desired.version != older.desired.version:
            yield Move(newer.commit, older.desired, newer.desired)


def commits_of_settings(timeline: Timeline, state: LiveState | None) -> list[Commit | None]:
    """Those whose settings a release still has. None stands for the change being planned."""
    own, newest = timeline.now, next(iter(timeline), None)
    found = [Settings.of(newest.desired if newest else None, own, None)]
    found += (Settings.of(e.before, e.after, e.commit) for e in since_stable(timeline, state))
    return [each.commit for each in found if each and each.are_in(own.settings)]
