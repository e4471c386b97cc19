"""Narrow copies of the Rollouts, RolloutPins, ReplicaSets and workloads in the cluster."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Generic, TypeVar

from steppin.cluster.live import Unreadable, companion_spec, read_pin, read_rollout
from steppin.cluster.resources import ROLLOUT_PINS, ROLLOUTS, WORKLOADS
from steppin.core import keys
from steppin.core.argo.replicaset import ReplicaSet, Workload
from steppin.core.argo.rollout import Rollout
from steppin.core.decide.observed import Observed
from steppin.core.pin.rolloutpin import RolloutPin, RolloutPinStatus
from steppin.kube.client import Client
from steppin.kube.resources import REPLICA_SETS, Json, Key, Resource, key_of
from steppin.kube.watch import Informer
from steppin.runtime.pacing import Watched, is_urgent

T = TypeVar("T")


class Cache(Generic[T]):
    """One kind of object, in the whole cluster or in chosen namespaces.

    An `optional` kind is empty while the cluster lacks it, or steppin the right to watch it.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        namespaces: Sequence[str],
        parse: Callable[[Json], T | None],
        on_change: Callable[[Key, T | None, T | None], None],
        label_selector: str | None = None,
        *,
        optional: bool = False,
        on_availability: Callable[[], None] = lambda: None,
    ) -> None:
        scopes: Sequence[str | None] = namespaces or [None]
        self._informers = {
            scope: Informer(
                client,
                resource,
                parse,
                on_change,
                namespace=scope,
                label_selector=label_selector,
                optional=optional,
                on_availability=on_availability,
            )
            for scope in scopes
        }

    @property
    def synced(self) -> bool:
        return all(informer.synced.is_set() for informer in self._informers.values())

    def is_available(self, namespace: str) -> bool:
        informer = self._informer((namespace, ""))
        return informer is not None and informer.available

    async def wait_until_synced(self) -> None:
        for informer in self._informers.values():
            await informer.synced.wait()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for informer in self._informers.values():
                tasks.create_task(informer.run())

    def get(self, key: Key) -> T | None:
        informer = self._informer(key)
        return informer.get(key) if informer else None

    def items(self) -> Iterator[tuple[Key, T]]:
        for informer in self._informers.values():
            yield from informer.items.items()

    def remember(self, obj: Json) -> None:
        if informer := self._informer(key_of(obj)):
            informer.remember(obj)

    def _informer(self, key: Key) -> Informer[T] | None:
        return self._informers.get(None) or self._informers.get(key[0])


class Caches:
    """Calls `changed` with a Rollout's key whenever anything that `decide` reads changes.

    If it is given, `progressed` is called instead for a change that is not urgent.
    """

    def __init__(
        self,
        client: Client,
        namespaces: Sequence[str],
        changed: Callable[[Key], None],
        progressed: Callable[[Key], None] | None = None,
    ) -> None:
        self._changed = changed
        self._progressed = progressed or changed
        self.rollouts: Cache[Rollout | Unreadable] = Cache(
            client, ROLLOUTS, namespaces, read_rollout, self._rollout_changed
        )
        self.pins = Cache(client, ROLLOUT_PINS, namespaces, read_pin, self._pin_changed)
        self.replica_sets = Cache(
            client,
            REPLICA_SETS,
            namespaces,
            ReplicaSet.of,
            self._replica_set_changed,
            label_selector=keys.POD_HASH_LABEL,
        )
        self._workloads = {
            kind: Cache(
                client, resource, namespaces, Workload.of, partial(self._workload_changed, kind)
            )
            for kind, resource in WORKLOADS.items()
        }
        # Most clusters have many Deployments and no workloadRef, so each kind waits for a first.
        self._referenced = {kind: asyncio.Event() for kind in WORKLOADS}
        self._referrers: dict[tuple[str, Key], set[Key]] = defaultdict(set)
        self._owned: dict[Key, set[str]] = defaultdict(set)
        self.pruned: dict[Key, RolloutPinStatus] = {}
        """The status of each deleted RolloutPin, until it has been stored again."""
        self.emptied: dict[Key, str] = {}
        """For `Observed.emptied`, until the reconciler has dealt with it."""

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for cache in (self.rollouts, self.pins, self.replica_sets):
                tasks.create_task(cache.run())
            for kind in WORKLOADS:
                tasks.create_task(self._run_once_referenced(kind))

    async def wait_until_synced(self) -> None:
        for cache in (self.rollouts, self.pins, self.replica_sets):
            await cache.wait_until_synced()

    def observe(self, rollout: Rollout, pin: RolloutPin | None) -> Observed:
        replica_sets, workload = self.replica_sets_of(rollout), self.workload_of(rollout)
        metadata = pin.metadata if pin else None
        return Observed(
            rollout, companion_spec(pin), replica_sets, workload, companion_metadata=metadata
        )

    def replica_sets_of(self, rollout: Rollout) -> tuple[ReplicaSet, ...]:
        namespace, name = rollout.metadata.namespace, rollout.metadata.name
        names = sorted(self._owned.get((namespace, name), ()))
        found = (self.replica_sets.get((namespace, each)) for each in names)
        return tuple(each for each in found if each and each.rollout_uid == rollout.metadata.uid)

    def user_of(self, service: Key) -> Key | None:
        """The Rollout whose traffic goes through this Service. Services are seldom made."""
        namespace, name = service
        rollouts = ((key, each) for key, each in self.rollouts.items() if key[0] == namespace)
        return next(
            (k for k, r in rollouts if isinstance(r, Rollout) and r.routes_through(name)), None
        )

    def knows_workload_of(self, rollout: Rollout) -> bool:
        reference = _reference(rollout)
        return reference is None or self._workloads[reference[0]].synced

    def workload_of(self, rollout: Rollout) -> Workload | None:
        reference = _reference(rollout)
        return self._workloads[reference[0]].get(reference[1]) if reference else None

    async def _run_once_referenced(self, kind: str) -> None:
        await self._referenced[kind].wait()
        await self._workloads[kind].run()

    def _rollout_changed(
        self, key: Key, old: Rollout | Unreadable | None, new: Rollout | Unreadable | None
    ) -> None:
        if reference := _reference(old):
            _discard(self._referrers, reference, key)
        if reference := _reference(new):
            self._referrers[reference].add(key)
            self._referenced[reference[0]].set()
        if new is None:
            self.pruned.pop(key, None)
            self.emptied.pop(key, None)
        self._announce(key, old, new)

    def _pin_changed(self, key: Key, old: RolloutPin | None, new: RolloutPin | None) -> None:
        if new is not None and new.status.rollout_uid:
            self.pruned.pop(key, None)
        elif old is not None and old.status.rollout_uid and self.rollouts.get(key):
            self.pruned[key] = old.status
        self._announce(key, old, new)

    def _announce(self, key: Key, old: Watched | None, new: Watched | None) -> None:
        (self._changed if is_urgent(old, new) else self._progressed)(key)

    def _replica_set_changed(
        self, key: Key, old: ReplicaSet | None, new: ReplicaSet | None
    ) -> None:
        namespace, name = key
        if old is not None:
            _discard(self._owned, (namespace, old.rollout), name)
        if new is not None:
            self._owned[namespace, new.rollout].add(name)
        if old and new and old.available and new.wanted and not new.available:
            self.emptied[namespace, new.rollout] = new.pod_hash
        for rollout in {each.rollout for each in (old, new) if each}:
            self._announce((namespace, rollout), old, new)

    def _workload_changed(
        self, kind: str, key: Key, old: Workload | None, new: Workload | None
    ) -> None:
        if old != new:
            for rollout in self._referrers.get((kind, key), ()):
                self._changed(rollout)


def _reference(rollout: Rollout | Unreadable | None) -> tuple[str, Key] | None:
    if not isinstance(rollout, Rollout):
        return None
    reference = rollout.spec.workload_ref
    if reference is None or reference.kind not in WORKLOADS:
        return None
    return reference.kind, (rollout.metadata.namespace, reference.name)


K = TypeVar("K")


def _discard(index: dict[K, set[T]], key: K, member: T) -> None:
    index[key].discard(member)
    if not index[key]:
        del index[key]
