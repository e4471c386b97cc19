"""Draws a release's steps as lines of plain text. Pure."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from steppin.cli.output.text import table
from steppin.core.argo.rollout import Rollout
from steppin.core.argo.traffic import Pods, spell_percent
from steppin.core.pin.positions import Position, all_positions, end_index

_BAR = 10


def release_ladder(
    rollout: Rollout, at: int | None, pin: int | None, label: str = "", width: int | None = None
) -> list[str]:
    """`at` and `pin` are step indexes, with the count of steps for the end: see `positions`."""
    notes = {} if at is None else {at: "now"}
    if pin is not None:
        notes[pin] = ", ".join(filter(None, (notes.get(pin), f"pin {label}".strip())))
    lines = draw(rollout, rollout.spec.replicas, at, notes)
    too_wide = width is not None and max(map(len, lines)) + 2 > width
    return draw(rollout, None, at, notes, label_width=28) if too_wide else lines


def draw(
    rollout: Rollout,
    replicas: int | None,
    reached: int | None,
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


def in_one_line(stops: Sequence[Position], at: int | None, pin: int | None) -> str:
    """Such as `●●▶○|○○`, where the bar follows the pinned step."""
    return "".join(_glyph(position.index, at) + "|" * (position.index == pin) for position in stops)


def spell_pods(pods: Pods, new: str = "new", old: str = "old") -> str:
    return f"{pods.new} {new}, {pods.old} {old}"


def of_the_pods(pod_share: Decimal | None, weight: Decimal | None) -> str:
    """To follow a weight that, with no router, whole pods do not meet."""
    if pod_share is None or pod_share == weight:
        return ""
    return f", which has {spell_percent(pod_share)} of the pods"


def _glyph(index: int, reached: int | None) -> str:
    if reached is None or index > reached:
        return "○"
    return "▶" if index == reached else "●"


def _bar(position: Position) -> str:
    share = min(max(float(position.share), 0), 100)
    # Some traffic must not look like none, nor most of it like all.
    filled = min(max(round(share * _BAR / 100), share > 0), _BAR - (share < 100))
    return "█" * filled + "░" * (_BAR - filled)
