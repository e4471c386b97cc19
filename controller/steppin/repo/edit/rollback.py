"""Works out the edit that takes Rollouts back to their last stable versions. Writes nothing."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, pairwise

from steppin.core.model import some_of
from steppin.repo.edit.cautions import refuse_other_branch
from steppin.repo.edit.last_stable import (
    InDoubt,
    WayBack,
    by_commits,
    by_record,
    pin_to_leave,
)
from steppin.repo.edit.proof import unread_users
from steppin.repo.edit.restore import Restorer, remarks
from steppin.repo.errors import ArgumentError, MissingObject, RepoError
from steppin.repo.git.log import Commit
from steppin.repo.git.repository import UNSHALLOW, Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Edited, Files, Tree
from steppin.repo.history.timeline import CommittedRollout, Timeline
from steppin.repo.parallel import side_by_side
from steppin.repo.plan.planner import Plan, Planner, Row
from steppin.repo.release.knowledge import Knowledge
from steppin.repo.release.live import LiveState, Reading
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.tracking import find_again, source_of
from steppin.repo.yaml.documents import spell_differences

_SHARERS_SHOWN = 10


@dataclass
class Rollback:
    goal: CommittedRollout
    release: Commit | None
    files: Files = field(default_factory=dict)
    """The whole edit, which Rollouts that go back together share."""
    notes: list[str] = field(default_factory=list)


Ways = dict[DesiredRollout, WayBack]


class _Obstacle(RepoError):
    """A rollback cannot be exact unless the `sharers` go back too, or all go `to` one commit."""

    def __init__(
        self, message: str, sharers: Sequence[DesiredRollout] = (), to: str | None = None
    ) -> None:
        super().__init__(message)
        self.sharers, self.to = sharers, to


@dataclass(frozen=True)
class Rollbacks:
    """Works out rollbacks in one version of a repository. Each is exact, or is refused."""

    repository: Repository
    finder: Finder
    states: Callable[[Sequence[DesiredRollout]], Mapping[DesiredRollout, LiveState]]
    """What the clusters say, for those that can be asked."""
    head: str = "HEAD"

    def ways(
        self, chosen: Sequence[DesiredRollout], to: str | None, *, broadly: bool = False
    ) -> tuple[Ways, list[str]]:
        """Finds where each goes back to, and says why any that was chosen `broadly` is left out."""
        live, sha = self.states(chosen), self.repository.resolve(to or self.head)

        def way_of(now: DesiredRollout) -> WayBack | RepoError:
            try:
                return self._way(now, sha, to, live.get(now))
            except RepoError as error:
                if not broadly or isinstance(error, MissingObject | ArgumentError):
                    raise
                return error

        found = dict(zip(chosen, side_by_side(way_of, chosen, "Reading history"), strict=True))
        ways = {now: way for now, way in found.items() if isinstance(way, WayBack)}
        if (
            to
            and all(now.version == way.goal.desired.version for now, way in ways.items())
            and ways
        ):
            raise RepoError(f"Rollout {chosen[0].title} already has the template of {to}.")
        if broadly and not to:
            doubts = {now: each for now, each in found.items() if isinstance(each, InDoubt)}
            likely = ways | {now: each.likely for now, each in doubts.items()}
            # One that cannot go back, or has already, may be the only one that was meant.
            flying = _in_flight(likely, live) or ([*likely] if len(likely) == len(found) else [])
            for now in doubts.keys() & flying:  # To leave it out would pass for success.
                raise doubts[now]
            finished = RepoError("its release has finished. To undo that, name it.")
            found |= dict.fromkeys({*ways, *doubts}.difference(flying), finished)
            ways = {now: ways[now] for now in flying}
        left, tree = (now for now in chosen if now not in ways), self.finder.tree
        return ways, [f"Left out {now.title} ({now.where(tree)}): {found[now]}" for now in left]

    def alone(
        self, ways: Ways, to: str | None, asking: Sequence[str] = (), flags: Sequence[str] = ()
    ) -> dict[DesiredRollout, Rollback]:
        """Takes just these back. If that cannot be exact, the refusal has a command that works.

        That has the `flags`, and those for `asking` the cluster unless it names a commit.
        """
        try:
            return self._edit(ways)
        except _Obstacle as obstacle:
            revert = " ".join(dict.fromkeys(e.short for way in ways.values() for e in way.releases))
            advice = f" To do it by hand, revert {revert} and keep the present pins." * bool(revert)
            with suppress(RepoError):
                found, to = self.with_sharers(ways, to)
                words = [
                    *words_for([*found]),
                    *(["--to", to] if to else asking),
                    *flags,
                ]
                advice = (
                    f" To take them all back, run `steppin rollback {shlex.join(words)}`.{advice}"
                )
            raise RepoError(f"{obstacle.message} Nothing was changed.{advice}") from None

    def with_sharers(
        self, ways: Ways, to: str | None = None
    ) -> tuple[dict[DesiredRollout, Rollback], str | None]:
        """Takes back whoever shares their lines too, and says if all had to go to one commit."""
        while True:
            try:
                return self._edit(ways), to
            except _Obstacle as obstacle:
                known = {each.identity for each in ways}
                further = [each for each in obstacle.sharers if each.identity not in known]
                if not further and (to or not obstacle.to):
                    raise
                chosen, before = (
                    [*ways, *further],
                    obstacle.to and self.repository.resolve(obstacle.to)[:7],
                )
            try:
                to = to if further else before
                ways = self.ways(chosen, to)[0]
            except RepoError:
                if to or not before:
                    raise
                ways, to = self.ways(chosen, before)[0], before

    def plan(self, rollbacks: Mapping[DesiredRollout, Rollback]) -> Plan:
        """Says what the edit does to each release."""
        files, live = next(iter(rollbacks.values())).files, self.states([*rollbacks])
        edited, config = Edited(self.finder.tree, files), self.finder.config
        head = self.repository.resolve(self.head)
        planner = Planner(self.repository, head, edited, config, config.strictness)

        def row_of(now: DesiredRollout) -> Row:
            after = find_again(self.finder.tree.edited(files), source_of(now), now)
            return replace(planner.row(now, after, Reading(live.get(now))), reading=None)

        return Plan(tuple(side_by_side(row_of, list(rollbacks), "Planning")))

    def _way(
        self, now: DesiredRollout, sha: str, to: str | None, live: LiveState | None
    ) -> WayBack:
        repository = self.repository
        timeline = Timeline(repository, self.finder.config, sha, now)
        latest = next(iter(timeline), None)
        if to is not None:
            if latest is None:
                raise RepoError(f"Rollout {now.title} is not in {to}, or cannot be read there.")
            return WayBack(latest)
        passed_over = latest and latest.desired.version != now.version
        newest = [_with_an_invalid_pin(repository, sha, now)] if passed_over else []
        commits = partial(chain, newest, timeline)
        way = recorded = live and by_record(commits, now, live)
        try:
            way = way or by_commits(commits(), is_shallow=repository.shallow)
        finally:  # That reason to refuse comes before any doubt.
            releases = None if recorded else way.releases if way else []
            refuse_other_branch(repository, self.finder, now, releases)
        if way is None:
            causes = [f"This is a shallow clone. {UNSHALLOW}"] * repository.shallow
            problem = f"the history has no earlier template of {now.title}."
            raise RepoError(" ".join([problem, *causes, *timeline.unreadable[:1]]))
        if live and live.only_tried(way.goal.desired):
            images = ", ".join(way.goal.desired.images)
            raise RepoError(
                f"{images} never finished in the cluster of {now.title}. Give --to REF."
            )
        return way

    def _edit(self, ways: Ways) -> dict[DesiredRollout, Rollback]:
        """Makes one edit for all. If their shared lines cannot suit them all, none is touched."""
        try:
            return self._restored(ways, [*ways])
        except _Obstacle as obstacle:
            with suppress(_Obstacle):
                if len(ways) > 1 and not obstacle.sharers:
                    return self._restored(ways, [])
            raise

    def _restored(
        self, ways: Ways, together: Sequence[DesiredRollout]
    ) -> dict[DesiredRollout, Rollback]:
        """Each Rollout's part is made on top of the last one's."""
        tree, files, notes = self.finder.tree, Files(), dict[DesiredRollout, list[str]]()
        for now, way in ways.items():
            present = _result(tree, files, now) if files else now
            then, old_tree = way.goal.desired, Snapshot.of(self.repository, way.goal.commit.sha)
            pin = pin_to_leave(now, way)
            restorer = Restorer(self.finder, files, present, then, old_tree, pin, together)
            files, notes[now] = files | restorer.files(), restorer.notes
            if (result := _result(tree, files, now)).version != then.version:
                raise _inexact(tree, result, way, restorer)
        unread = [
            f"Another target may change too. {e}" for e in unread_users(self.finder, [*files])
        ]
        rollbacks = {}
        for now, way in ways.items():
            if (result := _result(tree, files, now)).version != way.goal.desired.version:
                raise _at_odds(tree, ways)
            said = [*_passed_over(way), *unread, *notes[now]]
            said += remarks(now, way.goal.desired, pin_to_leave(now, way), result)
            rollbacks[now] = Rollback(way.goal, next(reversed(way.releases), None), files, said)
        return rollbacks


def _in_flight(
    ways: Mapping[DesiredRollout, WayBack], live: Mapping[DesiredRollout, LiveState]
) -> list[DesiredRollout]:
    """Chooses those in flight, and those that the same commits released."""

    def in_flight(now: DesiredRollout, way: WayBack) -> bool:
        if now in live:
            return live[now].in_flight
        commits = reversed((*way.undone, way.goal, *way.earlier))
        return Knowledge.of(each.desired for each in commits).moving.in_flight

    flying = [now for now, way in ways.items() if in_flight(now, way)]
    commits = {each for now in flying for each in ways[now].releases[:1]}
    return [now for now, way in ways.items() if now in flying or commits & {*way.releases[:1]}]


def _with_an_invalid_pin(
    repository: Repository, head: str, now: DesiredRollout
) -> CommittedRollout:
    """Finds the latest commit where the timeline passed over it, so that it can be undone."""
    tree, source = Snapshot.of(repository, head), source_of(now)
    committed = find_again(tree, source, now)
    if committed is None or committed.template != now.template:
        raise RepoError(f"the template of {now.title} has uncommitted changes. Discard them first.")
    return CommittedRollout(repository.log(head).changes(source.inputs(tree))[0].commit, committed)


def _result(tree: Tree, files: Files, desired: DesiredRollout) -> DesiredRollout:
    result = find_again(tree.edited(files), source_of(desired), desired)
    if result is None:
        raise RepoError(f"putting back the old lines would remove Rollout {desired.title}.")
    return result


def _passed_over(way: WayBack) -> list[str]:
    known = (way.goal.desired.images, *(each.desired.images for each in way.undone[:1]))
    between = (each.desired.images for each in reversed(way.undone))
    others = dict.fromkeys(", ".join(each) for each in between if each not in known)
    return [f"It passes over {each}, which was only tried or was undone." for each in others]


def _inexact(tree: Tree, result: DesiredRollout, way: WayBack, restorer: Restorer) -> _Obstacle:
    fields = spell_differences(result.template, way.goal.desired.template)
    sharers = restorer.sharers
    names = some_of((f"{each.title} in {each.where(tree)}" for each in sharers), _SHARERS_SHOWN)
    why = restorer.obstacle or "these files do not decide that"
    why = f"the lines are shared with {names}" if sharers else why
    message = f"cannot put back {fields} of {result.title}: {why}."
    return _Obstacle(message, sharers, _last_commit_before(way) if sharers else None)


def _at_odds(tree: Tree, ways: Ways) -> _Obstacle:
    needs = (
        f"{now.title} in {now.where(tree)} had {', '.join(way.goal.desired.images)} at "
        f"{way.goal.commit.short}"
        for now, way in ways.items()
    )
    oldest = max(ways.values(), key=lambda way: len(way.releases))
    message = (
        f"these Rollouts share lines, and their last stable versions differ: {'; '.join(needs)}."
    )
    return _Obstacle(message, to=_last_commit_before(oldest))


def _last_commit_before(way: WayBack) -> str:
    """The newest that has the way's goal, which undoes the least for anyone else."""
    return f"{way.releases[-1].short}~1" if way.releases else way.goal.commit.short


def words_for(chosen: Sequence[DesiredRollout]) -> list[str]:
    """The `words` of them all. Once one needs --name, each does."""
    options = [pair for each in chosen for pair in pairwise(each.words) if pair[0] == "-f"]
    if any("--name" in each.words for each in chosen):
        options += (("--name", each.title) for each in chosen)
    return [*dict.fromkeys(each.words[0] for each in chosen), *chain(*dict.fromkeys(options))]
