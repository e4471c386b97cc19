"""Whether `firstWeight`, `soak` and `after` are met, and if not, when they will be. Pure."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from math import ceil

from steppin.core.argo.traffic import NO_TRAFFIC, spell_duration, spell_percent
from steppin.core.model import timestamp
from steppin.core.pin.positions import held_index, position_at, unpinned_index
from steppin.core.pin.resolve import resolve
from steppin.core.pin.rolloutpin import Outcome
from steppin.repo.findings import Code
from steppin.repo.policy.rules import Rule
from steppin.repo.release.change import Change
from steppin.repo.release.images import Image
from steppin.repo.release.live import LiveState, runs
from steppin.repo.targets.desired import DesiredRollout


@dataclass(frozen=True, slots=True)
class Ruling:
    rule: Rule
    code: Code
    met: bool
    text: str
    until: datetime | None = None
    is_blind: bool = False
    """It is not met for want of a cluster's answer."""

    @property
    def refusal(self) -> str:
        return f"{self.text} This is {self.rule.title}."


@dataclass(frozen=True, slots=True)
class Clock:
    since: datetime | None
    now: datetime
    basis: str
    """Whose clock it is, as a phrase round `{}` for the time."""


def first_weight(rule: Rule, change: Change) -> Ruling | None:
    if rule.first_weight is None or change.stop is None:
        return None
    share, limit = change.peak, spell_percent(rule.first_weight)
    if share <= rule.first_weight:
        return Ruling(rule, Code.FIRST_WEIGHT, True, f"firstWeight {limit} is kept.")
    text = f"firstWeight is {limit}, and the new version goes to {spell_percent(share)}."
    return Ruling(rule, Code.FIRST_WEIGHT, False, text)


def standing_pin(rule: Rule, before: DesiredRollout | None, after: DesiredRollout) -> Ruling | None:
    """Refuses a standing pin above firstWeight, since a bot's commit may go unplanned."""
    share, was = _next_version_gets(after), _next_version_gets(before) if before else NO_TRAFFIC
    if rule.first_weight is None or share <= max(rule.first_weight, was):
        return None
    pin = after.standing_pin
    under = f"under the standing pin {pin.label}" if pin.is_set else "with no pin"
    text = (
        f"firstWeight is {spell_percent(rule.first_weight)}, and {under} the next version would "
        f"go to {spell_percent(share)}."
    )
    return Ruling(rule, Code.FIRST_WEIGHT, False, text)


def _next_version_gets(desired: DesiredRollout) -> Decimal:
    """The most traffic that it has on the way, with no approval."""
    rollout, pin = desired.rollout, desired.standing_pin
    if pin.for_images is not None:
        return NO_TRAFFIC
    stop = held_index(rollout, resolve(rollout, pin)) if pin.is_set else unpinned_index(rollout)
    return max(position_at(rollout, index, None).share for index in range(stop + 1))


def soak(rule: Rule, clock: Clock) -> Ruling:
    length = spell_duration(ceil(rule.soak or 0))
    if clock.since is None:
        text = f"soak is {length}, and the history does not say when this pin was committed."
        return Ruling(rule, Code.SOAK, False, text)
    basis = clock.basis.format(timestamp(clock.since))
    until = clock.since + timedelta(seconds=rule.soak or 0)
    if clock.now >= until:
        return Ruling(rule, Code.SOAK, True, f"soak {length} is over: {basis}.")
    text = f"soak is {length}, so this passes at {timestamp(until)}: it is {basis}."
    return Ruling(rule, Code.SOAK, False, text, until)


def soak_without_a_base(rule: Rule, problem: str) -> Ruling:
    text = (
        f"soak cannot be judged, since {problem.rstrip('.')}. "
        "Merge this with the pin at its first weight, and raise it afterwards."
    )
    return Ruling(rule, Code.SOAK, False, text)


def after(rule: Rule, name: str, obstacles: Sequence[str], earlier: int, live: bool) -> Ruling:
    """Judges `after`, given the size of the `earlier` wave and its unfinished targets."""
    wave = f"after {rule.after}"
    if not earlier:
        text = f"{wave} can never pass: no target with those labels has {name}."
        return Ruling(rule, Code.AFTER, False, text)
    if not obstacles:
        basis = "the cluster's record" if live else "Git, which cannot see an abort"
        return Ruling(rule, Code.AFTER, True, f"{wave}: these images finished there, by {basis}.")
    shown = "; ".join(obstacles[:3]) + f"; and {len(obstacles) - 3} more" * bool(obstacles[3:])
    text = f"{wave} passes once this version has finished there: {shown}."
    return Ruling(rule, Code.AFTER, False, text)


def images_in_common(images: Sequence[str], peer: DesiredRollout) -> Sequence[str]:
    """The images that must finish in an earlier wave. A sidecar that it lacks cannot."""
    names = {Image.of(each).name for each in peer.images}
    return [e for number, e in enumerate(images) if number == 0 or Image.of(e).name in names]


def finished_in_cluster(images: Collection[str], state: LiveState) -> bool:
    done = [each.images for each in state.releases if each.outcome is Outcome.COMPLETED]
    if not (state.in_flight and state.images == state.stable_images):
        done.append(state.stable_images)
    return any(runs(each, images) for each in done)
