"""Works out the edit that takes Rollouts back to their last stable versions. Writes nothing."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

from steppin.repo.edit.cautions import refuse_other_branch
from steppin.repo.edit.last_stable import WayBack, by_commits, by_record, pin_to_leave
from steppin.repo.edit.proof import unread_users
from steppin.repo.edit.restore import Restorer, shortfalls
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


@dataclass
class Rollback:
    goal: CommittedRollout
    release: Commit | None
    files: Files = field(default_factory=dict)
    """The whole edit, which Rollouts that go back together share."""
    notes: list[str] = field(default_factory=list)


class SharedLines(RepoError):
    """A Rollout cannot go its `way` unless these, if any, go back with it."""

    def __init__(self, message: str, sharers: Sequence[DesiredRollout], way: WayBack) -> None:
        super().__init__(message)
        self.sharers, self.way = sharers, way


class WaysDiffer(RepoError):
    def __init__(self, message: str, oldest: Commit) -> None:
        super().__init__(message)
        self.oldest = oldest


def find_way(
    repository: Repository,
    finder: Finder,
    now: DesiredRollout,
    to: str | None,
    live: LiveState | None = None,
    head: str = "HEAD",
) -> WayBack:
    timeline = Timeline(repository, finder.config, repository.resolve(to or head), now)
    latest = next(iter(timeline), None)
    if to is not None:
        if latest is None:
            raise RepoError(f"Rollout {now.title} is not in {to}, or cannot be read there.")
        if latest.desired.template == now.template:
            raise RepoError(f"Rollout {now.title} already has the template of {to}.")
        return WayBack(latest)
    passed_over = latest and latest.desired.template != now.template
    newest = (
        [_with_an_invalid_pin(repository, repository.resolve(head), now)] if passed_over else []
    )
    commits = partial(chain, newest, timeline)
    recorded = live and by_record(commits, now, live)
    way = recorded or by_commits(commits(), is_shallow=repository.shallow)
    releases = way.releases if way else []
    refuse_other_branch(repository, finder, now, None if recorded else releases)
    if way is None:
        causes = [f"This is a shallow clone. {UNSHALLOW}"] * repository.shallow
        causes += timeline.unreadable[:1]
        raise RepoError(" ".join([f"the history has no earlier template of {now.title}.", *causes]))
    if live and live.only_tried(way.goal.desired):
        images = ", ".join(way.goal.desired.images)
        raise RepoError(f"{images} never finished in the cluster of {now.title}. Give --to REF.")
    return way


def find_ways(
    repository: Repository,
    finder: Finder,
    chosen: Sequence[DesiredRollout],
    to: str | None,
    live: Mapping[DesiredRollout, LiveState],
    *,
    broadly: bool,
) -> tuple[dict[DesiredRollout, WayBack], list[str]]:
    """Finds where each goes back to, and says why any that was chosen `broadly` is left out."""

    def way_of(now: DesiredRollout) -> WayBack | str:
        try:
            return find_way(repository, finder, now, to, live.get(now))
        except RepoError as error:
            if not broadly or isinstance(error, MissingObject | ArgumentError):
                raise
            return str(error)

    found = dict(zip(chosen, side_by_side(way_of, chosen, "Reading history"), strict=True))
    ways = {now: way for now, way in found.items() if isinstance(way, WayBack)}
    if broadly and not to:
        flying = _of_the_releases_in_flight(ways, live)
        found |= dict.fromkeys(
            ways.keys() - flying, "its release has finished. To undo that, name it."
        )
        ways = {now: ways[now] for now in flying}
    left = (now for now in chosen if now not in ways)
    return ways, [f"Left out {now.title} ({now.where(finder.tree)}): {found[now]}" for now in left]


def _of_the_releases_in_flight(
    ways: Mapping[DesiredRollout, WayBack], live: Mapping[DesiredRollout, LiveState]
) -> list[DesiredRollout]:
    """Chooses those in flight, and those that the same commits released. With none, all."""

    def in_flight(now: DesiredRollout, way: WayBack) -> bool:
        if now in live:
            return live[now].in_flight
        commits = (way.goal, *reversed(way.undone))
        return Knowledge.of(each.desired for each in commits).moving.in_flight

    flying = [now for now, way in ways.items() if in_flight(now, way)]
    commits = {each for now in flying for each in ways[now].releases[:1]}
    return [
        n for n, way in ways.items() if not flying or n in flying or commits & {*way.releases[:1]}
    ]


def plan_of(
    repository: Repository,
    finder: Finder,
    ways: Mapping[DesiredRollout, WayBack],
    files: Files,
    live: Mapping[DesiredRollout, LiveState],
) -> Plan:
    """What the edit of a rollback does to each release."""
    edited, config = Edited(finder.tree, files), finder.config
    planner = Planner(repository, repository.resolve("HEAD"), edited, config, config.strictness)

    def row_of(now: DesiredRollout) -> Row:
        after = find_again(edited, source_of(now), now)
        return replace(planner.row(now, after, Reading(live.get(now))), reading=None)

    return Plan(tuple(side_by_side(row_of, list(ways), "Planning")))


def _with_an_invalid_pin(
    repository: Repository, head: str, now: DesiredRollout
) -> CommittedRollout:
    """Finds the latest commit where the timeline passed over it, so that it can be undone."""
    tree, source = Snapshot.of(repository, head), source_of(now)
    committed = find_again(tree, source, now)
    if committed is None or committed.template != now.template:
        raise RepoError(f"the template of {now.title} has uncommitted changes. Discard them first.")
    return CommittedRollout(repository.log(head).changes(source.inputs(tree))[0].commit, committed)


def roll_back(
    repository: Repository, finder: Finder, ways: Mapping[DesiredRollout, WayBack]
) -> list[Rollback]:
    """One edit for all. Each Rollout's part is made on top of the last one's."""
    files: Files = {}
    templates = []
    for now, way in ways.items():
        edited = Edited(finder.tree, files) if files else finder.tree
        present = _result(finder.tree, files, now) if files else now
        then, pin = way.goal.desired, pin_to_leave(now, way)
        old_tree = Snapshot.of(repository, way.goal.commit.sha)
        restorer = Restorer(finder, edited, present, then, old_tree, pin, list(ways))
        files = files | restorer.files()
        result = _result(finder.tree, files, now)
        keeps_an_image = any(each in now.images for each in {*result.images} - {*then.images})
        if result.template == now.template or keeps_an_image:
            why = _why_not(finder.tree, list(ways), now, restorer.sharers, way)
            raise SharedLines(why, restorer.sharers, way)
        templates.append(result.template)

    rollbacks, unread = [], unread_users(finder, list(files))
    for (now, way), template in zip(ways.items(), templates, strict=True):
        result = _result(finder.tree, files, now)
        if result.template != template:
            raise _why_not_together(finder.tree, ways)
        notes = _passed_over(way)
        notes += [f"Another target may change too. {e}" for e in unread]
        notes += shortfalls(now, way.goal, pin_to_leave(now, way), result)
        rollbacks.append(Rollback(way.goal, next(reversed(way.releases), None), files, notes))
    return rollbacks


def _result(tree: Tree, files: Files, desired: DesiredRollout) -> DesiredRollout:
    result = find_again(Edited(tree, files), source_of(desired), desired)
    if result is None:
        raise RepoError(f"putting back the old lines would remove Rollout {desired.title}.")
    return result


def _passed_over(way: WayBack) -> list[str]:
    known = (way.goal.desired.images, *(each.desired.images for each in way.undone[:1]))
    between = (each.desired.images for each in reversed(way.undone))
    others = dict.fromkeys(", ".join(each) for each in between if each not in known)
    return [f"It passes over {each}, which was only tried or was undone." for each in others]


def _why_not(
    tree: Tree,
    chosen: Sequence[DesiredRollout],
    now: DesiredRollout,
    sharers: Sequence[DesiredRollout],
    way: WayBack,
) -> str:
    revert = " ".join(each.short for each in way.releases)
    by_hand = f" To do it by hand, revert {revert} and keep the present pins." * bool(revert)
    if not sharers:
        return f"these files do not decide the template of {now.title}.{by_hand}"
    names = ", ".join(f"{each.title} in {each.where(tree)}" for each in sharers)
    everyone = (*chosen, *sharers)
    places = list(dict.fromkeys(each.where(tree) for each in everyone))
    if len(places) < len(everyone):
        titles = dict.fromkeys(each.title for each in everyone)
        places += [word for title in titles for word in ("--name", title)]
    return (
        f"cannot put back the template of {now.title} without changing other Rollouts: the lines "
        f"are shared with {names}. To take them all back, run "
        f"`steppin rollback {shlex.join(places)}`.{by_hand}"
    )


def _why_not_together(tree: Tree, ways: Mapping[DesiredRollout, WayBack]) -> WaysDiffer:
    needs = (
        f"{now.title} in {now.where(tree)} had {', '.join(way.goal.desired.images)} at "
        f"{way.goal.commit.short}"
        for now, way in ways.items()
    )
    oldest = max(ways.values(), key=lambda way: len(way.releases)).goal.commit
    return WaysDiffer(
        f"these Rollouts share lines, and their last stable versions differ: {'; '.join(needs)}. "
        f"To take them all to the oldest, add --to {oldest.short}.",
        oldest,
    )
