"""The commits that a release in flight is made of, and which of them another target has too."""

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from steppin.repo.history.timeline import Move, Timeline, enough
from steppin.repo.release.knowledge import Knowledge
from steppin.repo.release.live import LiveState, runs
from steppin.repo.targets.desired import DesiredRollout


class Settings(NamedTuple):
    """What a commit did to a template, apart from its images."""

    added: frozenset[str]
    removed: frozenset[str]

    @classmethod
    def between(cls, before: DesiredRollout, after: DesiredRollout) -> "Settings":
        return cls(after.settings - before.settings, before.settings - after.settings)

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


def shared_settings(
    timeline: Timeline, state: LiveState | None, peer: Timeline
) -> Iterator[Settings]:
    """What the commits of a release of settings did to a peer's template, if anything."""
    own, newest = timeline.now, next(iter(timeline), None)
    pending = [(newest.desired, own, None)] if newest else []
    moves = [(each.before, each.after, each.commit.sha) for each in since_stable(timeline, state)]
    for before, after, sha in (*pending, *moves):
        if before and any(ours := Settings.between(before, after)) and ours.are_in(own.settings):
            was, now = peer.around(sha)
            if was and now and any(theirs := Settings.between(was, now)):
                yield theirs
