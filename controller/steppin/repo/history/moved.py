"""Finds a Rollout that has no deployer in a commit where its files had other names."""

import posixpath
from dataclasses import replace

from steppin.repo.config.settings import Config
from steppin.repo.git.moves import moves_between
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Tree, is_manifest
from steppin.repo.sources.manifests import load
from steppin.repo.sources.source import loose
from steppin.repo.targets.desired import DesiredRollout, assemble, counterpart
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.loading import load_whole
from steppin.repo.targets.tracking import source_of


def before_a_move(
    repository: Repository, parent: str, sha: str, desired: DesiredRollout
) -> DesiredRollout | None:
    """The Rollout in `parent`, if `sha` brought it here from another place."""
    old, new = (Snapshot.of(repository, each) for each in (parent, sha))
    changed = new.once("changed", lambda: repository.changed(parent, sha))
    find = _in_another_file if desired.source.is_plain else _with_other_paths
    return find(old, new, changed, desired)


def with_its_parts(tree: Tree, found: DesiredRollout) -> DesiredRollout:
    """Adds the workload or the companion of a plain Rollout, from wherever they were then."""
    if found.images and found.pin.is_set:
        return found
    whole = load_whole(Finder(tree, Config()), [source_of(found)])
    return counterpart(found, assemble(whole.manifests)[0]) or found


def _in_another_file(
    old: Tree, new: Tree, changed: list[str], desired: DesiredRollout
) -> DesiredRollout | None:
    finder = Finder(old, Config())
    files = filter(finder.layout.is_plain, filter(is_manifest, changed))
    sources = loose(path for path in files if desired.name in old.skim(path))
    before = assemble(load_whole(finder, sources).manifests)[0]
    return counterpart(desired, [each for each in before if not _still_in(new, each)])


def _with_other_paths(
    old: Tree, new: Tree, changed: list[str], desired: DesiredRollout
) -> DesiredRollout | None:
    """Its overlay, its chart or its values files have moved."""
    source = source_of(desired)
    build_file = source.tool(new).build_file or ""
    gone = new.once("gone", lambda: [path for path in changed if not new.is_file(path)])
    moved = moves_between(old, new, [*gone, build_file, *source.values])
    was = replace(
        source,
        path=posixpath.dirname(moved[build_file]) if build_file in moved else source.path,
        values=tuple(moved.get(each, each) for each in source.values),
    )
    found = assemble(load(old, [was]).manifests)[0] if moved else ()
    return next((each for each in found if each.title == desired.title), None)


def _still_in(tree: Tree, desired: DesiredRollout) -> bool:
    rollouts = assemble(load(tree, [source_of(desired)]).manifests)[0]
    return counterpart(desired, rollouts) is not None
