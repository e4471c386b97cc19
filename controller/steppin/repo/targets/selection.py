"""The Rollouts that a command is about. Every command resolves a name by `sources_named`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from steppin.core.model import quoted, some_of
from steppin.repo.config import patterns
from steppin.repo.config.selectors import Selector
from steppin.repo.errors import ArgumentError, RepoError
from steppin.repo.findings import Finding, Severity
from steppin.repo.git.tree import is_under
from steppin.repo.sources.environments import environments_in
from steppin.repo.sources.manifests import Loaded, Manifest, load, location
from steppin.repo.sources.rendering import may_have_rollouts
from steppin.repo.sources.source import Source, loose
from steppin.repo.targets.desired import DesiredRollout, assemble
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.loading import load_whole

ENVIRONMENT_LABELS = ("env", "environment", "stage")
_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")


@dataclass(frozen=True)
class Choice:
    desired: DesiredRollout
    file: str | None = None
    """The file that the user named, if they named one."""


def sources_named(finder: Finder, argument: str) -> list[Source]:
    """What a word stands for: a target's name, a path, or else a Rollout's own name."""
    try:
        sources = finder.named(argument)
    except ArgumentError:
        if found := _by_rollout(finder, argument):
            return found
        raise
    if _is_only_a_namesake(finder, argument, sources):
        return _by_rollout(finder, argument) or sources
    return sources


def _is_only_a_namesake(finder: Finder, argument: str, sources: Sequence[Source]) -> bool:
    """A folder with a service's code is likely to have the name of its Rollout."""
    tree = finder.tree
    return (
        bool(_NAME.fullmatch(argument))
        and tree.is_folder(tree.path_of(argument))
        and not any(each.unread or may_have_rollouts(tree, each) for each in sources)
    )


def _by_rollout(finder: Finder, name: str) -> list[Source]:
    """Only a render of every source shows which have a Rollout of this name."""
    if not (finder.tree.git or finder.config.path):
        return []
    sources = finder.everything()
    loaded = load_whole(finder, sources)
    targets = [each for each in among(loaded, sources) if each.is_whole]
    found = [each for each in targets if each.is_named(each.source.only)]
    found = [each for each in found if each.is_named(name) or each.where(finder.tree) == name]
    unread: list[RepoError | Finding] = [*loaded.errors, *finder.problems([""])]
    may_have_a_twin = unread and any(each.is_named(name) for each in found)
    if may_have_a_twin or (loaded.errors and not (found or finder.is_path(name))):
        example = f", such as {found[0].argument}" if found else ""
        raise RepoError(
            f"cannot tell which target {quoted(name, 300)} means, since not all can be read. Give "
            f"a path or its name in `steppin list`{example}. {unread[0].message}",
            unread[0].place,
        )
    asked = frozenset(each.title for each in found)
    own = dict.fromkeys(each.source for each in found if not each.source.is_loose)
    files = (p.path for each in found for p in each.parts if p.source.is_loose and p.path)
    return [replace(each, named=True, asked=asked) for each in (*own, *loose(files))]


def rollouts_in(
    finder: Finder, sources: Sequence[Source], name: str | None
) -> list[DesiredRollout]:
    """Those with a part in the sources, and the given NAME or NAMESPACE/NAME if there is one."""
    loaded = load_whole(finder, sources)
    loaded.complete()
    return [each for each in among(loaded, sources) if each.is_named(name or each.source.only)]


def among(loaded: Loaded, sources: Sequence[Source]) -> list[DesiredRollout]:
    """The loaded Rollouts that these sources stand for."""
    files = {path: each for each in sources if each.is_loose for path in each.files}
    whole = {each: each for each in sources if not each.is_loose}

    def is_meant(desired: DesiredRollout, part: Manifest) -> bool:
        source = files.get(part.path or "") or whole.get(part.source)
        return (
            source is not None
            and (source.is_loose or is_under(part.path or "", source.focus or ""))
            and (not source.asked or desired.title in source.asked)
        )

    found = each_once(assemble(loaded.manifests)[0])
    return [each for each in found if any(is_meant(each, part) for part in each.parts)]


def labels_of(finder: Finder, desired: DesiredRollout) -> dict[str, str]:
    own = {
        "name": desired.name,
        "namespace": desired.manifest.namespace,
        "target": desired.where(finder.tree),
    }
    return _source_labels(finder, desired.source) | {key: each for key, each in own.items() if each}


def environment_of(finder: Finder, desired: DesiredRollout) -> str:
    """A Rollout's environment, by a label or a word of its path. Empty if nothing says."""
    labels, words = labels_of(finder, desired), environments_in(location(desired.manifest))
    named = (labels[key] for key in ENVIRONMENT_LABELS if key in labels)
    return next(named, min(words) if len(words) == 1 else "")


def sources_for(finder: Finder, selector: Selector) -> list[Source]:
    """Those that may have a Rollout that it selects."""
    return [each for each in finder.everything() if may_match(finder, each, selector)]


def may_match(finder: Finder, source: Source, selector: Selector) -> bool:
    """Whether a selector may match a source, going by the labels known before a render."""
    labels = _source_labels(finder, source) | (
        {} if source.is_loose else {"target": source.label(finder.tree)}
    )
    blind = source.deployer and source.deployer.kind == "ApplicationSet"
    return bool(blind) or selector.matches(
        labels, ("name", "namespace", *["target"] * source.is_loose)
    )


def _source_labels(finder: Finder, source: Source) -> dict[str, str]:
    cluster = finder.config.cluster(source.cluster)
    layers: tuple[Mapping[str, str], ...] = (
        dict(cluster.labels) if cluster else {},
        source.deployer.labels if source.deployer else {},
        dict(source.target.labels) if source.target else {},
        {"cluster": source.cluster} if source.cluster else {},
    )
    return {key: value for layer in layers for key, value in layer.items()}


def selected(finder: Finder, selector: str, names: Sequence[str] = ()) -> list[DesiredRollout]:
    parsed = Selector.parse(selector)
    sources = sources_for(finder, parsed)
    for unread in (each.unread for each in sources if each.unread):
        if unread.severity is Severity.ERROR:  # To edit some of them would pass for all.
            raise ArgumentError(unread.message, unread.place)
    found = [
        each
        for each in rollouts_in(finder, sources, None)
        if parsed.matches(labels_of(finder, each))
        if not names or any(map(each.is_named, names))
    ]
    if not found:
        raise ArgumentError(
            f"no Rollout has the labels {quoted(selector)}. See `steppin list --show-labels`."
        )
    return found


def _meant_by(
    finder: Finder, found: list[DesiredRollout], argument: str, name: str | None
) -> list[DesiredRollout]:
    """Refuses an argument that stands for no Rollout, or leaves it open which one is meant."""
    if not found:
        for elsewhere in finder.not_deployed(list(filter(None, [file_named(finder, argument)]))):
            raise RepoError(f"{elsewhere.message} {elsewhere.remedy}", elsewhere.place)
        raise ArgumentError(
            f"{argument} has no Rollout" + (f" named {quoted(name)}" if name else "")
        )
    found = closest(finder, found, argument)
    if len(found) == 1 or _means_all(finder, found, argument):
        return found
    if all(each.is_named(argument) for each in found):
        names = some_of([each.argument for each in found], 20)
        raise ArgumentError(f"{len(found)} targets have the Rollout {argument}. Name one: {names}.")
    choices = ", ".join(f"{each.title} in {each.where(finder.tree)}" for each in found[:20])
    distinct = len({each.name for each in found}) > 1
    advice = "Choose one with --name" if distinct else "Name one file, overlay or target"
    raise ArgumentError(f"{argument} has {len(found)} Rollouts: {choices}. {advice}, or use -l.")


def closest(finder: Finder, found: list[DesiredRollout], argument: str) -> list[DesiredRollout]:
    """Of all that a word stands for, those whose own name it is, if it is the name of any."""
    found = [e for e in found if e.source.deployer and e.where(finder.tree) == argument] or found
    return [each for each in found if each.is_named(argument)] or found


def _means_all(finder: Finder, found: list[DesiredRollout], argument: str) -> bool:
    """Whether it is a pattern, or a file or overlay that sends one Rollout to several places."""
    if not finder.is_path(argument):
        return patterns.is_pattern(argument) and not finder.config.target(argument)
    path, sources = finder.tree.path_of(argument), [each.source for each in found]
    alike = finder.tree.is_file(path) or all(
        (each.path, each.values) == (path, sources[0].values) for each in sources
    )
    apart = len({each.key for each in sources if each.deployer}) == len(found)
    return alike and apart and len({each.name for each in found}) == 1


def choices(finder: Finder, arguments: Sequence[str], names: Sequence[str]) -> list[Choice]:
    chosen, unused = {}, dict.fromkeys(names)
    named = {argument: sources_named(finder, argument) for argument in arguments}
    load(finder.tree, [each for sources in named.values() for each in sources])  # Side by side.
    for argument, sources in named.items():
        wanted: Sequence[str | None] = names or (None,)
        found = {name: rollouts_in(finder, sources, name) for name in wanted}
        unread = [each.unread for each in sources if each.unread]
        if unread and not any(found.values()):
            raise ArgumentError(unread[0].message, unread[0].place)
        for name in [each for each in found if found[each]] or found:
            for desired in _meant_by(finder, found[name], argument, name):
                chosen[desired.identity] = Choice(desired, file_named(finder, argument))
            unused.pop(name or "", None)
    for name in unused:
        raise ArgumentError(f"no path has a Rollout named {quoted(name)}")
    return list(chosen.values())


def targets_named(finder: Finder, argument: str | None, name: str | None) -> list[DesiredRollout]:
    """All that a word stands for, for a command that only reads. With no word, every target."""
    sources = sources_named(finder, argument or str(finder.tree.root))
    if found := rollouts_in(finder, sources, name):
        return closest(finder, found, argument) if argument else found
    raise ArgumentError(f"the repository has no Rollout for {name or argument or 'any target'}")


def file_named(finder: Finder, argument: str) -> str | None:
    path = finder.tree.path_of(argument) if finder.is_path(argument) else None
    return path if path is not None and finder.tree.is_file(path) else None


def each_once(rollouts: list[DesiredRollout]) -> list[DesiredRollout]:
    """Drops the repeats where several targets share a chart and each lists its own Rollout."""
    own = {each for each in rollouts if each.is_named(each.source.only or "")}
    named = {(each.source.path, each.source.values, each.title) for each in own}
    others = (each for each in rollouts if each.source.only and each not in own)
    repeats = {e for e in others if (e.source.path, e.source.values, e.title) in named}
    return [each for each in rollouts if each not in repeats]
