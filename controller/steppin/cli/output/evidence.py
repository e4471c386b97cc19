"""What a cluster and the policy say of a change, for its reviewer. Pure."""

from collections.abc import Iterator

from steppin.cli.output.handover import analysis_lines
from steppin.core.argo.analysis_run import Metric
from steppin.core.model import quoted, timestamp
from steppin.repo.findings import Code
from steppin.repo.plan.planner import Row
from steppin.repo.release.live import NO_ANALYSES, LiveState, Reading

_OF_THE_CLUSTER = (Code.NOT_SYNCED, Code.NOT_HELD, Code.CLUSTER_UNREADABLE, Code.NO_EVIDENCE)
_IN_JSON = {
    *("state", "reason", "message", "in_flight", "current_step", "traffic", "images"),
    *("template_id", "stable_images", "held_since", "pods", "analyses"),
}


def evidence(row: Row) -> Iterator[tuple[str, str]]:
    """Times are not ages, so that a comment stays true and need not be written again."""
    reading = row.reading
    if reading and reading.state:
        yield "cluster", f"{_standing(reading.state)}, in the context {reading.context}"
        yield from [("differs", row.drift)] if row.drift else []
        yield from _health(reading.state)
    elif reading:
        yield "cluster", reading.problem
    yield from (("policy", each) for each in row.rules_met)


def bad_news(row: Row) -> Iterator[str]:
    """A failed analysis, and what else the cluster says against a release if no finding does."""
    state = row.reading.state if row.reading else None
    yield from (f"The analysis {_analysis(each)}" for each in _doubtful(state))
    if row.reading and not any(each.code in _OF_THE_CLUSTER for each in row.findings):
        problem = state.unready if state else row.reading.problem * is_unseen(row)
        yield from (each[0].upper() + each[1:] for each in (problem, row.drift) if each)


def is_troubled(row: Row) -> bool:
    state = row.reading.state if row.reading else None
    return bool(row.drift or (state and state.unready) or _doubtful(state))


def is_unseen(row: Row) -> bool:
    """The cluster did not say how the release is doing."""
    reading = row.reading
    if reading and reading.state:
        return reading.state.in_flight and reading.state.analyses is None
    return not (reading and reading.is_absent and row.change.before is None)


def live_json(reading: Reading, drift: str | None) -> dict[str, object]:
    state = reading.state.model_dump(mode="json", include=_IN_JSON) if reading.state else {}
    return {
        "context": reading.context or None,
        "readAt": reading.at and timestamp(reading.at),
        "problem": reading.problem or None,
        "missing": reading.is_absent,
        "drift": drift,
        **state,
    }


def _standing(state: LiveState) -> str:
    since = f" since {timestamp(state.held_since)}" if state.held_since else ""
    return f"{state.reason} at {state.traffic}{since}" if state.in_flight else state.reason


def _health(state: LiveState) -> Iterator[tuple[str, str]]:
    if not state.in_flight:
        return
    if state.is_aborted:
        yield "aborted", state.message
    elif state.pods:
        yield "new pods", f"{state.pods.available} of {state.pods.wanted} available"
    if state.analyses is None:
        yield "analysis", NO_ANALYSES
    yield from (("analysis", _analysis(each)) for each in state.analyses or ())


def _doubtful(state: LiveState | None) -> list[Metric]:
    if not (state and state.in_flight):
        return []
    return [e for e in state.analyses or () if e in state.failing or e.phase == "Inconclusive"]


def _analysis(metric: Metric) -> str:
    (line,) = analysis_lines([metric])
    value = f", last {quoted(metric.value)}" if metric.value else ""
    return line + value + (f": {quoted(metric.message, 200)}" if metric.message else "")
