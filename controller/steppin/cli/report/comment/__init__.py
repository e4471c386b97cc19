"""A plan as Markdown for its reviewer. Pure."""

from steppin.cli.report.plan import as_markdown
from steppin.repo.plan.planner import Plan


def review_lines(plan: Plan, room: int) -> list[str]:
    """Joined by line breaks, they have at most `room` characters."""
    return "\n".join(list(as_markdown(plan))[1:])[:room].split("\n")
