"""Runs the user's git."""

import os
import re
import shutil
import subprocess
import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from steppin.repo.errors import MissingObject, RepoError


class Git:
    """Runs git in one folder, and reads its objects."""

    def __init__(self, root: Path, settings: Iterable[tuple[str, str]] = (), **variables: str):
        if not shutil.which("git"):
            raise RepoError("git is not on the PATH, and this command needs it.")
        self.root = root
        # With optional locks, even `git status` rewrites the index.
        self._environment = os.environ | {"GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
        self._settings: list[tuple[str, str]] = []
        self.configure(settings, **variables)
        self._reader: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._submodules: dict[str, Git] = {}
        self.cache: dict[object, Any] = {}
        """For what follows from objects alone, and so holds for every tree of this repository."""
        self.passing: dict[object, Any] = {}
        """For what is keyed by objects that each pass of `propose --watch` makes anew."""
        self.base: str | None = None
        """The branch that is being merged into, if the user named one."""
        self.before_fetching: Callable[[Any, str], None] | None = None
        """Hears of each address that a render of a tree is about to fetch, and may raise."""

    def configure(self, settings: Iterable[tuple[str, str]], **variables: str) -> None:
        """Sets git's environment. Settings go there too, since anyone can read arguments."""
        added = list(settings)
        self._settings = [*(e for e in self._settings if e[0] not in dict(added)), *added]
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        for index, (key, value) in enumerate(self._settings, first):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
            variables["GIT_CONFIG_COUNT"] = str(index + 1)
        self._environment |= variables

    def close(self) -> None:
        for each in self._submodules.values():
            each.close()
        if self._reader:
            self._reader.communicate()
            self._reader = None

    def submodule(self, path: str) -> "Git | None":
        """None unless it is checked out."""
        if path not in self._submodules and (self.root / path / ".git").exists():
            # A hook is given these, and they are about the outer repository.
            own = Git(self.root / path, GIT_DIR=".git", GIT_WORK_TREE=".", GIT_INDEX_FILE="")
            self._submodules[path] = own
        return self._submodules.get(path)

    @cached_property
    def remotes(self) -> dict[str, list[str]]:
        """Each one's URL as it is written, and as `insteadOf` makes it."""
        listing = self.run("config", "-z", "--get-regexp", r"^remote\..*\.url$", allow=[1])
        found: dict[str, list[str]] = {}
        for key, _, url in (entry.partition("\n") for entry in fields(listing)):
            name = key.removeprefix("remote.").removesuffix(".url")
            used = self.run("ls-remote", "--get-url", "--", name).strip()
            found.setdefault(name, []).extend((url, used))
        return found

    def find(self, ref: str) -> str | None:
        arguments = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        return self.run(*arguments, allow=[1]).strip() or None

    @property
    def version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.run("version"))))

    def start(self, *arguments: str, errors: int = subprocess.PIPE) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            ["git", *arguments],
            cwd=self.root,
            env=self._environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
        )

    def attempt(
        self, *arguments: str, stdin: bytes = b"", timeout: float | None = None
    ) -> tuple[int, bytes, str]:
        """Runs a command that may fail, for its status, its output and its errors."""
        with self.start(*arguments) as git:
            try:
                output, errors = git.communicate(stdin, timeout)
            finally:
                git.terminate()
        return git.returncode, output, os.fsdecode(errors)

    def run(self, *arguments: str, allow: Collection[int] = (), stdin: bytes = b"") -> str:
        status, output, errors = self.attempt(*arguments, stdin=stdin)
        if status and status not in allow:
            if "promisor remote" in errors:
                raise missing(f"what `git {arguments[0]}` needs")
            raise RepoError(f"git {arguments[0]} failed: {(errors or os.fsdecode(output)).strip()}")
        return os.fsdecode(output)

    def object(self, name: str, needed_as: str = "") -> tuple[str, bytes]:
        """Reads an object's id and content. Unless it is needed, both are empty if it is absent."""
        with self._lock:
            reader = self._reader or self.start("cat-file", "--batch", errors=subprocess.DEVNULL)
            self._reader = reader
            assert reader.stdin is not None
            assert reader.stdout is not None
            with suppress(BrokenPipeError):
                reader.stdin.write(os.fsencode(name) + b"\n")
                reader.stdin.flush()
            header = os.fsdecode(reader.stdout.readline()).split()
            if not header:
                self._reader = None
                reader.communicate()
            elif header[-1].isdigit():
                return header[0], reader.stdout.read(int(header[2]) + 1)[:-1]
            if needed_as or not header:
                raise missing(needed_as or name)
            return "", b""

    def changed(self, old: str, new: str) -> list[str]:
        options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
        return fields(self.run("diff-tree", *options, old, new))

    def uncommitted(self) -> list[str]:
        listing = self.run("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        return [entry[3:] for entry in fields(listing)]


def missing(what: str) -> MissingObject:
    return MissingObject(
        f"Git cannot read {what}. In a partial clone, that means that the remote cannot be "
        "reached: try `git fetch`. Otherwise run `git fsck`."
    )


def saying(message: str) -> list[str]:
    """The arguments for a commit's message, which Git takes to be UTF-8 in any locale."""
    return ["-m", os.fsdecode(message.encode(errors="surrogateescape"))]


def exactly(paths: Collection[str]) -> list[str]:
    return ["--", *(f":(literal){path}" if path else "." for path in sorted(paths))]


def fields(listing: str) -> list[str]:
    return [field for field in listing.split("\0") if field]
