"""The one reader of YAML and JSON: documents, with the position of every value in the text.

It is built on libyaml, as kubectl's reader is.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import yaml

from steppin.core.model import quoted, some_of
from steppin.repo.errors import Place, RepoError
from steppin.repo.yaml.text import plain_value

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 100_000
_SMALL_DOCUMENT = 10_000

KeyPath = tuple[str | int, ...]

_DOCUMENT_START = re.compile(r"---(?<![^\r\n]---)(?!\S)")
_DIRECTIVES = re.compile(r"(?<![^\r\n])(?:%[^\r\n]*[\r\n]+)*---(?!\S)")
_LINE_BREAK = re.compile(r"\r\n?|\n")
# JSON escapes a character past U+FFFF in two halves, which libyaml refuses. So their backslashes
# are hidden from it behind a code point that no text has.
_HALF = re.compile(r"(?<!\\)((?:\\\\)*)\\(?=u[dD][89a-fA-F][0-9a-fA-F]{2})")
_HIDDEN = "\ufdd0"
_TEMPLATE_ADVICE = "this is a template, not YAML. Name the chart, or pipe in its rendered output."


@dataclass(slots=True)
class Node:
    """A value, with its position in the text."""

    data: Any
    start: int
    end: int
    line: int
    column: int
    style: str = ""
    """A quote or block indicator for a scalar, and `flow` for a collection in brackets."""
    children: dict[str | int, "Node"] = field(default_factory=dict)
    """What is written here. `data` also has what a `<<` merges in."""
    keys: dict[str | int, "Node"] = field(default_factory=dict)
    anchored: bool = False
    shared: bool = False
    """An alias, or the value that one refers to."""
    size: int = 1
    height: int = 1


@dataclass(frozen=True, slots=True)
class Span:
    """The part of a file's text that holds one document."""

    file: str
    text: str
    start: int
    end: int
    line: int = 1

    @property
    def content(self) -> str:
        return self.text[self.start : self.end]


@dataclass(frozen=True)
class Document:
    """One document's data, and where in its file each value is."""

    span: Span
    data: Any
    """It is shared with every document of the same content, so do not change it."""
    duplicate: Node | None
    """The first key that repeats an earlier one of its map. Its line is within the document."""

    @cached_property
    def root(self) -> Node:
        """Made on demand, since few documents are edited or reported on, and nodes are large."""
        return _just_parsed(replace(self.span, file=""))[0]

    def node(self, path: KeyPath) -> Node | None:
        node = self.root
        for key in path:
            if key not in node.children:
                return None
            node = node.children[key]
        return node

    def place(self, path: KeyPath = ()) -> Place:
        """The line of the key at `path`, or of as much of the path as there is."""
        node, line = self.root, self.root.line
        for key in path:
            if key not in node.children:
                break
            line = node.keys.get(key, node.children[key]).line
            node = node.children[key]
        return Place(self.span.file, line)

    def within(self, path: KeyPath) -> "Document | None":
        """The document in a literal block. Its lines are YAML as they stand, only indented."""
        node, text = self.node(path), self.span.text
        if not (node and node.style == "|" and (start := text.find("\n", node.start) + 1)):
            return None
        end = start + len(text[start : node.end].rstrip())
        return parse(Span(self.span.file, text, start, end, node.line + 1))

    def refuse_duplicates(self) -> None:
        if self.duplicate:
            problem = f"the key {quoted(str(self.duplicate.data))} is a duplicate. Keep one."
            line = self.span.line - 1 + self.duplicate.line
            raise RepoError(problem, Place(self.span.file, line))


def spans(file: str, text: str) -> Iterator[Span]:
    """Splits without parsing, as kubectl does, so that only documents of interest cost time."""
    start, line = 0, 1
    marker = _DIRECTIVES if "%YAML" in text or "%TAG" in text else _DOCUMENT_START
    for end in (*(match.start() for match in marker.finditer(text)), len(text)):
        if end > start:
            yield Span(file, text, start, end, line)
        line += len(_LINE_BREAK.findall(text, start, end)) if end < len(text) else 0
        start = end


def parse_first(file: str, text: str) -> Document:
    """The first document that is not empty, for a file that should have one."""
    documents = (parse(span) for span in spans(file, text))
    found = next((each for each in documents if each.data is not None), None)
    return found or parse(Span(file, text, 0, len(text)))


def parse(span: Span) -> Document:
    """Reads one document. Most come again at each commit and after each edit, so it remembers."""
    remembered = _small if span.end - span.start < _SMALL_DOCUMENT else _large
    try:
        return Document(span, *remembered(span.content))
    except RepoError as error:
        line = span.line - 1 + (error.place.line if error.place else 1)
        raise RepoError(error.message, Place(span.file, line)) from None


def data_of(file: str, text: str) -> Any:
    """The data of the first document that is not empty."""
    return parse_first(file, text).data


def merged_maps(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """Maps merge at any depth. Any other value from `above` replaces."""
    both = (key for key, each in above.items() if mapping(below, key) and isinstance(each, dict))
    return below | above | {key: merged_maps(below[key], above[key]) for key in both}


def map_strings(data: Any, change: Callable[[str], Any]) -> Any:
    """A copy in which each string, at any depth, is changed. Keys stay."""
    if isinstance(data, dict):
        return {key: map_strings(each, change) for key, each in data.items()}
    if isinstance(data, list):
        return [map_strings(each, change) for each in data]
    return change(data) if isinstance(data, str) else data


def under_key(data: Any, key: str) -> Iterator[Any]:
    """The values of a key in any case, as Go matches it to a field. For a list, of each item."""
    for each in data if isinstance(data, list) else [data]:
        yield from (
            value for name, value in mapping(each).items() if name.casefold() == key.casefold()
        )


def differing(one: Any, other: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """The smallest values that differ, as `other` has them. None for one that it lacks."""
    steps: Sequence[str | int]
    if isinstance(one, dict) and isinstance(other, dict):
        steps = list(other | one)
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        steps = range(len(one))
    else:
        yield from [(path, other)] if one != other else []
        return
    for step in steps:
        yield from differing(dig(one, step), dig(other, step), (*path, step))


def spell_differences(one: Any, other: Any) -> str:
    return some_of((".".join(map(str, each)) for each, _ in differing(one, other)), 5)


def _data_in(content: str) -> tuple[Any, Node | None]:
    root, duplicate = _just_parsed(Span("", content, 0, len(content)))
    return root.data, duplicate


_small, _large = lru_cache(4096)(_data_in), lru_cache(16)(_data_in)


def _parse(span: Span) -> tuple[Node, Node | None]:
    """The root, and the first duplicate key. What it changes for libyaml keeps every position."""
    text = span.content
    if "\\u" in text:
        text = _HALF.sub(rf"\1{_HIDDEN}", text)
    if "\ufeff" in text:  # Where files were concatenated.
        text = re.sub("(\r\n?|\n)\ufeff", r" \1", text)
    try:
        with suppress(yaml.YAMLError):
            return _Builder(span, text).nodes()
        # YAML allows tabs on a line that has nothing else, and libyaml does not.
        text = re.sub(r"(?m)^[ \t]+(?=#|\r?$)", lambda blank: " " * len(blank[0]), text)
        return _Builder(span, text).nodes()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem, index = f"this is not valid YAML: {getattr(error, 'problem', error)}", 0
        if control := yaml.reader.Reader.NON_PRINTABLE.search(text):
            problem, index = f"YAML allows no character U+{ord(control[0]):04X}", control.start()
        elif template := re.search(r"(?m)^[ \t]*\{\{|\{\{-", text):
            problem, index = _TEMPLATE_ADVICE, template.start()
        elif mark:
            index = mark.index
    raise RepoError(problem, Place(span.file, span.line + len(_LINE_BREAK.findall(text, 0, index))))


# A place is mostly asked for straight after the data.
_just_parsed = lru_cache(8)(_parse)


def dig(data: Any, *path: str | int) -> Any:
    """The value at a path, or None if anything on the way is missing or of another type."""
    for key in path:
        if isinstance(data, dict):
            data = data.get(key)
        elif isinstance(data, list) and isinstance(key, int) and key < len(data):
            data = data[key]
        else:
            return None
    return data


def mapping(data: Any, *path: str | int) -> dict[str, Any]:
    found = dig(data, *path)
    return found if isinstance(found, dict) else {}


def sequence(data: Any, *path: str | int) -> list[Any]:
    found = dig(data, *path)
    return found if isinstance(found, list) else []


def _revealed(value: str, style: str) -> str:
    """Undoes the hiding of halves. Only in double quotes are they escapes."""
    if style != '"':
        return value.replace(_HIDDEN, "\\")
    halves = re.sub(f"{_HIDDEN}u([0-9a-fA-F]{{4}})", lambda half: chr(int(half[1], 16)), value)
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class _Builder:
    """Builds from parser events: a composer forgets where an alias stood, and has no limits."""

    def __init__(self, span: Span, text: str) -> None:
        self._span = span
        self._events = iter(yaml.CBaseLoader(text).get_event, None)
        self._anchors: dict[str, Node] = {}
        self._aliased = 0
        self._duplicate: Node | None = None

    def nodes(self) -> tuple[Node, Node | None]:
        roots = [self._node(each, 1) for each in self._events if isinstance(each, yaml.NodeEvent)]
        if len(roots) > 1:
            raise self._error(roots[1], "a new document must start with ---")
        empty = Node(None, self._span.end, self._span.end, self._span.line, 0)
        return roots[0] if roots else empty, self._duplicate

    def _node(self, event: Any, depth: int) -> Node:
        span, mark = self._span, event.start_mark
        start, end = span.start + mark.index, span.start + event.end_mark.index
        node = Node(None, start, end, span.line + mark.line, mark.column)
        if isinstance(event, yaml.AliasEvent):
            self._resolve(node, str(event.anchor))
        if depth + node.height - 1 > MAX_DEPTH:
            raise self._error(node, f"values are nested over the limit of {MAX_DEPTH} levels")
        if isinstance(event, yaml.ScalarEvent):
            node.style = event.style or ""
            is_text = node.style or str(event.tag).endswith((":str", "!"))
            value = _revealed(event.value, node.style) if _HIDDEN in event.value else event.value
            node.data = value if is_text else plain_value(value)
        elif isinstance(event, yaml.CollectionStartEvent):
            node.style = "flow" if event.flow_style else ""
            node.data = {} if isinstance(event, yaml.MappingStartEvent) else []
            self._fill(node, depth)
        if event.anchor and not node.shared:
            node.anchored = True
            self._anchors[event.anchor] = node
        return node

    def _resolve(self, node: Node, anchor: str) -> None:
        target = self._anchors.get(anchor)
        if target is None:
            raise self._error(node, f"the alias {quoted(anchor)} follows no anchor of that name")
        node.data, node.size, node.height = target.data, target.size, target.height
        node.shared = target.shared = True
        self._aliased += target.size
        if self._aliased > MAX_ALIASED_VALUES:
            raise self._error(node, f"aliases expand past the limit of {MAX_ALIASED_VALUES} values")

    def _fill(self, node: Node, depth: int) -> None:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            child = self._node(event, depth + 1)
            if isinstance(node.data, list):
                node.children[len(node.data)] = child
                node.data.append(child.data)
            else:
                key, child = child, self._node(next(self._events), depth + 1)
                self._add_entry(node, key, child)
            node.end = child.end
            node.size += child.size
            node.height = max(node.height, child.height + 1)
        if node.style == "flow":
            node.end = self._span.start + getattr(event.end_mark, "index", 0)

    def _add_entry(self, node: Node, key: Node, value: Node) -> None:
        if isinstance(key.data, dict | list):
            raise self._error(key, _TEMPLATE_ADVICE)
        name = key.data if isinstance(key.data, str) else self._span.text[key.start : key.end]
        if value.start == value.end:
            # The parser puts an absent value wherever the next token is.
            colon = re.compile(r"[ \t]*:?").match(self._span.text, key.end)
            value.start = value.end = colon.end() if colon else key.end
        if name == "<<" and not key.style:
            # As in kubectl, a merge overrides the keys above it.
            for merged in reversed(value.data if isinstance(value.data, list) else [value.data]):
                if not isinstance(merged, dict):
                    raise self._error(key, "<< can only merge maps")
                node.data.update(merged)
        else:
            if name in node.keys:
                self._duplicate = self._duplicate or key
            node.data[name] = value.data
        node.keys[name], node.children[name] = key, value

    def _error(self, node: Node, problem: str) -> RepoError:
        return RepoError(problem, Place(self._span.file, node.line))
