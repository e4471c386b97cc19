"""The verdict on a plan, and the notes that it rests on. It claims no more than was checked."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from steppin.cli.output.comment.groups import grouped, label, rank, risk_of
from steppin.cli.output.facts import bad_news, is_troubled, is_unseen
from steppin.cli.output.text import count, prose
from steppin.repo.findings import Finding, Severity
from steppin.repo.plan.planner import Plan, Row

NOTHING = "No Rollout changes."
UNSURE = "No change was found in what could be read. The rest is named below."
ERROR, WARNING, HIGH_RISK, WAY_OUT = "⛔", "⚠️", "🔴", "⏪"


def verdict(plan: Plan) -> str:
    """The first line, which may be all that is read."""
    rows, totals = plan.rows, Counter(each.severity for each in plan.all_findings)
    errors, warnings = (count(totals[each], each) if totals[each] else "" for each in Severity)
    unseen = sum(map(is_unseen, rows)) if was_asked(plan) else 0
    # Trouble is the reason for a way out, and no reason to doubt it.
    troubled = sum(is_troubled(each) for each in rows if not each.is_way_out)
    concerns = [
        errors,
        *_tally(each for each in rows if risk_of(each).is_high),
        "not everything was read" * plan.partial,
        f"no evidence for {count(unseen, 'Rollout')}" * bool(unseen),
        f"{count(troubled, 'release')} not in order" * bool(troubled and not errors),
        warnings,
    ]
    listed = ", ".join(filter(None, concerns))
    if errors:
        return f"{ERROR} Do not merge: {listed}"
    if rows and all(each.is_way_out for each in rows):
        what = " and ".join(sorted({label(each) for each in rows})).capitalize()
        return f"{WAY_OUT} {what}: {listed or 'no error or warning'}"
    if listed:
        return f"{WARNING} Look closely: {listed}"
    if was_asked(plan):
        return "✅ No problem found in Git or in the clusters"
    return "No problem found in Git alone" if rows else "steppin plan"


def extent(plan: Plan) -> str:
    if not plan.rows:
        return UNSURE if plan.partial else NOTHING
    return f"**{count(len(plan.rows), 'Rollout')}**: {', '.join(_tally(plan.rows))}."


def was_asked(plan: Plan) -> bool:
    return any(each.reading for each in plan.rows)


def _tally(rows: Iterable[Row]) -> Iterator[str]:
    for own in grouped(sorted(rows, key=risk_of), label).values():
        yield f"{len(own)} {label(own[0], len(own))}"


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
    """Errors, the clusters' bad news and warnings, gathered by what they are about."""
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
    for (code, _), own in grouped(found, lambda each: (each[0].code, each[0].advice)).items():
        remedy, *others = dict.fromkeys(each.remedy for each, _ in own)
        remedy += " Do the same for the other targets." * bool(others)
        notes = [
            Note(message, [row for _, row in same if row], [each for each, _ in same])
            for message, same in grouped(own, lambda each: each[0].message).items()
        ]
        what = f"{len(own)} {severity}s" if own[1:] else severity.capitalize()
        yield Topic(
            f"{ERROR if is_error else WARNING} **{what}** `{code}`. {prose(remedy)}",
            notes,
            is_error,
        )
