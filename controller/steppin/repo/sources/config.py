"""steppin.yaml: the targets and clusters of a repository, its strictness, and its rules."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from steppin.repo.check.findings import Strictness
from steppin.repo.git.tree import Tree, join
from steppin.repo.sources import globs
from steppin.repo.sources.rules import Rules

if TYPE_CHECKING:
    from steppin.repo.sources.config_file import Cluster, Target

FILE_NAME = "steppin.yaml"


@dataclass(frozen=True, slots=True)
class Config:
    """The paths of its targets are relative to the root of the tree."""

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
    rules: Rules = field(default=Rules(), kw_only=True, compare=False)

    def excludes(self, path: str) -> bool:
        return any(globs.fits(path, f"{each}/**") for each in self.exclude)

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


def read_config(tree: Tree, path: str) -> Config:
    from steppin.repo.sources.config_file import read_document, read_settings

    def read() -> Config:
        document, rules = read_document(tree, path)
        return Config(path, *read_settings(tree, path, document), rules=rules)

    return tree.once((Config, path), read)
