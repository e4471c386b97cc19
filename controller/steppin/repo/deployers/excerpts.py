"""The part of a shared file that bears on one target.

One file may list hundreds of Applications, of Rollouts, or of an ApplicationSet's elements, so that
nearly every commit changes it. It is split into parts, and a part that names another target can be
passed over. Whatever is not surely another's is everyone's.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, repeat

from steppin.repo.errors import RepoError
from steppin.repo.git.tree import Edited, Tree
from steppin.repo.sources.source import Deployer
from steppin.repo.yaml.documents import data_of, dig, mapping, spans
from steppin.repo.yaml.text import encode_like, skim

Names = frozenset[tuple[str, str]]
"""What a target is known by: kinds with their names, and a generator's keys with their values."""

Part = tuple[str, frozenset[str] | None]
"""Its text, and for an element, the keys from which its Application's name is made."""

Sides = tuple[list[tuple[Names, str]], ...]
"""The parts that a change removed and those that it added, each with the names that it has."""

_ELEMENTS = re.compile(r"elements: *\r?\n(?: *(?:#.*)?\r?\n)*( *)- ")
_ALIAS = re.compile(r"\*(?<![^\s\[,]\*)\w")
_SETTING = re.compile(r'(?m)^([ -]+(\w+):) (?:\w[\w.%/-]*|"[^"\\\n]*")$')
_ALL = frozenset[str]()
_ASIDE = "#\ufdd1"  # No text has this code point.


class Rewinder:
    """Takes a file back through its versions. Most differ in one part, so it splits only that."""

    def __init__(self, content: bytes) -> None:
        self._start_from(content)

    def _start_from(self, content: bytes) -> list[Part]:
        self._text = skim(content)
        parts = _parts_of(self._text)
        self._texts, self._keys = [each[0] for each in parts], [each[1] for each in parts]
        self._frames = [number for number, keys in enumerate(self._keys) if keys == _ALL]
        return parts

    def back_to(self, content: bytes) -> Sides:
        """Goes to an older version, and says what has changed since."""
        old, new, texts = skim(content), self._text, self._texts
        ends = [*accumulate(map(len, texts))]
        at = bisect_left(ends, True, key=lambda end: not old.startswith(new[:end]))
        if at < len(ends) and old.endswith(rest := new[ends[at] :]):
            keys, start = self._keys[at], ends[at] - len(texts[at])
            added, removed = (texts[at], keys), (old[start : len(old) - len(rest)], keys)
            if self._may_stand_in(removed, at):
                self._text, texts[at] = old, removed[0]
                return _named([removed]), _named([added])
        after = set(zip(texts, self._keys, strict=True))
        before = set(self._start_from(content))
        return _named(before - after), _named(after - before)

    def _may_stand_in(self, part: Part, at: int) -> bool:
        """Whether a text is one part too, among parts such as that at this place."""
        present = self._texts[at], self._keys[at]
        if part[1] and _bare(part) == _bare(present):
            return True
        row = [present, part, present]
        if part[1]:
            after = bisect_left(self._frames, at)
            head, tail = ((self._texts[each], _ALL) for each in self._frames[after - 1 : after + 1])
            row = [head, *row, tail]
        return _parts_of("".join(text for text, _ in row)) == row


def changed_names(old: bytes, new: bytes) -> list[Names]:
    return [names for names, _ in set(_parts(old)).symmetric_difference(_parts(new))]


def excerpted(tree: Tree, deployer: Deployer | None, *, to_edit: bool = True) -> Tree:
    """The tree with other targets' parts of the deployer's file commented out.

    That is quick to parse, and every line keeps its number. `restored` undoes it after an edit.
    If it is not `to_edit`, the comments are empty, and so another's change costs no new parse.
    """
    if not (deployer and deployer.file and (content := tree.read(deployer.file))):
        return tree
    own = deployer.names
    texts = [text if names <= own else _set_aside(text, to_edit) for names, text in _parts(content)]
    return Edited(tree, {deployer.file: "".join(texts).encode()})


@lru_cache(maxsize=8192)
def _set_aside(text: str, to_edit: bool) -> str:
    lines = text.splitlines(keepends=True)
    return _ASIDE + _ASIDE.join(lines) if to_edit else "#\n" * len(lines)


def restored(excerpt: str) -> str:
    return excerpt.replace(_ASIDE, "")


def with_own_parts(now: bytes, then: bytes, names: Names) -> bytes | None:
    """The file as it is now, with one target's parts as they were. None if they do not pair up."""
    earlier = [text for its, text in _parts(then) if its <= names]
    is_own = [its <= names for its, _ in _parts(now)]
    if sum(is_own) != len(earlier):
        return None
    parts = zip(_parts(now), is_own, strict=True)
    return encode_like(now, "".join(earlier.pop(0) if own else each[1] for each, own in parts))


@lru_cache(maxsize=8)
def _parts(content: bytes) -> list[tuple[Names, str]]:
    return _named(_parts_of(skim(content)))


def _named(parts: Iterable[Part]) -> list[tuple[Names, str]]:
    return [(_names(each), each[0]) for each in parts]


def _parts_of(text: str) -> list[Part]:
    return [part for span in spans("", text) for part in _split(span.content)]


def _split(document: str) -> list[Part]:
    found = _ELEMENTS.search(document) if "ApplicationSet" in document else None
    # With a merge or an alias, one element may change what another gives.
    if found and "merge:" not in document and not _ALIAS.search(document):
        start, dash = found.start(1), f"\n{found[1]}- "
        after = re.compile(rf"\n(?!{found[1]}[- ] | *(#|\r?\n))").search(document, start)
        end = after.end() if after else len(document)
        head, tail = document[:start], document[end:]
        with suppress(RepoError):
            name = dig(data_of("", head + tail), "spec", "template", "metadata", "name")
            keys = frozenset(re.findall(r"\w+", str(name or "")))
            items = document[start:end].replace(dash, f"\n\0{dash[1:]}").split("\0")
            return [(head, _ALL), *zip(items, repeat(keys)), (tail, _ALL)]
    return [(document, None)]


@lru_cache(maxsize=8192)
def _bare(part: Part) -> Part:
    """Without its tag and its pin, an element is one that has been read before."""
    text, keys = part
    if not keys or "|" in text or ">" in text:
        return part
    return _SETTING.sub(lambda line: line[0 if line[2] in keys else 1], text), keys


@lru_cache(maxsize=8192)
def _names(part: Part) -> Names:
    text, naming_keys = part
    if (bare := _bare(part)) != part:
        return _names(bare)
    with suppress(RepoError):
        if naming_keys:
            element = mapping(data_of("", text), 0).items()
            return frozenset((k, v) for k, v in element if k in naming_keys and type(v) is str)
        if naming_keys is None and re.search(r"(?m)^kind: (Application|Rollout)\s", text):
            data = data_of("", text)
            return frozenset([(str(dig(data, "kind")), str(dig(data, "metadata", "name")))])
    return frozenset()
