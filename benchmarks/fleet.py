"""A fleet of Rollouts in a sandbox, and ways to release it and to watch it."""

import asyncio
import os
import re
import time
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

from steppin.cluster.live import read_pin
from steppin.cluster.resources import ROLLOUT_PINS
from steppin.core.pin.reasons import Reason
from steppin.kube.watch import Informer
from steppin.sandbox.cluster import Sandbox
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.waiting import eventually

PIN = "steppin.dev/pauseAtStep"
PAUSE = {"pause": {}}
WEIGHTS = [{"setWeight": percent} for percent in (20, 40, 60, 80)]
WITH_PAUSE = [*WEIGHTS[:2], PAUSE, *WEIGHTS[2:]]
PER_NAMESPACE = 50
_WRITE_COUNTER = re.compile(
    r"apiserver_request_total.*"
    r'resource="(rollouts|rolloutpins|replicasets|events|services|ingresses)"'
    r'.*verb="(POST|PUT|PATCH|APPLY)"'
)


def pod(name, image):
    """About the size of a small real service's."""
    probe = {"httpGet": {"path": "/healthz", "port": 8080}}
    container = {
        "name": "web",
        "image": f"web:{image}",
        "ports": [{"containerPort": 8080}],
        "env": [{"name": f"SETTING_{n}", "value": f"value-{n}"} for n in range(8)],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "readinessProbe": probe,
        "livenessProbe": probe,
    }
    return {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}


def rollout(name, canary, replicas=5):
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": {"app": name}},
        "template": pod(name, "blue"),
        "strategy": {"canary": canary},
    }
    return {
        "apiVersion": ROLLOUTS.api_version,
        "kind": "Rollout",
        "metadata": {"name": name},
        "spec": spec,
    }


def healthy(status):
    return status.get("phase") == "Healthy"


def resting_at_40(status):
    in_flight = status.get("currentPodHash") != status.get("stableRS")
    return in_flight and status.get("phase") == "Paused" and status.get("updatedReplicas") == 2


def resident_mib(process):
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Fleet:
    def __init__(self, sandbox, size):
        self.sandbox, self.client = sandbox, sandbox.client
        self.keys = [(f"team-{n // PER_NAMESPACE}", f"web-{n}") for n in range(size)]
        self._changed = asyncio.Event()
        self.statuses = Informer(
            self.client,
            ROLLOUTS,
            lambda each: each.get("status", {}),
            lambda *_: self._changed.set(),
        )

    @classmethod
    @asynccontextmanager
    async def start(cls, size):
        async with Sandbox.start() as sandbox:
            fleet = cls(sandbox, size)
            for namespace in {namespace for namespace, _ in fleet.keys}:
                await sandbox.create_namespace(namespace)
            watching = asyncio.create_task(fleet.statuses.run())
            try:
                yield fleet
            finally:
                watching.cancel()

    async def deploy(self, canary, replicas=5):
        await self.for_each(
            lambda space, name: self.client.create(ROLLOUTS, space, rollout(name, canary, replicas))
        )
        await self.all_are(healthy)

    async def release(self, key, image, pin=None):
        patch = {"spec": {"template": pod(key[1], image)}}
        if pin:
            patch["metadata"] = {"annotations": {PIN: pin}}
        await self.client.patch(ROLLOUTS, *key, patch)

    async def release_all(self, pin):
        """Seconds until every release rests at 40%."""
        started = time.perf_counter()
        await self.for_each(lambda *key: self.release(key, "green", pin))
        await self.all_are(resting_at_40, wake_argo=pin is None)
        return time.perf_counter() - started

    async def all_reported(self):
        """Seconds until every RolloutPin says Held."""

        async def held():
            pins = map(read_pin, await self.client.list(ROLLOUT_PINS))
            return sum(bool(p.status.ready and p.status.ready.reason == Reason.HELD) for p in pins)

        started = time.perf_counter()
        await eventually(held, lambda count: count == len(self.keys), timeout=600, interval=0.5)
        return time.perf_counter() - started

    async def for_each(self, write):
        turn = asyncio.Semaphore(8)

        async def in_turn(key):
            async with turn:
                await write(*key)

        await asyncio.gather(*map(in_turn, self.keys))

    async def until(self, key, wanted):
        while not wanted(self.statuses.get(key) or {}):
            self._changed.clear()
            await self._changed.wait()

    async def all_are(self, wanted, wake_argo=True):
        """Argo on its own can miss an event, and would then keep us for a whole resync."""
        async with asyncio.timeout(30 + 1.5 * len(self.keys)):
            while late := [key for key in self.keys if not wanted(self.statuses.get(key) or {})]:
                self._changed.clear()
                try:
                    await asyncio.wait_for(self._changed.wait(), 1.5)
                    await asyncio.sleep(0.05)
                except TimeoutError:
                    for key in late[:50] if wake_argo else ():
                        wake = {"status": {"message": f"wake {time.time()}"}}
                        await self.client.patch(ROLLOUTS, *key, wake, subresource="status")

    async def limit_argo_as_by_default(self):
        """The sandbox lifts Argo's limit on its own request rate, which real installs have."""
        argo = self.sandbox.argo
        argo.command = [word for word in argo.command if not word.startswith(("--qps", "--burst"))]
        await argo.restart()
        await self.at_rest()

    async def at_rest(self):
        """Until two seconds pass in which nobody writes anything of ours or Argo's."""
        before = None
        while before != (before := await self.writes()):
            await asyncio.sleep(2)

    def cpu_seconds(self, steppin):
        """Of each process so far."""
        plane = self.sandbox.control_plane
        processes = {"API server": plane.api_server, "etcd": plane.etcd, "Argo": self.sandbox.argo}
        processes |= {"steppin": steppin} if steppin else {}
        return Counter({name: cpu_seconds(each) for name, each in processes.items()})

    async def cost_since(self, writes, cpu, steppin):
        """For each release, in words."""
        size, used = len(self.keys), self.cpu_seconds(steppin) - cpu
        shares = ", ".join(f"{name} {seconds / size * 1000:.0f}" for name, seconds in used.items())
        return f"{(await self.writes() - writes) / size:.1f} writes each; ms of CPU each: {shares}"

    async def writes(self):
        """As the API server counts them, with those that stored nothing."""
        metrics = (await self.client.request("GET", "/metrics"))["text"]
        counters = (line for line in metrics.splitlines() if _WRITE_COUNTER.match(line))
        return int(sum(float(line.rpartition(" ")[2]) for line in counters))
