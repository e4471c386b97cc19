"""A set of files: on disk, in a commit, or either with edits that are not written yet.

Paths are POSIX and relative to the root, which is itself "".
"""

import os
import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from steppin.repo.errors import ArgumentError, Place, RepoError
from steppin.repo.yaml.documents import Document, parse_first
from steppin.repo.yaml.text import MAX_FILE_BYTES, decode, encode_like, skim

if TYPE_CHECKING:
    from steppin.repo.git.client import Git

T = TypeVar("T")
Files = dict[str, bytes | None]
"""The new content of each file that changes. None deletes it."""

MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")
STANDARD_INPUT = "<stdin>"
_MAX_LINKS = 20


class Link(bytes):
    """Among edits, a symbolic link to this path."""


def join(folder: str, relative: str) -> str:
    path = posixpath.normpath(posixpath.join(folder, relative))
    return "" if path == "." else path


def is_under(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def leaves(path: str) -> bool:
    """Whether a path that `join` made is outside the tree."""
    return f"{path}/".startswith(("/", "../")) and path != ""


def with_ancestors(paths: Iterable[str]) -> set[str]:
    found = {""}
    for each in paths:
        path = each
        while path not in found:
            found.add(path)
            path = path.rpartition("/")[0]
    return found


def moved(paths: list[str], source: str, destination: str) -> list[str]:
    if source == destination:
        return paths
    return [join(destination, path.removeprefix(source).lstrip("/")) for path in paths]


def is_manifest(path: str) -> bool:
    return path.lower().endswith(MANIFEST_SUFFIXES)


def repository_root(start: Path) -> Path | None:
    return next((each for each in (start, *start.parents) if (each / ".git").exists()), None)


class Tree(ABC):
    """Files to read and search, wherever they are."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.git: Git | None = None
        self._cache: dict[object, Any] = {}
        self._real: dict[str, str | None] = {"": ""}

    def once(self, key: object, compute: Callable[[], T]) -> T:
        """Remembers what follows from this tree's files."""
        if key not in self._cache:
            self._cache[key] = compute()
        found: T = self._cache[key]
        return found

    def for_now(self, key: object, compute: Callable[[], T]) -> T:
        """As `once`, for a key that will not come again, and so must not stay for good."""
        known = self.git.passing if self.git else self._cache
        if (self, key) not in known:
            known[self, key] = compute()
        found: T = known[self, key]
        return found

    def edited(self, files: Files) -> "Tree":
        """This tree with some edits. It is the same object each time, so its results are kept."""
        return self.once(frozenset(files.items()), lambda: Edited(self, files)) if files else self

    @property
    def shared(self) -> dict[object, Any]:
        """A store for what is keyed by content, and so holds for related trees too."""
        return self.git.cache if self.git else self._cache

    def about_to_fetch(self, addresses: Iterable[str]) -> None:
        """Raises RepoError if a render of these files may not fetch one of them."""
        if self.git and (guard := self.git.before_fetching):
            for each in addresses:
                guard(self, each)

    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """A file's bytes, or None. One over the size limit may be cut just past it."""

    @abstractmethod
    def is_folder(self, path: str) -> bool: ...

    @abstractmethod
    def files(self, folder: str) -> list[str]:
        """Every file at any depth, sorted. Links to folders within it are left to `links`."""

    def link(self, path: str) -> str | None:
        """What a symbolic link says. None for anything else."""
        return None

    def links(self, folder: str) -> list[str]:
        return []

    def real(self, path: str, depth: int = 0) -> str | None:
        """The path with its links followed. None if one leads out, into .git or round a loop."""
        if path not in self._real:
            if leaves(path) or depth > _MAX_LINKS:
                return None
            parent, _, name = path.rpartition("/")
            folder = self.real(parent, depth)
            found = None if folder is None else f"{folder}/{name}".lstrip("/")
            if folder is not None and found and (target := self.link(found)):
                inside = join(folder, target).removeprefix(f"{self.root}/")
                found = self.real(inside, depth + 1)
            self._real[path] = None if name.lower() == ".git" else found
        return self._real[path]

    def entry(self, path: str) -> bytes | None:
        """A file as Git has it: a link is not followed."""
        parent = posixpath.dirname(path)
        if self.real(parent) != parent:
            return None
        target = self.link(path)
        return Link(os.fsencode(target)) if target else self.read(path)

    def as_committed(self, path: str, content: bytes) -> bytes:
        """The content with the line endings of a commit, on which a checksum depends."""
        return content

    def candidates(self, patterns: Sequence[str], endings: tuple[str, ...]) -> list[str]:
        """The files that may have all of these extended regular expressions. Needs Git."""
        return []

    def matching(self, *patterns: str, endings: tuple[str, ...] = MANIFEST_SUFFIXES) -> list[str]:
        """The files that do have them."""
        return self._having(patterns, self.candidates(patterns, endings))

    def files_naming(self, word: str, names: Collection[str], near: str) -> list[str]:
        """Manifests that may have `word` and one of the names. Without Git, only those `near`."""
        # A name's dots match themselves, and nothing else in a valid name is special.
        choices = "|".join(re.sub(r"[^A-Za-z0-9-]", ".", name) or "." for name in sorted(names))
        if self.git:
            return self.matching(word, choices)
        return self._having((word, choices), filter(is_manifest, self.files_in(near)))

    def files_in(self, folder: str) -> list[str]:
        return [path for path in self.files(folder) if posixpath.dirname(path) == folder]

    def is_file(self, path: str) -> bool:
        return self.read(path) is not None

    def exists(self, path: str) -> bool:
        return self.is_folder(path) or self.is_file(path)

    def text(self, path: str) -> str:
        content = self.read(path)
        if content is None:
            raise RepoError("there is no such file", self.place(path))
        return decode(content, self.show(path))

    def document(self, path: str) -> Document:
        """The document of a file that should have one, such as a chart's values."""
        return parse_first(self.show(path), self.text(path))

    def encoded(self, path: str, text: str) -> bytes:
        """A file's new text, in the encoding that the file has."""
        return encode_like(self.read(path) or b"", text)

    def skim(self, path: str) -> str:
        return skim(self.read(path) or b"")

    def ancestors(self, path: str) -> Iterator[str]:
        """The folders above a path, nearest first, up to the top of its repository."""
        while path and not (self.root / path / ".git").exists():
            path = posixpath.dirname(path)
            yield path

    def show(self, path: str) -> str:
        """The path as the user would type it."""
        if path == STANDARD_INPUT:
            return path
        here, around = self._here
        full = os.path.normpath(f"{self.root}/{path}".replace("//", "/"))
        if full.startswith(f"{here}/"):
            return full.removeprefix(f"{here}/")
        return os.path.relpath(full, here) if is_under(full, around.rstrip("/")) else full

    @cached_property
    def _here(self) -> tuple[str, str]:
        here = Path.cwd()
        if (key := (repository_root, here)) not in self.shared:
            self.shared[key] = repository_root(here) or here
        return str(here), str(self.shared[key])

    def place(self, path: str, line: int = 1) -> Place:
        return Place(self.show(path), line)

    def path_of(self, argument: str | Path) -> str:
        """The inverse of `show`. A link to a file keeps its own name."""
        given = Path(argument)
        full = given.resolve() if given.is_dir() else given.parent.resolve() / given.name
        if not full.is_relative_to(self.root):
            raise ArgumentError(f"{argument} is outside the repository at {self.root}")
        return join("", full.relative_to(self.root).as_posix())

    def climbing_lines(self, names: Collection[str]) -> list[tuple[str, str]]:
        """Each line with `..` in the files of these names, and its file. Needs Git."""
        paths = self.candidates([r"\.\."], tuple(names))
        return [(p, line) for p in paths for line in self.skim(p).splitlines() if ".." in line]

    def _having(self, patterns: Sequence[str], paths: Iterable[str]) -> list[str]:
        texts = ((path, self.skim(path)) for path in paths)
        return [path for path, text in texts if all(re.search(each, text) for each in patterns)]


class Disk(Tree):
    """The files of a folder, each as it was when it was first read."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        # Also lets a pipe, such as the shell's <(...), be read more than once.
        self._contents: dict[str, bytes | None] = {}

    def link(self, path: str) -> str | None:
        # With the whole disk for a tree, no link leads out, and the system can follow them.
        if self.root == self.root.parent:
            return None
        try:
            return os.readlink(f"{self.root}/{path}")  # noqa: PTH115 (it is called for each path)
        except (OSError, ValueError):
            return None

    def read(self, path: str) -> bytes | None:
        if self.real(path) is None:
            return None
        if path not in self._contents:
            try:
                with (self.root / path).open("rb") as file:
                    self._contents[path] = file.read(MAX_FILE_BYTES + 1)
            # The last is for a name that no file can have.
            except (FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError):
                self._contents[path] = None
            except OSError as error:
                raise RepoError(f"cannot read it: {error.strerror}", self.place(path)) from None
        return self._contents[path]

    def is_folder(self, path: str) -> bool:
        # Path.is_dir raises on a long name.
        return self.real(path) is not None and os.path.isdir(f"{self.root}/{path}")  # noqa: PTH112

    def files(self, folder: str) -> list[str]:
        paths = (path for path in self._listing(folder) if self.real(path) is not None)
        return [path for path in paths if os.path.isfile(f"{self.root}/{path}")]  # noqa: PTH113

    def links(self, folder: str) -> list[str]:
        return [path for path in self._listing(folder) if (self.root / path).is_symlink()]

    def _listing(self, folder: str) -> list[str]:
        found = []
        for parent, folders, names in os.walk(self.root / folder) if self.is_folder(folder) else ():
            folders[:] = [name for name in folders if name not in (".git", ".venv", "node_modules")]
            relative = Path(parent).relative_to(self.root).as_posix()
            linked = (name for name in folders if Path(parent, name).is_symlink())
            found += [join(relative, name) for name in (*names, *linked)]
        return sorted(found)

    def files_in(self, folder: str) -> list[str]:
        entries = (self.root / folder).iterdir() if self.is_folder(folder) else ()
        return sorted(join(folder, entry.name) for entry in entries if entry.is_file())


class Edited(Tree):
    """Another tree with some files replaced. None stands for a deleted file."""

    def __init__(
        self, below: Tree, edits: Mapping[str, bytes | None], unread: Iterable[str] = ()
    ) -> None:
        super().__init__(below.root)
        self.git = below.git
        self.below = below
        self.edits = dict(edits)
        self.unread = tuple(unread)
        """Submodules that have changed too, in ways that this clone cannot see."""
        self._edited_in: dict[str, list[str]] = {}
        for path in self.edits:
            for folder in with_ancestors([posixpath.dirname(path)]):
                self._edited_in.setdefault(folder, []).append(path)

    @property
    def shared(self) -> dict[object, Any]:
        return self.below.shared

    def link(self, path: str) -> str | None:
        if path not in self.edits:
            return self.below.link(path) if self._shows_through(posixpath.dirname(path)) else None
        content = self.edits[path]
        return os.fsdecode(content) if isinstance(content, Link) else None

    def read(self, path: str) -> bytes | None:
        real = self.real(path)
        if real in self.edits:
            return self.edits[real]
        return self.below.read(real) if real is not None and self._shows_through(real) else None

    def as_committed(self, path: str, content: bytes) -> bytes:
        return self.below.as_committed(path, content)

    def is_folder(self, path: str) -> bool:
        if (real := self.real(path)) is None:
            return False
        if real and real in self._edited_in:
            added = any(self.edits[each] is not None for each in self._edited_in[real])
            return added or bool(self.files(real) or self.links(real))
        return self._shows_through(real) and self.below.is_folder(real)

    def files(self, folder: str) -> list[str]:
        return self._listed(folder, self.below.files, self.is_file)

    def links(self, folder: str) -> list[str]:
        return self._listed(folder, self.below.links, lambda path: bool(self.link(path)))

    def files_in(self, folder: str) -> list[str]:
        found = self._listed(folder, self.below.files_in, self.is_file)
        return [path for path in found if posixpath.dirname(path) == folder]

    def candidates(self, patterns: Sequence[str], endings: tuple[str, ...]) -> list[str]:
        edited = (path for path in self.edits if path.endswith(endings))
        return self._merged(self.below.candidates(patterns, endings), edited)

    def _listed(
        self, folder: str, listing: Callable[[str], list[str]], fits: Callable[[str], bool]
    ) -> list[str]:
        if (real := self.real(folder)) is None:
            return []
        below = listing(real) if self._shows_through(real) else []
        return moved(self._merged(below, filter(fits, self._edited_in.get(real, ()))), real, folder)

    def _shows_through(self, path: str) -> bool:
        """Whether the tree below has this path without a link, which an edit may have removed."""
        return self.below.real(path) == path

    def _merged(self, below: Iterable[str], edited: Iterable[str]) -> list[str]:
        kept = {path for path in below if path not in self.edits}
        return sorted(kept | {path for path in edited if self.edits[path] is not None})
