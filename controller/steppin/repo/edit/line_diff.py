"""Finds the fewest lines to put back, by rendering, so that it works in any kind of file."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from typing import TypeVar

from steppin.repo.errors import RepoError
from steppin.repo.git.tree import Files, Tree
from steppin.repo.yaml.text import encode_like, newline_of

T = TypeVar("T")
_CONTEXT = 20
_BARE_KEY = re.compile(r"( *)[^\s#][^#]*:\s*")


@dataclass(frozen=True, slots=True, eq=False)
class Piece:
    """A line, or one entry of a line in brackets, as it is now and as it was."""

    path: str
    now: str
    then: str


class Differences:
    """Each file as a row of pieces, so that any choice of them can be undone."""

    def __init__(self, now: Tree, then: Tree, paths: Iterable[str]) -> None:
        self._now, self._then = now, then
        self._files: dict[str, list[Piece]] = {}
        self.hunks: list[list[Piece]] = []
        for path in paths:
            if now.read(path) != then.read(path):
                self._compare(path)

    def undone(self, chosen: Collection[Piece]) -> Files:
        """The files that change when these pieces are put back."""
        undo, files = set(chosen), {}
        for path, pieces in self._files.items():
            changed = [each for each in pieces if each.now != each.then]
            if undo.isdisjoint(changed):
                continue
            now, then = self._now.read(path), self._then.read(path)
            if undo.issuperset(changed) and (now is None or then is None or len(pieces) == 1):
                files[path] = then
            else:
                text = "".join(_without_emptied_keys(pieces, undo))
                files[path] = encode_like(now or then or b"", text)
        return files

    def _compare(self, path: str) -> None:
        try:
            now, then = (t.text(path) if t.is_file(path) else "" for t in (self._now, self._then))
        except RepoError:
            # Not text, such as a packaged chart: all of it or none.
            self._files[path] = [Piece(path, "now", "then")]
            self.hunks.append(self._files[path])
            return
        if now:
            then = then.replace(newline_of(then), newline_of(now))
        ours, theirs = now.splitlines(keepends=True), then.splitlines(keepends=True)
        # Most of a long file is the same, and the matcher is slow on lines that repeat.
        start = _same_at_start(ours, theirs)
        end = -_same_at_start(ours[start:][::-1], theirs[start:][::-1]) or None
        first, last = "".join(ours[:start]), "".join(ours[end:] if end else ())
        ours, theirs = _split(ours[start:end]), _split(theirs[start:end])
        pieces = self._files[path] = [Piece(path, first, first)] if first else []
        for tag, a, b, c, d in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
            if tag == "equal":
                pieces += [Piece(path, each, each) for each in ours[a:b]]
            else:
                self.hunks.append(_paired(path, ours[a:b], theirs[c:d]))
                pieces += self.hunks[-1]
        pieces += [Piece(path, last, last)] if last else []


def fewest(hunks: Sequence[list[T]], suffices: Callable[[list[T]], bool]) -> list[T]:
    """Finds the fewest pieces that suffice. It starts from all, since some need each other."""
    needed = [piece for hunk in hunks for piece in hunk]

    def spare(groups: Sequence[list[T]]) -> None:
        nonlocal needed
        spared = {piece for group in groups for piece in group}
        rest = [piece for piece in needed if piece not in spared]
        if suffices(rest):
            needed = rest
        elif len(groups) > 1:
            spare(groups[: len(groups) // 2])
            spare(groups[len(groups) // 2 :])
        elif len(groups[0]) > 1:
            spare([[piece] for piece in groups[0]])

    if hunks:
        spare(hunks)
    # Sparing one line can make it possible to spare one that was tried before it.
    count = sum(map(len, hunks))
    while 1 < len(needed) < count:
        count = len(needed)
        for piece in needed.copy():
            spare([[piece]])
    return needed


def _same_at_start(one: list[str], other: list[str]) -> int:
    return max(sum(takewhile(bool, map(eq, one, other))) - _CONTEXT, 0)


def _split(lines: list[str]) -> list[str]:
    pieces: list[str] = []
    for line in lines:
        in_brackets = re.search(r"[{\[].*,", line) and "{{" not in line
        pieces += re.split(r"(?<=,)", line) if in_brackets else [line]
    return [piece for piece in pieces if piece]


def _paired(path: str, now: list[str], then: list[str]) -> list[Piece]:
    """Pairs lines by their keys, so that undoing one gives a value, not a gap."""
    ours, theirs = ([line.partition(":")[0] for line in lines] for lines in (now, then))
    pieces = []
    for tag, a, b, c, d in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        if tag == "equal":
            pieces += [Piece(path, *pair) for pair in zip(now[a:b], then[c:d], strict=True)]
        else:
            pieces += [Piece(path, line, "") for line in now[a:b]]
            pieces += [Piece(path, "", line) for line in then[c:d]]
    return pieces


def _without_emptied_keys(pieces: list[Piece], undo: set[Piece]) -> list[str]:
    """Undoes the pieces, and drops an `annotations:` that they leave empty."""
    kept: list[str] = []
    for piece in reversed(pieces):
        text = piece.then if piece in undo else piece.now
        if not piece.then and (key := _BARE_KEY.fullmatch(text)):
            below = next((each for each in reversed(kept) if each.strip()), "")
            if not below.startswith((f"{key[1]} ", f"{key[1]}-")):
                continue
        kept.append(text)
    return kept[::-1]
