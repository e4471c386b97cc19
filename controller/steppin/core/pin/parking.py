"""Parking: a release rests on the step after its pin, and that step does not start.

Argo then counts the pinned step as complete, and keeps its weight as it does on a `pause: {}`.
"""

from datetime import datetime

from steppin.core import keys
from steppin.core.argo.rollout import Canary, Status
from steppin.core.argo.steps import Step, parks_after
from steppin.core.model import Json, timestamp
from steppin.core.pin.limit import START, Limit, resting_index


def parking_index(steps: tuple[Step, ...], limit: Limit) -> int | None:
    parks = not limit.finishes and limit >= START and parks_after(steps, limit.step)
    return limit.step + 1 if parks else None


def parking_pauses(before: Status, now: datetime) -> list[Json]:
    """Any pause keeps an analysis or a plugin from starting, and the second one stops a timer.

    It is there on all three, to tell a step that has not started from one that is held at its end.
    """
    held = before.pause(keys.STEP_PINNED)
    return [
        {"reason": keys.STEP_PINNED, "startTime": timestamp(held.start_time if held else now)},
        {"reason": keys.CANARY_PAUSE, "startTime": keys.NEVER},
    ]


def is_gated(steps: tuple[Step, ...], limit: Limit) -> bool:
    """Whether the hold has no step to rest on, so that Argo takes the pinned one for unfinished."""
    if limit.finishes or limit < START or parks_after(steps, limit.step):
        return False
    return not steps[resting_index(steps, limit)].is_open_pause


def delays_analysis(canary: Canary, limit: Limit) -> bool:
    """Whether a background analysis that is due once the pinned step is done waits for the hold."""
    due = canary.analysis.starting_step if canary.analysis and canary.analysis.templates else None
    return is_gated(canary.steps, limit) and due == limit.step + 1
