"""What a chart that nothing in Git deploys is rendered without, and how to add that."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence

from steppin.core.model import some_of
from steppin.repo.findings import Code, Finding
from steppin.repo.git.tree import Tree
from steppin.repo.render.renderers import Renderer
from steppin.repo.sources.environments import environments_in, words_in
from steppin.repo.sources.manifests import load
from steppin.repo.sources.overrides import is_overrides_file
from steppin.repo.sources.rendering import shows_a_rollout
from steppin.repo.sources.source import Source
from steppin.repo.sources.values_files import values_for
from steppin.repo.targets.desired import DesiredRollout, assemble, pin_error
from steppin.repo.targets.discovery import Finder
from steppin.repo.yaml.splice import spelt

_ADVICE = "List each chart with the values files that it is deployed with in steppin.yaml."
_SHARED = {"common", "base", "shared", "global", "default", "defaults"}
_FILLERS = {"values", "env", "envs", "environments", "helm", "chart", "charts"}


def values_left_out(
    finder: Finder,
    sources: Iterable[Source],
    rollouts: Sequence[DesiredRollout],
    *,
    drafts: bool = False,
) -> Iterator[Finding]:
    """Reports each chart that may be deployed with other values than it was rendered with.

    With `drafts`, it renders each of those files, for the lines of steppin.yaml that add them.
    """
    tree, rendered = finder.tree, {each.source.key for each in rollouts}
    charts = (each for each in sources if each.is_unlisted_chart and not finder.values)
    for source in dict.fromkeys(charts):
        has_one = source.key in rendered
        if finder.makes_deployers(source) or not (has_one or shows_a_rollout(tree, source)):
            continue
        overrides = filter(is_overrides_file, tree.files_in(source.path))
        if any("valueFiles" in tree.skim(each) for each in overrides):
            continue  # That says which files it is given.
        unused = _unused(finder, source)
        paths = [path for files in unused.values() for path in files if path not in source.values]
        if source.values and not any(map(_is_common, (*paths, *source.values))):
            continue  # The other files are other environments'.
        if paths or not (has_one or source.values):
            message = f"{source.label(tree)} is rendered with "
            message += "that file alone" if source.values else "its default values"
            is_empty = not (has_one or load(tree, [source]).errors)
            message += ", and then has no Rollout." if is_empty else "."
            message += (
                f" These look like values for it: {some_of(map(tree.show, paths), 10)}."
                * bool(paths)
            )
            lines = _draft(finder, _with_rollouts(tree, unused)) if drafts else ()
            advice = _ADVICE + " `steppin list` drafts the lines." * (not drafts)
            yield Finding(Code.NOT_READ, source.tool(tree).place, message, False, advice, lines)


def invalid_with_other_values(finder: Finder, source: Source, edited: Tree) -> str | None:
    """Says so if a pin in a chart's defaults does not suit a values file that is left out."""
    if not source.is_unlisted_chart or source.values or finder.values:
        return None
    for other in _with_rollouts(finder.tree, _unused(finder, source)):
        for error in filter(None, map(pin_error, assemble(load(edited, [other]).manifests)[0])):
            file = edited.show(other.values[-1])
            return f"with {file} this pin would be invalid: {error.message} {_ADVICE}"
    return None


def _unused(finder: Finder, source: Source) -> dict[str, list[str]]:
    """The files that look like values and that nothing uses, by the chart that they are for."""
    return {
        chart: [each for each in files if not _is_spoken_for(finder, each)]
        for chart, files in values_for(finder.tree, source.path).items()
    }


def _is_spoken_for(finder: Finder, path: str) -> bool:
    listed = any(path in each.values for each in finder.config.targets)
    return listed or finder.config.excludes(path) or finder.is_claimed(path)


def _with_rollouts(tree: Tree, unused: dict[str, list[str]]) -> list[Source]:
    """A source for each values file, after any common ones, unless it has no Rollout."""
    sources = []
    for chart, files in unused.items():
        common = tuple(filter(_is_common, files))
        layers = [(*common, each) for each in files if each not in common] or [common]
        sources += [Source(Renderer.HELM, chart, values=e, named=True) for e in layers if e]
    load(tree, sources)  # Side by side.
    loaded = ((each, load(tree, [each])) for each in sources)
    return [each for each, its in loaded if its.errors or any(m.is_rollout for m in its.manifests)]


def _draft(finder: Finder, sources: list[Source]) -> tuple[str, ...]:
    """The lines of steppin.yaml that make a target of each."""
    tree, config = finder.tree, finder.config
    home = "" if tree.git else tree.path_of(".")
    home = posixpath.dirname(config.path) if config.path else home
    lines, names = [], {each.name for each in config.targets}

    def written(path: str) -> str:
        return spelt(posixpath.relpath(f"/{path}", f"/{home}"))

    for chart, values in ((each.path, each.values) for each in sources):
        words = words_in(f"{posixpath.basename(chart)} {values[-1].removeprefix(chart)}")
        stem = "-".join(dict.fromkeys(each for each in words if each not in _FILLERS)) or "main"
        choices = (stem, *(f"{stem}-{number}" for number in range(2, len(names) + 2)))
        names.add(name := next(each for each in choices if each not in names))
        lines += [f"  - name: {spelt(name)}", f"    path: {written(chart)}"]
        lines.append(f"    values: [{', '.join(map(written, values))}]")
    return ("targets:", *lines) if lines else ()


def _is_common(path: str) -> bool:
    """Whether a file seems to be for every environment, as values-common.yaml is."""
    name = "/".join(path.split("/")[-2:])
    return not (environments_in(name) or _SHARED.isdisjoint(words_in(name)))
