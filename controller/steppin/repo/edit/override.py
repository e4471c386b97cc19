"""Gives one target its earlier settings in a file of its own, where others share the real lines."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from steppin.repo.edit.line_diff import fewest
from steppin.repo.edit.pin_field import Values
from steppin.repo.edit.places import HAVE_IMAGES, layers, name_before
from steppin.repo.errors import RepoError
from steppin.repo.git.tree import Files, Tree
from steppin.repo.render.helm import values_files
from steppin.repo.render.renderers import Renderer
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.yaml import splice
from steppin.repo.yaml.documents import KeyPath, differing, dig, mapping

# Kustomize names a generated ConfigMap or Secret after its content, so the old one is gone.
_GENERATED_NAME = re.compile(r'-[2456789bcdfghkmt]{10}"')
_CONTAINERS = (("spec", "containers"), ("spec", "initContainers"))


def overrides(
    tree: Tree,
    now: DesiredRollout,
    old_tree: Tree,
    then: DesiredRollout,
    is_exact: Callable[[Files], bool],
) -> Iterator[Files]:
    """Each edit that may give `now` the template of `then`. It is for the caller to prove one."""
    with suppress(RepoError):
        if now.source.renderer is Renderer.KUSTOMIZE:
            yield from _patch(tree, now, then)
        elif now.source.renderer is Renderer.HELM:
            yield from _values(tree, now, old_tree, then, is_exact)


def _patch(tree: Tree, now: DesiredRollout, then: DesiredRollout) -> Iterator[Files]:
    (holder, at), (old_holder, old_at) = now.template_at, then.template_at
    paths = differing(mapping(holder.data, *at), mapping(old_holder.data, *old_at))
    lines = []
    for path in dict.fromkeys(_up_to_a_list(each) for each, _ in paths):
        if len(path) > 2 and isinstance(path[2], int):  # Another container may take its place.
            key = (*at, *path[:3], "name")
            lines += _operation("test", key, dig(holder.data, *key))
        # An `add` applies whether or not the field is there, so the shared lines can be mended.
        value = dig(old_holder.data, *old_at, *path)
        lines += _operation("add", (*at, *path), "" if value is None else value)
        lines += _operation("remove", (*at, *path), None) if value is None else []
    file, patch = holder.source.tool(tree).build_file, "\n".join([*lines, ""])
    if file and tree.is_file(file) and not _GENERATED_NAME.search(patch):
        document = tree.document(file)
        name = name_before(holder.name, holder.source.settings.get("kustomize"), document.data)
        entry = {"target": {"kind": holder.kind, "name": name}, "patch": patch}
        edited = splice.append(document, ("patches",), entry, not_after=HAVE_IMAGES)
        yield {file: tree.encoded(file, edited.span.text)}


def _up_to_a_list(path: KeyPath) -> KeyPath:
    """Any list but of containers is overridden whole, since its items may shift."""
    for number, step in enumerate(path):
        if isinstance(step, int) and path[:number] not in _CONTAINERS:
            return path[:number]
    return path


def _operation(verb: str, path: KeyPath, value: Any) -> list[str]:
    pointer = "".join(f"/{str(each).replace('~', '~0').replace('/', '~1')}" for each in path)
    lines = [f"- op: {verb}", f"  path: {json.dumps(pointer)}"]
    return lines + [f"  value: {json.dumps(value, ensure_ascii=False)}"] * (value is not None)


def _values(
    tree: Tree,
    now: DesiredRollout,
    old_tree: Tree,
    then: DesiredRollout,
    is_exact: Callable[[Files], bool],
) -> Iterator[Files]:
    present, old = _values_of(tree, now), _values_of(old_tree, then)
    changed = [[path] for path in old | present if old.get(path) != present.get(path)]
    own, others = layers(tree, now)
    for place in (each for layer in (*own, *others) if isinstance(each := layer(()), Values)):

        def files(paths: list[KeyPath], place: Values = place) -> Files:
            document = place.document
            for path in paths:  # Helm takes a null for no value.
                document = splice.put(document, (*place.at, *path), old.get(path))
            return {place.path: tree.encoded(place.path, document.span.text)}

        if is_exact(files([path for (path,) in changed])):
            yield files(fewest(changed, lambda paths: is_exact(files(paths))))


def _values_of(tree: Tree, desired: DesiredRollout) -> dict[KeyPath, Any]:
    """Each value that its files give a chart. Helm merges maps, and takes a list whole."""

    def leaves(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
        for key, each in value.items():
            yield from (
                leaves(each, (*path, key)) if isinstance(each, dict) else [((*path, key), each)]
            )

    paths = reversed(values_files(desired.source.path, desired.source.values))
    documents = (mapping(tree.document(each).data) for each in paths if tree.is_file(each))
    return dict(leaf for each in documents for leaf in leaves(each, ()))
