"""Finds, without a render, the commits that bear on one target, and which tags they never had."""

import gzip
import re
import threading
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby

from steppin.repo.deployers.excerpts import Names, Rewinder, Sides
from steppin.repo.git.log import Commit, FileChange
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import with_ancestors
from steppin.repo.render.renderers import BUILD_FILES
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.yaml.text import skim

# Targets share files, and threads would each work out the same.
_ONE_AT_A_TIME = threading.Lock()
_WORD = re.compile(r"""(?:path["']?: *["']?)?[^\s,"'\[\]]+""")
_PATH = re.compile(r"^path\W|\.\./|\.(?:ya?ml|json)\}*$")
# These may have a tag without being where it comes from.
_MENTION = re.compile(
    r"""\b(?:approved|forImages|apiVersion)["']?(?::|\s+value:)\s*(?:"[^"]*"|'[^']*'|[^}\n]*)"""
)


class Changes:
    """The commits up to `sha` that changed a target's inputs, newest first."""

    def __init__(
        self, repository: Repository, sha: str, inputs: Collection[str], desired: DesiredRollout
    ) -> None:
        source, deployer = desired.source, desired.source.deployer
        self._repository, self._desired = repository, desired
        self._names: Names = (deployer.names if deployer else frozenset()) | {
            ("Rollout", desired.name)
        }
        plain = {each.path for each in desired.parts} if source.is_plain else set()
        shared = filter(None, {*plain, deployer.file if deployer else None})
        self._shared = {path for path in shared if not with_ancestors([path]).isdisjoint(inputs)}
        self._paths = _parted("/".join(inputs))
        self._moves: dict[FileChange, list[Changes]] = {}
        self._oldest: dict[str, int] = {}
        with _ONE_AT_A_TIME:
            every = repository.log(sha).changes(inputs)
            shas = {path: self._own_commits(sha, path, every) for path in self._shared}
        own = [e for e in every if e.path not in shas or e.commit.sha in shas[e.path]]
        self._changes = [list(each) for _, each in groupby(own, lambda change: change.age)]
        self.commits: list[Commit] = [each[0].commit for each in self._changes]

    @classmethod
    def of(
        cls, repository: Repository, sha: str, inputs: Collection[str], desired: DesiredRollout
    ) -> "Changes":
        """It is the same object each time, so its searches are kept."""
        key, tree = (cls, frozenset(inputs), desired), Snapshot.of(repository, sha)
        return tree.for_now(key, lambda: cls(repository, sha, inputs, desired))

    def rules_out(self, own: str, other: str, since: int) -> bool:
        """Whether the `other` tag is in neither `commits[since]`, which renders `own`, nor before.

        A search can tell only if it finds `own`, which a template may have put together instead.
        """
        texts = (t for each in self._changes[since:] for e in each for t in self._texts(e)[1])
        is_written = any(own in each and _has(own, _MENTION.sub("", each)) for each in texts)
        return is_written and not self.may_have(other, since)

    def may_have(self, tag: str, since: int) -> bool:
        """Whether the inputs may have this tag in `commits[since]` or in any older commit."""
        if tag not in self._oldest:
            with_it = (
                number
                for number in reversed(range(len(self.commits)))
                for change in self._changes[number]
                if change.leads_elsewhere
                or any(_has(tag, text) for text in self._texts(change)[1])
                or self._drops_a_path(change)
                or any(each.may_have(tag, 0) for each in self._before_a_move(change))
            )
            self._oldest[tag] = next(with_it, -1)
        return self._oldest[tag] >= since

    def _own_commits(self, sha: str, path: str, changes: list[FileChange]) -> set[str]:
        """Those that changed a part of a shared file that is this target's, or everyone's."""
        cache, key = self._repository.cache, (_commits_by_names, sha, path)
        if key not in cache:
            cache[key] = _commits_by_names(self._repository, (e for e in changes if e.path == path))
        return {each for names, shas in cache[key].items() if names <= self._names for each in shas}

    def _drops_a_path(self, change: FileChange) -> bool:
        """Whether older commits may have been made from files that are no longer inputs."""
        deployer = self._desired.source.deployer
        deploys = deployer and not with_ancestors([change.path]).isdisjoint(deployer.origins)
        if not (deploys or change.path.endswith(BUILD_FILES)):
            return False
        old, new = ("\n".join(side) for side in self._texts(change))
        # A deployer may fill a word into a path, as in values-{{.track}}.yaml.
        added = _new_words(old, new) if deploys and old else ()
        filled = (each for each in map(_parted, added) if each != "/")
        return _loses_a_path(old, new) or any(each in self._paths for each in filled)

    def _before_a_move(self, change: FileChange) -> list["Changes"]:
        """The changes of the files from which this one may have been moved, if there are any."""
        name, repository, sha = self._desired.name, self._repository, change.commit.sha
        is_plain = self._desired.source.is_plain
        if change.old and (not is_plain or any(name in each for each in self._texts(change)[0])):
            return []
        if change not in self._moves and (parent := repository.parent_of(sha)):
            before, after = (Snapshot.of(repository, each) for each in (parent, sha))
            changed = after.once("changed", lambda: repository.changed(parent, sha))
            paths = [
                path
                for path in changed
                if path != change.path
                if (name in before.skim(path) if is_plain else not after.exists(path))
            ]
            # Many files lead to one earlier move, and each would search it and all before it again.
            earlier = [Changes.of(repository, parent, paths, self._desired)] if paths else []
            self._moves[change] = earlier
        return self._moves.get(change, [])

    def _texts(self, change: FileChange) -> list[Iterator[str]]:
        """What the change removed of this target's, and what it added."""
        if change.path in self._shared:
            sides: Sides = self._repository.cache[Rewinder, change.old, change.new]
            return [(text for names, text in side if names <= self._names) for side in sides]
        return [map(self._text, [blob]) for blob in (change.old, change.new)]

    def _text(self, blob: str) -> str:
        cache, key = self._repository.cache, (skim, blob)
        if key not in cache:
            content = self._repository.blob(blob)
            with suppress(OSError, EOFError, zlib.error):  # It may be a packaged chart.
                content = gzip.decompress(content)
            cache[key] = skim(content)
        return str(cache[key])


def _commits_by_names(
    repository: Repository, changes: Iterable[FileChange]
) -> dict[Names, list[str]]:
    """The commits of one shared file, by whose parts they changed. It keeps those parts too."""
    found, cache, file, blob = defaultdict(list), repository.cache, Rewinder(b""), ""
    for change in changes:
        if (key := (Rewinder, change.old, change.new)) not in cache:
            file = file if blob == change.new else Rewinder(repository.blob(change.new))
            cache[key], blob = file.back_to(repository.blob(change.old)), change.old
        for names in {names for side in cache[key] for names, _ in side}:
            found[names].append(change.commit.sha)
    return found


def ever_dropped_a_path(repository: Repository, sha: str, path: str) -> bool:
    """Whether this file, such as steppin.yaml, once named a file that it no longer names."""
    cache, key = repository.cache, (ever_dropped_a_path, sha, path)
    with _ONE_AT_A_TIME:
        if key not in cache:
            blobs = ((each.old, each.new) for each in repository.log(sha).changes([path]))
            texts = ([skim(repository.blob(blob)) for blob in pair] for pair in blobs)
            cache[key] = any(_loses_a_path(old, new) for old, new in texts)
    return bool(cache[key])


def _has(tag: str, text: str) -> bool:
    return tag in text and bool(re.search(rf"(?<![\w.]){re.escape(tag)}(?![\w.%])", text))


@lru_cache(maxsize=1024)  # Many targets may have one deployer's files.
def _new_words(old: str, new: str) -> set[str]:
    return set(_WORD.findall(new)) - set(_WORD.findall(old))


def _parted(path: str) -> str:
    """With one slash on each side of each word."""
    return re.sub(r"[\W_]+", "/", f"/{path}/")


def _loses_a_path(old: str, new: str) -> bool:
    return any(map(_PATH.search, _new_words(new, old)))
