"""YAML and JSON documents, with the position of every value in the text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from types import ModuleType
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner, ScannerError

from steppin.core.model import quoted, some_of
from steppin.repo.errors import Place, RepoError
from steppin.repo.yaml.scalars import plain_value

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 100_000
_MAX_REMEMBERED = 50_000

KeyPath = tuple[str | int, ...]

_DOCUMENT_START = re.compile(r"(?<![^\r\n])(?:%[^\r\n]*[\r\n]+)*---(?!\S)")
_LINE_BREAK = re.compile(r"\r\n?|\n")
_TOO_DEEP = f"values are nested over the limit of {MAX_DEPTH} levels"
_TEMPLATE_ADVICE = "this is a template, not YAML. Name the chart, or pipe in its rendered output."


@dataclass(slots=True)
class Node:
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


@dataclass(frozen=True, slots=True)
class Document:
    span: Span
    root: Node
    duplicate: Node | None = None
    """The first key that repeats an earlier one of its map."""

    @property
    def data(self) -> Any:
        return self.root.data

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
            raise RepoError(problem, Place(self.span.file, self.duplicate.line))


def spans(file: str, text: str) -> Iterator[Span]:
    """Splits without parsing, as kubectl does, so that only documents of interest cost time."""
    start, line = 0, 1
    for end in (*(match.start() for match in _DOCUMENT_START.finditer(text)), len(text)):
        if end > start:
            yield Span(file, text, start, end, line)
        line += len(_LINE_BREAK.findall(text, start, end))
        start = end


def parse_first(file: str, text: str) -> Document:
    """The first document that is not empty, for a file that should have one."""
    documents = (parse(span) for span in spans(file, text))
    found = next((each for each in documents if each.data is not None), None)
    return found or parse(Span(file, text, 0, len(text)))


def parse(span: Span) -> Document:
    """A file's documents are read again at each commit and after each edit, most unchanged."""
    if span.end - span.start > _MAX_REMEMBERED:
        return _parse(span)
    try:
        alone = _parse_alone(span.content)
    except RepoError:
        return _parse(span)  # To name the line.
    return Document(
        span, _moved(alone.root, span), alone.duplicate and _moved(alone.duplicate, span)
    )


def parse_quickly(span: Span) -> Document:
    """Ten times as fast, by libyaml, for what will not be edited: only its lines are exact."""
    import yaml

    try:
        stream = yaml.parse(span.content, yaml.CBaseLoader)
        return _Builder(span, stream, yaml.events).document()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = (
            f"this is not valid YAML: {getattr(error, 'problem', 'it has a control character')}"
        )
        raise RepoError(problem, Place(span.file, span.line + (mark.line if mark else 0))) from None


@lru_cache(maxsize=4096)
def data_of(file: str, text: str) -> Any:
    """That of the first document that is not empty. The result is shared, so do not change it."""
    found = (parse_quickly(span).data for span in spans(file, text))
    return next((each for each in found if each is not None), None)


def merged_maps(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """Maps merge at any depth. Any other value from `above` replaces."""
    both = (key for key, each in above.items() if mapping(below, key) and isinstance(each, dict))
    return below | above | {key: merged_maps(below[key], above[key]) for key in both}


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


@lru_cache(maxsize=1024)
def _parse_alone(content: str) -> Document:
    return _parse(Span("", content, 0, len(content)))


def _moved(node: Node, span: Span) -> Node:
    if (span.start, span.line) == (0, 1):
        return node
    return replace(
        node,
        start=node.start + span.start,
        end=node.end + span.start,
        line=node.line + span.line - 1,
        children={key: _moved(each, span) for key, each in node.children.items()},
        keys={key: _moved(each, span) for key, each in node.keys.items()},
    )


def _parse(span: Span) -> Document:
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = _TabTolerantScanner
    try:
        return _Builder(span, yaml.parse(span.content), events).document()
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = f"this is not valid YAML: {error.problem}"
        if template := re.search(r"(?m)^[ \t]*\{\{|\{\{-", span.content):
            problem, index = _TEMPLATE_ADVICE, template.start()
        else:
            index = mark.index if mark else 0
    except ReaderError as error:
        problem, index = f"YAML allows no character U+{error.character:04X}", error.position
    except (AssertionError, ValueError, OverflowError) as error:
        # ruamel.yaml raises these for an unknown %YAML version and an escape past Unicode.
        problem, index = f"this is not valid YAML: {error}", 0
    line = span.line + len(_LINE_BREAK.findall(span.content, 0, index))
    raise RepoError(problem, Place(span.file, line))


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


def _joined_surrogates(text: str) -> str:
    """JSON escapes a character past U+FFFF as two halves, which ruamel.yaml leaves apart."""
    return (
        text
        if text.isascii()
        else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


class _TabTolerantScanner(Scanner):
    """YAML and kubectl allow a tab between tokens, and a BOM where files were concatenated."""

    def scan_to_next_token(self) -> None:
        super().scan_to_next_token()
        while (char := self.reader.peek()) == "\ufeff" or (char == "\t" and not self._indents()):
            self.reader.forward()
            super().scan_to_next_token()

    def fetch_flow_collection_start(self, *arguments: Any, **options: Any) -> None:
        # The scanner reads far ahead of the builder, and slowly, in a run of open brackets.
        if self.flow_level > MAX_DEPTH:
            raise ScannerError(problem=_TOO_DEEP, problem_mark=self.reader.get_mark())
        super().fetch_flow_collection_start(*arguments, **options)

    def _indents(self) -> bool:
        text, index = self.reader.buffer, self.reader.pointer
        if self.flow_level or text[index - self.reader.column : index].strip():
            return False
        return text[index : index + 200].lstrip(" \t")[:1] not in "#\r\n\0"


class _Builder:
    """Builds from parser events: a composer forgets where an alias stood, and has no limits."""

    def __init__(self, span: Span, stream: Iterator[Any], kinds: ModuleType) -> None:
        self._span = span
        self._kinds = kinds
        self._events = stream
        self._anchors: dict[str, Node] = {}
        self._aliased = 0
        self._duplicate: Node | None = None

    def document(self) -> Document:
        roots = [
            self._node(each, 1) for each in self._events if isinstance(each, self._kinds.NodeEvent)
        ]
        if len(roots) > 1:
            raise self._error(roots[1], "a new document must start with ---")
        empty = Node(None, self._span.end, self._span.end, self._span.line, 0)
        return Document(self._span, roots[0] if roots else empty, self._duplicate)

    def _node(self, event: Any, depth: int) -> Node:
        span, mark = self._span, event.start_mark
        start, end = span.start + mark.index, span.start + event.end_mark.index
        node = Node(None, start, end, span.line + mark.line, mark.column)
        if isinstance(event, self._kinds.AliasEvent):
            self._resolve(node, event.anchor)
        if depth + node.height - 1 > MAX_DEPTH:
            raise self._error(node, _TOO_DEEP)
        if isinstance(event, self._kinds.ScalarEvent):
            node.style = event.style or ""
            is_text = node.style or str(event.tag).endswith((":str", "!"))
            node.data = _joined_surrogates(event.value) if is_text else plain_value(event.value)
        elif isinstance(event, self._kinds.CollectionStartEvent):
            node.style = "flow" if event.flow_style else ""
            node.data = {} if isinstance(event, self._kinds.MappingStartEvent) else []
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
        while not isinstance(event := next(self._events), self._kinds.CollectionEndEvent):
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
            node.end = self._span.start + event.end_mark.index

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
