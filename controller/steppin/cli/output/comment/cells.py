"""A group as a line of the table."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC

from steppin.cli.output.comment.groups import Group, cluster_of, grouped, label, versions
from steppin.cli.output.comment.verdict import ERROR, HIGH_RISK, WARNING, WAY_OUT
from steppin.cli.output.facts import arrow, is_troubled, is_unseen
from steppin.cli.output.text import count, literal, markdown, shortened
from steppin.core.model import some_of
from steppin.repo.findings import has_errors
from steppin.repo.plan.planner import Row
from steppin.repo.release.live import LiveState

HEADINGS = ("Change", "Rollout", "Where", "In the cluster")
_LONGEST_NAME = 64


def cells(group: Group, live: bool) -> Iterator[str]:
    rows, first = group.rows, group.rows[0]
    doubt = first.findings or (live and is_unseen(first))
    doubt = doubt or (is_troubled(first) and not first.is_way_out)
    marks = (
        ERROR if has_errors(first.findings) else WARNING * bool(doubt and not group.risk.is_high),
        HIGH_RISK * group.risk.is_high,
        WAY_OUT * first.is_way_out,
    )
    words = label(first).capitalize()
    yield _stacked(f"{''.join(marks)} **{words}**" if any(marks) else words, traffic(first))
    yield _stacked(_some(names(rows), 20 if group.risk.is_high else 3), _version(rows))
    yield _stacked(*_places(rows))
    if live:
        states = [state for each in rows if each.reading and (state := each.reading.state)]
        lack = "**Could not tell**" if is_unseen(first) else "Not there yet"
        yield _stacked(*_health(states, bool(first.drift))) if states else lack


def who(rows: Sequence[Row]) -> str:
    """As plain text."""
    places = (cluster_of(e) or e.environment or e.where for e in rows)
    listed = (some_of(shortened(e, _LONGEST_NAME) for e in own) for own in (names(rows), places))
    return " in ".join(listed)


def names(rows: Sequence[Row]) -> Iterator[str]:
    return (each.change.desired.name for each in rows)


def traffic(row: Row) -> str:
    start, stop = row.change.start, row.change.stop
    if stop and row.is_way_out and row.change.new_template:
        # An arrow would be read as the traffic of the version that goes.
        return f"{'at once' if row.change.skips_steps else 'step by step'} to {stop.traffic}"
    if stop and row.change.kept_down:
        return f"kept down, then {stop.traffic}"
    return arrow(start.traffic, stop.traffic) if start and stop else ""


def _stacked(*lines: str) -> str:
    return "<br>".join(filter(None, lines))


def _unbroken(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}").replace("-", "\N{NON-BREAKING HYPHEN}")


def _some(texts: Iterable[str], most: int = 3) -> str:
    return some_of((literal(shortened(each, _LONGEST_NAME)) for each in texts), most)


def _places(rows: Sequence[Row]) -> Iterator[str]:
    waves = list(grouped(rows, lambda row: row.environment).items())
    for environment, own in waves[:4]:
        clusters = [name for each in own if (name := cluster_of(each)) not in ("", environment)]
        if not environment:
            yield _some(cluster_of(each) or each.where for each in own)
            continue
        name = f"**{markdown(shortened(environment, _LONGEST_NAME))}**"
        within = _some(clusters) or (count(len(own), "target") if own[1:] else "")
        yield f"{name}: {within}" if within else name
    yield from [count(len(waves) - 4, "more environment")] if waves[4:] else []


def _version(rows: Sequence[Row]) -> str:
    distinct = set(map(versions, rows))
    if len(distinct) > 1:
        return ""
    ((gone, fresh, only_settings),) = distinct
    # The registry takes most of the width, and matters only if it changes.
    cut = len({each.rpartition("/")[0] for each in (*gone, *fresh)}) == 1
    both = (_some(e.rpartition("/")[2] if cut else e for e in own) for own in (gone, fresh))
    return " → ".join(filter(None, both)) + " with other settings" * only_settings


def _health(states: Sequence[LiveState], differs: bool) -> Iterator[str]:
    """The sums of them all, and the latest of their times."""
    first = states[0]
    is_ready = not any(each.unready for each in states)
    standing = markdown(shortened(first.reason, _LONGEST_NAME))
    if held := [each.held_since for each in states if each.held_since and each.in_flight]:
        standing += _unbroken(f" since {max(held).astimezone(UTC):%Y-%m-%d %H:%M} UTC")
    if is_ready:
        yield standing if first.in_flight else "No release in flight"
    else:
        yield f"**{standing}**"
    yield "**Differs from Git**" * differs
    if first.in_flight:
        pods = [each.pods for each in states if each.pods and not each.is_aborted]
        available, wanted = sum(e.available for e in pods), sum(e.wanted for e in pods)
        yield f"Pods {available}/{wanted} · " * bool(pods) + _analyses(states)


def _analyses(states: Sequence[LiveState]) -> str:
    if any(each.analyses is None for each in states):
        return "**Analyses not read**"
    metrics = [metric for each in states for metric in each.analyses or ()]
    bad = {
        "failed": sum(each.failed for each in metrics),
        "inconclusive": sum(each.inconclusive for each in metrics),
        "in error": sum(each.errors for each in metrics),
    }
    told = "".join(f", **{number} {word}**" for word, number in bad.items() if number)
    return f"Analysis {sum(e.successful for e in metrics)} ok{told}" if metrics else "No analysis"
