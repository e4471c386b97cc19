"""Where a Rollout's pin is written, or should be, in each kind of file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from steppin.core import keys
from steppin.core.pin.annotations import Pin
from steppin.core.pin.approval import Approval
from steppin.repo.config.schema import PinLocation
from steppin.repo.errors import ArgumentError, RepoError
from steppin.repo.git.tree import Tree
from steppin.repo.render.helm import key_path, values_files
from steppin.repo.render.tool import Patch
from steppin.repo.sources.manifests import Manifest, objects_in
from steppin.repo.targets.desired import ANNOTATIONS, DesiredRollout
from steppin.repo.yaml import splice
from steppin.repo.yaml.documents import Document, KeyPath, dig, sequence

Value = str | tuple[str, ...] | dict[str, str] | Approval
Changes = Mapping[str, Value | None]
"""What to write under each annotation's name. None removes it."""

_NEXT_TO_IMAGE = (
    "{} is on the line next to the image, so `git revert` of the release will conflict. "
    "Put a line between them."
)


@dataclass(frozen=True)
class PinField:
    """A map that holds the pin's keys."""

    path: str
    document: Document
    at: KeyPath

    def where(self, key: str) -> KeyPath:
        return (*self.at, key)

    def has(self, key: str) -> bool:
        return dig(self.document.data, *self.where(key)) is not None

    def written(self, values: Changes, images: Sequence[str], notes: list[str]) -> Document:
        """The document with these values. A new key keeps away from the lines of the `images`."""
        document = self.document
        for key, value in values.items():
            if value is not None:
                spelt = _spelt(value, self.takes_structure(key))
                ways = [self.put(document, key, spelt, first=first) for first in (False, True)]
                is_new = not self.has(key)
                apart = [e for e in ways if not (is_new and _touches_an_image(document, e, images))]
                notes += [_NEXT_TO_IMAGE.format(keys.name_of(key))] * (not apart)
                document = (apart or ways)[0]
        # In a chart's values, the two kinds of pin are one key.
        kept = [self.where(key) for key, value in values.items() if value is not None]
        for key, value in values.items():
            if value is None and self.where(key) not in kept:
                document = self.remove(document, key)
        return document

    def takes_structure(self, key: str) -> bool:
        """Whether a key's value is a list or a map here, and not an annotation's text."""
        return False

    def put(self, document: Document, key: str, value: Any, *, first: bool = False) -> Document:
        return splice.put(document, self.where(key), value, first=first)

    def remove(self, document: Document, key: str) -> Document:
        return splice.remove(document, self.where(key))


class Annotations(PinField):
    def remove(self, document: Document, key: str) -> Document:
        edited = super().remove(document, key)
        emptied = edited is not document and dig(edited.data, *self.at) == {}
        return splice.remove(edited, self.at) if emptied else edited


class CompanionSpec(PinField):
    def where(self, key: str) -> KeyPath:
        return (*self.at, keys.name_of(key))

    def takes_structure(self, key: str) -> bool:
        return True


@dataclass(frozen=True)
class Values(PinField):
    """`at` is the pin's own key, whose name is the chart's choice."""

    images_at: KeyPath = ()
    for_companion: bool = False
    depth: int = 0
    """How much of `at` leads to the values, where they are within a deployer."""

    def where(self, key: str) -> KeyPath:
        if key not in (keys.FOR_IMAGES, keys.APPROVED, keys.RETRY, keys.STEP_NAMES):
            return self.at
        if key == keys.FOR_IMAGES and self.images_at:
            return self.images_at
        prefixed = str(self.at[-1]).startswith(keys.PREFIX)
        return (*self.at[:-1], key if prefixed else keys.name_of(key))

    def takes_structure(self, key: str) -> bool:
        has_one = isinstance(dig(self.document.data, *self.where(key)), dict | list)
        return has_one or (self.for_companion and key == keys.APPROVED)


class Parameters(Values):
    """An Application's list of Helm parameters, which `depth` ends at."""

    def where(self, key: str) -> KeyPath:
        return (*self.at[: self.depth], self._index(self.document, key), "value")

    def takes_structure(self, key: str) -> bool:
        return False

    def put(self, document: Document, key: str, value: Any, *, first: bool = False) -> Document:
        at, index = self.at[: self.depth], self._index(document, key)
        if index < len(sequence(document.data, *at)):
            return splice.put(document, (*at, index, "value"), value)
        parts = super().where(key)[self.depth :]
        name = ".".join(str(each).replace(".", "\\.") for each in parts)
        return splice.append(document, at, {"name": name, "value": value, "forceString": True})

    def remove(self, document: Document, key: str) -> Document:
        return splice.remove(document, (*self.at[: self.depth], self._index(document, key)))

    def _index(self, document: Document, key: str) -> int:
        listed = sequence(document.data, *self.at[: self.depth])
        names = [key_path(str(dig(each, "name"))) for each in listed]
        wanted = super().where(key)[self.depth :]
        return names.index(wanted) if wanted in names else len(names)


class JsonPatch(PinField):
    """A list of RFC 6902 operations. `at` is the map that they write to."""

    def where(self, key: str) -> KeyPath:
        return (self._index(self.document, key), "value")

    def takes_structure(self, key: str) -> bool:
        return self.at != ANNOTATIONS

    def put(self, document: Document, key: str, value: Any, *, first: bool = False) -> Document:
        if (index := self._index(document, key)) < len(document.data):
            return splice.put(document, (index, "value"), value)
        operation = {"op": "add", "path": self._pointer(key), "value": value}
        return splice.put(document, (index,), operation)

    def remove(self, document: Document, key: str) -> Document:
        return splice.remove(document, (self._index(document, key),))

    def _index(self, document: Document, key: str) -> int:
        paths = [dig(operation, "path") for operation in document.data]
        return paths.index(self._pointer(key)) if self._pointer(key) in paths else len(paths)

    def _pointer(self, key: str) -> str:
        name = key.replace("/", "~1") if self.at == ANNOTATIONS else keys.name_of(key)
        return "/".join(("", *map(str, self.at), name))


def changes_for(desired: DesiredRollout, wanted: Pin) -> Changes:
    """What to write for a Rollout to have a pin."""

    def values(pin: Pin) -> Changes:
        return {
            keys.PAUSE_AT_STEP: pin.pause_at_step,
            keys.PAUSE_AT: pin.pause_at,
            keys.FOR_IMAGES: pin.for_images,
            keys.STEP_NAMES: dict(pin.step_names),
            keys.APPROVED: pin.approved,
            keys.RETRY: pin.retry,
        }

    present = values(desired.standing_pin)
    changes = {key: value for key, value in values(wanted).items() if value != present[key]}
    # A pin that only lacks its quotes is mended by writing it again.
    return changes or {pin_key(desired): wanted.value}


def _spelt(value: Value, as_structure: bool) -> Any:
    if isinstance(value, Approval):
        bound = {"template": value.template} if value.template else {}
        as_map = {"pin": value.pin, "images": list(value.images), **bound}
        return as_map if as_structure else value.text
    if isinstance(value, dict):
        return value if as_structure else ",".join(map("=".join, value.items()))
    if isinstance(value, tuple):
        return list(value) if as_structure else ",".join(value)
    return value


def find_pin_field(
    tree: Tree, desired: DesiredRollout, file: str | None, key: str | None, images_key: str | None
) -> PinField:
    """`file` is the one that the user named, if they named a file."""
    source = desired.source
    listed = source.target.pin if source.target else PinLocation()
    if listed.file:
        file = listed.file if file in (None, source.path) else file
    if key := key or listed.key:
        default = values_files(source.path, source.values)[0]
        images_key = images_key or listed.images_key
        values = values_field(tree, file or default, key, images_key)
        return replace(values, for_companion=desired.pin.companion)

    holder = holder_of(desired, file)
    if holder.path is not None:
        return object_field(holder.path, holder.document, holder.prefix)
    return _patched_field(tree, desired, holder, file)


def pin_key(desired: DesiredRollout) -> str:
    return keys.PAUSE_AT if desired.rollout.blue_green else keys.PAUSE_AT_STEP


def holder_of(desired: DesiredRollout, file: str | None) -> Manifest:
    """The object that has the pin, or is to have it."""
    companion = desired.companion
    pinned_apart = desired.pin.companion or not (
        desired.pin.is_set or (file is not None and companion and companion.path != file)
    )
    return companion if companion and pinned_apart else desired.manifest


def values_field(tree: Tree, path: str, key: str, images_key: str | None) -> Values:
    if not key_path(key):
        raise ArgumentError("--key needs a key, such as rollout.pin")
    return Values(path, tree.document(path), key_path(key), key_path(images_key or ""))


def object_field(path: str, document: Document, prefix: KeyPath) -> PinField:
    if dig(document.data, *prefix, "kind") == "RolloutPin":
        return CompanionSpec(path, document, (*prefix, "spec"))
    return Annotations(path, document, (*prefix, *ANNOTATIONS))


def _patched_field(
    tree: Tree, desired: DesiredRollout, holder: Manifest, file: str | None
) -> PinField:
    tool = holder.source.tool(tree)
    patches = tool.patches(holder.kind, holder.name, file, desired.place_of)
    pin_fields = [pin_field for patch in patches for pin_field in fields_in(patch, holder)]
    exact = [each for each in pin_fields if _name_in(each) in (None, holder.name)]
    pin_fields = exact or pin_fields
    holding = [each for each in pin_fields if any(map(each.has, keys.PIN_ANNOTATIONS))]
    if found := holding or [each for each in pin_fields if _name_in(each) is not None]:
        return found[0]
    raise RepoError(tool.NO_PATCH.format(kind=holder.kind), tool.place)


def fields_in(patch: Patch, holder: Manifest) -> Iterator[PinField]:
    path, document = patch.path, patch.document
    if patch.annotations_at and holder.is_rollout:
        yield Annotations(path, document, patch.annotations_at)
    if dig(document.data, 0, "op"):
        if patch.targeted:
            yield JsonPatch(path, document, ANNOTATIONS if holder.is_rollout else ("spec",))
            yield from _whole_map_operations(path, document)
        return
    for data, prefix in objects_in(document):
        # An overlay may add a prefix or a suffix to the name.
        fits = str(dig(data, "metadata", "name")) in holder.name
        if data["kind"] == holder.kind and (fits or patch.targeted):
            yield object_field(path, document, prefix)


def _whole_map_operations(path: str, document: Document) -> Iterator[PinField]:
    for index, operation in enumerate(document.data):
        if dig(operation, "path") == "/metadata/annotations":
            yield PinField(path, document, (index, "value"))


def _name_in(pin_field: PinField) -> str | None:
    is_object = pin_field.at[-2:] == ANNOTATIONS or isinstance(pin_field, CompanionSpec)
    if isinstance(pin_field, JsonPatch) or not is_object:
        return None
    prefix = pin_field.at[: -1 if isinstance(pin_field, CompanionSpec) else -2]
    return str(dig(pin_field.document.data, *prefix, "metadata", "name"))


def _touches_an_image(before: Document, after: Document, images: Sequence[str]) -> bool:
    if not images or before.span.text == after.span.text:
        return False
    old, new = (each.span.text.splitlines() for each in (before, after))
    above, below = _same_lines(old, new), _same_lines(old[::-1], new[::-1])
    versions = "|".join(re.escape(image.rpartition(":")[2]) for image in images)
    # A whole reference, or a chart's or an overlay's key for its last part.
    pattern = rf"""(?i)(\w:|(tag|version)\w*["']?: +["']?)({versions})(?![\w.-])"""
    return any(re.search(pattern, line) for line in (*above[-1:], *below[-1:]))


def _same_lines(old: list[str], new: list[str]) -> list[str]:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))
    return [line for line, _ in pairs]
