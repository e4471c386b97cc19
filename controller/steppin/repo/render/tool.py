"""What steppin asks of a way to deploy. Argo CD calls each a tool."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from steppin.core import keys
from steppin.core.model import Json
from steppin.repo.errors import MissingObject, Place, RepoError
from steppin.repo.git.tree import Tree, join, leaves
from steppin.repo.yaml.documents import Document, KeyPath, data_of

if TYPE_CHECKING:
    from steppin.repo.render.workspace import Workspace

PIN_FIELDS = (keys.PAUSE_AT_STEP, keys.PAUSE_AT, "pauseAtStep", "pauseAt")


class RenderOptions(NamedTuple):
    """What one source gives its tool, besides the folder."""

    closure: Sequence["Tool"]
    """The folder and all that it refers to at any remove, outermost first."""
    values: tuple[str, ...]
    application: str | None
    release: str | None
    namespace: str | None
    pin_key: str | None


class Patch(NamedTuple):
    """A document in which a source may change an object that it renders."""

    path: str
    document: Document
    targeted: bool
    """Whether it is applied to the object, whichever name it has itself."""
    annotations_at: KeyPath = ()
    """Where it has annotations for every object, if it has any."""


class Tool(ABC):
    """One folder, as one tool reads it."""

    BUILD_FILES: ClassVar[tuple[str, ...]] = ()
    """A folder with a file of one of these names is this tool's."""
    OVERRIDES: ClassVar[tuple[str, ...]] = ()
    """The fields of its section of an Application's source that `render` applies."""
    OWNS_FOLDER: ClassVar[bool] = False
    """Whether every file in the folder is a part of it, and not only those that it names."""
    TAKES_VALUES: ClassVar[bool] = False
    ADVICE: ClassVar[str | None] = None
    """The remedy for when it fails."""
    NO_PATCH: ClassVar[str] = (
        "steppin cannot tell where this sets the {kind}'s pin. Edit it by hand."
    )
    """The advice for when none of its `patches` can take a pin."""

    def __init__(self, tree: Tree, folder: str) -> None:
        self.tree = tree
        self.folder = folder

    @cached_property
    def build_file(self) -> str | None:
        paths = (join(self.folder, name) for name in self.BUILD_FILES)
        return next(filter(self.tree.is_file, paths), None)

    @cached_property
    def data(self) -> Any:
        """That of the build file. None if it does not parse: rendering says what is wrong."""
        path = self.build_file
        try:
            return data_of(path, self.tree.text(path)) if path else None
        except MissingObject:
            raise
        except RepoError:
            return None

    @property
    def place(self) -> Place:
        return self.tree.place(self.build_file or self.folder)

    def references(self) -> list[str]:
        """Those of `named_paths` that are in the tree, from its root."""
        paths = dict.fromkeys(join(self.folder, name) for name in self.named_paths())
        inside = (path for path in paths if not leaves(path))
        return [path for path in inside if path != self.folder and self.tree.exists(path)]

    @abstractmethod
    def render(self, workspace: "Workspace", options: RenderOptions, overrides: Json) -> str:
        """The manifests, as YAML."""

    def named_paths(self) -> Iterable[str]:
        """The files and folders that the build file names, relative to its folder."""
        return ()

    def reads(self, overrides: Json) -> list[str]:
        """What `render` may read from the tree itself, even if Git ignores it, for the cache."""
        return [self.build_file or self.folder, *self.references()]

    def fetches(self) -> bool:
        """Whether it may render a Rollout though none of its files in the tree has that word.

        If not, a search for the word spares it from being rendered.
        """
        return True

    def addresses(self, overrides: Json) -> Iterable[str]:
        """What `render` may fetch from elsewhere, as the files spell it."""
        return ()

    def stands_alone(self) -> bool:
        """False if it renders only as a part of another."""
        return True

    @classmethod
    def enclosing(cls, tree: Tree, path: str) -> str | None:
        """With OWNS_FOLDER, the folder through which a file is rendered."""
        return None

    def patch_files(self) -> list[str]:
        """Those of its references that are not whole manifests."""
        return []

    def origins(
        self, options: RenderOptions, data: Json, document: Document, field: KeyPath
    ) -> Iterator[Place]:
        """The lines that may have given a field of a rendered object, likeliest first."""
        return iter(())

    def patches(
        self, kind: str, name: str, file: str | None, pin_place: Callable[[], Place]
    ) -> Iterator[Patch]:
        """Where the pin of a rendered object may be written for this source alone, best first.

        `file` is the one that the user named. A tool may raise better advice than NO_PATCH.
        """
        return iter(())


def lines_matching(tree: Tree, files: Iterable[str], pattern: str) -> Iterator[Place]:
    for path in files:
        for number, line in enumerate(tree.skim(path).splitlines(), 1):
            if not line.lstrip().startswith("#") and re.search(pattern, line):
                yield tree.place(path, number)


def last_word(field: KeyPath) -> str:
    """As a pattern."""
    words = [key for key in field if isinstance(key, str)]
    return re.escape(words[-1].rpartition("/")[2]) if words else ""


class Plain(Tool):
    """Has whatever no other tool has."""

    def render(self, workspace: "Workspace", options: RenderOptions, overrides: Json) -> str:
        """Nothing: a source's `files` are read where they are, so that each keeps its lines."""
        return ""

    def fetches(self) -> bool:
        return False
