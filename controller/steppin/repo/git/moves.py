"""Which files of an older tree are those of a newer one, under other names."""

import posixpath
import re
from collections.abc import Collection, Mapping
from functools import cache

from steppin.repo.git.tree import Edited, Files, Tree, is_manifest
from steppin.repo.yaml.text import encode_like

Moves = Mapping[str, str]
"""The old path of each file that has moved, by its new one."""

_ALIKE = 0.5


def moves_between(old: Tree, new: Tree, paths: Collection[str]) -> Moves:
    """Pairs those of these files that have gone with those that have come, likeliest first."""
    gone = [path for path in paths if old.is_file(path) and not new.is_file(path)]
    come = [path for path in paths if gone and new.is_file(path) and not old.is_file(path)]

    @cache
    def words(tree: Tree, path: str) -> set[str]:
        return {"", *re.findall(r"\w+", tree.skim(path))}

    def likeness(was: str, now: str) -> float:
        # The name of any other file may be in the render, as that of a ConfigMap's key is.
        if posixpath.basename(was) != posixpath.basename(now) and not is_manifest(now):
            return 0
        one, other = words(old, was), words(new, now)
        return 2 * len(one & other) / (len(one) + len(other))

    found: dict[str, str] = {}
    ranked = sorted((-likeness(was, now), was, now) for was in gone for now in come)
    for unlike, was, now in ranked:
        if -unlike >= _ALIKE and now not in found and was not in found.values():
            found[now] = was
    return found


def under_new_names(old: Tree, new: Tree, paths: Collection[str]) -> Tree:
    """The old tree as if these files had always been where they are, and had been named so."""
    if not (moves := moves_between(old, new, paths)):
        return old
    renamings = {_difference(was, now) for now, was in moves.items()}
    files: Files = dict.fromkeys(moves.values())
    for path in filter(new.is_file, paths):
        was, present = moves.get(path, path), set(new.skim(path).splitlines())
        if (content := old.read(was)) is None:
            continue
        lines = old.skim(was).splitlines(keepends=True)
        renamed = [_as_in(present, line, renamings) for line in lines]
        files[path] = content if renamed == lines else encode_like(content, "".join(renamed))
    return Edited(old, files)


def _difference(was: str, now: str) -> tuple[str, str]:
    """The two paths without what they begin and end with alike."""
    one, other = was.split("/"), now.split("/")
    for end in (0, -1):
        while one[1:] and other[1:] and one[end] == other[end]:
            del one[end], other[end]
    return "/".join(one), "/".join(other)


def _as_in(present: set[str], line: str, renamings: set[tuple[str, str]]) -> str:
    """The line with a new name in it, if the present file has it so."""
    if line.rstrip("\r\n") in present:
        return line
    renamed = (now.join(line.rsplit(was, 1)) for was, now in sorted(renamings))
    return next((each for each in renamed if each.rstrip("\r\n") in present), line)
