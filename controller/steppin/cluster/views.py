"""Reads releases from the cluster, once or again and again."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import UTC, datetime

from steppin.cluster.live import find_metrics, find_workload, read
from steppin.cluster.liveness import LivenessCheck
from steppin.cluster.objects import Unreadable, companion_spec, read_pin, read_rollout
from steppin.cluster.resources import ANALYSIS_RUNS, ROLLOUT_PINS, ROLLOUTS
from steppin.cluster.status import View
from steppin.core import keys
from steppin.core.argo.analysis_run import metrics_of
from steppin.core.argo.replicaset import ReplicaSet
from steppin.core.decide.observed import Observed
from steppin.core.decide.readiness import Readiness, confirmed, reported
from steppin.core.model import Json
from steppin.core.pin.reasons import Reason, State
from steppin.core.pin.rolloutpin import record_in
from steppin.kube.client import Client
from steppin.kube.errors import Denied
from steppin.kube.resources import REPLICA_SETS, key_of


class UnreadableRollout(Exception):
    """The cluster has the Rollout, and it does not fit steppin's model."""


async def view_one(client: Client, namespace: str, name: str) -> View | None:
    live = await read(client, namespace, name)
    if isinstance(live.observed, Unreadable):
        raise UnreadableRollout(live.observed.problem)
    if live.observed is None:
        return None
    return View(live.observed, live.record, confirmed(live.observed, live.pin, datetime.now(UTC)))


async def with_analyses(client: Client, view: View) -> View:
    try:
        return replace(view, metrics=await find_metrics(client, view.observed))
    except Denied:
        return replace(view, metrics=None)


async def with_liveness(check: LivenessCheck, view: View) -> View:
    """Adds whether steppin answers, since a status stays Ready when steppin has gone."""
    metadata = view.observed.rollout.metadata
    if not view.observed.intent.pin.is_set:
        return view
    liveness = await check.of((metadata.namespace, metadata.name))
    readiness = view.readiness
    if liveness.problem and readiness.state is not State.STALLED:
        readiness = Readiness(State.STALLED, Reason.GATE_UNAVAILABLE, liveness.problem)
    return replace(view, readiness=readiness, liveness=liveness)


async def view_all(
    client: Client, namespace: str | None, selector: str | None = None
) -> tuple[list[View], list[str]]:
    """The Rollouts, and what is wrong with any that cannot be read."""
    views, unreadable = await _listed(client, namespace, selector)
    return views, [each.problem for each in unreadable]


async def view_all_in_full(
    client: Client,
    namespace: str | None,
    selector: str | None = None,
    names: Collection[str] | None = None,
) -> tuple[list[View], list[Unreadable]]:
    """Each as `view_one` and `with_analyses` give it, from one list of each kind."""
    views, unreadable = await _listed(client, namespace, selector, names, confirm=True)
    try:
        runs = _by_owner(await client.list(ANALYSIS_RUNS, namespace) if views else ())
    except Denied:
        return [replace(each, metrics=None) for each in views], unreadable

    def with_metrics(view: View) -> View:
        uid, new = view.observed.rollout.metadata.uid, view.observed.new
        return replace(view, metrics=metrics_of(runs[uid], uid, new.revision) if new else ())

    return list(map(with_metrics, views)), unreadable


async def recorded_releases(
    client: Client, keys: Iterable[tuple[str | None, str | None]]
) -> list[Json]:
    """The releases in the RolloutPins of these namespaces and names. No name stands for all."""
    wanted = {(namespace or client.namespace, name) for namespace, name in keys}
    entries = []
    for namespace in sorted({namespace for namespace, _ in wanted}):
        for pin in map(read_pin, await client.list(ROLLOUT_PINS, namespace)):
            if {(namespace, name := pin.metadata.name), (namespace, None)} & wanted:
                releases = [each.model_dump(mode="json") for each in reversed(pin.status.history)]
                entries.append({"name": name, "namespace": namespace, "releases": releases})
    return entries


async def _listed(
    client: Client,
    namespace: str | None,
    selector: str | None,
    names: Collection[str] | None = None,
    *,
    confirm: bool = False,
) -> tuple[list[View], list[Unreadable]]:
    pins = {key_of(each): each for each in await client.list(ROLLOUT_PINS, namespace)}
    listed = await client.list(ROLLOUTS, namespace, label_selector=selector)
    listed = [each for each in listed if names is None or each["metadata"]["name"] in names]
    replica_sets = _by_owner(
        await client.list(REPLICA_SETS, namespace, label_selector=keys.POD_HASH_LABEL)
        if confirm and listed
        else ()
    )
    views, unreadable, now = [], [], datetime.now(UTC)
    for each in sorted(listed, key=key_of):
        rollout, stored = read_rollout(each), pins.get(key_of(each))
        pin = read_pin(stored) if stored else None
        if isinstance(rollout, Unreadable):
            unreadable.append(rollout)
            continue
        own = tuple(filter(None, map(ReplicaSet.of, replica_sets[rollout.metadata.uid])))
        observed = Observed(rollout, companion_spec(pin), own, await find_workload(client, rollout))
        readiness = confirmed(observed, pin, now) if confirm else reported(observed, pin)
        views.append(View(observed, record_in(pin), readiness))
    return views, unreadable


def _by_owner(objects: Iterable[Json]) -> dict[str, list[Json]]:
    found = defaultdict(list)
    for each in objects:
        for owner in each["metadata"].get("ownerReferences", ()):
            found[owner["uid"]].append(each)
    return found
