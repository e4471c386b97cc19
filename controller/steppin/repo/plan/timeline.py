"""One Rollout at each commit that could have changed it, newest first."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise

from steppin.repo.errors import RepoError
from steppin.repo.git.repository import Commit, Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Tree, is_manifest
from steppin.repo.plan.approvals import judged
from steppin.repo.sources.config import Config, read_config
from steppin.repo.sources.desired import DesiredRollout, assemble, counterpart
from steppin.repo.sources.discovery import Finder
from steppin.repo.sources.manifests import load
from steppin.repo.sources.relatives import load_with_relatives
from steppin.repo.sources.renderers import Renderer
from steppin.repo.sources.source import Source

MAX_COMMITS = 200


@dataclass(frozen=True, slots=True)
class CommittedRollout:
    commit: Commit
    declared: DesiredRollout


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
        while sha:
            inputs = source.inputs(Snapshot(self._repository, sha))
            oldest = None
            for commit in self._repository.log(sha, inputs, budget):
                budget -= 1
                try:
                    found = self.at(commit.sha, source)
                except RepoError as error:
                    self.unreadable.append(f"{commit.short}: {error}")
                    continue
                if found is None:
                    break
                oldest = commit
                yield CommittedRollout(commit, found)
            self.cut_short = budget <= 0
            if oldest is None or self.cut_short or not source.is_plain:
                return
            sha, source = self._before_move(oldest, source)

    def at(self, sha: str, source: Source) -> DesiredRollout | None:
        tree = Snapshot(self._repository, sha)
        if not source.is_plain and not tree.is_folder(source.path):
            return None
        found = find_again(tree, self._as_listed(tree, source), self._now)
        if found and found.intent.error:
            # Admission refuses such a commit, or the controller advances nothing under it.
            raise RepoError(found.intent.error)
        return found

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
        parent = self._repository.find(f"{added.sha}^")
        if parent is None:
            return None, source
        finder = Finder(Snapshot(self._repository, parent), Config())
        changed = filter(is_manifest, self._repository.changed(parent, added.sha))
        files = [p for p in changed if self._now.name in finder.tree.skim(p) and finder.is_plain(p)]
        sources = [Source(Renderer.PLAIN, posixpath.dirname(each), (each,)) for each in files]
        before = assemble(load_with_relatives(finder, sources).manifests)[0]
        after = Snapshot(self._repository, added.sha)
        gone = [each for each in before if not _still_in(after, each)]
        found = counterpart(self._now, gone)
        return (parent, source_of(found)) if found else (None, source)


def source_of(declared: DesiredRollout) -> Source:
    """Its source, with just the plain files that have a part of it."""
    files = tuple(dict.fromkeys(each.path for each in declared.parts if each.path is not None))
    source = declared.source
    if source.is_plain:
        return replace(source, files=files, named=False)
    return replace(source, files=tuple(dict.fromkeys((*source.files, *files))), named=True)


def find_again(tree: Tree, source: Source, declared: DesiredRollout) -> DesiredRollout | None:
    return counterpart(declared, assemble(load(tree, [source]).complete())[0])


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
        before = older.declared if older else None
        if newer and (before is None or _audited(before) != _audited(newer.declared)):
            yield Move(newer.commit, before, newer.declared)


def _judged(timeline: Iterable[CommittedRollout]) -> Iterator[CommittedRollout]:
    """Whether an approval was used depends on every commit before it."""
    commits = iter(timeline)
    for each in commits:
        if each.declared.standing_pin.approved is None:
            yield each
            continue
        rest = [each, *commits]
        states = judged(older.declared for older in reversed(rest))
        yield from map(CommittedRollout, (older.commit for older in rest), reversed(states))


def _audited(desired: DesiredRollout) -> tuple[object, ...]:
    pin = desired.standing_pin
    terms = pin.value, pin.for_images, pin.approved, pin.retry
    return terms, desired.rollout.suspended, desired.template
