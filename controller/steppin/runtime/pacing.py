"""Puts off what nobody is waiting for, so that a crowd of releases costs less for each."""

from collections import deque

from steppin.cluster.live import Unreadable
from steppin.core import keys
from steppin.core.argo.replicaset import ReplicaSet
from steppin.core.argo.rollout import Rollout
from steppin.core.pin.rolloutpin import RolloutPin
from steppin.kube.resources import Key

Watched = Rollout | Unreadable | RolloutPin | ReplicaSet

# One release makes about 20 such changes, so it is never slowed by itself.
_CHANGES_IN_A_CROWD, _CROWD_SECONDS = 40, 2.0
GATHER_SECONDS = 0.5

SHORTEST_REPORT_DELAY = 1.0
SECONDS_BETWEEN_REPORTS = 0.2


def is_urgent(old: Watched | None, new: Watched | None) -> bool:
    """A commit, a change of version, or a deadline for pods that a pin may have to keep."""
    return _urgent_parts(old) != _urgent_parts(new)


def _urgent_parts(obj: Watched | None) -> object:
    if obj is None or isinstance(obj, ReplicaSet):
        return obj and obj.deadline
    metadata = obj.metadata
    annotations = metadata.annotations | {keys.REVISION: ""}
    commit = metadata.uid, metadata.generation, metadata.deletion_timestamp, annotations
    if isinstance(obj, Rollout):
        return commit, obj.status.current_pod_hash, obj.status.stable_rs
    return commit


class Gathering:
    """A pass of Argo's changes several objects. In a crowd, they are judged together."""

    def __init__(self) -> None:
        self._latest: deque[float] = deque(maxlen=_CHANGES_IN_A_CROWD)

    def delay(self, clock: float) -> float:
        """For a change that has just arrived, and is not urgent."""
        self._latest.append(clock)
        full = len(self._latest) == _CHANGES_IN_A_CROWD
        return GATHER_SECONDS if full and clock - self._latest[0] < _CROWD_SECONDS else 0.0


class ReportTurns:
    """Mere progress is reported late, and most of it is overtaken by then.

    Each waits longer the more are waiting, so a fleet of any size makes a few such writes a second.
    """

    def __init__(self) -> None:
        self._due: dict[Key, float] = {}

    def wait(self, key: Key, clock: float) -> float:
        """The seconds left until this Rollout's turn."""
        delay = max(len(self._due) * SECONDS_BETWEEN_REPORTS, SHORTEST_REPORT_DELAY)
        return self._due.setdefault(key, clock + delay) - clock

    def leave(self, key: Key) -> None:
        self._due.pop(key, None)
