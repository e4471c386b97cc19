"""Patterns for paths: globs, and the `{name}` with which one entry makes many targets."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from steppin.repo.git.tree import Tree, with_ancestors
from steppin.repo.render import renderers

_VARIABLE = re.compile(r"\{([A-Za-z_]\w*)\}")


def variables_in(text: str) -> set[str]:
    return set(_VARIABLE.findall(text))


def filled(text: str, match: dict[str, str]) -> str:
    return _VARIABLE.sub(lambda each: match.get(each[1], each[0]), text)


def matches(tree: Tree, path: str, values: Sequence[str]) -> list[dict[str, str]]:
    """A base or a component is no match, though it often stands beside the overlays."""
    found: list[dict[str, str]] = [{}]
    for pattern in (path, *values):
        found = [each | more for each in found for more in _matches(tree, filled(pattern, each))]
    folders = {filled(path, each) for each in found}
    used = {other for each in folders for other in renderers.closure(tree, each)[1:]}
    alone = {each for each in folders - used if renderers.stands_alone(tree, each)}
    return [each for each in found if filled(path, each) in alone]


def _matches(tree: Tree, pattern: str) -> Iterator[dict[str, str]]:
    if not variables_in(pattern):
        yield from [{}] if tree.exists(pattern) else []
        return
    expression, seen = "", set()
    for number, part in enumerate(_VARIABLE.split(pattern)):
        if number % 2 == 0:
            expression += re.escape(part)
        else:
            expression += f"(?P={part})" if part in seen else f"(?P<{part}>[^/.][^/]*)"
            seen.add(part)
    files = files_near(tree, pattern)
    is_file = pattern.endswith((".yaml", ".yml", ".json"))
    paths = files if is_file else sorted(with_ancestors(map(posixpath.dirname, files)))
    yield from (match.groupdict() for path in paths if (match := re.fullmatch(expression, path)))


def is_pattern(text: str) -> bool:
    return any(char in text for char in "*?[")


def fits(path: str, pattern: str) -> bool:
    """`*` stays within one name, and `**` stands for any number of folders."""
    names = path.split("/")
    reached = {0}
    for part in pattern.split("/"):
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(names) and fnmatchcase(names[n], part)}
        if not reached:
            return False
    return len(names) in reached


def fixed_part(pattern: str) -> str:
    """The folder or file that every match is under. A template's braces end it too."""
    parts = pattern.split("/")
    return "/".join(takewhile(lambda part: not is_pattern(part) and "{" not in part, parts))


def files_near(tree: Tree, pattern: str) -> list[str]:
    """Those that may fit it."""
    start = fixed_part(pattern)
    return [start] if tree.is_file(start) else tree.files(start)
