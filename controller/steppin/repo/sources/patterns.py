"""A target of steppin.yaml with `{name}` in its paths. It makes one target for each match."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from steppin.repo.git.tree import Tree, with_ancestors
from steppin.repo.sources import globs, renderers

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
    files = globs.files_near(tree, pattern)
    is_file = pattern.endswith((".yaml", ".yml", ".json"))
    paths = files if is_file else sorted(with_ancestors(map(posixpath.dirname, files)))
    yield from (match.groupdict() for path in paths if (match := re.fullmatch(expression, path)))
