"""steppin.yaml: the targets and clusters of a repository, its strictness, and its rules."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from steppin.repo.config import patterns
from steppin.repo.errors import RepoError
from steppin.repo.findings import Strictness
from steppin.repo.git.tree import Tree, join
from steppin.repo.yaml.documents import Document, parse_first

if TYPE_CHECKING:
    from steppin.repo.config.schema import Cluster, Target

FILE_NAME = "steppin.yaml"
POLICY_SECTION = re.compile(r"(?ms)^policy *:.*?(?=^[A-Za-z]+ *:|\Z)")
"""Its text, for where the file cannot or need not be parsed."""


@dataclass(frozen=True, slots=True)
class Config:
    """What steppin.yaml says. The paths of its targets are from the root of the tree."""

    path: str | None = None
    targets: tuple["Target", ...] = ()
    strictness: Strictness = Strictness()  # noqa: RUF009 (it is frozen)
    binds_id: bool = True
    """Whether `promote` writes the template's id."""
    exclude: tuple[str, ...] = ()
    repositories: tuple[str, ...] = ()
    clusters: tuple["Cluster", ...] = ()
    committed: bool = True
    """If not, it holds for the base of a plan too."""
    text: str = field(default="", compare=False)
    policy: Document | RepoError | None = field(default=None, compare=False)
    """The file, for `policy.rules` to read its section, or why that section does not parse."""

    def excludes(self, path: str) -> bool:
        return any(patterns.fits(path, f"{each}/**") for each in self.exclude)

    def cluster(self, name: str) -> "Cluster | None":
        return next((each for each in self.clusters if each.name == name), None)

    def context_of(self, cluster: str) -> str | None:
        found = self.cluster(cluster)
        return found.context if found else None

    def target(self, name: str | None) -> "Target | None":
        return next((each for each in self.targets if each.name == name), None)


def find_config(tree: Tree, start: str) -> Config:
    """The nearest steppin.yaml at or above a path."""
    path = config_path(tree, start)
    return read_config(tree, path) if path else Config()


def config_path(tree: Tree, start: str) -> str | None:
    for folder in (start, *tree.ancestors(start)):
        path = join(folder, FILE_NAME)
        # A manifest that installs steppin is likely to have this name too.
        if tree.is_file(path) and not re.search(r"(?m)^apiVersion:", tree.skim(path)):
            return path
    return None


def read_config(tree: Tree, path: str, *, committed: bool = True) -> Config:
    """Reads steppin.yaml. In a tree that it was not `committed` in, a pattern need not match."""
    from steppin.repo.config.schema import read_settings

    def read() -> Config:
        document, policy = _read_document(tree, path)
        fields = read_settings(tree, path, document, must_match=committed)
        return Config(path, **fields, committed=committed, policy=policy, text=tree.text(path))

    return tree.once((Config, path, committed), read)


def _read_document(tree: Tree, path: str) -> tuple[Document, Document | RepoError]:
    """Parses the file. A slip in the policy leaves the rest readable, which a rollback needs."""

    def parsed(text: str) -> Document:
        document = parse_first(tree.show(path), text)
        document.refuse_duplicates()
        return document

    text = tree.text(path)
    try:
        document = parsed(text)
    except RepoError as error:
        rest = POLICY_SECTION.sub(lambda found: "\n" * found[0].count("\n"), text)
        return parsed(rest), error
    return document, document
