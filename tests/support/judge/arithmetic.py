"""What a place in a strategy is worth, in traffic and in pods, by Argo's own sums.

They are in its `utils/replicaset/canary.go`.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

from tests.support.judge.commits import DOWN, POINTS


@dataclass(frozen=True)
class Allowance:
    share: Fraction
    routed: bool = True
    """Whether the pods follow the sums for `trafficRouting`, which leave the stable ones alone."""
    surges: bool = True
    fewest_pods: int = 0
    scale_share: Fraction | None = None
    scale_pods: int | None = None

    def new_pods(self, replicas):
        if not self.routed:
            return _split(replicas, self.share, self.surges)[0]
        if self.scale_pods is not None:
            return self.scale_pods
        pods = math.ceil(replicas * (self.share if self.scale_share is None else self.scale_share))
        return pods and max(pods, self.fewest_pods)

    def stable_pods(self, replicas):
        if self.routed:
            return math.ceil(replicas * (1 - self.share))
        return _split(replicas, self.share, self.surges)[1]


EVERYTHING = Allowance(Fraction(1))
NOTHING = Allowance(Fraction(0), scale_pods=0)
_PREVIEW = Allowance(Fraction(0), scale_share=Fraction(1))


def steps_of(strategy):
    return strategy.get("canary", {}).get("steps", [])


def max_weight(strategy):
    return strategy.get("canary", {}).get("trafficRouting", {}).get("maxTrafficWeight", 100)


def allowance_at(strategy, place):
    """`place` is a step index, or a blue/green point."""
    if place == DOWN:
        return NOTHING
    if "blueGreen" in strategy:
        return EVERYTHING if place >= POINTS["promote"] else _PREVIEW
    canary, steps, whole = strategy["canary"], steps_of(strategy), max_weight(strategy)
    if place >= len(steps):
        return EVERYTHING

    def latest(kind, default):
        return next((step[kind] for step in steps[place::-1] if kind in step), default)

    scale = latest("setCanaryScale", {})
    return Allowance(
        Fraction(latest("setWeight", 0), whole),
        routed="trafficRouting" in canary,
        surges=canary.get("maxSurge") not in (0, "0%"),
        fewest_pods=canary.get("minPodsPerReplicaSet", 0),
        scale_share=Fraction(scale["weight"], whole) if "weight" in scale else None,
        scale_pods=scale.get("replicas"),
    )


def _split(replicas, share, surges):
    """The new and the stable pods that come nearest to the share, with one to spare if it helps."""
    if not replicas:
        return 0, 0
    up, down = math.ceil(replicas * share), math.floor(replicas * share)
    may_be_empty = share in (0, 1) or (replicas == 1 and not surges)
    options = []
    for total in (replicas, replicas + 1) if surges else (replicas,):
        if up < total or may_be_empty:
            options.append((up, total))
        if total * share % 1 != Fraction(1, 2) and (down or may_be_empty):
            options.append((down, total))
    # In floating point, as Argo has it, since that decides ties.
    new, total = min(
        options,
        key=lambda option: abs(option[0] * 100 / option[1] - float(share * 100)),
        default=(0, replicas),
    )
    return new, total - new
