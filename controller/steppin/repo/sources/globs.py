"""Patterns for paths."""

from fnmatch import fnmatchcase
from itertools import takewhile

from steppin.repo.git.tree import Tree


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
