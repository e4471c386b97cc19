"""One Rollout at each commit that could have changed it, newest first."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise

from steppin.repo.config.settings import Config, read_config
from steppin.repo.errors import MissingObject, RepoError
from steppin.repo.git.repository import Commit, Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Tree, is_manifest
from steppin.repo.release.approvals import judged
from steppin.repo.release.assumed import says_enough
from steppin.repo.render.renderers import Renderer
from steppin.repo.sources.manifests import load
from steppin.repo.sources.source import Source
from steppin.repo.targets.desired import DesiredRollout, assemble, counterpart
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.loading import load_whole
from steppin.repo.targets.tracking import (
    again,
    before_its_deployer,
    find_again,
    source_of,
)

MAX_COMMITS = 200


@dataclass(frozen=True, slots=True)
class CommittedRollout:
    commit: Commit
    desired: DesiredRollout


class Timeline:
    """Renders a commit only when it is asked for. Ends where the Rollout was first committed."""

    def __init__(
        self, repository: Repository, config: Config, sha: str, now: DesiredRollout
    ) -> None:
        self._repository = repository
        self._config = config
        self._sha = sha
        self._now = now
        self.unreadable: list[str] = []
        """Why each commit that was passed over could not be read."""
        self.cut_short = False

    def __iter__(self) -> Iterator[CommittedRollout]:
        sha: str | None = self._sha
        source, budget = source_of(self._now), MAX_COMMITS
        inputs = _watched(Snapshot.of(self._repository, self._sha), self._now)
        while sha:
            oldest, wider = None, set[str]()
            for commit in self._repository.log(sha, inputs, budget):
                try:
                    found = self.at(commit.sha, source)
                except MissingObject:
                    raise
                except RepoError as error:
                    budget -= 1
                    self.unreadable.append(f"{commit.short}: {error}")
                    continue
                if found is None:
                    break
                if wider := _watched(Snapshot.of(self._repository, commit.sha), found) - inputs:
                    break  # It was made from other files then, whose commits were not listed.
                oldest, budget = commit, budget - 1
                yield CommittedRollout(commit, found)
                if wider := self._moved_from(commit, found) - inputs:
                    break
            self.cut_short = budget <= 0
            if wider:
                inputs |= wider
                sha = self._repository.parent_of(oldest.sha) if oldest else sha
            elif oldest is None or self.cut_short or not source.is_plain:
                return
            elif source.deployer:
                sha = self._repository.parent_of(oldest.sha)
                inputs = inputs | {source.path}
            else:
                sha, source = self._before_move(oldest, source)
                inputs = set(source.files)

    def at(self, sha: str, source: Source) -> DesiredRollout | None:
        tree = Snapshot.of(self._repository, sha)
        if not (source.deployer or source.is_plain or tree.is_folder(source.path)):
            return None
        if not source.deployer:
            source = self._as_listed(tree, source)
        elif again(tree, source) is None:
            source = before_its_deployer(tree, source) or source
        found = find_again(tree, source, self._now)
        if found and found.intent.error:
            # Admission refuses such a commit, or the controller advances nothing under it.
            raise RepoError(found.intent.error)
        return found

    def _moved_from(self, commit: Commit, found: DesiredRollout) -> set[str]:
        """The files that its deployer was in, if this commit took it out of them."""
        deployer = found.source.deployer
        parent = deployer and self._repository.parent_of(commit.sha)
        if not (deployer and parent):
            return set()
        tree = Snapshot.of(self._repository, parent)
        if all(map(tree.exists, deployer.origins)):
            return set()
        earlier = again(tree, found.source)
        return set(earlier.deployer.origins) if earlier and earlier.deployer else set()

    def _as_listed(self, tree: Tree, source: Source) -> Source:
        """With the values files that it had then."""
        path, target = self._config.path, source.target
        if path and target and tree.is_file(path):
            then = read_config(tree, path).target(target.name)
            if then and then.values != target.values:
                return replace(source, values=then.values)
        return replace(source, values=tuple(filter(tree.is_file, source.values)))

    def _before_move(self, added: Commit, source: Source) -> tuple[str | None, Source]:
        """Follows a Rollout into the file that it was moved from."""
        parent = self._repository.parent_of(added.sha)
        if parent is None:
            return None, source
        finder = Finder(Snapshot.of(self._repository, parent), Config())
        changed = filter(is_manifest, self._repository.changed(parent, added.sha))
        files = [p for p in changed if self._now.name in finder.tree.skim(p) and finder.is_plain(p)]
        sources = [Source(Renderer.PLAIN, posixpath.dirname(each), (each,)) for each in files]
        before = assemble(load_whole(finder, sources).manifests)[0]
        after = Snapshot.of(self._repository, added.sha)
        gone = [each for each in before if not _still_in(after, each)]
        found = counterpart(self._now, gone)
        return (parent, source_of(found)) if found else (None, source)


def recent_states(
    repository: Repository, config: Config, sha: str, desired: DesiredRollout
) -> tuple[list[DesiredRollout], list[str]]:
    """The Rollout at each commit that bears on the next, oldest first, and what was not read."""
    states = []
    timeline = Timeline(repository, config, sha, desired)
    for each in timeline:
        states.append(each.desired)
        if says_enough(states):
            break
    gaps = [f"what was committed in {each}" for each in timeline.unreadable[:1]]
    gaps += [f"anything before its last {MAX_COMMITS} commits"] * timeline.cut_short
    return states[::-1], gaps


def _watched(tree: Tree, desired: DesiredRollout) -> set[str]:
    """Of a deployer's plain files, only those that have a part of it."""
    source = source_of(desired)
    if source.is_plain:
        source = replace(source, files=tuple(filter(None, (each.path for each in desired.parts))))
    return set(source.inputs(tree)) or {source.path}


def _still_in(tree: Tree, desired: DesiredRollout) -> bool:
    rollouts = assemble(load(tree, [source_of(desired)]).manifests)[0]
    return counterpart(desired, rollouts) is not None


@dataclass(frozen=True, slots=True)
class Move:
    commit: Commit
    before: DesiredRollout | None
    after: DesiredRollout


def moves(timeline: Iterable[CommittedRollout]) -> Iterator[Move]:
    """Newest first."""
    for newer, older in pairwise(chain(_judged(timeline), [None])):
        before = older.desired if older else None
        if newer and (before is None or _audited(before) != _audited(newer.desired)):
            yield Move(newer.commit, before, newer.desired)


def _judged(timeline: Iterable[CommittedRollout]) -> Iterator[CommittedRollout]:
    """Whether an approval was used depends on every commit before it."""
    commits = iter(timeline)
    for each in commits:
        if each.desired.standing_pin.approved is None:
            yield each
            continue
        rest = [each, *commits]
        states = judged(older.desired for older in reversed(rest))
        yield from map(CommittedRollout, (older.commit for older in rest), reversed(states))


def _audited(desired: DesiredRollout) -> tuple[object, ...]:
    pin = desired.standing_pin
    terms = pin.value, pin.for_images, pin.approved, pin.retry
    return terms, desired.rollout.suspended, desired.template
