"""Tells which chart a file has values for, where no deployer or target says so."""

import posixpath
import re

from steppin.repo.git.tree import Tree, is_under, join, with_ancestors
from steppin.repo.render.helm import CHART, is_chart
from steppin.repo.render.renderers import BUILD_FILES, Renderer, enclosing, stands_alone
from steppin.repo.sources.environments import words_of
from steppin.repo.sources.rendering import shows_a_rollout
from steppin.repo.sources.source import Source

_KEY = re.compile(r"""(?m)^["']?([A-Za-z_][\w.-]*)["']? *:""")
_OBJECT = re.compile(r"""(?m)^["']?apiVersion["']? *:""")
_OWN_PARTS = ("values.yaml", "templates", "charts", "crds")


def chart_around(tree: Tree, path: str) -> str | None:
    """The chart or subchart that has a file in its folder, as values that apply only if given."""
    above = tree.ancestors(path) if _may_be_values(path) else ()
    charts = [each for each in above if is_chart(tree, each)]
    if not charts or any(is_under(path, join(charts[0], each)) for each in _OWN_PARTS):
        return None
    # A subchart with no Rollout is most often a copy of another project's, with its examples.
    ours = [
        each
        for each in charts
        if each == enclosing(tree, path) or shows_a_rollout(tree, Source(Renderer.HELM, each))
        if stands_alone(tree, each)
    ]
    by_name = charts[0] in ours and "values" in path.removeprefix(charts[0])
    best = _best_fit(tree, path, ours)
    return charts[0] if best is None and by_name else best


def values_for(tree: Tree, chart: str) -> dict[str, list[str]]:
    """The files that seem to have values for a chart or a subchart of it, by the one they fit."""
    found: dict[str, list[str]] = {}
    beside = tree.once(values_for, lambda: _beside_charts(tree)) if tree.git else {}
    inside = {path: chart_around(tree, path) for path in tree.files(chart)}
    for path, owner in sorted((inside | beside).items()):
        for_tests = path.startswith(tuple(f"{join(owner or '', e)}/" for e in ("ci", "tests")))
        if owner is not None and is_under(owner, chart) and not for_tests:
            found.setdefault(owner, []).append(path)
    return found


def _beside_charts(tree: Tree) -> dict[str, str | None]:
    """Each YAML file that is in no chart's folder, and the chart that it fits best."""
    files = tree.files("")
    folders = {posixpath.dirname(each) for each in files if posixpath.basename(each) == CHART}
    charts = sorted(each for each in folders if stands_alone(tree, each))
    others = (e for e in files if _may_be_values(e) and folders.isdisjoint(with_ancestors([e])))
    return {each: _best_fit(tree, each, charts) for each in others}


def _best_fit(tree: Tree, path: str, charts: list[str]) -> str | None:
    """Of the charts that read most of a file's keys, the one that its path says most about."""
    text = tree.skim(path)
    if _OBJECT.search(text) or not (keys := set(_KEY.findall(text))):
        return None
    shares = {each: len(keys & _keys_read_by(tree, each)) / len(keys) for each in charts}
    fitting = (each for each in charts if shares[each] > 0.5)
    words = words_of(path)
    return max(
        fitting,
        key=lambda each: (words >= words_of(posixpath.basename(each)), shares[each]),
        default=None,
    )


def _keys_read_by(tree: Tree, chart: str) -> set[str]:
    def find() -> set[str]:
        # A library's named templates read the values of the chart that includes them.
        own = join(chart, "templates")
        files = (each for each in tree.files(chart) if is_under(each, own) or each.endswith(".tpl"))
        used = re.findall(r"\.Values\.(\w+)", "\n".join(map(tree.skim, files)))
        # A subchart's values are under its name or its alias.
        subcharts = re.findall(r"(?:name|alias): *(\S+)", tree.skim(join(chart, CHART)))
        defaults = _KEY.findall(tree.skim(join(chart, "values.yaml")))
        return {*used, *subcharts, *defaults, "global"}

    return tree.once((_keys_read_by, chart), find)


def _may_be_values(path: str) -> bool:
    name = posixpath.basename(path)
    return name.endswith((".yaml", ".yml")) and not name.startswith(".") and name not in BUILD_FILES
