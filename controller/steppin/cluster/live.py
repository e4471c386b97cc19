"""Reads a Rollout and its objects straight from the API server, past any cache."""

from dataclasses import dataclass

from steppin.cluster.objects import Unreadable, companion_spec, read_pin, read_rollout
from steppin.cluster.resources import ANALYSIS_RUNS, ROLLOUT_PINS, ROLLOUTS, WORKLOADS
from steppin.core import keys
from steppin.core.argo.analysis_run import Metric, metrics_of
from steppin.core.argo.replicaset import ReplicaSet, Workload
from steppin.core.argo.rollout import Rollout
from steppin.core.decide.observed import Observed
from steppin.core.model import Json
from steppin.core.pin.rolloutpin import RolloutPin, RolloutPinStatus, record_in
from steppin.kube.client import Client
from steppin.kube.resources import REPLICA_SETS


@dataclass(frozen=True)
class LiveRollout:
    observed: Observed | Unreadable | None
    """None if there is no such Rollout."""
    pin: RolloutPin | None

    @property
    def record(self) -> RolloutPinStatus:
        return record_in(self.pin)


async def read(client: Client, namespace: str, name: str) -> LiveRollout:
    pin = await find_pin(client, namespace, name)
    obj = await client.find(ROLLOUTS, namespace, name)
    if obj is None:
        return LiveRollout(None, pin)
    rollout = read_rollout(obj)
    if isinstance(rollout, Unreadable):
        return LiveRollout(rollout, pin)
    return LiveRollout(await observe(client, obj, rollout, pin), pin)


async def observe(client: Client, obj: Json, rollout: Rollout, pin: RolloutPin | None) -> Observed:
    """`obj` is the whole object that `rollout` was read from."""
    metadata = rollout.metadata
    listed = await client.list(REPLICA_SETS, metadata.namespace, label_selector=_selector(obj))
    owned = (each for each in map(ReplicaSet.of, listed) if each)
    replica_sets = tuple(each for each in owned if each.rollout_uid == metadata.uid)
    return Observed(
        rollout, companion_spec(pin), replica_sets, await find_workload(client, rollout)
    )


async def find_metrics(client: Client, observed: Observed) -> list[Metric]:
    """Those of the analyses of the present release."""
    metadata, new = observed.rollout.metadata, observed.new
    if new is None:
        return []
    selector = f"{keys.POD_HASH_LABEL}={new.pod_hash}"
    runs = await client.list(ANALYSIS_RUNS, metadata.namespace, label_selector=selector)
    return metrics_of(runs, metadata.uid, new.revision)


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
