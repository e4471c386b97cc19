"""An app behind Traefik."""

from contextlib import asynccontextmanager

from steppin.sandbox.waiting import eventually
from tests.support.app import App
from tests.support.live import gateway
from tests.support.live.load import Load
from tests.support.live.node import PODS
from tests.support.manifests import POD_HASH, manifest, service

TRAEFIK = {"traefik": {"weightedTraefikServiceName": "web"}}
GATEWAY_API = {"plugins": {gateway.PLUGIN_NAME: {"httpRoute": "web"}}}
_API_VERSION = "traefik.io/v1alpha1"


class ServedApp(App):
    """Blue/green, or a canary whose `trafficRouting` is `TRAEFIK` or `GATEWAY_API`."""

    def __init__(self, sandbox, namespace, strategy, *, live, **settings):
        super().__init__(sandbox, namespace, strategy, **settings)
        self.live, self.host = live, f"{namespace}.test"
        self._is_blue_green = "blueGreen" in strategy

    async def deploy(self, pin=None, **options):
        """Returns once Traefik has found the pods."""
        await super().deploy(pin, **options)
        async with self.load() as load:
            await eventually(
                lambda: load.take(20),
                lambda answers: {each.version for each in answers} == {"blue"},
                what="the first answers",
            )

    def load(self, **bounds):
        return Load.start(self.live.traefik.url, self.host, **bounds)

    @asynccontextmanager
    async def short_of_a_pod(self, colour):
        """One is evicted, and Argo knows. Its replacement starts when the block ends."""
        pod_hash = (await self.replica_sets())[colour]["metadata"]["labels"][POD_HASH]
        pods = await self.client.list(PODS, self.namespace, label_selector=f"{POD_HASH}={pod_hash}")
        running = [each for each in pods if "deletionTimestamp" not in each["metadata"]]
        # Under blue/green, Argo counts only the active version's.
        everyone = len(running) if self._is_blue_green else sum((await self.pods()).values())
        async with self.live.cordoned():
            await self.live.evict(self.namespace, running[0]["metadata"]["name"])
            await self._argo_counts(everyone - 1)
            yield
        await self._argo_counts(everyone)

    async def _argo_counts(self, pods):
        async def count():
            return (await self.rollout())["status"].get("availableReplicas", 0)

        await eventually(count, lambda seen: seen == pods, what=f"Argo to count {pods} pods")

    def _surroundings(self):
        if self._is_blue_green:
            return [service("active"), service("preview"), self._route(name="active", port=80)]
        return [service("stable"), service("canary"), *self.routers(stable=100, canary=0)]

    def routers(self, **weights):
        """As Git has them. A side that is given no weight has 1."""
        sides = [
            {"name": side, "port": 80} | ({"weight": weights[side]} if side in weights else {})
            for side in ("stable", "canary")
        ]
        if self.strategy["canary"]["trafficRouting"] == GATEWAY_API:
            spec = {"parentRefs": [gateway.GATEWAY], "hostnames": [self.host]}
            rules = [{"backendRefs": sides}]
            return [manifest(gateway.API_VERSION, "HTTPRoute", "web", spec | {"rules": rules})]
        return [
            manifest(_API_VERSION, "TraefikService", "web", {"weighted": {"services": sides}}),
            self._route(name="web", kind="TraefikService"),
        ]

    def _route(self, **backend):
        rule = {"kind": "Rule", "match": f"Host(`{self.host}`)", "services": [backend]}
        return manifest(_API_VERSION, "IngressRoute", "web", {"routes": [rule]})
