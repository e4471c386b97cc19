"""The part of a shared file that bears on one target.

One file may list hundreds of Applications, of Rollouts, or of an ApplicationSet's elements, so that
nearly every commit changes it. It is split into parts, and a part that names another target can be
passed over. Whatever is not surely another's is everyone's.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from steppin.repo.errors import RepoError
from steppin.repo.yaml.documents import data_of, dig, mapping, spans
from steppin.repo.yaml.text import encode_like, skim

Names = frozenset[tuple[str, str]]
"""What a target is known by: kinds with their names, and a generator's keys with their values."""

_ELEMENTS = re.compile(r"elements: *\r?\n(?: *(?:#.*)?\r?\n)*( *)- ")
# With these, one element may change what another gives.
_ENTANGLED = re.compile(r"merge:|\*(?<![^\s\[,]\*)\w")
_ALL = frozenset[str]()


class Part(NamedTuple):
    text: str
    naming_keys: frozenset[str] | None = None
    """For an element, the keys from which its Application's name is made."""


def changed_parts(old: bytes, new: bytes) -> tuple[list[tuple[Names, str]], ...]:
    """The parts that were removed and those that were added, each with the names that it has."""
    before, after = set(_parts(old)), set(_parts(new))
    sides = before - after, after - before
    return tuple([(_names(each), each.text) for each in side] for side in sides)


@lru_cache(maxsize=8)
def changed_names(old: bytes, new: bytes) -> set[Names]:
    return {names for side in changed_parts(old, new) for names, _ in side}


def excerpt(content: bytes, names: Names) -> bytes:
    """The file without the parts of other targets. Every line keeps its number."""
    kept = (e.text if _names(e) <= names else "\n" * e.text.count("\n") for e in _parts(content))
    return "".join(kept).encode()


def with_own_parts(now: bytes, then: bytes, names: Names) -> bytes | None:
    """The file as it is now, with one target's parts as they were. None if they do not pair up."""
    earlier = [each.text for each in _parts(then) if _names(each) <= names]
    is_own = [_names(each) <= names for each in _parts(now)]
    if sum(is_own) != len(earlier):
        return None
    parts = zip(_parts(now), is_own, strict=True)
    return encode_like(now, "".join(earlier.pop(0) if own else each.text for each, own in parts))


@lru_cache(maxsize=8)
def _parts(content: bytes) -> list[Part]:
    return [part for span in spans("", skim(content)) for part in _split(span.content)]


def _split(document: str) -> Iterator[Part]:
    found = _ELEMENTS.search(document) if "ApplicationSet" in document else None
    if found and not _ENTANGLED.search(document):
        start, dash = found.start(1), f"\n{found[1]}- "
        after = re.compile(rf"\n(?!{found[1]}[- ] | *(#|\r?\n))").search(document, start)
        end = after.end() if after else len(document)
        head, tail = document[:start], document[end:]
        with suppress(RepoError):
            name = dig(data_of("", head + tail), "spec", "template", "metadata", "name")
            keys = frozenset(re.findall(r"\w+", str(name or "")))
            items = document[start:end].replace(dash, f"\n\0{dash[1:]}").split("\0")
            return iter([Part(head, _ALL), *(Part(e, keys) for e in items), Part(tail, _ALL)])
    return iter([Part(document)])


@lru_cache(maxsize=8192)
def _names(part: Part) -> Names:
    with suppress(RepoError):
        if part.naming_keys:
            element = mapping(data_of("", part.text), 0).items()
            return frozenset((k, v) for k, v in element if k in part.naming_keys and type(v) is str)
        if part.naming_keys is None and re.search(r"(?m)^kind: (Application|Rollout)\s", part.text):
            data = data_of("", part.text)
            return frozenset([(str(dig(data, "kind")), str(dig(data, "metadata", "name")))])
    return frozenset()
