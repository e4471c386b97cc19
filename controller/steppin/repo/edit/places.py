"""Every place that might decide a Rollout's pin, likeliest first. Rendering tells which does."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from steppin.core.model import Json
from steppin.repo.deployers.excerpts import excerpted
from steppin.repo.edit.chart_hook import hooked_templates, pin_keys
from steppin.repo.edit.pin_field import (
    Changes,
    JsonPatch,
    Parameters,
    PinField,
    Values,
    fields_in,
    holder_of,
    object_field,
    pin_key,
)
from steppin.repo.errors import RepoError
from steppin.repo.git.tree import Files, Tree, is_manifest, join
from steppin.repo.render.helm import key_path, values_files
from steppin.repo.render.kustomize import Kustomize, inline_patches
from steppin.repo.render.mounts import is_mounted
from steppin.repo.render.renderers import Renderer
from steppin.repo.render.tool import Patch
from steppin.repo.sources.manifests import Manifest
from steppin.repo.sources.overrides import overrides_file
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.targets.discovery import Finder
from steppin.repo.yaml import splice
from steppin.repo.yaml.documents import (
    Document,
    KeyPath,
    dig,
    mapping,
    parse,
    parse_first,
    sequence,
    spans,
)
from steppin.repo.yaml.text import newline_of

Layer = Callable[[KeyPath], PinField]
"""A place for a chart's values, which makes a field of a key."""
Section = tuple[str, Document, KeyPath]
"""A file, and the map in it that has a tool's settings."""

_MAX_GUESSES = 12
_OWN_FILE = (
    "# Argo CD lays this over the Application {}.\n"
    "# A map here is merged into the Application's, and a list replaces it.\n"
)
# Git cannot revert the commit of an image once the line after it has been edited.
HAVE_IMAGES = ("images", "postBuild")


def places(
    tree: Tree, desired: DesiredRollout, changes: Changes, key: str | None, *, adopts: bool
) -> Iterator[PinField]:
    """Lists them. `key` is the user's for a chart's values. A template is edited only to adopt."""
    tree, holder = excerpted(tree, desired.source.deployer), holder_of(desired, None)

    def is_last_resort(each: PinField) -> bool:
        # A shared parameter wins over all values, so no element could later have one of its own.
        is_shared = dig(each.document.data, "kind") == "ApplicationSet"
        binds = is_shared and isinstance(each, Parameters) and not all(map(each.has, changes))
        return binds or holder.source.waits_for_a_version(tree, each.path)

    if holder.source.renderer is Renderer.KUSTOMIZE:
        yield from _in_kustomize(tree, desired, holder)
    elif holder.source.renderer is Renderer.HELM:
        target = desired.source.target
        in_values = _in_helm(tree, desired, holder, key or (target.pin.key if target else None))
        yield from sorted(in_values, key=is_last_resort)
        for hook in hooked_templates(tree, desired) if adopts and not key else ():
            yield from sorted(_with_hook(tree, desired, *hook), key=is_last_resort)


def _with_hook(
    tree: Tree, desired: DesiredRollout, template: str, content: bytes, at: KeyPath
) -> Iterator[PinField]:
    note = f"Added lines to {tree.show(template)} that make annotations of the value steppin."
    found = [each(at) for each in chain(*layers(tree, desired))]
    default = values_files(desired.source.path, ())[-1]
    if not tree.exists(default):
        empty = parse_first(tree.show(default), "")
        found.append(Values(default, empty, at, for_companion=desired.pin.companion))
    found += [each(at) for each in _apart(tree, desired)]
    return (replace(each, needs={template: content}, note=note) for each in found)


def values_like(tree: Tree, desired: DesiredRollout, value: str, hint: str) -> list[PinField]:
    """The values of a chart or a deployer that are spelt so, with those named like `hint` first."""
    source = desired.source
    files = [*_overrides(tree, desired), *_origins(tree, desired)]
    files += values_files(source.path, source.values) if source.renderer is Renderer.HELM else []
    return _same_values(tree, desired, files, value, hint)


def _in_kustomize(tree: Tree, desired: DesiredRollout, holder: Manifest) -> Iterator[PinField]:
    source = holder.source
    own, *below = (each for each in source.options(tree).closure if isinstance(each, Kustomize))
    components = [each for each in below if not each.stands_alone()]

    def in_tools(tools: Sequence[Kustomize]) -> Iterator[PinField]:
        patches = (
            p for t in tools for p in t.patches(holder.kind, holder.name, None, desired.place_of)
        )
        found = (each for patch in patches for each in fields_in(patch, holder))
        return filter(PinField.has_a_pin, found)

    sections = list(_deployer_sections(tree, desired, "kustomize"))
    if (file := _own_file(tree, desired)) and _can_list(desired, file[1], "kustomize", "patches"):
        sections.append((*file, ("kustomize",)))
    by_deployer = [
        each
        for path, document, at in sections
        for patch in inline_patches(document, at)
        for each in fields_in(Patch(path, patch, targeted=True), holder)
    ]
    yield from filter(PinField.has_a_pin, by_deployer)
    yield from in_tools([own, *components])
    yield from _same_values(tree, desired, _origins(tree, desired))
    yield from (each for each in by_deployer if not isinstance(each, JsonPatch))
    yield from _stub_in_overlay(tree, own, holder)
    yield from _stub_in_deployer(tree, sections, holder)
    # Last, since a base may have users that this repository does not show.
    yield from in_tools([each for each in below if each not in components])


def _stub(holder: Manifest, name: str, newline: str = "\n") -> str:
    lines = (f"apiVersion: {holder.data.get('apiVersion')}", f"kind: {holder.kind}", "metadata:")
    return newline.join((*lines, f"  name: {splice.spelt(name)}", ""))


def name_before(name: str, *settings: object) -> str:
    """A patch is applied before the prefix and the suffix."""
    for each in settings:
        name = name.removeprefix(str(dig(each, "namePrefix") or ""))
        name = name.removesuffix(str(dig(each, "nameSuffix") or ""))
    return name


def _stub_in_overlay(tree: Tree, own: Kustomize, holder: Manifest) -> Iterator[PinField]:
    path = own.build_file
    if path is None or not tree.is_file(path):
        return
    name = name_before(holder.name, holder.source.settings.get("kustomize"), own.data)
    stem = re.sub(r"[^a-z0-9.-]", "-", name.lower())
    choices = (f"{stem}-pin.yaml", *(f"{stem}-pin-{n}.yaml" for n in range(2, 100)))
    file = next(each for each in choices if not tree.exists(join(own.folder, each)))
    document = tree.document(path)
    entry = {"path": file, "target": {"kind": holder.kind, "name": name}}
    listed = splice.append(document, ("patches",), entry, not_after=HAVE_IMAGES).span.text
    text, stub = _stub(holder, name, newline_of(document.span.text)), join(own.folder, file)
    pin_field = object_field(stub, parse_first(tree.show(stub), text), ())
    files: Files = {path: tree.encoded(path, listed), stub: text.encode()}
    yield replace(pin_field, needs=files, note=f"Added the patch {tree.show(stub)}.")


def _stub_in_deployer(
    tree: Tree, sections: Iterable[Section], holder: Manifest
) -> Iterator[PinField]:
    """For a folder that several deployers share."""
    name = name_before(holder.name, holder.source.settings.get("kustomize"))
    entry = {"target": {"kind": holder.kind, "name": name}, "patch": _stub(holder, name)}
    for path, document, at in sections:
        index = len(sequence(document.data, *at, "patches"))
        edited = splice.append(document, (*at, "patches"), entry, not_after=HAVE_IMAGES)
        if patch := edited.within((*at, "patches", index, "patch")):
            note = f"Added a patch in {tree.show(path)}."
            yield replace(object_field(path, patch, ()), note=note)


def _in_helm(
    tree: Tree, desired: DesiredRollout, holder: Manifest, key: str | None
) -> Iterator[PinField]:
    source = holder.source
    *given, default = values_files(source.path, source.values)
    own, others = layers(tree, desired)
    files = [*_overrides(tree, desired), *_origins(tree, desired), *given]
    same = [] if key else _same_values(tree, desired, files)
    defaults = [] if key or is_mounted(default) else _same_values(tree, desired, [default])
    known = [each.at for each in (*same, *defaults) if each.path in (*given, default)]
    guesses = dict.fromkeys((*known, *pin_keys(tree, holder, pin_key(desired))))
    paths = [key_path(key)] if key else list(guesses)[:_MAX_GUESSES]
    apart = list(_apart(tree, desired))
    pinned = [e for at in paths for layer in (*apart, *own) if (e := layer(at)).has_a_pin()]
    yield from (*pinned, *same)
    rest = (layer(at) for at in paths for layer in (*own, *others, *apart))
    yield from (each for each in rest if each not in pinned)


def layers(tree: Tree, desired: DesiredRollout) -> tuple[list[Layer], list[Layer]]:
    """Where this target has its values written already, and where else they could be."""

    def layer(path: str, document: Document, at: KeyPath = ()) -> Layer:
        return lambda key: Values(path, document, (*at, *key), for_companion=desired.pin.companion)

    def of_files(paths: Sequence[str]) -> Iterator[Layer]:
        for path in (each for each in paths if not is_mounted(each) and tree.is_file(each)):
            with suppress(RepoError):
                yield layer(path, tree.document(path))

    *given, default = values_files(desired.source.path, desired.source.values)
    if deployer := desired.source.deployer:  # The file that is most its own comes first.
        deployed = Finder(deployer.tree, deployer.config).deployed()
        given.sort(key=lambda path: sum(path in each.values for each in deployed))
    own, others = list(of_files(given)), list(of_files([default]))
    for path, document, at in _deployer_sections(tree, desired, "helm"):
        section, key = mapping(document.data, *at), "values" if at == ("spec",) else "valuesObject"
        if section.get(key) or not section.get("values"):
            (own if section.get(key) else others).append(layer(path, document, (*at, key)))
        elif block := document.within((*at, "values")):
            own.append(layer(path, block))
        if section.get("parameters"):
            own.append(partial(Parameters, path, document, (*at, "parameters")))
    return own, others


def all_layers(tree: Tree, desired: DesiredRollout) -> list[Layer]:
    """Every place that can give a chart a value, with those that are most the target's first."""
    return [*chain(*layers(tree, desired)), *_apart(tree, desired)]


def _own_file(tree: Tree, desired: DesiredRollout) -> tuple[str, Document] | None:
    """The file that Argo CD reads for one Application alone, even one that a generator makes."""
    source = desired.source
    if not (source.deployer and source.application) or is_mounted(source.path):
        return None
    path = join(source.path, overrides_file(source.application))
    text = tree.text(path) if tree.is_file(path) else _OWN_FILE.format(source.application)
    return path, parse_first(tree.show(path), text)


def _can_list(desired: DesiredRollout, own_file: Document, *at: str) -> bool:
    """Whether that file can have a list, and hide no list of the Application's."""
    return bool(dig(own_file.data, *at) or not dig(desired.source.settings, *at))


def _apart(tree: Tree, desired: DesiredRollout) -> Iterator[Layer]:
    """The place for a chart's values in that file."""
    if not (file := _own_file(tree, desired)):
        return
    path, document = file
    helm = mapping(desired.source.settings, "helm") | mapping(document.data, "helm")
    note = None if tree.is_file(path) else f"Added {tree.show(path)}, for this Application alone."
    # `valuesObject` hides `values`, and the image updater keeps only `parameters` as it writes.
    hides = helm.get("values") and not helm.get("valuesObject")
    is_written = dig(document.data, "helm", "parameters") or tree.matching("argocd-image-updater")
    if not (hides or is_written):
        at, apart = ("helm", "valuesObject"), desired.pin.companion
        yield lambda key: Values(path, document, (*at, *key), for_companion=apart, note=note)
    elif _can_list(desired, document, "helm", "parameters"):
        yield partial(Parameters, path, document, ("helm", "parameters"), note=note)


def manifests_at(tree: Tree, paths: Iterable[str]) -> list[str]:
    """These files, and those in these folders, that may have settings."""
    files = (file for each in paths for file in tree.files(each) or [each])
    return [path for path in files if is_manifest(path) or path.endswith(".env")]


def _origins(tree: Tree, desired: DesiredRollout) -> list[str]:
    deployer = desired.source.deployer
    return manifests_at(tree, deployer.origins if deployer else ())


def _overrides(tree: Tree, desired: DesiredRollout) -> list[str]:
    names = map(overrides_file, (desired.source.application, None))
    return [path for name in names if tree.is_file(path := join(desired.source.path, name))]


def documents_with(tree: Tree, paths: Sequence[str], word: str) -> Iterator[tuple[str, Document]]:
    """The documents of these files that have a word, and can be edited from here."""
    for path in dict.fromkeys(each for each in paths if not is_mounted(each)):
        with suppress(RepoError):
            for span in spans(tree.show(path), tree.text(path)):
                if word in span.content:
                    yield path, parse(span)


def _deployer_sections(tree: Tree, desired: DesiredRollout, tool: str) -> Iterator[Section]:
    """The maps in which the deployer has, or could have, the settings of a tool."""
    if (deployer := desired.source.deployer) is None:
        return
    for path, document in documents_with(tree, _origins(tree, desired), deployer.kind):
        kind, name = dig(document.data, "kind"), dig(document.data, "metadata", "name")
        spec: KeyPath = ("spec", "template", "spec") if kind == "ApplicationSet" else ("spec",)
        if kind != "ApplicationSet" and (kind, name) != (deployer.kind, deployer.name):
            continue
        if deployer.kind != "Application":
            yield path, document, spec
            continue
        several = sequence(document.data, *spec, "sources")
        for at in [(*spec, "sources", n) for n in range(len(several))] or [(*spec, "source")]:
            if any(key in mapping(document.data, *at) for key in ("path", "chart")):
                yield path, document, (*at, tool)


def _same_values(
    tree: Tree,
    desired: DesiredRollout,
    paths: Sequence[str],
    like: str | None = None,
    hint: str = "pin|pause|step",
) -> list[PinField]:
    """Each value that is spelt as the pin is: a variable, a parameter or a generator's element."""
    pin, deployer = like or desired.standing_pin.value, desired.source.deployer
    name = f"{deployer.name} {deployer.cluster} {deployer.namespace}" if deployer else ""
    ranked: list[tuple[tuple[bool, int], PinField]] = []

    def search(path: str, document: Document, at: KeyPath, value: Any, fit: int) -> None:
        if isinstance(value, dict):
            # Of a generator's elements, the one that names the deployer is likeliest.
            fit += sum(
                len(each) for each in value.values() if isinstance(each, str) and each in name
            )
        if isinstance(value, dict | list):
            for key, each in value.items() if isinstance(value, dict) else enumerate(value):
                search(path, document, (*at, key), each, fit)
        elif ("true" if value is True else str(value)) == pin and at:
            about = (*at, dig(document.data, *at[:-1], "name"))
            hinted = bool(re.search(f"(?i){hint}", " ".join(map(str, about[-3:]))))
            ranked.append(((hinted, fit), _field_at(path, document, at)))
        elif pin and pin in str(value):
            with suppress(RepoError):
                if inner := document.within(at):
                    search(path, inner, (), inner.data, fit)

    for path, document in documents_with(tree, paths, pin) if pin else ():
        search(path, document, (), document.data, 0)
    ranked.sort(key=lambda each: each[0], reverse=True)
    return [each for _, each in ranked[:_MAX_GUESSES]]


def _field_at(path: str, document: Document, at: KeyPath) -> PinField:
    parameter: Json = mapping(document.data, *at[:-1])
    if at[-3:-2] == ("parameters",) and at[-1] == "value" and "name" in parameter:
        return Parameters(path, document, at[:-2], key_path(str(parameter["name"])))
    return Values(path, document, at)
