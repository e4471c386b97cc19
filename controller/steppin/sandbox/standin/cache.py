"""The stand-in's copy of the cluster, and which Rollout or Experiment each change concerns."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from steppin.kube.client import Client
from steppin.kube.resources import (
    DEPLOYMENTS,
    INGRESSES,
    REPLICA_SETS,
    SERVICES,
    Json,
    Key,
    Resource,
    key_of,
)
from steppin.kube.watch import Informer
from steppin.sandbox import kinds
from steppin.sandbox.standin.attention import notices
from steppin.sandbox.standin.objects import Objects, controller_of
from steppin.sandbox.standin.references import Reference

_WATCHED = (
    *(kinds.ROLLOUTS, kinds.EXPERIMENTS, kinds.ANALYSIS_RUNS),
    *(kinds.ANALYSIS_TEMPLATES, kinds.CLUSTER_ANALYSIS_TEMPLATES),
    *(kinds.VIRTUAL_SERVICES, kinds.DESTINATION_RULES, kinds.TRAEFIK_SERVICES),
    *(REPLICA_SETS, DEPLOYMENTS, SERVICES, INGRESSES),
)
_OWNERS = {resource.kind: resource for resource in (kinds.ROLLOUTS, kinds.EXPERIMENTS)}


class Address(NamedTuple):
    resource: Resource
    namespace: str
    name: str


class Cache:
    def __init__(
        self, client: Client, on_change: Callable[[Address, Json | None, Json | None], None]
    ) -> None:
        self.informers = {
            resource: Informer(client, resource, _slim, partial(self._changed, resource))
            for resource in _WATCHED
        }
        self._on_change = on_change
        # By the owner's name and not its uid, so that a pass also sees a namesake's leftovers.
        self._children: defaultdict[Address, set[Address]] = defaultdict(set)
        self._readers: defaultdict[Address, set[Address]] = defaultdict(set)
        self._waiting: defaultdict[Address, set[Address]] = defaultdict(set)

    def get(self, address: Address) -> Json | None:
        return self.informers[address.resource].get((address.namespace, address.name))

    def remember(self, resource: Resource, written: Json) -> None:
        self.informers[resource].remember(written)
        if owner := _owner(written):
            self._children[owner].add(Address(resource, *key_of(written)))

    def objects_for(self, reader: Address, references: Iterable[Reference]) -> Objects:
        """The reader's children and the objects it names, whose changes now concern it."""
        named = [
            Address(resource, reader.namespace if resource.namespaced else "", name)
            for resource, name in references
        ]
        for address in named:
            self._readers[address].add(reader)
            if not self.get(address):
                self._waiting[address].add(reader)
        objects: defaultdict[Resource, dict[str, Json]] = defaultdict(dict)
        for address in (*named, *self._children.get(reader, ())):
            if found := self.get(address):
                objects[address.resource][address.name] = found
        return objects

    def concerned(self, address: Address, old: Json | None, new: Json | None) -> list[Address]:
        # Argo polls for what a Rollout names and it cannot find.
        waiting = list(self._waiting.pop(address, ()))
        if not notices(address.resource, new):
            return waiting
        return [*filter(None, [_owner(new or old or {})]), *self._readers.get(address, ())]

    def _changed(self, resource: Resource, key: Key, old: Json | None, new: Json | None) -> None:
        address = Address(resource, *key)
        if old and (owner := _owner(old)):
            self._children[owner].discard(address)
        if new and (owner := _owner(new)):
            self._children[owner].add(address)
        self._on_change(address, old, new)


def _slim(raw: Json) -> Json:
    raw["metadata"].pop("managedFields", None)
    return raw


def _owner(child: Json) -> Address | None:
    reference = controller_of(child)
    resource = _OWNERS.get(reference.get("kind", ""))
    if resource is None:
        return None
    return Address(resource, child["metadata"]["namespace"], reference["name"])
