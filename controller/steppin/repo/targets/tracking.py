"""Finds a source or a Rollout again in another version of the files."""

from collections.abc import Collection
from dataclasses import replace

from steppin.repo.git.tree import Tree, is_under
from steppin.repo.sources.manifests import load
from steppin.repo.sources.source import Source
from steppin.repo.targets.desired import DesiredRollout, assemble, counterpart
from steppin.repo.targets.discovery import Finder


def again(tree: Tree, source: Source) -> Source | None:
    """A source as its deployer has it in another tree. None if the deployer is not there."""
    others = tuple(filter(None, (again(tree, each) for each in source.others)))
    deployer = source.deployer
    if deployer is None:
        return replace(source, others=others)
    from steppin.repo.deployers.catalog import catalog_of, is_unchanged
    from steppin.repo.deployers.entries import sources_of

    if then := deployer if is_unchanged(tree, deployer) else deployer.read_again(deployer, tree):
        own = sources_of(tree, then)
    else:
        own = catalog_of(tree, deployer.config).counterparts(source)
    own = [each for each in own if each.path == source.path] or own
    found = min(own, key=lambda each: each.position != source.position, default=None)
    if found is None or found.deployer is None:
        return None
    beside = (p for p in source.files if not (source.is_plain and is_under(p, source.path)))
    return replace(
        found,
        files=tuple(dict.fromkeys((*found.files, *beside))),
        target=source.target,
        named=source.named and not found.is_plain,
        deployer=replace(found.deployer, title=deployer.title),
        others=others,
    )


def before_its_deployer(tree: Tree, source: Source) -> Source | None:
    """A source in a commit from before its deployer, if its files alone decided it then."""
    deployer, entry = source.deployer, source.settings
    inline = {*entry.get("helm", {}), *entry.get("kustomize", {}), *entry.get("flux", {})}
    inline |= entry.keys() & {"commonMetadata"}
    if deployer is None or inline - {"valueFiles", "releaseName", "namespace"}:
        return None
    if any(map(Finder(tree, deployer.config).is_claimed, (source.path, *source.files))):
        return None
    return replace(source, deployer=replace(deployer, tree=tree))


def with_values_in(tree: Tree, source: Source, given: Collection[str] = ()) -> Source | None:
    """A source that has no deployer, with those of its values files that a tree has.

    With none of them it is not there yet, and the chart's defaults are no version of it.
    """
    values = tuple(each for each in source.values if each in given or tree.is_file(each))
    return replace(source, values=values) if values or not source.values else None


def rollouts_of(tree: Tree, source: Source) -> list[DesiredRollout]:
    """The Rollouts that a source, which was found in another tree, has in this one."""

    def find() -> list[DesiredRollout]:
        present = again(tree, source)
        return assemble(load(tree, [present]).complete())[0] if present else []

    return tree.once(
        (rollouts_of, source, source.named, source.deployer and source.deployer.tree is tree), find
    )


def source_of(desired: DesiredRollout) -> Source:
    """Its source, with just the plain files and the other sources that have a part of it."""
    source = desired.source
    apart = (
        p.source for p in desired.parts if p.source != source and (p.source.deployer or not p.path)
    )
    others = tuple(replace(each, focus=None) for each in dict.fromkeys(apart))
    paths = (each.path for each in desired.parts if each.source not in others)
    files = tuple(dict.fromkeys(filter(None, paths)))
    if not source.is_plain or source.deployer:
        files = tuple(dict.fromkeys((*source.files, *files)))
    return replace(source, files=files, named=not source.is_plain, others=others, focus=None)


def find_again(tree: Tree, source: Source, desired: DesiredRollout) -> DesiredRollout | None:
    same = [each for each in rollouts_of(tree, source) if each.title == desired.title]
    # A chart that nothing lists is told by its values files, and it may have had others then.
    return same[0] if source.is_unlisted_chart and len(same) == 1 else counterpart(desired, same)
