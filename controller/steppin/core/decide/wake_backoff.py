"""When to wake Argo, which misses a write that comes right after one of its own."""

from dataclasses import dataclass

from steppin.core.decide.actions import Verdict
from steppin.core.decide.observed import Observed
from steppin.core.model import Json

FIRST_WAIT_SECONDS = 1.5
LONGEST_WAIT_SECONDS = 300.0


@dataclass(frozen=True, slots=True)
class Wait:
    """One state in which Argo owes a write. Times are seconds on any monotonic clock."""

    state: int
    since: float
    wakes: int = 0

    @property
    def due(self) -> float:
        return self.since + min(
            FIRST_WAIT_SECONDS * 2.0 ** min(self.wakes, 16), LONGEST_WAIT_SECONDS
        )

    def woken(self, clock: float) -> "Wait":
        return Wait(self.state, clock, self.wakes + 1)


def waiting(
    earlier: Wait | None, observed: Observed, verdict: Verdict, clock: float
) -> Wait | None:
    """The backoff starts again when anything real changes. Argo restoring its message is not."""
    if not verdict.awaits_argo:
        return None
    rollout = observed.rollout
    pods = tuple((each.wanted, each.available) for each in observed.replica_sets)
    state = hash((rollout.metadata.generation, rollout.status, observed.intent, pods))
    return earlier if earlier is not None and earlier.state == state else Wait(state, clock)


def wake_patch(resource_version: str) -> Json:
    """Any change makes an event. Argo rewrites the message on every pass, so this one is free."""
    return {"message": f"steppin is waiting for Argo Rollouts to act on version {resource_version}"}
