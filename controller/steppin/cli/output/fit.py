"""Fits tables and sentences to a terminal. Output that is piped stays whole."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

from steppin.cli.output.text import plain, table

_NARROWEST = 14


def terminal_width() -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def fitted_table(
    rows: Sequence[Sequence[str]], width: int | None, cut: Sequence[str], drop: Sequence[str]
) -> list[str]:
    """The first row has the headings. Columns are cut, and then dropped, in the order given."""
    whole = {column[0]: [plain(each) for each in column] for column in zip(*rows, strict=True)}
    for count in range(len(drop) + 1):
        columns = {name: cells for name, cells in whole.items() if name not in drop[:count]}
        for name in (each for each in cut if width and each in columns):
            excess = sum(max(map(len, cells)) + 2 for cells in columns.values()) - 2 - (width or 0)
            room = max(max(map(len, columns[name])) - excess, _NARROWEST)
            columns[name] = [_cut(cell, room, name.startswith("IMAGE")) for cell in columns[name]]
        lines = table(zip(*columns.values(), strict=True))
        if width is None or max(map(len, lines)) <= width:
            break
    return lines


def _cut(cell: str, room: int, keep_the_end: bool) -> str:
    """An image is told by its tag."""
    if len(cell) <= room:
        return cell
    return f"…{cell[1 - room :]}" if keep_the_end else f"{cell[: room - 1]}…"


def wrapped(line: str, width: int | None, indent: int) -> list[str]:
    if width is None:
        return [line]
    hanging = " " * indent
    return textwrap.wrap(
        line, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
    )


def wrapped_facts(facts: Iterable[tuple[str, str]], width: int | None) -> list[str]:
    rows = list(facts)
    indent = 4 + max(len(name) for name, _ in rows)
    return [each for line in table(rows) for each in wrapped(f"  {line}", width, indent)]
