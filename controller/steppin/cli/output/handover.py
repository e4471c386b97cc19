"""What someone who takes over a release needs beside its state. Pure."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from steppin.core.argo.analysis_run import Metric
from steppin.core.decide.observed import Observed
from steppin.core.pin.limit import FROZEN
from steppin.core.pin.positions import (
    current_index,
    held_index,
    position_at,
    stall_on_the_way,
)


def after_suspension(observed: Observed) -> str:
    """What becomes of the traffic when `suspend` is removed."""
    rollout, limit = observed.rollout, observed.intent.limit
    if not rollout.status.in_flight or rollout.status.abort:
        return "traffic stays where it is"
    if not (observed.intent.pin.is_set or rollout.status.promote_full):
        return "no pin applies, so Argo goes on as it does now"
    if rollout.status.promote_full or limit.finishes:
        return "the release goes on to 100%"
    if limit == FROZEN:
        return "the pin is invalid, so the release stops where it is"
    now = current_index(rollout, old_pods_kept=False)
    rest, obstacle = stall_on_the_way(rollout, now, held_index(rollout, limit))
    before, after = (position_at(rollout, each, None).traffic for each in (now, rest))
    move = f"stays at {after}" if before == after else f"goes from {before} to {after}"
    return f"traffic {move}" + (f", and stalls: {obstacle}" if obstacle else "")


def analysis_lines(metrics: Sequence[Metric]) -> Iterator[str]:
    for each in metrics:
        counts = {
            "successful": each.successful,
            "failed": each.failed,
            "inconclusive": each.inconclusive,
            "in error": each.errors,
        }
        told = ", ".join(f"{number} {word}" for word, number in counts.items() if number)
        limit = f" (failureLimit {each.failure_limit})" if each.failed else ""
        yield f"{each.name}: {each.phase}, {told or 'nothing measured'}{limit}"


def seconds_since(moment: str, now: datetime) -> float:
    return max((now - datetime.fromisoformat(moment)).total_seconds(), 0)


def spell_age(seconds: float) -> str:
    """No seconds, so that a watch does not print again on each."""
    hours, minutes = divmod(int(seconds) // 60, 60)
    if hours >= 48:
        return f"{hours // 24}d"
    return f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else "<1m"
