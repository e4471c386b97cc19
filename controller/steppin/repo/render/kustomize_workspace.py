"""Builds a kustomization in the private copy: with its deployer's settings, and confined."""

import json
import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from steppin.core.model import Json, quoted
from steppin.repo.errors import RenderError, RepoError
from steppin.repo.git.tree import is_under, join, leaves
from steppin.repo.render.tool import Tool
from steppin.repo.render.workspace import Workspace, contents
from steppin.repo.yaml.documents import data_of, dig, mapping, sequence, under_key

# Kustomize hands a kustomization's words to helm, which has flags and plugins that run programs.
_GUARD = """#!/bin/sh
for word; do
  case $word in
    -c|--short|--untar|--untardir|--repo|--version|--devel|--generate-name|--name-template) ;;
    -f|--namespace|--api-versions|--kube-version|--include-crds|--skip-tests|--no-hooks|--debug) ;;
    -*) echo "steppin does not pass $word to helm" >&2; exit 1 ;;
  esac
done
export HELM_PLUGINS={home}/plugins
export HELM_DATA_HOME={home} HELM_CACHE_HOME={home} HELM_CONFIG_HOME={home}
exec {helm} "$@"
"""


def build(
    workspace: Workspace, tools: Sequence[Tool], settings: Json, no_paths: Collection[str]
) -> str:
    """Builds the first of these kustomizations. It refers to the others.

    `no_paths` are the fields that name no file.
    """
    inflates = any(dig(each.data, "helmCharts") for each in tools)
    known = {workspace.root / each.build_file for each in tools if each.build_file}
    for file in workspace.root.rglob("[Kk]ustomization*"):
        if file.name in tools[0].BUILD_FILES and file not in known and file.is_file():
            file.unlink()  # So that kustomize reads none that was not prepared.
    for each in tools:
        if each.build_file:  # It is written anew, so kustomize gets only what was checked here.
            data = _checked(each, settings if each is tools[0] else {}, inflates=inflates)
            data |= {k: _confined(workspace, each, v) for k, v in data.items() if k not in no_paths}
            text = json.dumps(data, ensure_ascii=False) if data else ""
            workspace.write(each.build_file, text.encode())
    replicas, names = sequence(settings, "replicas"), ("namespace", "namePrefix", "nameSuffix")
    edits = {
        "image": [each for each in sequence(settings, "images") if isinstance(each, str)],
        "replicas": [f"{dig(each, 'name')}={dig(each, 'count')}" for each in replicas],
        **{key.lower(): [str(settings[key])] for key in names if settings.get(key)},
    }
    for name in filter(edits.get, edits):  # As Argo CD runs them.
        workspace.run("kustomize", ["edit", "set", name, "--", *edits[name]], tools[0].folder)
    flags = ["--enable-helm", f"--helm-command={_helm_guard(workspace)}"] if inflates else []
    return workspace.run("kustomize", ["build", *flags], tools[0].folder)


def _helm_guard(workspace: Workspace) -> Path:
    paths = workspace.root.parent / "home", workspace.find("helm")
    home, helm = (shlex.quote(str(each)) for each in paths)
    script = workspace.write("../helm", _GUARD.format(home=home, helm=helm).encode())
    script.chmod(0o700)
    return script


def _checked(tool: Tool, settings: Json, *, inflates: bool) -> Json:
    path = str(tool.build_file)
    try:
        written = mapping(data_of(tool.tree.show(path), tool.tree.text(path)))
    except RepoError as error:
        raise RenderError(error.message, error.place) from None
    data = _with_settings(written, settings, tool.folder)
    if inflates and (problem := next(_beyond_the_copy(data), None)):
        raise RenderError(problem, tool.place)
    return data


def _beyond_the_copy(data: Json) -> Iterator[str]:
    """Kustomize itself reads and writes wherever a chart's home and name lead."""
    homes = (home for each in under_key(data, "helmGlobals") for home in mapping(each).values())
    charts = list(under_key(data, "helmCharts"))
    words = [
        name for key in ("name", "version") for each in charts for name in under_key(each, key)
    ]
    for path in (*homes, *words):
        if str(path).startswith("/"):
            yield f"{quoted(str(path), 200)} is outside the repository"
    for name in words:
        if ".." in str(name):
            yield f"the chart {quoted(str(name), 200)} is outside the repository"
    if any(any(under_key(data, key)) for key in ("generators", "helmChartInflationGenerator")):
        yield "steppin runs no other generator together with helmCharts."
    lists = (each for key in ("resources", "bases", "components") for each in under_key(data, key))
    for name in (str(name) for each in lists for name in sequence(each)):
        if re.search(r"[:@]|github\.com", name) and not re.fullmatch(
            r"https?://[^?]*\.ya?ml", name
        ):
            yield f"steppin reads no remote base together with helmCharts: {quoted(name, 200)}"


def _with_settings(data: Json, settings: Json, folder: str) -> Json:
    """Those that `kustomize edit set` does not take."""
    images = {dig(each, "name"): each for each in sequence(settings, "images") if mapping(each)}
    labels = [
        {
            "pairs": pairs,
            "includeSelectors": not settings.get("labelWithoutSelector"),
            "includeTemplates": bool(settings.get("labelIncludeTemplates")),
        }
        for pairs in filter(None, [mapping(settings, "commonLabels")])
    ]
    components = sequence(settings, "components")
    added = {
        "patches": sequence(settings, "patches"),
        "components": [posixpath.relpath(each, folder or ".") for each in components],
        "labels": labels,
    }
    data = data | {key: [*sequence(data, key), *each] for key, each in added.items() if each}
    if images:
        kept = (each for each in sequence(data, "images") if dig(each, "name") not in images)
        own = {dig(each, "name"): mapping(each) for each in sequence(data, "images")}
        data["images"] = [*kept, *(_over(own.get(name, {}), e) for name, e in images.items())]
    if annotations := mapping(settings, "commonAnnotations"):
        data["commonAnnotations"] = mapping(data, "commonAnnotations") | annotations
    return data


def _over(own: Json, override: Json) -> Json:
    """As Flux merges two entries for one image. A tag and a digest are replaced together."""
    given = {key: value for key, value in override.items() if value}
    version = ("newTag", "digest")
    replaced = () if given.keys().isdisjoint(version) else version
    return {key: value for key, value in own.items() if key not in replaced} | given


def _confined(workspace: Workspace, tool: Tool, value: Any) -> Any:
    """Brings a file from above the folder into it, so that the load restrictor can stay on."""
    if isinstance(value, dict):
        words = ("name", "target", "literals", "valuesInline")
        return {k: v if k in words else _confined(workspace, tool, v) for k, v in value.items()}
    if isinstance(value, list):
        return [_confined(workspace, tool, each) for each in value]
    if not isinstance(value, str) or not (".." in value or "file:" in value.lower()):
        return value
    key, equals, name = value.rpartition("=")
    path, tree = join(tool.folder, name), tool.tree
    climbs = leaves(join(tool.folder, value)) or (leaves(path) and not name.startswith("/"))
    if climbs or value.lower().removeprefix("git::").startswith("file://"):
        raise RenderError(f"the path {quoted(value, 200)} leaves the repository.", tool.place)
    if (
        "\n" in value
        or is_under(path, tool.folder)
        or not tree.exists(path)
        or type(tool)(tree, path).build_file
    ):
        return value
    for file, content in contents(tree, [path], tool.place).items():
        workspace.write(join(tool.folder, f".above/{file}"), content)
    return f"{key}{equals}.above/{path}"
