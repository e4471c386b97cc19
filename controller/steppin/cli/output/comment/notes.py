"""Errors, the clusters' bad news and warnings, gathered by what they are about."""

from collections.abc import Iterator
from dataclasses import dataclass

from steppin.cli.output.comment.groups import grouped
from steppin.cli.output.comment.risk import rank
from steppin.cli.output.comment.verdict import ERROR, WARNING
from steppin.cli.output.evidence import bad_news
from steppin.repo.findings import Finding, Severity
from steppin.repo.plan.planner import Plan, Row


@dataclass(frozen=True, slots=True)
class Note:
    text: str
    rows: list[Row]
    findings: list[Finding]


@dataclass(frozen=True, slots=True)
class Topic:
    heading: str
    """In Markdown."""
    notes: list[Note]
    is_error: bool = False


def topics_of(plan: Plan) -> list[Topic]:
    rows = sorted(plan.rows, key=rank)
    errors, warnings = (list(_of_findings(plan, rows, each)) for each in Severity)
    # The reason for a rollback must not be folded. The evidence of a lone Rollout is shown whole.
    reporting = sorted(rows, key=lambda row: not row.is_way_out) if rows[1:] else []
    news = [(text, row) for row in reporting for text in bad_news(row)]
    notes = [
        Note(text, [row for _, row in own], [])
        for text, own in grouped(news, lambda each: each[0]).items()
    ]
    return [*errors, *[Topic("**The clusters report**", notes)] * bool(notes), *warnings]


def _of_findings(plan: Plan, rows: list[Row], severity: Severity) -> Iterator[Topic]:
    found: list[tuple[Finding, Row | None]] = [(each, None) for each in plan.findings]
    found += [(each, row) for row in rows for each in row.findings]
    found = [each for each in found if each[0].severity is severity]
    is_error = severity is Severity.ERROR
    for (code, remedy), own in grouped(found, lambda each: (each[0].code, each[0].remedy)).items():
        notes = [
            Note(message, [row for _, row in same if row], [each for each, _ in same])
            for message, same in grouped(own, lambda each: each[0].message).items()
        ]
        what = f"{len(own)} {severity}s" if own[1:] else severity.capitalize()
        yield Topic(
            f"{ERROR if is_error else WARNING} **{what}** `{code}`. {remedy}", notes, is_error
        )
