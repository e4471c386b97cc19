"""Makes the step of an Argo Rollout a value in Git.

The names here are the public Python API. Each is imported on first use, so that a command loads
only what it needs. Any other name is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_API = {
    # A pin, and what it means for a Rollout.
    "Limit": "core.pin.limit",
    "Pin": "core.pin.annotations",
    "PinError": "core.pin.errors",
    "PinSpec": "core.pin.rolloutpin",
    "Rollout": "core.argo.rollout",
    "RolloutPin": "core.pin.rolloutpin",
    "RolloutPinStatus": "core.pin.rolloutpin",
    "resolve": "core.pin.resolve",
    "validate": "core.pin.resolve",
    # What the controller makes of the objects in a cluster.
    "Decision": "core.decide.phases",
    "Observed": "core.decide.observed",
    "Reason": "core.pin.reasons",
    "ReplicaSet": "core.argo.replicaset",
    "State": "core.pin.reasons",
    "Verdict": "core.decide.actions",
    "Workload": "core.argo.replicaset",
    "decide": "core.decide.phases",
    # The words in the output of `check` and `plan`.
    "ChangeKind": "repo.release.change",
    "Code": "repo.findings",
    "Severity": "repo.findings",
}

if TYPE_CHECKING:
    from steppin.core.argo.replicaset import ReplicaSet as ReplicaSet
    from steppin.core.argo.replicaset import Workload as Workload
    from steppin.core.argo.rollout import Rollout as Rollout
    from steppin.core.decide.actions import Verdict as Verdict
    from steppin.core.decide.observed import Observed as Observed
    from steppin.core.decide.phases import Decision as Decision
    from steppin.core.decide.phases import decide as decide
    from steppin.core.pin.annotations import Pin as Pin
    from steppin.core.pin.errors import PinError as PinError
    from steppin.core.pin.limit import Limit as Limit
    from steppin.core.pin.reasons import Reason as Reason
    from steppin.core.pin.reasons import State as State
    from steppin.core.pin.resolve import resolve as resolve
    from steppin.core.pin.resolve import validate as validate
    from steppin.core.pin.rolloutpin import PinSpec as PinSpec
    from steppin.core.pin.rolloutpin import RolloutPin as RolloutPin
    from steppin.core.pin.rolloutpin import RolloutPinStatus as RolloutPinStatus
    from steppin.repo.findings import Code as Code
    from steppin.repo.findings import Severity as Severity
    from steppin.repo.release.change import ChangeKind as ChangeKind
else:
    __all__ = list(_API)

    def __getattr__(name: str) -> object:
        if name not in _API:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_API[name]}"), name)
