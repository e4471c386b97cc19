"""Where a Rollout's pin is written, or should be, in each kind of file."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import takewhile
from typing import Any

from steppin.core import keys
from steppin.core.pin.annotations import Pin
from steppin.core.pin.approval import Approval
from steppin.repo.config.schema import PinLocation
from steppin.repo.errors import ArgumentError, RepoError
from steppin.repo.git.tree import Files, Tree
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
    _: KW_ONLY
    name: str | None = None
    """That of the object that it is in, if it is in one."""
    needs: Files = field(default_factory=dict)
    """What must be written first, for the place to exist. A `note` tells the user so."""
    note: str | None = None

    def where(self, key: str) -> KeyPath:
        return (*self.at, key)

    def has_a_pin(self) -> bool:
        return any(map(self.has, keys.PIN_ANNOTATIONS))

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

    def where(self, key: str) -> KeyPath:
        is_apart = key == keys.FOR_IMAGES and self.images_at
        return self.images_at if is_apart else _beside(self.at, key)

    def takes_structure(self, key: str) -> bool:
        has_one = isinstance(dig(self.document.data, *self.where(key)), dict | list)
        return has_one or (self.for_companion and key == keys.APPROVED)


@dataclass(frozen=True)
class _Entries(PinField, ABC):
    """A list in which each entry has one key's `value`. `to` is where the entries write."""

    to: KeyPath

    @abstractmethod
    def _is_for(self, entry: Any, key: str) -> bool: ...

    @abstractmethod
    def _entry(self, key: str, value: Any) -> dict[str, Any]: ...

    def where(self, key: str) -> KeyPath:
        return (*self._path(self.document, key), "value")

    def put(self, document: Document, key: str, value: Any, *, first: bool = False) -> Document:
        if document.node(path := self._path(document, key)):
            return splice.put(document, (*path, "value"), value)
        return splice.append(document, self.at, self._entry(key, value))

    def remove(self, document: Document, key: str) -> Document:
        return splice.remove(document, self._path(document, key))

    def _path(self, document: Document, key: str) -> KeyPath:
        entries = sequence(document.data, *self.at)
        found = (index for index, each in enumerate(entries) if self._is_for(each, key))
        return (*self.at, next(found, len(entries)))


class Parameters(_Entries):
    """An Application's Helm parameters. `to` is the pin's own key."""

    def _is_for(self, entry: Any, key: str) -> bool:
        return key_path(str(dig(entry, "name"))) == _beside(self.to, key)

    def _entry(self, key: str, value: Any) -> dict[str, Any]:
        name = ".".join(str(each).replace(".", "\\.") for each in _beside(self.to, key))
        return {"name": name, "value": value, "forceString": True}


class JsonPatch(_Entries):
    """RFC 6902 operations. `to` is a Rollout's annotations, or a RolloutPin's spec."""

    def takes_structure(self, key: str) -> bool:
        return self.to != ANNOTATIONS

    def _is_for(self, entry: Any, key: str) -> bool:
        return bool(dig(entry, "path") == self._entry(key, None)["path"])

    def _entry(self, key: str, value: Any) -> dict[str, Any]:
        name = key.replace("/", "~1") if self.to == ANNOTATIONS else keys.name_of(key)
        return {"op": "add", "path": "/".join(("", *map(str, self.to), name)), "value": value}


def _beside(pin: KeyPath, key: str) -> KeyPath:
    """A key among a chart's values, given that of the pin."""
    if key in (keys.PAUSE_AT_STEP, keys.PAUSE_AT):
        return pin
    return (*pin[:-1], key if str(pin[-1]).startswith(keys.PREFIX) else keys.name_of(key))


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
    return {key: value for key, value in values(wanted).items() if value != present[key]}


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
    """Finds the usual place of a pin. `file` is the one that the user named, if any."""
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
    name = str(dig(document.data, *prefix, "metadata", "name"))
    if dig(document.data, *prefix, "kind") == "RolloutPin":
        return CompanionSpec(path, document, (*prefix, "spec"), name=name)
    return Annotations(path, document, (*prefix, *ANNOTATIONS), name=name)


def _patched_field(
    tree: Tree, desired: DesiredRollout, holder: Manifest, file: str | None
) -> PinField:
    tool = holder.source.tool(tree)
    patches = tool.patches(holder.kind, holder.name, file, desired.place_of)
    pin_fields = [pin_field for patch in patches for pin_field in fields_in(patch, holder)]
    pin_fields = [each for each in pin_fields if each.name in (None, holder.name)] or pin_fields
    holding = [each for each in pin_fields if each.has_a_pin()]
    if found := holding or [each for each in pin_fields if each.name is not None]:
        return found[0]
    raise RepoError(tool.NO_PATCH.format(kind=holder.kind), tool.place)


def fields_in(patch: Patch, holder: Manifest) -> Iterator[PinField]:
    path, document = patch.path, patch.document
    if patch.annotations_at and holder.is_rollout:
        yield Annotations(path, document, patch.annotations_at)
    if dig(document.data, 0, "op"):
        if patch.targeted:
            yield JsonPatch(path, document, (), ANNOTATIONS if holder.is_rollout else ("spec",))
            for index, operation in enumerate(document.data):
                if dig(operation, "path") == "/metadata/annotations":
                    yield PinField(path, document, (index, "value"))
        return
    for data, prefix in objects_in(document):
        # An overlay may add a prefix or a suffix to the name.
        fits = str(dig(data, "metadata", "name")) in holder.name
        if data["kind"] == holder.kind and (fits or patch.targeted):
            yield object_field(path, document, prefix)


def _touches_an_image(before: Document, after: Document, images: Sequence[str]) -> bool:
    if not images or before.span.text == after.span.text:
        return False
    old, new = (each.span.text.splitlines() for each in (before, after))
    around = _last_in_common(old, new), _last_in_common(old[::-1], new[::-1])
    versions = "|".join(re.escape(image.rpartition(":")[2]) for image in images)
    # A whole reference, or a chart's or an overlay's key for its last part.
    pattern = rf"""(?i)(\w:|(tag|version)\w*["']?: +["']?)({versions})(?![\w.-])"""
    return any(re.search(pattern, line) for line in around)


def _last_in_common(old: list[str], new: list[str]) -> str:
    same = takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))
    return ["", *(line for line, _ in same)][-1]
