"""Draws a commit, and the state that it led to. Pure."""

from collections.abc import Sequence

from rich.text import Text

from steppin.cli.output.ladder import COLOURS, release_ladder
from steppin.cli.output.text import plain
from steppin.cluster.status import View

_POD_STYLES = {"blue": "bright_blue", "green": "green", "red": "red"}


def draw_commit(head: str, changed_lines: Sequence[str]) -> Text:
    sha, _, subject = head.partition(" ")
    drawn = Text.assemble("\n", (sha, "yellow"), " ", (plain(subject), "bold"))
    for line in changed_lines:
        drawn.append(
            f"\n  {line[0]} {plain(line[1:].strip())}", "green" if line[0] == "+" else "red"
        )
    return drawn


def draw_state(view: View) -> Text:
    observed, readiness = view.observed, view.readiness
    pin = observed.intent.pin.label
    drawn = Text()
    for index, line in enumerate(release_ladder(view)):
        drawn.append(f"    {line}\n", "bold" if index == view.at else "dim")
    drawn.append(f"  pin {plain(pin)}, weight {view.traffic}, pods")
    for version in sorted(observed.replica_sets, key=lambda each: -each.revision):
        if version.available:
            tag = plain("".join(version.template.images[:1]).rpartition(":")[2])
            pods = "■" * min(version.available, 20)
            drawn.append(f" {pods} {version.available} {tag}", _POD_STYLES.get(tag, ""))
    drawn.append(f"\n  {readiness.reason}: {plain(readiness.message)}", COLOURS[readiness.state])
    return drawn
