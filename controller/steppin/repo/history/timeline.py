"""The versions that one Rollout has had, newest first.

It is asked a question and stops at the answer. A commit is rendered only when it is reached.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, count, islice, pairwise

from steppin.repo.config.settings import Config, read_config
from steppin.repo.errors import MissingObject, RepoError
from steppin.repo.git.log import Commit
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Tree
from steppin.repo.history.changes import Changes, ever_dropped_a_path
from steppin.repo.history.moved import before_a_move, with_its_parts
from steppin.repo.parallel import side_by_side
from steppin.repo.release.knowledge import Knowledge, surely_took_over
from steppin.repo.release.live import Readings, drift_of
from steppin.repo.sources.source import Source
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.targets.pairing import pairs
from steppin.repo.targets.tracking import (
    again,
    before_its_deployer,
    find_again,
    source_of,
    with_values_in,
)

# The stable version, the one before it, and the one that a revert of that would lead back to.
_STABLE_VERSIONS_NEEDED = 3


@dataclass(frozen=True, slots=True)
class CommittedRollout:
    commit: Commit
    desired: DesiredRollout
    search: Callable[[str, str], bool] | None = field(default=None, compare=False)
    """Given its own tag and another, whether its files never had the other up to this commit."""

    def rules_out(self, images: Sequence[str]) -> bool:
        """Whether neither this commit nor any older one can have had these images."""
        tags = (map(_tag, each) for each in (self.desired.images, images))
        return self.search is not None and any(map(self.search, *tags))


class Timeline:
    """One Rollout at each commit that may have changed it, back to its first."""

    def __init__(
        self, repository: Repository, config: Config, sha: str, now: DesiredRollout
    ) -> None:
        self._repository = repository
        self._config = config
        self._sha = sha
        self.now = now
        self.unreadable: list[str] = []
        """Why each commit that was passed over could not be read."""
        self._read: list[CommittedRollout] = []
        self._unread = self._walk()

    def __iter__(self) -> Iterator[CommittedRollout]:
        for number in count():
            if number == len(self._read):
                self._read += islice(self._unread, 1)
            if number == len(self._read):
                return
            yield self._read[number]

    def recent(self, about: Iterable[Sequence[str]], start: int = 0) -> list[CommittedRollout]:
        """Enough of the commits to tell what becomes of versions with these images."""
        return enough(islice(self, start, None), about)

    def around(self, commit: Commit | None) -> tuple[DesiredRollout | None, DesiredRollout | None]:
        """The Rollout before and after a commit, or with none, before and after what is to come."""
        if commit is None:
            return self.as_of(self._sha), self.now
        parent = self._repository.parent_of(commit.sha)
        return self.as_of(parent) if parent else None, self.as_of(commit.sha)

    def as_of(self, sha: str) -> DesiredRollout | None:
        """The Rollout in a commit, or else in the last before it that a cluster could take up."""
        try:
            return self._at(sha, source_of(self.now), self.now)
        except MissingObject:
            raise
        except RepoError:
            earlier = Timeline(self._repository, self._config, sha, self.now)
            return next((each.desired for each in earlier), None)

    def _walk(self) -> Iterator[CommittedRollout]:
        """Follows the Rollout back through each place that it has had."""
        sha, latest, is_sure = self._sha, self.now, True
        while True:
            oldest = None
            for oldest in self._in_one_place(sha, latest):
                yield oldest if is_sure else _in_doubt(oldest)
            parent = oldest and self._repository.parent_of(oldest.commit.sha)
            if not (oldest and parent) or latest.source.deployer:
                return
            if not (earlier := before_a_move(self._repository, parent, oldest.commit.sha, latest)):
                return
            is_sure &= next(pairs([earlier], [latest]))[0] is not None or latest.source.is_plain
            sha, latest = parent, earlier

    def _in_one_place(self, start: str, latest: DesiredRollout) -> Iterator[CommittedRollout]:
        sha: str | None = start
        repository, source, wanted = self._repository, source_of(latest), latest
        inputs = _watched(Snapshot.of(repository, start), latest)
        # Values files that steppin.yaml no longer lists are not searched, and may have any tag.
        listing = self._config.path if source.target and source.values else None
        unsearched = bool(listing and ever_dropped_a_path(repository, self._sha, listing))
        while sha:
            oldest, wider, changes = None, set[str](), Changes.of(repository, sha, inputs, latest)
            for number, commit in enumerate(changes.commits):
                try:
                    found = self._at(commit.sha, source, wanted)
                except MissingObject:
                    raise
                except RepoError as error:
                    self.unreadable.append(f"{commit.short}: {error}")
                    continue
                if found is None:
                    break
                if wider := _watched(Snapshot.of(repository, commit.sha), found) - inputs:
                    latest = found
                    break  # It was made from other files then, whose commits were not listed.
                later = self._read[-1].commit if self._read else None
                if later and (found.source.suspended or commit.was_rebased_with(later)):
                    found = replace(found, synced_with_next=True)
                oldest = commit
                search = None if unsearched else partial(changes.rules_out, since=number)
                yield CommittedRollout(commit, found, search)
                if wider := self._moved_from(commit, found) - inputs:
                    break
            if not (wider or (oldest and source.deployer and source.is_plain)):
                return
            inputs |= wider or {source.path}
            sha = repository.parent_of(oldest.sha) if oldest else sha

    def _at(self, sha: str, source: Source, wanted: DesiredRollout) -> DesiredRollout | None:
        tree = Snapshot.of(self._repository, sha)
        if not (source.deployer or source.is_plain or tree.is_folder(source.path)):
            return None
        listed = source if source.deployer else self._as_listed(tree, source)
        if not (then := source if source.deployer else with_values_in(tree, listed)):
            return None
        found = find_again(tree, then, wanted)
        is_sure = then.values == listed.values or self._own_values(listed) in then.values
        if not found and again(tree, then) is None:
            found = find_again(tree, before_its_deployer(tree, then) or then, wanted)
            is_sure = False
        if found and not is_sure:
            found = replace(found, may_be_undeployed=True)
        if found and source.is_plain and not source.deployer:
            found = with_its_parts(tree, found)
        if found and wanted.images and not found.images:
            raise RepoError(f"the workload of {found.title} is not there")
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

    def _own_values(self, source: Source) -> str:
        """The file that says most about this target: the last that no other has."""
        name = source.target and source.target.name
        shared = {path for e in self._config.targets if e.name != name for path in e.values}
        return max(reversed(source.values), key=lambda each: each not in shared)

    def _as_listed(self, tree: Tree, source: Source) -> Source:
        """The source with the values files that steppin.yaml listed in that commit."""
        path, target = self._config.path, source.target
        # To read steppin.yaml is to match its patterns against the whole tree.
        may_differ = path and source.renderer.tool.TAKES_VALUES and tree.is_file(path)
        if path and target and may_differ and tree.skim(path).split() != self._config.text.split():
            then = read_config(tree, path).target(target.name)
            if then and then.values != target.values:
                return replace(source, values=then.values)
        return source


def _in_doubt(each: CommittedRollout) -> CommittedRollout:
    return replace(each, desired=replace(each.desired, may_be_undeployed=True))


def enough(
    commits: Iterable[CommittedRollout],
    about: Iterable[Sequence[str]],
    versions: int = _STABLE_VERSIONS_NEEDED,
    *,
    past_a_stable: bool = False,
) -> list[CommittedRollout]:
    """Reads until older commits could not change what is said of versions with the images `about`.

    That is so once neither they nor any version on the way can have been there before, or after
    some stable `versions`. With `past_a_stable`, it takes in a stable one other than the newest.
    """
    read: list[CommittedRollout] = []
    release: list[DesiredRollout] = []
    stable: set[str] = set()
    asked = set(map(tuple, about))
    for each in commits:
        desired = each.desired
        read.append(each)
        if release and release[0].version != desired.version:
            asked.add(release[0].images)
            if not release[0].binds or surely_took_over(release):
                stable.add(release[0].version)
            release = []
        release.insert(0, desired)
        has_goal = stable - {read[0].desired.version, desired.version}
        # With no pin here, older commits say whether steppin has a record.
        closed = desired.pin.is_set and (has_goal or not past_a_stable)
        if len(stable) >= versions or (closed and all(map(each.rules_out, asked))):
            break
    return read


def recent_states(
    repository: Repository, config: Config, sha: str, desired: DesiredRollout
) -> list[DesiredRollout]:
    """The Rollout at each commit that bears on its present release, oldest first."""
    recent = Timeline(repository, config, sha, desired).recent([desired.images])
    return [each.desired for each in reversed(recent)]


def histories(
    repository: Repository | None, config: Config, chosen: Sequence[DesiredRollout]
) -> dict[DesiredRollout, list[DesiredRollout]]:
    """The `recent_states` of each at HEAD. They are empty where nothing is committed."""
    if not (repository and (head := repository.find("HEAD"))):
        return {each: [] for each in chosen}
    read = partial(recent_states, repository, config, head)
    return dict(zip(chosen, side_by_side(read, chosen, "Reading history"), strict=True))


def drifts(
    repository: Repository | None, config: Config, readings: Readings
) -> dict[DesiredRollout, str | None]:
    """Says how each cluster that could be read differs from HEAD."""

    def earlier(desired: DesiredRollout) -> list[DesiredRollout]:
        return histories(repository, config, [desired])[desired]

    return {
        desired: drift_of(each.state, desired, partial(earlier, desired), binds_id=config.binds_id)
        for desired, each in readings.items()
        if each.state
    }


def _tag(image: str) -> str:
    return image.rpartition(":")[2]


def _watched(tree: Tree, desired: DesiredRollout) -> set[str]:
    """The paths whose commits matter. Of plain files, only those with a part of it do."""
    source = source_of(desired)
    if source.is_plain:
        source = replace(source, files=tuple(filter(None, (each.path for each in desired.parts))))
    return set(source.inputs(tree)) or {source.path}


@dataclass(frozen=True, slots=True)
class Move:
    commit: Commit
    before: DesiredRollout | None
    after: DesiredRollout


def moves(
    timeline: Timeline, of: Callable[[DesiredRollout], object] | None = None
) -> Iterator[Move]:
    """The commits that changed something, by default the pin or the version, newest first."""
    of = of or _audited
    for newer, older in pairwise(chain(_judged(timeline), [None])):
        before = older.desired if older else None
        if newer and (before is None or of(before) != of(newer.desired)):
            yield Move(newer.commit, before, newer.desired)


def _judged(timeline: Timeline) -> Iterator[CommittedRollout]:
    """Each with its approval judged by the earlier releases of its images."""
    for number, each in enumerate(timeline):
        approval, images = each.desired.standing_pin.approved, each.desired.images
        if approval and approval.names(images):
            earlier = timeline.recent([images], number)
            each = replace(
                each, desired=Knowledge.of(e.desired for e in reversed(earlier)).likely.desired
            )
        yield each


def _audited(desired: DesiredRollout) -> tuple[object, ...]:
    pin = desired.standing_pin
    terms = pin.value, pin.for_images, pin.approved, pin.retry
    return terms, desired.rollout.suspended, desired.template
