"""The positions that a release can have, numbered alike for both strategies.

A canary's are its steps, and blue/green's are preview and promote. `end` comes after the last, and
`NOT_STARTED` before the first.
"""

from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from steppin.core.argo.rollout import Rollout
from steppin.core.argo.traffic import (
    ALL_TRAFFIC,
    NO_TRAFFIC,
    Pods,
    describe_step,
    furthest_back,
    pods_at,
    share_of,
    spell_percent,
    weight_at,
)
from steppin.core.pin.annotations import Pin
from steppin.core.pin.errors import PinError
from steppin.core.pin.limit import POINTS, PREVIEW, PROMOTE, START, Limit, resting_index
from steppin.core.pin.resolve import resolve, spell
from steppin.core.pin.syntax import parse_weight

NOT_STARTED = -1


@dataclass(frozen=True, slots=True)
class Position:
    index: int
    label: str
    share: Decimal
    """The new version's percentage of the traffic."""
    pods: Pods | None

    @property
    def traffic(self) -> str:
        return spell_percent(self.share)


def end_index(rollout: Rollout) -> int:
    return PROMOTE.step + 1 if rollout.blue_green else len(rollout.steps)


def pinned_index(rollout: Rollout, limit: Limit) -> int:
    return end_index(rollout) if limit.finishes else max(limit.step, NOT_STARTED)


def held_index(rollout: Rollout, limit: Limit) -> int:
    rests = rollout.canary and limit >= START
    return resting_index(rollout.steps, limit) if rests else pinned_index(rollout, limit)


def unpinned_index(rollout: Rollout, start: int = 0) -> int:
    """Where Argo stops of its own accord, for someone to promote."""
    if rollout.blue_green:
        waits = start <= PREVIEW.step and not rollout.blue_green.auto_promotion_enabled
        return PREVIEW.step if waits else end_index(rollout)
    pauses = (index for index, step in enumerate(rollout.steps) if step.is_open_pause)
    return next((index for index in pauses if index >= start), end_index(rollout))


def current_index(rollout: Rollout, *, old_pods_kept: bool) -> int:
    """Where the release is. The Rollout does not show whether blue/green is still at promote."""
    status, end = rollout.status, end_index(rollout)
    if status.abort or status.kept_down or not status.stable_rs:
        return NOT_STARTED
    if not status.in_flight:
        return PROMOTE.step if rollout.blue_green and old_pods_kept else end
    if rollout.blue_green:
        return PROMOTE.step if status.switched else PREVIEW.step
    return min(rollout.reached_index, end)


def current_share(rollout: Rollout) -> Decimal | None:
    """The traffic of the current version, by the router if there is one. None before any runs."""
    status, canary = rollout.status, rollout.canary
    if not status.in_flight:
        return ALL_TRAFFIC if status.stable_rs else None
    if canary is None:
        return ALL_TRAFFIC if status.switched else NO_TRAFFIC
    if canary.has_router:
        return share_of(canary, status.router_weight)
    return position_at(rollout, current_index(rollout, old_pods_kept=False), None).share


def current_pod_share(rollout: Rollout) -> Decimal | None:
    """With no router, the pods decide the traffic. None for any other Rollout."""
    canary, status = rollout.canary, rollout.status
    if canary is None or canary.has_router or not status.replicas:
        return None
    return Pods(status.updated_replicas, status.replicas - status.updated_replicas).share


def pod_share(rollout: Rollout, position: Position) -> Decimal | None:
    """As `current_pod_share`, at a position. None too if the number of pods is not known."""
    canary = rollout.canary
    return position.pods.share if canary and not canary.has_router and position.pods else None


def stall_on_the_way(rollout: Rollout, start: int, stop: int) -> tuple[int, str | None]:
    """Where a release at `start` comes to rest when pinned at `stop`, and why, if short of it."""
    if rollout.canary and NOT_STARTED < stop < start:
        return furthest_back(rollout.canary, start, stop)
    if rollout.blue_green and stop < start == PROMOTE.step:
        return start, "a pin cannot switch traffic back"
    return stop, None


def position_at(rollout: Rollout, index: int, replicas: int | None) -> Position:
    count, canary, blue_green = replicas or 0, rollout.canary, rollout.blue_green
    if index == NOT_STARTED:
        label, share, pods = "start", NO_TRAFFIC, Pods(0, count)
    elif index >= end_index(rollout):
        label, share, pods = "scaleDown" if blue_green else "end", ALL_TRAFFIC, Pods(count, 0)
    elif canary:
        label, pods = describe_step(canary, canary.steps[index]), pods_at(canary, count, index)
        # Argo sends nothing to a canary that has no pods.
        starved = canary.traffic_routing and replicas and not pods.new
        share = share_of(canary, 0 if starved else weight_at(canary, index))
    elif blue_green and index == PREVIEW.step:
        previews = blue_green.preview_replica_count
        label, share, pods = (
            "preview",
            NO_TRAFFIC,
            Pods(count if previews is None else previews, count),
        )
    else:
        label, share, pods = "promote", ALL_TRAFFIC, Pods(count, count)
    return Position(index, label, share, None if replicas is None else pods)


def all_positions(rollout: Rollout, replicas: int | None) -> list[Position]:
    return [position_at(rollout, index, replicas) for index in range(end_index(rollout) + 1)]


def next_pin(rollout: Rollout, pin: Pin, present: Limit | None, stops: Collection[str] = ()) -> str:
    """The pin for the next of the `stops`, or with none, for the next place of any kind.

    Raises `PinError` at the end.
    """
    if present and present.finishes:
        raise PinError(f"{rollout.title}: the pin is already at {pin.label}, and nothing is next.")
    after = NOT_STARTED if present is None else held_index(rollout, present)
    chosen = {index for each in stops for index in indexes_of(rollout, pin, each)}
    ahead = (
        text
        for index, text in _places(rollout, pin).items()
        if index > after and (index in chosen or not stops)
    )
    return next(ahead, "scaleDown" if rollout.blue_green else "end")


def indexes_of(rollout: Rollout, pin: Pin, stop: str) -> list[int]:
    """The positions that a weight, a step's name or a blue/green point names, if it has any."""
    if stop.lower() == "end":
        return [end_index(rollout)]
    if rollout.canary is None:
        return [pinned_index(rollout, POINTS[stop])] if stop in POINTS else []
    if stop in dict(pin.step_names):
        return [pinned_index(rollout, resolve(rollout, Pin(stop, step_names=pin.step_names)))]
    canary, share = rollout.canary, parse_weight(stop)
    weights = ((index, step.weight) for index, step in enumerate(canary.steps))
    return [i for i, weight in weights if weight is not None and share_of(canary, weight) == share]


def _places(rollout: Rollout, pin: Pin) -> dict[int, str]:
    """The pin for each weight, named step, `pause: {}` and blue/green point before the end."""
    if (canary := rollout.canary) is None:
        return {PREVIEW.step: "preview", PROMOTE.step: "promote"}
    names = {i: name for name, _ in pin.step_names for i in indexes_of(rollout, pin, name)}
    steps = canary.steps
    # With all the traffic moved and no step left, a hold would only cost one more commit.
    if steps and share_of(canary, steps[-1].weight or 0) == ALL_TRAFFIC:
        steps = steps[:-1]
    return {
        index: names.get(index) or spell(rollout, Limit(step=index))
        for index, step in enumerate(steps)
        if index in names or step.weight is not None or step.is_open_pause
    }
