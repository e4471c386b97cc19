"""A plan as Markdown that takes seconds to review, however many Rollouts it has. Pure."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from steppin.cli.output.comment.page import OPEN_LINES, OPEN_NOTES, Page, PageLimits
from steppin.repo.plan.planner import Plan

_SHORTEST_TEXT = 60
_NO_ROOM = "There is no room for the plan here. `steppin plan` prints it."


def review_lines(plan: Plan, room: int) -> list[str]:
    """Joined by line breaks, they have at most `room` characters."""
    page = Page(plan)
    attempts = (*map(page.lines, _ever_tighter(page)), [page.heading, "", _NO_ROOM], [page.heading])
    return next(filter(None, (_within(room, each) for each in attempts)), [])


def _ever_tighter(page: Page) -> Iterator[PageLimits]:
    limits = page.whole
    high_risks = sum(each.risk.is_high for each in page.groups)
    yield limits
    # What is given up, in this order, and how much of it stays.
    for part, least in (
        ("details", 0),
        ("notes", OPEN_NOTES),
        ("lines", high_risks + OPEN_LINES),
        ("facts", 2 * OPEN_LINES),
        ("text", _SHORTEST_TEXT),
        ("lines", OPEN_LINES),
        ("errors", 1),
        ("notes", 1),
        ("facts", 0),
        ("lines", 1),
    ):
        while (now := getattr(limits, part)) > least:
            limits = replace(limits, **{part: max(least, now * 3 // 4)})
            yield limits


def _within(room: int, lines: Iterable[str]) -> list[str] | None:
    kept = []
    for line in lines:
        kept.append(line)
        room -= len(line) + 1
        if room < -1:
            return None
    return kept
