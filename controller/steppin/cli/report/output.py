"""Prints other people's text so that it stays text: in a terminal, in Markdown and for GitHub."""

import json
import re
import sys
from collections.abc import Iterable, Sequence

import click


def plain(text: str) -> str:
    """One line, with escapes, line breaks and invisible characters spelt out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|~&#$]", r"\\\g<0>", plain(text))
    # GitHub makes mentions, links and references out of escaped text too, but not across this.
    return re.sub(r"(?<!\w)@|:(?=//)|\bwww(?=\.)|#(?=\d)", r"\g<0>&#8203;", escaped)


def fenced(lines: Sequence[str]) -> list[str]:
    longest = max((len(run) for line in lines for run in re.findall("`+", line)), default=0)
    fence = "`" * max(3, longest + 1)
    return [f"{fence}text", *map(plain, lines), fence]


def workflow_command(name: str, message: str, **properties: object) -> str:
    def data(text: str) -> str:
        return plain(text).replace("%", "%25")

    def value(text: object) -> str:
        return data(str(text)).replace(":", "%3A").replace(",", "%2C")

    listed = ",".join(f"{key}={value(each)}" for key, each in properties.items())
    return f"::{name} {listed}::{data(message)}"


def table(rows: Iterable[Sequence[str]]) -> list[str]:
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def show(lines: Iterable[str]) -> None:
    """For lines that are already safe."""
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        click.echo(line.encode(encoding, "replace").decode(encoding))


def show_json(value: object, *, one_line: bool = False) -> None:
    click.echo(json.dumps(value, indent=None if one_line else 2))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some_of(names: Iterable[str], most: int = 3) -> str:
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:most]) + f" and {len(unique) - most} more" * bool(unique[most:])


class Failure(click.ClickException):
    def __init__(self, error: object, exit_code: int = 1) -> None:
        super().__init__("\n".join(map(plain, str(error).split("\n"))))
        self.exit_code = exit_code  # type: ignore[misc]
