"""Which sources a change touches on each side, and how their Rollouts pair up."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from steppin.repo.errors import ArgumentError
from steppin.repo.git.tree import with_ancestors
from steppin.repo.render.renderers import build_file_in, renderer_in
from steppin.repo.sources.environments import in_other_environments
from steppin.repo.sources.manifests import location
from steppin.repo.sources.source import Source, loose
from steppin.repo.targets.desired import DesiredRollout, counterpart
from steppin.repo.targets.discovery import Finder, overlap
from steppin.repo.targets.selection import sources_named
from steppin.repo.targets.tracking import with_values_in

Pair = tuple[DesiredRollout | None, DesiredRollout | None]


def touched(
    new: Finder, old: Finder, arguments: Sequence[str], changed: list[str]
) -> tuple[list[Source], list[Source]]:
    """The sources to load on each side: those that either side says are affected."""
    found: list[Source] = []
    for argument in list[str | None](arguments) or [None]:
        errors = []
        for finder in (new, old):
            try:
                found += _touched_in(finder, argument, changed)
            except ArgumentError as error:
                errors.append(error)
        if len(errors) == 2:
            raise errors[0]
    # A deployer's file may change for the sake of one of the many that it makes.
    same = set(new.deployed()).intersection(old.deployed())
    found = [
        s
        for s in found
        if s not in same
        or overlap(s.own_inputs(new.tree), changed)
        or overlap(s.own_inputs(old.tree), changed)
    ]
    if not arguments:  # A generator may follow a folder, or steppin.yaml.
        found += [each for each in (*new.deployed(), *old.deployed()) if each not in same]
    return _as_seen_by(new, found), _as_seen_by(old, found)


def _touched_in(finder: Finder, argument: str | None, changed: list[str]) -> list[Source]:
    tree = finder.tree
    if argument is None:
        return finder.touched_by(changed)
    if finder.is_path(argument):
        path = tree.path_of(argument)
        if tree.is_folder(path) and not build_file_in(tree, path):
            named = sources_named(finder, argument) if path and "/" not in argument else []
            namesakes = (each for each in named if each.asked or each.label(tree) == argument)
            return [*finder.touched_by(changed, path), *namesakes]
        if tree.is_file(path) and (users := [e for e in finder.touched_by([path]) if e.deployer]):
            return [*finder.named(argument), *users]
    return [
        source
        for source in sources_named(finder, argument)
        if source.is_plain
        or source.deployer
        or finder.config.path in changed
        or overlap(source.inputs(tree), changed)
    ]


def _as_seen_by(finder: Finder, sources: list[Source]) -> list[Source]:
    tree = finder.tree
    wanted = {each.deployer.whereabouts for each in sources if each.deployer}
    keys, present = {each.key for each in sources}, {each.deployer for each in finder.deployed()}
    moved = {e.deployer.whereabouts for e in sources if e.deployer and e.deployer not in present}
    seen = [
        each
        for each in (finder.deployed() if wanted else ())
        if each.deployer and (each.key in keys or each.deployer.whereabouts in moved)
    ]
    plain: list[str] = []
    for source in (each for each in sources if not each.deployer):
        if source.target and (target := finder.config.target(source.target.name)):
            seen += finder.of_target(target) if tree.exists(target.path) else []
        elif source.is_plain:
            seen += (listed := _listed_as(finder, source))
            files = set(source.files).difference(*(each.files for each in listed))
            plain += files if source.named else filter(finder.is_loose, files)
        elif listed := _listed_as(finder, source):
            seen += listed
        elif build_file_in(tree, source.path):
            rendered = replace(source, renderer=renderer_in(tree, source.path))
            seen += filter(None, [with_values_in(tree, rendered, finder.values)])
    seen += loose(plain)
    # An image updater's first commit adds the Application's file to a source that was there.
    known = {replace(each, application=None) for each in seen if each.application}
    # A target that leaves steppin.yaml is found again by its layout.
    known |= {
        replace(e, application=None, target=None) for e in seen if e.target and not e.deployer
    }
    return [each for each in dict.fromkeys(seen) if each not in known]


def _listed_as(finder: Finder, source: Source) -> list[Source]:
    """Where only this side's steppin.yaml lists it, or does so by another name."""
    folders = with_ancestors(source.files)
    near = (
        each
        for each in finder.config.targets
        if (each.path in folders if source.is_plain else each.path == source.path)
        if (source.is_plain or each.values == source.values) and finder.tree.exists(each.path)
    )
    found = (each for target in near for each in finder.of_target(target))
    return [each for each in found if each.is_plain == source.is_plain]


def pairs(before: list[DesiredRollout], after: list[DesiredRollout]) -> Iterator[Pair]:
    left, unmatched = defaultdict(list), []
    for each in before:
        left[each.title].append(each)
    for desired in after:
        same_source = [e for e in left[desired.title] if e.source.key == desired.source.key]
        if match := counterpart(desired, same_source):
            left[desired.title].remove(match)
            yield match, desired
        else:
            unmatched.append(desired)
    for desired in unmatched:
        # It has moved to another folder, deployer or renderer. A deployer may give it a namespace.
        same = (e for group in left.values() for e in group if e.name == desired.name)
        if match := next((each for each in same if _is_a_move(each, desired)), None):
            left[match.title].remove(match)
        yield match, desired
    yield from ((each, None) for group in left.values() for each in group)


def _is_a_move(old: DesiredRollout, new: DesiredRollout) -> bool:
    ours, theirs = old.source, new.source
    namespaces = {each.manifest.namespace for each in (old, new)}
    # To write a namespace out need not change it, and a release is the safe thing to suppose.
    may_be_implied = bool(ours.deployer) != bool(theirs.deployer) or ours.key == theirs.key
    if len(namespaces - {""} if may_be_implied else namespaces) > 1:
        return False
    if ours.cluster and theirs.cluster:
        return ours.cluster == theirs.cluster
    return not in_other_environments(location(old.manifest), location(new.manifest))
