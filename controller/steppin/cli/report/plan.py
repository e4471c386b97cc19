"""A plan as text, JSON and Markdown."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import click

from steppin.cli.report import findings as finding_report
from steppin.cli.report.evidence import evidence, live_json
from steppin.cli.report.ladder import draw, of_the_pods, spell_pods, spell_share
from steppin.cli.report.output import count, fenced, markdown, plain, some_of, table
from steppin.core.argo.traffic import spell_duration
from steppin.core.pin.approval import ApprovalState
from steppin.core.pin.positions import NOT_STARTED, Position, pod_share
from steppin.repo.check.rollout_rules import pin_error
from steppin.repo.plan.change import Change, ChangeKind
from steppin.repo.plan.planner import Plan, Row
from steppin.repo.plan.wording import delays, summary
from steppin.repo.sources.desired import DesiredRollout

T = TypeVar("T")

NOTHING = "No Rollout changes."
UNSURE = "No change was found in what could be read. The rest is named below."
COMMENT_MARK = "<!-- steppin plan -->"
# GitHub takes 65,536 characters in a comment.
_COMMENT_LIMIT = 60_000


def as_text(plan: Plan) -> Iterator[str]:
    for number, row in enumerate(plan.rows):
        yield from [""] * bool(number)
        yield plain(f"{row.change.declared.title} ({row.where}): {row.change.kind}")
        yield "  " + click.style(plain(summary(row.change)), bold=True)
        facts = [*_facts(row.change), *evidence(row), *(("unknown", each) for each in row.unknowns)]
        yield from (f"    {line}" for line in table(facts))
        for finding in row.findings:
            yield from finding_report.as_text(finding, "  ")
    yield from [] if plan.rows else [_no_rows(plan)]
    for finding in plan.findings:
        yield from finding_report.as_text(finding)


def as_markdown(plan: Plan) -> Iterator[str]:
    yield from (COMMENT_MARK, f"### steppin plan: {count(len(plan.rows), 'Rollout')}", "")
    yield finding_report.tally(plan.all_findings) + "." if plan.rows else _no_rows(plan)
    sections = [["", finding_report.as_markdown(each)] for each in plan.findings]
    sections += [list(_section(row)) for row in plan.rows]
    room = _COMMENT_LIMIT
    for number, section in enumerate(sections):
        room -= sum(len(line) + 1 for line in section)
        if room < 0:
            yield from ("", f"{len(sections) - number} more do not fit. Run `steppin plan`.")
            return
        yield from section


def as_json(plan: Plan) -> dict[str, object]:
    return {
        "changes": [_row_json(row) for row in plan.rows],
        "findings": [finding_report.as_json(each) for each in plan.findings],
        "complete": not plan.partial,
    }


def _no_rows(plan: Plan) -> str:
    return UNSURE if plan.partial else NOTHING


def _section(row: Row) -> Iterator[str]:
    change = row.change
    yield from ("", f"#### {markdown(summary(change))}", "")
    yield f"**{change.kind.capitalize()}** of {markdown(f'{change.declared.title} in {row.where}')}"
    if facts := list(_facts(change)):
        yield from ("", *(f"- {name.capitalize()}: {markdown(text)}" for name, text in facts))
    if change.start and change.stop:
        notes = {change.start.index: "from", change.stop.index: "to"}
        if change.start.index == change.stop.index:
            notes = {change.stop.index: "stays"}
        after = change.declared
        yield from ("", *fenced(draw(after.rollout, after.replicas, change.stop.index, notes)))
    if row.findings:
        yield from ("", *map(finding_report.as_markdown, row.findings))
    if row.unknowns:
        yield from ("", f"Git alone cannot know {markdown('; nor '.join(row.unknowns))}.")


def _facts(change: Change) -> Iterator[tuple[str, str]]:
    images = _sides(change, lambda each: ", ".join(each.images))
    if any(images):
        yield "images", _arrow(*images)
    yield "pin", _arrow(*_sides(change, _spell_pin))
    if settings := change.settings:
        yield "settings", some_of(settings, 5)
    start, stop = change.start, change.stop
    if start is None or stop is None or (change.kind is ChangeKind.NO_MOVE and start == stop):
        return
    going_back = change.kind is ChangeKind.ROLL_BACK
    whose = "the version that returns" if going_back else "the new version"
    share = pod_share(change.declared.rollout, stop)
    yield (
        "traffic",
        f"{_arrow(start.traffic, stop.traffic)} on {whose}{of_the_pods(share, stop.share)}",
    )
    if start.pods and stop.pods:
        names = ("returning", "other") if going_back else ()
        yield "pods", _arrow(spell_pods(start.pods, *names), spell_pods(stop.pods, *names))
    if on_the_way := delays(change):
        yield "on the way", "; ".join(each.label for each in on_the_way)
    if change.passes or change.skips_steps:
        seconds = _least_seconds(change)
        yield "time", f"at least {spell_duration(seconds)}" if seconds else "no timed wait"


def _row_json(row: Row) -> dict[str, object]:
    change = row.change
    desired = change.declared

    def of_sides(read: Callable[[DesiredRollout], object]) -> dict[str, object]:
        return dict(zip(("from", "to"), _sides(change, read), strict=True))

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
        "leastSeconds": _least_seconds(change),
        "environment": row.environment or None,
        "live": row.reading and live_json(row.reading, row.drift),
        "rulesMet": row.rules_met,
        "unknowns": row.unknowns,
        "findings": [finding_report.as_json(each) for each in row.findings],
    }


def _least_seconds(change: Change) -> int:
    return sum(each.seconds for each in delays(change))


def _sides(change: Change, read: Callable[[DesiredRollout], T]) -> tuple[T | None, T | None]:
    before, after = change.before, change.after
    return read(before) if before else None, read(after) if after else None


def _valid_label(desired: DesiredRollout) -> str | None:
    return None if pin_error(desired) or not desired.pin.is_set else desired.pin.label


def _spell_pin(desired: DesiredRollout) -> str:
    if pin_error(desired):
        return "invalid"
    pin, remark = (
        desired.pin,
        " (its approval is used)" * (desired.intent.approval is ApprovalState.USED),
    )
    if pin.replaces:
        return f"{pin.label} by approval"
    return pin.label + (f" for {', '.join(pin.for_images)}" if pin.for_images else remark)


def _arrow(before: str | None, after: str | None) -> str:
    return str(after) if before == after else f"{before or 'none'} → {after or 'none'}"
