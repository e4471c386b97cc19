"""A plan as text, JSON and Markdown."""

from collections.abc import Callable, Iterator

from steppin.cli.output import findings as finding_report
from steppin.cli.output.comment import review_lines
from steppin.cli.output.comment.verdict import NOTHING, UNSURE
from steppin.cli.output.facts import evidence, facts, least_seconds, sides
from steppin.cli.output.targets import live_json
from steppin.cli.output.text import Drawn, styled, table
from steppin.cluster.status import spell_share
from steppin.core.pin.positions import NOT_STARTED, Position, pod_share
from steppin.repo.forge.interface import MAX_BODY
from steppin.repo.plan.planner import Plan, Row
from steppin.repo.release.wording import delays, summary
from steppin.repo.targets.desired import DesiredRollout, pin_error

COMMENT_MARK = "<!-- steppin plan -->"


def as_text(plan: Plan) -> Iterator[str]:
    for number, row in enumerate(plan.rows):
        yield from [""] * bool(number)
        yield f"{row.change.desired.title} ({row.where}): {row.change.kind}"
        yield styled("  ", summary(row.change), bold=True)
        told = [*facts(row.change), *evidence(row)]
        yield from (f"    {line}" for line in table(told))
        yield from finding_report.as_text(row.findings, "  ")
    yield from [] if plan.rows else [UNSURE if plan.partial else NOTHING]
    yield from finding_report.as_text(plan.findings)


def as_markdown(plan: Plan) -> Iterator[str]:
    yield COMMENT_MARK
    # One line break follows the mark, and one ends a file of this.
    yield from map(Drawn, review_lines(plan, MAX_BODY - len(COMMENT_MARK) - 2))


def as_json(plan: Plan) -> dict[str, object]:
    return {
        "changes": [_row_json(row) for row in plan.rows],
        "findings": [finding_report.as_json(each) for each in plan.findings],
        "complete": not plan.partial,
    }


def _row_json(row: Row) -> dict[str, object]:
    change = row.change
    desired = change.desired

    def of_sides(read: Callable[[DesiredRollout], object]) -> dict[str, object]:
        return dict(zip(("from", "to"), sides(change, read), strict=True))

    def of_stops(read: Callable[[Position], object]) -> dict[str, object]:
        return {
            "from": change.start and read(change.start),
            "to": change.stop and read(change.stop),
        }

    return {
        "name": desired.name,
        "namespace": desired.manifest.namespace or None,
        "source": row.where,
        "kind": change.kind,
        "summary": summary(change),
        "images": of_sides(lambda each: each.images),
        "settings": change.settings,
        "pin": of_sides(_valid_label),
        "approval": of_sides(lambda each: None if pin_error(each) else each.intent.approval),
        "step": of_stops(lambda stop: None if stop.index == NOT_STARTED else stop.index),
        "traffic": of_stops(lambda stop: stop.traffic),
        "podShare": of_stops(lambda stop: spell_share(pod_share(desired.rollout, stop))),
        "pods": of_stops(lambda stop: stop.pods and {"new": stop.pods.new, "old": stop.pods.old}),
        "skipsSteps": change.skips_steps,
        "stalls": change.obstacle is not None,
        "onTheWay": [each.label for each in delays(change)],
        "leastSeconds": least_seconds(change),
        "environment": row.environment or None,
        "live": row.reading and live_json(row.reading, row.drift),
        "rulesMet": row.rules_met,
        "unknowns": row.unknowns,
        "findings": [finding_report.as_json(each) for each in row.findings],
    }


def _valid_label(desired: DesiredRollout) -> str | None:
    return None if pin_error(desired) or not desired.pin.is_set else desired.pin.label
