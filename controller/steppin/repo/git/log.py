"""Which commits changed which files, as the branch itself saw them."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from steppin.repo.git.client import Git, exactly
from steppin.repo.git.tree import with_ancestors

_OPTIONS = (
    *("--first-parent", "-m", "--root", "--raw", "--no-abbrev", "--no-renames", "--no-follow"),
    *("--no-relative", "--ignore-submodules=none", "--no-show-signature", "--no-color", "-z"),
    "--format=%H%n%an%n%aI%n%cI%n%s",
)
# Each question walks the whole branch, so after a few it is cheaper to ask once about every file.
_SINGLE_QUESTIONS = 3
_ONE_REBASE = timedelta(seconds=5)


@dataclass(frozen=True, slots=True)
class Commit:
    sha: str
    author: str
    authored: str
    time: str
    """When it was committed. A rebase moves this, and leaves `authored`."""
    subject: str

    @property
    def short(self) -> str:
        return self.sha[:7]

    def was_rebased_with(self, later: "Commit") -> bool:
        """Whether one rebase rewrote both, so that they reached the branch together."""
        authored, own, other = map(datetime.fromisoformat, (self.authored, self.time, later.time))
        return abs(other - own) <= _ONE_REBASE < own - authored


class FileChange(NamedTuple):
    age: int
    """Orders the commits of one answer, with the newest first."""
    commit: Commit
    path: str
    old: str
    new: str
    """The two blobs. Each is empty where there is no file, or a submodule."""
    leads_elsewhere: bool
    """It is a submodule, or it was a link, so other files than the present ones had the content."""


class Log:
    """The history of the branch that ends at one commit."""

    def __init__(self, git: Git, sha: str) -> None:
        self._git, self._sha = git, sha
        self._answers: dict[frozenset[str], list[FileChange]] = {}
        self._by_path: dict[str, list[FileChange]] = defaultdict(list)

    def changes(self, paths: Collection[str]) -> list[FileChange]:
        """The changes to these files and folders, newest first."""
        asked = frozenset(paths)
        if asked not in self._answers and len(self._answers) < _SINGLE_QUESTIONS:
            self._answers[asked] = self._read(asked)
        if asked in self._answers:
            return self._answers[asked]
        for change in () if self._by_path else self._read([""]):
            for path in with_ancestors([change.path]):
                self._by_path[path].append(change)
        found = (change for path in asked for change in self._by_path.get(path, ()))
        return sorted(found, key=lambda change: change.age)

    def _read(self, paths: Collection[str]) -> list[FileChange]:
        found: list[FileChange] = []
        words = iter(self._git.run("log", *_OPTIONS, self._sha, *exactly(paths)).split("\0"))
        for word in filter(None, (each.lstrip("\n") for each in words)):
            if not word.startswith(":"):
                age, commit = len(found), Commit(*word.split("\n", 4))
                continue
            *modes, old, new, _ = word[1:].split()
            sides = zip(modes, (old, new), strict=True)
            old, new = ("" if mode in ("000000", "160000") else blob for mode, blob in sides)
            leads_elsewhere = "160000" in modes or modes[0] == "120000"
            found.append(FileChange(age, commit, next(words), old, new, leads_elsewhere))
        return found
