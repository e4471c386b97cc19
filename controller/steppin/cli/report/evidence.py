"""What a cluster and the policy say of a change, for its reviewer. Pure."""

from collections.abc import Iterator

from steppin.cli.report.handover import analysis_lines
from steppin.core.model import quoted, timestamp
from steppin.repo.plan.live import NO_ANALYSES, LiveState, Reading
from steppin.repo.plan.planner import Row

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
    for each, line in zip(state.analyses or (), analysis_lines(state.analyses or ()), strict=True):
        value = f", last {quoted(each.value)}" if each.value else ""
        yield "analysis", line + value + (f": {quoted(each.message, 200)}" if each.message else "")
