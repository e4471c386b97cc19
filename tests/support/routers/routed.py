"""A sandbox for routers, and releases through them. It knows nothing of how steppin reads one."""

import os
from contextlib import asynccontextmanager
from pathlib import Path

from steppin.cluster.resources import ROLLOUT_PINS
from steppin.kube.resources import EVENTS
from steppin.sandbox.cluster import Sandbox
from steppin.sandbox.crds import permissive
from steppin.sandbox.kinds import ROLLOUTS, resource_of
from steppin.sandbox.waiting import eventually
from tests.support.live.traefik import ARGO_FLAGS
from tests.support.manifests import POD_HASH, canary, rollout_manifest
from tests.support.routers.cases import ELSEWHERE

REAL_ARGO = bool(os.environ.get("ROLLOUTS_CONTROLLER"))
PLUGIN = REAL_ARGO and os.environ.get("GATEWAY_API_PLUGIN")


@asynccontextmanager
async def routers_sandbox(*plugins):
    """Gateway API's plugin goes by each of these names."""
    programs = dict.fromkeys(plugins, Path(PLUGIN)) if PLUGIN else {}
    async with Sandbox.start(argo_flags=ARGO_FLAGS, argo_plugins=programs) as sandbox:
        await sandbox.create_namespace(ELSEWHERE)
        yield sandbox


async def install_kinds(sandbox, objects):
    kinds = {resource_of(each) for each in objects}
    await sandbox.apply(*[permissive(k) for k in kinds if not await sandbox.client.serves(k)])


class Routed:
    def __init__(self, sandbox, namespace, case):
        self.sandbox, self.client = sandbox, sandbox.client
        self.namespace, self.case = namespace, case

    async def deploy(self):
        await self.sandbox.create_namespace(self.namespace)
        await self.apply(*self.case.untouched, *self.case.services, *self.case.synced)
        await self.commit("blue")
        await self.says(lambda ready: ready["status"] == "True")

    async def commit(self, colour):
        case = self.case
        strategy = canary(*case.steps)
        strategy["canary"] |= {"trafficRouting": case.routing, **case.settings}
        rollout = rollout_manifest(strategy, colour, {"pauseAtStep": case.pin}, replicas=2)
        # Argo makes an experiment's Service from these.
        rollout["spec"]["template"]["spec"]["containers"][0]["ports"] = [{"containerPort": 80}]
        await self.apply(rollout)

    async def apply(self, *manifests):
        await self.sandbox.apply(*manifests, namespace=self.namespace)

    async def overwrite(self, obj):
        """A sync applies what Git has, and prunes what it does not."""
        if obj in self.case.made:
            await self.client.delete(*self._address(obj))
        elif obj in self.case.services:  # The webhook puts back a hash that is only left out.
            await self.client.patch(*self._address(obj), {"spec": {"selector": {POD_HASH: "old"}}})
        else:  # As Argo CD's `Replace=true` does. An apply would merge a VirtualNode's labels.
            resource, namespace, name = self._address(obj)
            stored = await self.client.get(resource, namespace, name) | {"spec": obj["spec"]}
            annotations = stored["metadata"].setdefault("annotations", {})
            annotations |= obj["metadata"].get("annotations", {})
            await self.client.replace(resource, namespace, stored)

    async def status(self):
        return (await self.client.find(ROLLOUT_PINS, self.namespace, "web") or {})["status"]

    async def says(self, accept, timeout=60):
        async def ready():
            return (await self.status())["conditions"][-1]

        return await eventually(ready, accept, timeout=timeout, interval=0.5)

    async def rests(self):
        return await self.says(lambda ready: ready["reason"] == self.case.reason)

    async def routing(self):
        """All that the routers and Services say, as Argo left it."""
        return [
            each and (each["spec"], _routing_annotations(each))
            for each in await self._find(self.case.written)
        ]

    async def versions(self):
        ours = [await self.client.get(k, self.namespace, "web") for k in (ROLLOUTS, ROLLOUT_PINS)]
        found = filter(None, await self._find(self.case.written))
        return [each["metadata"]["resourceVersion"] for each in (*ours, *found)]

    async def rewinds(self):
        events = await self.client.list(EVENTS, self.namespace)
        return [each["message"] for each in events if each["reason"] == "RestoringRoutes"]

    async def _find(self, objects):
        return [await self.client.find(*self._address(each)) for each in objects]

    def _address(self, obj):
        metadata = obj["metadata"]
        return resource_of(obj), metadata.get("namespace", self.namespace), metadata["name"]


def _routing_annotations(obj):
    annotations = obj["metadata"].get("annotations", {})
    return {key: value for key, value in annotations.items() if "argoproj.io" not in key}
