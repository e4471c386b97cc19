"""Guards for other people's pull requests, which a pass reads with the forge's token at hand."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager

from steppin.repo.config.settings import FILE_NAME
from steppin.repo.errors import RepoError
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Edited, Tree, is_manifest
from steppin.repo.sources.rendering import may_have_rollouts
from steppin.repo.targets.discovery import Finder

_MAY_MAKE_A_TARGET = re.compile(r"\bkind\W+(Rollout|Application|Kustomization|HelmRelease)")
_IN_AN_ADDRESS = r"""[^\s"'`,=?\[\]{}()<>]"""


def targets_file_in(base: Finder, merged: Edited) -> str | None:
    """A changed file that a target has, or that may make one. Nothing of `merged` is rendered."""

    def is_a_targets(path: str) -> bool:
        return (
            posixpath.basename(path) == FILE_NAME
            or base.may_have_deployers(path)
            or (is_manifest(path) and bool(_MAY_MAKE_A_TARGET.search(merged.skim(path))))
            or any(
                each.target or base.makes_deployers(each) or may_have_rollouts(base.tree, each)
                for each in base.touched_by([path])
            )
        )

    return next(filter(is_a_targets, (*merged.edits, *merged.unread)), None)


@contextmanager
def only_named_addresses(repository: Repository, base: str) -> Iterator[list[str]]:
    """Stops each render that would fetch an address which `base` lacks, and lists those."""
    refused: list[str] = []

    def guard(tree: Tree, address: str) -> None:
        if isinstance(tree, Snapshot) and repository.has_ancestor(base, tree.sha):
            return
        if not _is_named(repository, base, address):
            refused.append(address)
            raise RepoError(f"it would fetch an address that the base does not name: {address}")

    repository.before_fetching = guard
    try:
        yield refused
    finally:
        repository.before_fetching = None


def _is_named(repository: Repository, base: str, address: str) -> bool:
    """Another revision of a remote base is the same address. One that only begins alike is not."""
    bare = re.sub(r"\?(ref|version)=[\w./-]*$", "", address).rstrip("/")
    if not (bare and bare.isprintable()):
        return False
    options = ("-h", "-I", "-F", "--no-color", "--no-recurse-submodules", f"-e{bare}")
    lines = repository.run("grep", *options, base, allow=[1])
    return bool(re.search(rf"(?<!{_IN_AN_ADDRESS}){re.escape(bare)}/*(?!{_IN_AN_ADDRESS})", lines))
