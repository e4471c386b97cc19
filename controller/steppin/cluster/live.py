"""Reads a Rollout and its objects into models, from JSON or straight from the API server.

One that is malformed must never pass for one that is absent.
"""

from dataclasses import dataclass

from pydantic import ValidationError

from steppin.cluster.resources import ROLLOUT_PINS, WORKLOADS
from steppin.core import keys
from steppin.core.argo.replicaset import ReplicaSet, Workload
from steppin.core.argo.rollout import Metadata, Rollout
from steppin.core.decide.observed import Observed
from steppin.core.model import Json, first_problem
from steppin.core.pin.rolloutpin import PinSpec, RolloutPin
from steppin.kube.client import Client
from steppin.kube.resources import REPLICA_SETS


@dataclass(frozen=True, slots=True)
class Unreadable:
    metadata: Metadata
    problem: str


def read_rollout(obj: Json) -> Rollout | Unreadable:
    try:
        return Rollout.model_validate(obj)
    except ValidationError as error:
        metadata = Metadata.model_validate(obj["metadata"])
        title = Rollout(metadata=metadata).title
        return Unreadable(metadata, f"{title} cannot be read: {first_problem(error)}.")


def read_pin(obj: Json) -> RolloutPin:
    """The API server vouches for the spec. The status may be a later release's, or edited."""
    try:
        return RolloutPin.model_validate(obj)
    except ValidationError:
        return RolloutPin.model_validate(obj | {"status": {}})


def companion_spec(pin: RolloutPin | None) -> PinSpec | None:
    """A pruned object can linger, behind a finalizer."""
    return None if pin is None or pin.metadata.deletion_timestamp else pin.spec


async def observe(client: Client, obj: Json, rollout: Rollout, pin: RolloutPin | None) -> Observed:
    """`obj` is the whole object that `rollout` was read from."""
    metadata = rollout.metadata
    listed = await client.list(REPLICA_SETS, metadata.namespace, label_selector=_selector(obj))
    owned = (each for each in map(ReplicaSet.of, listed) if each)
    replica_sets = tuple(each for each in owned if each.rollout_uid == metadata.uid)
    return Observed(
        rollout, companion_spec(pin), replica_sets, await find_workload(client, rollout)
    )


async def find_pin(client: Client, namespace: str, name: str) -> RolloutPin | None:
    obj = await client.find(ROLLOUT_PINS, namespace, name)
    return None if obj is None else read_pin(obj)


async def find_workload(client: Client, rollout: Rollout) -> Workload | None:
    reference = rollout.spec.workload_ref
    if reference is None or reference.kind not in WORKLOADS or not reference.name:
        return None
    obj = await client.find(WORKLOADS[reference.kind], rollout.metadata.namespace, reference.name)
    return None if obj is None else Workload.of(obj)


def _selector(rollout: Json) -> str:
    labels = (rollout.get("spec", {}).get("selector") or {}).get("matchLabels") or {}
    return ",".join([keys.POD_HASH_LABEL, *(f"{key}={value}" for key, value in labels.items())])
