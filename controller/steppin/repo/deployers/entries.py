"""From a deployer's entries to the sources that they name in one tree.

An entry is one source of a deployer, in the same form for Argo CD and Flux:

    path                        from the root of the tree, or one of `mounts`
    root, refs                  the folders that `/` and each `$name` stand for in a values file
    helm, kustomize, directory  as in an Application's source
    components                  Kustomize's, from the root of the tree
    flux                        present for a Flux Kustomization, with its variables
    environment                 Argo CD's build environment
    artifact, commonMetadata    the arguments of `sourceignore.Artifact`, and Flux's field
    packaged                    whether Flux waits for a new version of the chart
    suspended                   the kind and name of what keeps Flux from applying it
    gaps                        what it will be rendered without
    unread, watches, error      why it is not read, what it may be made from, and if that is a fault
"""

import json
import posixpath
import re
from dataclasses import replace
from fnmatch import fnmatchcase

from steppin.core.model import Json, quoted
from steppin.repo.config import patterns
from steppin.repo.deployers.context import unread_entry
from steppin.repo.errors import RenderError, RepoError
from steppin.repo.findings import Code, Finding
from steppin.repo.git.tree import Tree, is_manifest, join, leaves
from steppin.repo.render.kustomize import KUSTOMIZATIONS
from steppin.repo.render.mounts import ELSEWHERE, is_mounted, revision_and_path
from steppin.repo.render.renderers import Renderer, renderer_in
from steppin.repo.sources.overrides import overrides_file, settings_of
from steppin.repo.sources.source import Deployer, Source
from steppin.repo.sources.sourceignore import Artifact
from steppin.repo.sources.variables import in_build_environment
from steppin.repo.yaml.documents import dig, mapping, merged_maps, sequence

_JSONNET = (".jsonnet", ".libsonnet")


def sources_of(tree: Tree, deployer: Deployer) -> list[Source]:
    found = []
    for position, entry in enumerate(deployer.entries):
        source = Source(
            Renderer.PLAIN,
            entry.get("path", ELSEWHERE),
            application=deployer.name if "environment" in entry else None,
            deployer=deployer,
            entry=json.dumps(entry, sort_keys=True),
            position=position,
            watches=tuple(entry.get("watches", ())),
            gaps=tuple(entry.get("gaps", ())),
        )
        try:
            found.append(_completed(source.fetched(tree), source, entry))
        except RepoError as error:
            watched = replace(source, watches=(*source.watches, source.path))
            found.append(_unread(watched, unread_entry(error)))
    return found


def _completed(tree: Tree, source: Source, entry: Json) -> Source:
    path = source.path
    if "unread" in entry:
        return _unread(_with_values(tree, source, entry), entry)
    if is_mounted(path) and not revision_and_path(path):
        return _with_values(tree, replace(source, renderer=Renderer.HELM), entry)
    if not tree.is_folder(path):
        raise RenderError(f"its path {tree.show(path)} is not a folder of this repository.")
    if not tree.files_in(path) and not tree.files(path) and not tree.links(path):
        raise RenderError(f"{tree.show(path)} is empty. If it is a submodule, check it out.")
    if isinstance(tree, Artifact):
        source = replace(source, watches=tuple(tree.ignore_files(path)))
    elif source.application and source.deployer and (namespace := source.deployer.own_namespace):
        source = _with_instance_name(tree, source, namespace)
    renderer = _renderer(tree, path, entry)
    source = replace(source, renderer=renderer)
    if renderer is Renderer.HELM:
        return _with_values(tree, source, source.settings | {"helm": settings_of(tree, source)})
    return source if renderer is Renderer.KUSTOMIZE else _with_files(tree, source, entry)


def _with_instance_name(tree: Tree, source: Source, namespace: str) -> Source:
    """Argo CD calls an Application outside its own namespace NAMESPACE_NAME.

    Git does not say which that is, but a file of overrides under such a name does.
    """
    name = source.application
    if tree.is_file(join(source.path, overrides_file(instance := f"{namespace}_{name}"))):
        entry = merged_maps(source.settings, {"environment": {"ARGOCD_APP_NAME": instance}})
        return replace(source, application=instance, entry=json.dumps(entry, sort_keys=True))
    if not re.search("argo|gitops", namespace) and (
        re.search(r"\$\{?ARGOCD_APP_NAME\b", source.entry)
        or tree.is_file(join(source.path, overrides_file(name)))
    ):
        gap = f"knowing whether Argo CD is in {namespace}. If not, its name there is {instance}"
        return replace(source, gaps=(*source.gaps, gap))
    return source


def _renderer(tree: Tree, path: str, entry: Json) -> Renderer:
    if "flux" in entry:
        nested = any(posixpath.basename(each) in KUSTOMIZATIONS for each in tree.files(path))
        changes = entry.get("kustomize") or entry.get("components") or entry["flux"]
        changes = changes or dig(entry, "commonMetadata", "annotations")
        return Renderer.KUSTOMIZE if nested or changes else Renderer.PLAIN
    explicit = {"helm": Renderer.HELM, "kustomize": Renderer.KUSTOMIZE, "directory": Renderer.PLAIN}
    return next((e for key, e in explicit.items() if key in entry), None) or renderer_in(tree, path)


def _with_files(tree: Tree, source: Source, entry: Json) -> Source:
    options, folder = mapping(entry, "directory"), source.path
    if "flux" in entry:
        found = (each for each in tree.files(folder) if each.endswith((".yaml", ".yml")))
        return replace(source, files=tuple(found))

    def fits(path: str, key: str) -> bool:
        pattern = str(options.get(key) or "")
        relative = posixpath.relpath(path, folder or ".")
        return any(fnmatchcase(relative, each) for each in _alternatives(pattern))

    listed = tree.files(folder) if options.get("recurse") else tree.files_in(folder)
    chosen = [
        path
        for path in listed
        if not fits(path, "exclude") and (not options.get("include") or fits(path, "include"))
        if path not in (join(folder, overrides_file(each)) for each in (None, source.application))
    ]
    files = (
        p for p in chosen if is_manifest(p) and "+argocd:skip-file-rendering" not in tree.skim(p)
    )
    source = replace(source, files=tuple(files))
    if script := next((path for path in chosen if path.endswith(_JSONNET[0])), None):
        scripts = (path for path in tree.files(folder) if path.endswith(_JSONNET))
        source = replace(source, watches=(*source.watches, *scripts))
        problem = f"{tree.show(script)} is jsonnet, which steppin does not run."
        return _unread(source, {"unread": problem})
    return source


def _alternatives(pattern: str) -> list[str]:
    found = [pattern]
    while len(found) < 1000 and (group := re.search(r"\{([^{}]*)\}", found[0])):
        first = found.pop(0)
        found += [
            first[: group.start()] + each + first[group.end() :] for each in group[1].split(",")
        ]
        found.sort(key=lambda each: "{" not in each)
    return found


def _with_values(tree: Tree, source: Source, entry: Json) -> Source:
    helm, values = mapping(entry, "helm"), list[str]()
    gaps, watches = list(source.gaps), list(source.watches)
    paths = [(str(e), _located(source, entry, str(e))) for e in sequence(helm, "valueFiles")]
    lenient, named = helm.get("ignoreMissingValueFiles"), {path for _, path in paths}
    for written, path in paths:
        if path is None:
            gaps.append(f"the values file {quoted(written, 200)}, which steppin cannot read")
        elif patterns.is_pattern(path):
            found = _globbed(tree, path)
            if not (found or lenient or "unread" in entry):
                raise RepoError(f"no values file fits {quoted(written, 200)}.")
            values += [each for each in found if each not in named]
        elif not lenient or tree.is_file(path):
            values.append(path)
    for parameter in sequence(helm, "fileParameters"):
        watches += filter(None, [_located(source, entry, str(mapping(parameter).get("path")))])
    if "ARGOCD_APP_REVISION" in json.dumps(helm):
        gaps.append("the id of the commit, which Argo CD puts in a parameter")
    values = list(dict.fromkeys(values)) if source.application else values
    return replace(source, values=tuple(values), gaps=tuple(gaps), watches=tuple(watches))


def _globbed(tree: Tree, pattern: str) -> list[str]:
    """In Argo CD's order, in which a folder's own files come before those of its folders."""
    near, choices = patterns.files_near(tree, pattern), _alternatives(pattern)
    found = (path for path in near if any(patterns.fits(path, each) for each in choices))
    return sorted(found, key=lambda path: (path.split("/")[:-1], path))


def _located(source: Source, entry: Json, written: str) -> str | None:
    reference, _, rest = written.partition("/")
    is_referred, environment = reference in mapping(entry, "refs"), mapping(entry, "environment")
    root = entry["refs"][reference] if is_referred else entry.get("root")
    # A `$name` that no source has as its `ref` is a variable with no value.
    name = f"/{rest}" if is_referred else written
    name = in_build_environment(name, environment) if environment else name
    if not is_referred and ("://" in name or source.path == ELSEWHERE):
        return None
    start = "" if name.startswith("/") else source.path.removeprefix(root or "").lstrip("/")
    path = join(start, name.lstrip("/"))
    if leaves(path):
        raise RepoError(f"the path {quoted(written, 200)} leaves the repository.")
    return None if root is None else join(root, path)


def _unread(source: Source, entry: Json) -> Source:
    deployer = source.deployer
    assert deployer is not None
    code = Code.INVALID_DEPLOYER if entry.get("error") else Code.NOT_READ
    message = f"{deployer.kind} {deployer.name} is not read: {entry['unread']}"
    return replace(source, unread=Finding(code, deployer.place, message))
