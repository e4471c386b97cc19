"""Where a release and its pin stand on the ladder of its steps. Pure."""

from steppin.core.reasons import Reason
from steppin.core.scene import Scene
from steppin.core.standing import STALE, Standing, confirmed, reported, unmet
from steppin.core.target import FROZEN
from steppin.repo.stops import NOT_STARTED, end_index, pinned_index

# Those of `core.standing` are released under this module's name too.
__all__ = ["STALE", "Standing", "confirmed", "pin_position", "position", "reported", "unmet"]


def position(scene: Scene, standing: Standing) -> int:
    """Numbered as in `steppin.repo.stops`."""
    rollout, status = scene.rollout, scene.rollout.status
    if status.abort or not status.stable_rs:
        return NOT_STARTED
    if rollout.blue_green is None:
        return (
            min(status.current_step_index, end_index(rollout))
            if status.in_flight
            else end_index(rollout)
        )
    if status.in_flight:
        return int(status.blue_green.active_selector == status.current_pod_hash)
    keeps_old_pods = standing.reason in (Reason.HELD, Reason.SCALING_DOWN, Reason.CANNOT_STEP_BACK)
    return end_index(rollout) - keeps_old_pods


def pin_position(scene: Scene) -> int | None:
    intent = scene.intent
    valid = intent.pin.is_set and intent.target != FROZEN
    return pinned_index(scene.rollout, intent.target) if valid else None
