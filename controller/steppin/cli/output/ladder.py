"""Draws a release's steps, pods and measurements as lines of plain text. Pure."""

from collections.abc import Mapping
from decimal import Decimal

from steppin.cli.output.text import table
from steppin.cluster.status import View, pin_position
from steppin.core.argo.analysis_run import Metric
from steppin.core.argo.rollout import Rollout
from steppin.core.argo.traffic import Pods, spell_percent
from steppin.core.pin.positions import Position, all_positions, end_index, held_index
from steppin.core.pin.reasons import State

COLOURS = {State.READY: "green", State.RECONCILING: "yellow", State.STALLED: "red"}
_BAR = 10


def release_ladder(view: View, width: int | None = None) -> list[str]:
    """The steps, with where the release is and where its pin is."""
    rollout, notes = view.observed.rollout, {view.at: "now"}
    if (pin := pin_position(view.observed)) is not None:
        notes[pin] = "now, " * (pin == view.at) + f"pin {view.observed.intent.pin.label}"
        if pin < view.at == held_index(rollout, view.observed.intent.limit):
            notes[view.at] = f"now, holding step {pin}"
    lines = draw(rollout, rollout.spec.replicas, view.at, notes)
    too_wide = width is not None and max(map(len, lines)) + 2 > width
    return draw(rollout, None, view.at, notes, label_width=28) if too_wide else lines


def draw(
    rollout: Rollout,
    replicas: int | None,
    reached: int,
    notes: Mapping[int, str],
    label_width: int = 48,
) -> list[str]:
    last = end_index(rollout)
    return table(
        (
            _glyph(position.index, reached),
            str(position.index) if rollout.canary and position.index < last else "",
            position.label[:label_width],
            f"{_bar(position)} {position.traffic:>4}",
            *([spell_pods(position.pods)] if position.pods else []),
            f"← {notes[position.index]}" if position.index in notes else "",
        )
        for position in all_positions(rollout, replicas)
    )


def in_one_line(view: View) -> str:
    """Such as `●●▶○|○○`, where the bar follows the pinned step."""
    stops, pin = all_positions(view.observed.rollout, None), pin_position(view.observed)
    return "".join(_glyph(each.index, view.at) + "|" * (each.index == pin) for each in stops)


def spell_pods(pods: Pods, new: str = "new", old: str = "old") -> str:
    return f"{pods.new} {new}, {pods.old} {old}"


def of_the_pods(pod_share: Decimal | None, weight: Decimal | None) -> str:
    """To follow a weight that, with no router, whole pods do not meet."""
    if pod_share is None or pod_share == weight:
        return ""
    return f", which has {spell_percent(pod_share)} of the pods"


def measurements(metric: Metric) -> str:
    counts = {
        "successful": metric.successful,
        "failed": metric.failed,
        "inconclusive": metric.inconclusive,
        "in error": metric.errors,
    }
    told = ", ".join(f"{number} {word}" for word, number in counts.items() if number)
    limit = f" (failureLimit {metric.failure_limit})" if metric.failed else ""
    return f"{metric.name}: {metric.phase}, {told or 'nothing measured'}{limit}"


def _glyph(index: int, reached: int) -> str:
    if index > reached:
        return "○"
    return "▶" if index == reached else "●"


def _bar(position: Position) -> str:
    share = min(max(float(position.share), 0), 100)
    # Some traffic must not look like none, nor most of it like all.
    filled = min(max(round(share * _BAR / 100), share > 0), _BAR - (share < 100))
    return "█" * filled + "░" * (_BAR - filled)
