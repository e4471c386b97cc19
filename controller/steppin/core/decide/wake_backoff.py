"""When to wake Argo, which misses a write that comes right after one of its own."""

from dataclasses import dataclass, replace

from steppin.core.decide.actions import Verdict
from steppin.core.decide.observed import Observed
from steppin.core.model import Json

FIRST_WAIT_SECONDS = 1.5
LONGEST_WAIT_SECONDS = 300.0
# Argo's own account of a change follows its write of the router within this.
_ROUTER_SECONDS = 0.2
_UNVERIFIED_SECONDS = 60.0


@dataclass(frozen=True, slots=True)
class Wait:
    """One state in which Argo owes a write. Times are seconds on any monotonic clock."""

    state: int
    since: float
    wakes: int = 0
    first: float = FIRST_WAIT_SECONDS
    longest: float = LONGEST_WAIT_SECONDS

    @property
    def due(self) -> float:
        return self.since + min(self.first * 2.0 ** min(self.wakes, 16), self.longest)

    @property
    def is_urgent(self) -> bool:
        return self.first == _ROUTER_SECONDS and not self.wakes

    @property
    def went_unanswered(self) -> bool:
        return self.first == FIRST_WAIT_SECONDS and self.wakes > 0

    def woken(self, clock: float) -> "Wait":
        return replace(self, since=clock, wakes=self.wakes + 1)


def waiting(
    earlier: Wait | None, observed: Observed, verdict: Verdict, clock: float
) -> Wait | None:
    """The backoff starts again when anything real changes. Argo restoring its message is not."""
    if verdict.overwritten:
        first, longest = _ROUTER_SECONDS, LONGEST_WAIT_SECONDS
    elif verdict.awaits_argo:
        first, longest = FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS
    elif verdict.unverified:
        first = longest = _UNVERIFIED_SECONDS
    else:
        return None
    rollout, routers = observed.rollout, tuple((observed.routing.objects or {}).values())
    pods = tuple((each.wanted, each.available) for each in observed.replica_sets)
    state = hash(
        (rollout.metadata.generation, rollout.status, observed.intent, pods, routers, first)
    )
    unchanged = earlier is not None and earlier.state == state
    return earlier if unchanged else Wait(state, clock, 0, first, longest)


def wake_patch(resource_version: str) -> Json:
    """Any change makes an event. Argo rewrites the message on every pass, so this one is free."""
    return {"message": f"steppin is waiting for Argo Rollouts to act on version {resource_version}"}
