"""The first lines, which may be all that is read. They claim no more than was checked."""

from collections import Counter
from collections.abc import Iterable, Iterator

from steppin.cli.output.comment.groups import grouped
from steppin.cli.output.comment.risk import label, risk_of
from steppin.cli.output.evidence import is_troubled, is_unseen
from steppin.cli.output.text import count
from steppin.repo.findings import Severity
from steppin.repo.plan.planner import Plan, Row

NOTHING = "No Rollout changes."
UNSURE = "No change was found in what could be read. The rest is named below."
ERROR, WARNING, HIGH_RISK, WAY_OUT = "⛔", "⚠️", "🔴", "⏪"


def verdict(plan: Plan) -> str:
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
