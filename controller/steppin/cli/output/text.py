"""Prints text: other people's so that it stays text, and tables so that they fit a terminal."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

import click

from steppin.core.model import without_credentials

_NARROWEST = 14
_SYNTAX = re.compile(
    r"""
      [\\`*\[\]{}<>|~&#$\u200b]
    | (?<![^\W_])_ | _(?![^\W_]) | [ ]$  # These begin or spoil emphasis
    | ^[-+=/ ] | ^\d(?=\d*[.)][ ])  # A list, a heading, code, or a command to GitLab
    """,
    re.VERBOSE,
)
# Forges find these in the rendered text, where no escape is left, but not across an empty space.
_REFERENCES = r"""
      (?<!\w)@(?=\S) | [#!~&$](?=\S) | %(?=[\w"]) | \[(?=[\w\[+-]) | \{(?=[+-]) | \*(?=iteration)
    | \b(?:[A-Z][A-Z\d_]*|(?i:gh))-(?=\d)  # GH-1, and the keys of other trackers
    | :(?=//) | (?i:www)(?=\.)
    | :(?!\d\d:)(?=[\w+-]+:)  # An emoji, but not the time of day
"""
_IN_A_TITLE = re.compile(_REFERENCES, re.VERBOSE)
# A title keeps a tag or a digest whole, to be searched for. Elsewhere it would link to a commit.
_LINKED = re.compile(rf"{_REFERENCES} | @(?=\S) | (?i:[\da-f]{{6}}(?=[\da-f]))", re.VERBOSE)
_CLOSING = re.compile(r"(?i)\b(?:cl|fi|re|im)(?=(?:os|x|solv|plement)\w*:? +(?:issues? +)?\S*\d)")
# GitHub's `::` starts a line. Its `##[` and Azure's `##vso[` count anywhere. Their runners compare
# text by the rules of a language, which pass over some characters that are not ASCII.
_LOG_COMMAND = re.compile(r"^([^!-~]*):(?=[^ -~]*:)|#(?=[^ -~]*#[^ #\[]*\[)")


class Drawn(str):
    """A line that is printed with its colours or markup. Users' text in it is escaped already."""


def plain(text: str) -> str:
    """One line, with escapes, line breaks and invisible characters spelt out, and no password."""
    text = without_credentials(text)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def markdown(text: str) -> str:
    """Character references, unlike backslashes, also work in HTML and open no formula."""
    broken = _LINKED.sub("\\g<0>\u200b", plain(text))
    escaped = _SYNTAX.sub(lambda found: f"&#{ord(found[0])};", broken)
    # GitHub looks for formulas in what it has rendered, but not across elements.
    return escaped.replace("&#36;", "<span>&#36;</span>")


def prose(text: str) -> str:
    """As `markdown`, for a sentence of ours that has `code` in it and may quote a user."""
    parts = re.split(r"( ?`[^`]+` ?)", plain(text))
    return "".join(each if number % 2 else markdown(each) for number, each in enumerate(parts))


def literal(name: str) -> str:
    """A name or an image. Forges link nothing in code, so there it can be copied as it is."""
    return f"`{name}`" if re.fullmatch(r"[\w./:@…-]+", plain(name)) else markdown(name)


def shortened(text: str, most: int) -> str:
    """The end stays, since names differ there and errors have their cause there."""
    text, tail = without_credentials(text), most // 3
    return text if len(text) <= most else f"{text[: most - tail - 1]}…{text[-tail:]}"


def title(text: str) -> str:
    """For a pull request and its commit, where nothing can be escaped: `[skip ci]` counts there."""
    return _IN_A_TITLE.sub("\\g<0>\u200b", plain(text).replace("`", "'"))


def fenced(lines: Sequence[str]) -> list[str]:
    longest = max((len(run) for line in lines for run in re.findall("`+", line)), default=0)
    fence = "`" * max(3, longest + 1)
    # GitLab looks for "Closes #1" in code too.
    return [f"{fence}text", *(_CLOSING.sub("\\g<0>\u200b", plain(e)) for e in lines), fence]


def styled(before: str, word: str, after: str = "", *, colour: str = "", bold: bool = False) -> str:
    word = click.style(plain(word), fg=colour or None, bold=bold or None)
    return Drawn(plain(before) + word + plain(after))


def show(lines: Iterable[str], *, err: bool = False) -> None:
    """Prints lines, of which none can steer a terminal or be a command to a CI runner.

    Commands print all that they say through this, so they need not escape it themselves.
    """
    for line in lines:
        _echo(_no_command(line if isinstance(line, Drawn) else plain(line)), err)


def tell(text: str) -> None:
    """Prints a warning or news, apart from the command's result."""
    show(text.split("\n"), err=True)


def json_lines(value: object, indent: int | None = 2) -> list[str]:
    return list(map(Drawn, json.dumps(_scrubbed(value), indent=indent).split("\n")))


def show_json(value: object) -> None:
    show(json_lines(value))


def show_workflow_command(name: str, message: str, **properties: object) -> None:
    """Prints a command of our own to GitHub's runner."""

    def data(text: str) -> str:
        return plain(text).replace("%", "%25")

    def value(text: object) -> str:
        return data(str(text)).replace(":", "%3A").replace(",", "%2C")

    listed = ",".join(f"{key}={value(each)}" for key, each in properties.items())
    _echo("::" + _no_command(f"{name} {listed}::{data(message)}"), err=False)


def _no_command(line: str) -> str:
    """Spells out a command's first character, in the way that leaves JSON what it was."""
    return _LOG_COMMAND.sub(lambda found: f"{found[1] or ''}\\u{ord(found[0][-1]):04x}", line)


def _scrubbed(value: object) -> object:
    if isinstance(value, dict):
        return {key: _scrubbed(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_scrubbed, value))
    return without_credentials(value) if isinstance(value, str) else value


def _echo(line: str, err: bool) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(line.encode(encoding, "replace").decode(encoding), err=err)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def spell_age(seconds: float) -> str:
    """No seconds, so that a watch does not print again on each."""
    hours, minutes = divmod(int(seconds) // 60, 60)
    if hours >= 48:
        return f"{hours // 24}d"
    return f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else "<1m"


class Failure(click.ClickException):
    def __init__(self, error: object, exit_code: int = 1) -> None:
        super().__init__(str(error))
        self.exit_code = exit_code  # type: ignore[misc]

    def show(self, file: object = None) -> None:
        tell(f"Error: {self.message}")


def terminal_width() -> int | None:
    """None for output that is piped, which stays whole."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def table(rows: Iterable[Sequence[str]]) -> list[str]:
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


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
