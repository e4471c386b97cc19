"""Reads commits without touching the working tree or the index."""

from collections.abc import Collection
from contextlib import closing
from datetime import datetime
from functools import cached_property
from pathlib import Path

from steppin.core.model import quoted
from steppin.repo.errors import ArgumentError
from steppin.repo.git.client import Git, exactly, fields
from steppin.repo.git.log import Log
from steppin.repo.git.merging import merge
from steppin.repo.git.tree import Edited, repository_root

UNSHALLOW = "Run `git fetch --unshallow`, or set `fetch-depth: 0` for actions/checkout."


class Repository(Git):
    """The user's clone, and the questions that commands ask of it."""

    @classmethod
    def around(cls, start: Path) -> "closing[Repository]":
        if (root := repository_root(start.resolve())) is None:
            raise ArgumentError(f"{start} is not in a Git repository")
        return closing(cls(root))

    @cached_property
    def shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository").strip() == "true"

    def resolve(self, ref: str) -> str:
        if sha := self.find(ref):
            return sha
        advice = f"This is a shallow clone. {UNSHALLOW}" if self.shallow else "Is it fetched?"
        raise ArgumentError(f"unknown ref {quoted(ref)}: it names no commit here. {advice}")

    def is_ancestor(self, sha: str, of: str) -> bool:
        return sha == of or self.attempt("merge-base", "--is-ancestor", sha, of)[0] == 0

    def parent_of(self, sha: str) -> str | None:
        return self.object(f"{sha}^")[0] or None

    def has_ancestor(self, sha: str, other: str) -> bool:
        """A commit is one of its own."""
        return not self.attempt("merge-base", "--is-ancestor", other, sha)[0]

    def log(self, sha: str) -> Log:
        found: Log = self.cache.setdefault((Log, sha), Log(self, sha))
        return found

    def blob(self, name: str) -> bytes:
        """The content of a file, by its id. It is empty for no id."""
        return self.object(name, f"the file {name[:7]}")[1] if name else b""

    def last_own_commit(
        self, base: str, tip: str, paths: Collection[str]
    ) -> tuple[str, datetime] | None:
        """A branch's newest own commit that changes the paths, and when it was first written."""
        options = ("--no-merges", "--full-history", "--topo-order", "-n1", "--format=%aI")
        words = self.run("rev-list", *options, f"{base}..{tip}", *exactly(paths)).split()
        return (words[1], datetime.fromisoformat(words[2])) if words else None

    def as_of(self, sha: str, moment: datetime) -> str | None:
        """Where the branch stood then."""
        options = ("--first-parent", "-n1", f"--before={moment.isoformat()}")
        return self.run("rev-list", *options, sha, "--").strip() or None

    def staged_removals(self) -> list[str]:
        return fields(
            self.run("diff", "--cached", "-z", "--name-only", "--no-renames", "--diff-filter=D")
        )

    def merged(self, base: str, head: str | None) -> Edited:
        """The files as they would be after merging `head`, or the working tree, into `base`."""
        return merge(self, base, head or self.resolve("HEAD"), uncommitted=not head)
