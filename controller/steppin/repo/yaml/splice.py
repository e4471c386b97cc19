"""Changes one value of a document and keeps every other byte.

Loading and dumping would restyle the file, so this edits the text, parses it again, and accepts the
edit only if exactly the intended value changed.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from steppin.repo.errors import Place, RepoError
from steppin.repo.yaml.documents import Document, KeyPath, Node, dig, mapping, parse, sequence
from steppin.repo.yaml.text import newline_of, plain_value

# The start and end of the text to replace, and what replaces it.
Splice = tuple[int, int, str]

_REST_OF_LINE = re.compile(r"[^\r\n]*")
_BLANK_TO_NEXT_LINE = re.compile(r"[ \t]*(\r\n?|\n|\Z)")
_PLAIN_KEY = re.compile(r"[A-Za-z][\w./-]*", re.ASCII)
_PLACEHOLDER = re.compile(r"\{\{|\$\{")
_ABSENT = object()


def put(document: Document, path: KeyPath, value: Any, *, first: bool = False) -> Document:
    """Sets a value, adding any maps that lead to it. A string is always quoted.

    A new key goes last in its map, or `first`.
    """
    trail = _trail(document, path)
    node, missing = trail[-1], path[len(trail) - 1 :]
    if not missing and node.data == value and (node.style or not isinstance(value, str)):
        return document
    if not missing:
        splices = _replacements(document, trail, path, value)
    elif isinstance(node.data, dict):
        splices = _insertions(document, node, missing, value)
        splices = reversed(list(splices)) if first else splices
    elif node.data is None:
        splices = _fillings(document, trail, path, value)
    else:
        raise _refusal(document, node, path, "the value here is not a map")
    return _first_exact(document, splices, path, value)


def remove(document: Document, path: KeyPath) -> Document:
    """Removes a key or a list item, if it is there. The last one leaves `{}` or `[]`."""
    trail = _trail(document, path)
    if len(trail) <= len(path):
        return document
    return _first_exact(document, _removals(document, trail, path), path, _ABSENT)


def insert(document: Document, path: KeyPath, index: int, item: dict[str, Any]) -> Document:
    """Puts a map in a list after another item, in the list's own style."""
    trail, text = _trail(document, path), document.span.text
    node = trail[-1]
    previous = node.children[index - 1]
    if node.style == "flow":
        change = previous.end, previous.end, f", {_json(item)}"
    else:
        margin, end = _margin_of_items(text, node), _end_of_last_line(text, previous)
        change = end, end, margin + margin.join(_item_lines(item))
    return _first_exact(document, [change], path, [*node.data[:index], item, *node.data[index:]])


def append(
    document: Document, path: KeyPath, item: dict[str, Any], *, not_after: Collection[str] = ()
) -> Document:
    """Puts a map at the end of a list. A new list goes last in its map, but `not_after` these."""
    if count := len(sequence(document.data, *path)):
        return insert(document, path, count, item)
    parent, text = document.node(path[:-1]), document.span.text
    if parent and parent.style != "flow" and path[-1] not in parent.keys:
        last = list(parent.keys.values())[-1:]
        for key in (each for each in last if each.data in not_after):
            above = re.search(r"(?m)(^[ \t]*#.*\n)*\Z", text[: _line_start(text, key.start)])
            at, line = (
                above.start() if above else 0,
                f"{' ' * key.column}{path[-1]}: []{newline_of(text)}",
            )
            document = _first_exact(document, [(at, at, line)], path, [])
    document = put(document, path, [])
    *_, parent, node = _trail(document, path)
    text, key = document.span.text, parent.keys[path[-1]]
    margin = newline_of(text) + " " * (key.column + _indent_step(document))
    end = _line_end(text, node.end)
    block = text[node.end : end] + margin + margin.join(_item_lines(item))
    splices = [
        (len(text[: node.start].rstrip(" ")), end, block),
        (node.start, node.end, _json([item])),
    ]
    return _first_exact(document, splices, path, [item])


def spelt(text: str) -> str:
    """A string as YAML, with quotes only if it needs them."""
    return text if _PLAIN_KEY.fullmatch(text) and plain_value(text) == text else _json(text)


def _item_lines(item: Any) -> list[str]:
    def lines(value: dict[str, Any]) -> Iterator[str]:
        for key, each in value.items():
            if isinstance(each, dict) and each:
                yield from (f"{key}:", *(f"  {line}" for line in lines(each)))
            elif isinstance(each, str) and each.endswith("\n"):
                yield from (f"{key}: |", *(f"  {line}" for line in each.splitlines()))
            else:
                yield f"{key}: {spelt(each) if isinstance(each, str) else _json(each)}"

    first, *rest = lines(item) if mapping(item) else [_json(item)]
    return [f"- {first}", *(f"  {line}" for line in rest)]


def _trail(document: Document, path: KeyPath) -> list[Node]:
    """The nodes from the root along as much of the path as exists, if all are safe to edit."""
    # Helm takes a values file with a duplicate key. One off the path is not this edit's concern.
    if document.duplicate and document.duplicate.data in path:
        document.refuse_duplicates()
    trail = [document.root]
    for key in (*path, None):
        node = trail[-1]
        if node.shared:
            raise _refusal(document, node, path, "an alias shares this value with another place")
        if key is None:
            break
        if key in _merged_keys(node):
            raise _refusal(document, node.keys["<<"], path, "it is merged in from an alias")
        if key not in node.children:
            return trail
        trail.append(node.children[key])
    if isinstance(node.data, str) and _PLACEHOLDER.search(node.data):
        raise _refusal(document, node, path, "a template fills in this value")
    return trail


def _merged_keys(node: Node) -> set[str]:
    merged = node.children["<<"].data if "<<" in node.children else []
    maps = merged if isinstance(merged, list) else [merged]
    return {key for each in maps if isinstance(each, dict) for key in each}


def _replacements(
    document: Document, trail: list[Node], path: KeyPath, value: Any
) -> Iterator[Splice]:
    node, text = trail[-1], document.span.text
    if node.anchored or node.style in ("|", ">"):
        raise _refusal(document, node, path, "it is a block value or has an anchor")
    if node.children and node.style != "flow":
        if isinstance(node.data, list) and isinstance(value, list) and value:
            lines = (line for item in value for line in _item_lines(item))
            yield text.index("-", node.start), node.end, _margin_of_items(text, node).join(lines)
        if path[-1] in trail[-2].keys:
            yield trail[-2].keys[path[-1]].end, node.end, f": {_json(value)}"
    yield _in_place_of(node, value)


def _in_place_of(node: Node, value: Any) -> Splice:
    return node.start, node.end, (" " if node.start == node.end else "") + _json(value)


def _insertions(document: Document, parent: Node, keys: KeyPath, value: Any) -> Iterator[Splice]:
    text = document.span.text
    newline = newline_of(text)
    if parent.style == "flow":
        entry = _json(_with({}, keys, value))[1:-1]
        if not parent.children:
            yield parent.end - 1, parent.end - 1, entry
            return
        key, last = list(parent.keys.values())[-1], list(parent.children.values())[-1]
        margin = text[_line_start(text, key.start) : key.start]
        yield last.end, last.end, f",{' ' if margin.strip() else newline + margin}{entry}"
        return
    first = next(iter(parent.keys.values()))
    margin = newline + " " * first.column
    entry = _block(document, keys, value, first.column)
    end = _end_of_last_line(text, parent)
    yield end, end, margin + entry
    # After a block value, a new line can change what that value ends with.
    yield first.start, first.start, entry + margin


def _fillings(document: Document, trail: list[Node], path: KeyPath, value: Any) -> Iterator[Splice]:
    """Puts a map where there is a null, or nothing at all."""
    node, text, keys = trail[-1], document.span.text, path[len(trail) - 1 :]
    newline = newline_of(text)
    if len(trail) == 1:
        end = document.span.end
        opening = "" if end == _line_start(text, end) else newline
        yield end, end, opening + _block(document, keys, value, 0) + newline
    elif trail[-2].style != "flow" and (key := trail[-2].keys.get(path[len(trail) - 2])):
        column, end = key.column + _indent_step(document), _line_end(text, node.end)
        entry = newline + " " * column + _block(document, keys, value, column)
        yield len(text[: node.start].rstrip(" ")), end, text[node.end : end] + entry
    yield _in_place_of(node, _with({}, keys, value))


def _removals(document: Document, trail: list[Node], path: KeyPath) -> Iterator[Splice]:
    text, parent, node = document.span.text, trail[-2], trail[-1]
    entries = list(parent.children)
    position = entries.index(path[-1])
    start = parent.keys.get(path[-1], node).start
    if parent.style == "flow":
        if position:
            yield parent.children[entries[position - 1]].end, node.end, ""
        elif len(entries) > 1:
            yield start, parent.keys.get(entries[1], parent.children[entries[1]]).start, ""
        yield parent.start, parent.end, _json(type(parent.data)())
        return
    if isinstance(parent.data, list):
        start = text.rindex("-", 0, start)
    cut = _whole_lines(text, start, len(text[: node.end].rstrip()))
    if len(entries) > 1:
        yield cut[0], cut[1], ""
        return
    empty = _json(type(parent.data)())
    if len(trail) > 2 and (owner := trail[-3].keys.get(path[-2])):
        colon = text.index(":", owner.end) + 1
        yield colon, cut[1], f" {empty}{text[colon : cut[0]]}"
    yield start, node.end, empty


def _whole_lines(text: str, start: int, end: int) -> tuple[int, int]:
    """Widens a range to its lines, unless a comment follows it there. The comment stays."""
    line_start, blank = _line_start(text, start), _BLANK_TO_NEXT_LINE.match(text, end)
    if blank is None:
        return start, text.index("#", end) if "#" in text[end : _line_end(text, end)] else end
    if not blank[1]:
        return len(text[:line_start].removesuffix("\n").removesuffix("\r")), blank.end()
    return line_start, blank.end()


def _first_exact(
    document: Document, splices: Iterable[Splice], path: KeyPath, value: Any
) -> Document:
    span, expected = document.span, _with(document.data, path, value)
    for start, end, new in splices:
        text = span.text[:start] + new + span.text[end:]
        try:
            edited = parse(replace(span, text=text, end=span.end + len(text) - len(span.text)))
        except RepoError:
            continue
        if edited.data == expected and (document.duplicate or not edited.duplicate):
            return edited
    raise RepoError(
        f"cannot edit {_dotted(path)} without changing something else. Edit it by hand.",
        document.place(path),
    )


def _with(data: Any, path: KeyPath, value: Any) -> Any:
    if not path:
        return value
    copy: Any = list(data) if isinstance(data, list) else dict(data or {})
    if value is _ABSENT and len(path) == 1:
        del copy[path[0]]
    else:
        copy[path[0]] = _with(dig(data, path[0]), path[1:], value)
    return copy


def _block(document: Document, keys: KeyPath, value: Any, column: int) -> str:
    key = spelt(str(keys[0]))
    if len(keys) == 1:
        return f"{key}: {_json(value)}"
    column += _indent_step(document)
    margin = newline_of(document.span.text) + " " * column
    return f"{key}:{margin}{_block(document, keys[1:], value, column)}"


def _indent_step(document: Document) -> int:
    root = document.root
    steps = (
        next(iter(child.keys.values())).column - root.keys[name].column
        for name, child in root.children.items()
        if name in root.keys and child.keys and child.style != "flow"
    )
    return next(steps, 2)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _line_start(text: str, index: int) -> int:
    return max(text.rfind("\n", 0, index), text.rfind("\r", 0, index)) + 1


def _line_end(text: str, index: int) -> int:
    rest = _REST_OF_LINE.match(text, index)
    return rest.end() if rest else index


def _end_of_last_line(text: str, node: Node) -> int:
    return _line_end(text, len(text[: node.end].rstrip()))


def _margin_of_items(text: str, node: Node) -> str:
    dash = text.index("-", node.start)
    return newline_of(text) + " " * (dash - _line_start(text, dash))


def _dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def _refusal(document: Document, node: Node, path: KeyPath, cause: str) -> RepoError:
    message = f"cannot edit {_dotted(path)} safely: {cause}. Edit it by hand."
    return RepoError(message, Place(document.span.file, node.line))
