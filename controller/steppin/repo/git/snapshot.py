"""The files of a commit, and those of the working tree, with Git to search them."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import NamedTuple

from steppin.repo.git.client import Git, fields
from steppin.repo.git.tree import Disk, Tree, join, moved

# No UTF-8 has this byte. Git can search nothing else, so it leaves such files to the reader.
_OR_NOT_UTF8 = os.fsdecode(b"|\xff")
FOLDER, LINK, SUBMODULE = "40000", "120000", "160000"


class _Searchable(Tree):
    """Searches with `git grep`, which takes milliseconds where reading each file takes seconds."""

    def __init__(self, repository: Git, sha: str | None) -> None:
        super().__init__(repository.root)
        self.git = self._repository = repository
        self._sha = sha

    def candidates(self, patterns: Sequence[str], endings: tuple[str, ...]) -> list[str]:
        options = ("-l", "-z", "-E", "--all-match", "--no-color", "--no-recurse-submodules")
        words = (f"-e{each}{_OR_NOT_UTF8}" for each in patterns)
        globs = (f"*{each}" for each in endings)
        arguments = ("grep", *options, *words, self._sha or "--untracked", "--", *globs)
        found = self.once(arguments, lambda: self._repository.run(*arguments, allow=[1]))
        return [each.removeprefix(f"{self._sha}:") for each in fields(found)]


class Checkout(_Searchable, Disk):
    """The working tree. A file that Git ignores is in no listing, since no deployer sees it."""

    def __init__(self, repository: Git) -> None:
        super().__init__(repository, None)

    def as_committed(self, path: str, content: bytes) -> bytes:
        converted = b"\r\n" in content and self.real(path) in self._converted
        return content.replace(b"\r\n", b"\n") if converted else content

    def _listing(self, folder: str) -> list[str]:
        if (real := self.real(folder)) is None:
            return []
        start = f"{real}/".lstrip("/")
        after = self._known[bisect_left(self._known, start) :]
        known = list(takewhile(lambda path: path.startswith(start), after))
        # Without any, it is in a submodule, or is an ignored folder that was asked for by name.
        return moved(known or super()._listing(real), real, folder)

    @cached_property
    def _known(self) -> list[str]:
        listing = self._repository.run("ls-files", "-z", "-co", "--exclude-standard")
        paths = {path.removesuffix("/") for path in fields(listing)}
        for path in filter(self._is_repository, list(paths)):
            paths.update(super()._listing(path))
        return sorted(paths)

    def _is_repository(self, path: str) -> bool:
        return os.path.exists(f"{self.root}/{path}/.git") and not self.link(path)  # noqa: PTH110

    @cached_property
    def _converted(self) -> set[str]:
        rows = (
            each.split("\t", 1) for each in fields(self._repository.run("ls-files", "--eol", "-z"))
        )
        return {path for about, path in rows if about.split()[:2] == ["i/lf", "w/crlf"]}


class _Entry(NamedTuple):
    git: Git
    mode: str
    id: str


class Snapshot(_Searchable):
    """The files of one commit, with those of the submodules that this clone has."""

    def __init__(self, repository: Git, sha: str) -> None:
        super().__init__(repository, sha)
        self.sha = sha

    @classmethod
    def of(cls, repository: Git, sha: str) -> "Snapshot":
        """The files of a commit. It is the same object each time, so its results are kept."""
        found: Snapshot = repository.cache.setdefault((cls, sha), cls(repository, sha))
        return found

    def read(self, path: str) -> bytes | None:
        entry = self._entry(self.real(path))
        is_file = entry and entry.mode not in (FOLDER, SUBMODULE)
        return self._object(entry, path)[1] if entry and is_file else None

    def link(self, path: str) -> str | None:
        if (entry := self._entry(path)) and entry.mode == LINK:
            return os.fsdecode(self._object(entry, path)[1])
        return None

    def is_folder(self, path: str) -> bool:
        entry = self._entry(self.real(path))
        return bool(entry and entry.mode in (FOLDER, SUBMODULE))

    def exists(self, path: str) -> bool:
        return self._entry(self.real(path)) is not None

    def is_submodule(self, path: str) -> bool:
        entry = self._entry(path)
        return bool(entry and entry.mode == SUBMODULE)

    def files(self, folder: str) -> list[str]:
        return [p for p, mode in self._listing(folder) if mode != LINK or self.is_file(p)]

    def links(self, folder: str) -> list[str]:
        if not folder:
            return self.once("every link", self._every_link)
        return [path for path, mode in self._listing(folder) if mode == LINK]

    def _every_link(self) -> list[str]:
        """Lists the links in one call, where a walk would ask Git about each folder."""
        rows = fields(self._repository.run("ls-tree", "-r", "-z", "--full-tree", self.sha))
        paths = [each.partition("\t")[2] for each in rows if each.startswith((LINK, SUBMODULE))]
        inside = (link for each in filter(self.is_submodule, paths) for link in self.links(each))
        return sorted([*filter(self.link, paths), *inside])

    def files_in(self, folder: str) -> list[str]:
        paths = (join(folder, name) for name in self._children(self.real(folder)))
        return sorted(path for path in paths if self.real(path) and not self.is_folder(path))

    def _listing(self, folder: str) -> list[tuple[str, str]]:
        def walk(real: str | None, shown: str) -> Iterator[tuple[str, str]]:
            for name, entry in self._children(real).items():
                if entry.mode in (FOLDER, SUBMODULE):
                    yield from walk(join(real or "", name), join(shown, name))
                else:
                    yield join(shown, name), entry.mode

        return self.once(("listing", folder), lambda: sorted(walk(self.real(folder), folder)))

    def _entry(self, path: str | None) -> _Entry | None:
        if path == "":
            return _Entry(self._repository, FOLDER, f"{self.sha}^{{tree}}")
        parent, _, name = (path or "").rpartition("/")
        return self.once((_Entry, path), lambda: self._children(parent).get(name)) if path else None

    def _children(self, folder: str | None) -> dict[str, _Entry]:
        entry = self._entry(folder)
        if entry and entry.mode == SUBMODULE:
            git, commit = self._repository.submodule(folder or ""), entry.id
            has_it = git and self.once((SUBMODULE, folder), lambda: git.find(commit))
            entry = _Entry(git, FOLDER, f"{commit}^{{tree}}") if git and has_it else None
        if entry is None or entry.mode != FOLDER:
            return {}
        return _entries(entry.git, *self._object(entry, folder or "."))

    def _object(self, entry: _Entry, path: str) -> tuple[str, bytes]:
        cache = entry.git.cache
        if entry.id not in cache:
            cache[entry.id] = entry.git.object(entry.id, f"{path} of {self.sha[:7]}")
        found: tuple[str, bytes] = cache[entry.id]
        return found


@lru_cache(maxsize=256)
def _entries(git: Git, sha: str, content: bytes) -> dict[str, _Entry]:
    """Parses one of Git's trees. A history has too many to keep them all."""
    rows = re.findall(rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % (len(sha) // 2), content)
    return {
        os.fsdecode(name): _Entry(git, mode.decode(), raw.hex())
        for mode, name, raw in rows
        if name not in (b".", b"..") and b"/" not in name
    }
