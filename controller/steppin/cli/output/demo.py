"""Draws a commit of the demo. Pure."""

from collections.abc import Sequence

from rich.text import Text

from steppin.cli.output.text import plain


def draw_commit(head: str, changed_lines: Sequence[str]) -> Text:
    sha, _, subject = head.partition(" ")
    drawn = Text.assemble("\n", (sha, "yellow"), " ", (plain(subject), "bold"))
    for line in changed_lines:
        drawn.append(
            f"\n  {line[0]} {plain(line[1:].strip())}", "green" if line[0] == "+" else "red"
        )
    return drawn
