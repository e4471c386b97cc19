"""What Git, the cluster and the policy say of one change, for its reviewer. Pure."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from steppin.cli.output.ladder import measurements, of_the_pods, spell_pods
from steppin.core.argo.analysis_run import Metric
from steppin.core.argo.traffic import spell_duration, spell_percent
from steppin.core.model import quoted, some_of, timestamp
from steppin.core.pin.approval import ApprovalState
from steppin.core.pin.positions import pod_share
from steppin.repo.findings import Code
from steppin.repo.plan.planner import Row
from steppin.repo.release.change import Change, ChangeKind
from steppin.repo.release.live import NO_ANALYSES, LiveState
from steppin.repo.release.wording import delays
from steppin.repo.targets.desired import DesiredRollout, pin_error

T = TypeVar("T")
_OF_THE_CLUSTER = (Code.NOT_SYNCED, Code.NOT_HELD, Code.CLUSTER_UNREADABLE, Code.NO_EVIDENCE)


def facts(change: Change) -> Iterator[tuple[str, str]]:
    images = sides(change, lambda each: ", ".join(each.images))
    if any(images):
        yield "images", arrow(*images)
    yield "pin", arrow(*sides(change, _spell_pin))
    if settings := change.settings:
        yield "settings", some_of(settings, 5)
    start, stop = change.start, change.stop
    if start is None or stop is None or (change.kind is ChangeKind.NO_MOVE and start == stop):
        return
    going_back = change.kind is ChangeKind.ROLL_BACK
    whose = "the version that returns" if going_back else "the new version"
    share = pod_share(change.desired.rollout, stop)
    yield (
        "traffic",
        f"{arrow(start.traffic, stop.traffic)} on {whose}{of_the_pods(share, stop.share)}",
    )
    if change.peak > stop.share:
        yield "at most", f"{spell_percent(change.peak)}, at an earlier step"
    if start.pods and stop.pods:
        names = ("returning", "other") if going_back else ()
        yield "pods", arrow(spell_pods(start.pods, *names), spell_pods(stop.pods, *names))
    if on_the_way := delays(change):
        yield "on the way", "; ".join(each.label for each in on_the_way)
    if change.passes or change.skips_steps:
        seconds = least_seconds(change)
        yield "time", f"at least {spell_duration(seconds)}" if seconds else "no timed wait"


def least_seconds(change: Change) -> int:
    return sum(each.seconds for each in delays(change))


def sides(change: Change, read: Callable[[DesiredRollout], T]) -> tuple[T | None, T | None]:
    before, after = change.before, change.after
    return read(before) if before else None, read(after) if after else None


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


def arrow(before: str | None, after: str | None) -> str:
    return str(after) if before == after else f"{before or 'none'} → {after or 'none'}"


def evidence(row: Row) -> Iterator[tuple[str, str]]:
    """What is known besides Git. Times are not ages, so that a comment stays true."""
    reading = row.reading
    if reading and reading.state:
        yield "cluster", f"{_standing(reading.state)}, in the context {reading.context}"
        yield from [("differs", row.drift)] if row.drift else []
        yield from _health(reading.state)
    elif reading:
        yield "cluster", reading.problem
    yield from (("policy", each) for each in row.rules_met)
    yield from (("unknown", each) for each in row.unknowns)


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
    value = f", last {quoted(metric.value)}" if metric.value else ""
    return (
        measurements(metric)
        + value
        + (f": {quoted(metric.message, 200)}" if metric.message else "")
    )
