"""Every version of every object that matters in one namespace, in the order they were stored."""

import asyncio
from collections import defaultdict
from contextlib import aclosing, suppress
from dataclasses import dataclass

from steppin.cluster.resources import ROLLOUT_PINS
from steppin.kube.errors import Gone, KubeError, NotFound
from steppin.kube.resources import DEPLOYMENTS, INGRESSES, REPLICA_SETS, SERVICES, Resource
from steppin.sandbox.kinds import DESTINATION_RULES, ROLLOUTS, TRAEFIK_SERVICES, VIRTUAL_SERVICES
from steppin.sandbox.waiting import eventually
from tests.support.manifests import POD_HASH, colour_of

_HTTP_ROUTES = Resource("gateway.networking.k8s.io", "v1", "httproutes", "HTTPRoute")
ROUTERS = INGRESSES, VIRTUAL_SERVICES, DESTINATION_RULES, TRAEFIK_SERVICES, _HTTP_ROUTES
ROUTING_KINDS = {each.kind for each in (SERVICES, *ROUTERS)}
RECORDED = ROLLOUTS, ROLLOUT_PINS, REPLICA_SETS, SERVICES, DEPLOYMENTS, *ROUTERS


def version_of(obj):
    return int(obj["metadata"]["resourceVersion"])


@dataclass(frozen=True)
class Moment:
    """The namespace just after one write."""

    written: dict
    replaced: dict | None
    objects: dict

    @property
    def version(self):
        return version_of(self.written)

    @property
    def rollout(self):
        return self.objects["Rollout"].get("web")

    @property
    def pin(self):
        return self.objects["RolloutPin"].get("web")

    @property
    def replica_sets(self):
        """The Rollout's own, by colour. An experiment has others."""
        uid = self.rollout and self.rollout["metadata"]["uid"]
        return {
            colour_of(each): each
            for each in self.objects["ReplicaSet"].values()
            if any(owner["uid"] == uid for owner in each["metadata"].get("ownerReferences", ()))
        }

    def colour(self, pod_hash):
        for each in self.objects["ReplicaSet"].values():
            if each["metadata"]["labels"][POD_HASH] == pod_hash:
                return colour_of(each)
        return None


class Recording:
    def __init__(self, client, namespace):
        self._client, self._namespace = client, namespace
        # One etcd numbers the writes of every kind, so versions order them all.
        self._events = {}
        self._tasks, self._absent = [], set()

    async def start(self):
        for resource in RECORDED:
            try:
                listed = await self._client.request("GET", resource.path(self._namespace))
            except NotFound:
                if resource not in ROUTERS:
                    raise
                self._absent.add(resource)
                continue
            for obj in listed["items"]:  # What was written while it was stopped.
                obj["metadata"].pop("managedFields", None)
                self._events.setdefault(version_of(obj), ("ADDED", obj | {"kind": resource.kind}))
            self._tasks.append(asyncio.create_task(self._follow(resource, version_of(listed))))

    async def stop(self):
        for task in self._tasks:
            task.cancel()
        for task in self._tasks:
            with suppress(asyncio.CancelledError):
                await task

    async def catch_up(self):
        for resource in (each for each in RECORDED if each not in self._absent):
            stored = {
                version_of(each) for each in await self._client.list(resource, self._namespace)
            }
            await eventually(
                lambda stored=stored: stored <= self._events.keys(), what="the recording"
            )

    async def moments(self):
        await self.catch_up()
        objects, moments = defaultdict(dict), []
        for _, (event, obj) in sorted(self._events.items()):
            kind, name = obj["kind"], obj["metadata"]["name"]
            replaced = objects[kind].get(name)
            others = {key: each for key, each in objects[kind].items() if key != name}
            objects = objects.copy()
            objects[kind] = others if event == "DELETED" else others | {name: obj}
            moments.append(Moment(obj, replaced, objects))
        return moments

    async def versions(self, kind, name="web"):
        written = (moment.written for moment in await self.moments())
        return [
            each for each in written if (each["kind"], each["metadata"]["name"]) == (kind, name)
        ]

    async def _follow(self, resource, version):
        while True:
            events = self._client.watch(resource, self._namespace, resource_version=str(version))
            try:
                async with aclosing(events):
                    async for event, obj in events:
                        version = version_of(obj)
                        if event != "BOOKMARK":
                            obj["metadata"].pop("managedFields", None)
                            self._events[version] = event, obj
            except Gone:
                raise  # The recording has a gap, so nothing can be judged by it.
            except KubeError:
                await asyncio.sleep(0.1)
