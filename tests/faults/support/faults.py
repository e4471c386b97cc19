"""What goes wrong during a soak. Each fault returns once it is over."""

import asyncio
import gc
import random
import time
from collections import Counter
from contextlib import asynccontextmanager, suppress

from steppin.sandbox.errors import SandboxError
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.readiness import answers_ok
from steppin.sandbox.waiting import eventually
from tests.support.pace import LONG, times
from tests.support.recording import version_of

_CACHED = ("rollouts", "rolloutpins", "replicasets")


class Faults:
    def __init__(self, installation, seed):
        self.installation, self.proxy = installation, installation.proxy
        self.dice = random.Random(seed)
        self.done = Counter()
        self.takeover_seconds = []
        self.outages = []
        """The spans of resourceVersions in which a replica may have left a webhook unanswered."""
        self._spans = []
        self.all = (
            self.kill_the_leader,
            self.kill_the_standby,
            self.freeze_the_leader,
            self.restart_the_api_server,
            self.cut_watches,
            self.expire_watches,
            self.silence_a_watch,
            self.storm_of_429,
            self.storm_of_500,
        )

    async def inflict(self, released, releases, rounds):
        """Each round is every fault once, in a random order, at random points in the releases."""
        faults = [each for _ in range(rounds) for each in self.dice.sample(self.all, len(self.all))]
        points = sorted(self.dice.randrange(releases) for _ in faults)
        async with asyncio.TaskGroup() as recoveries:
            for point, fault in zip(points, faults, strict=True):
                while released() < point:
                    await asyncio.sleep(0.1)
                await asyncio.sleep(self.dice.uniform(0, 0.5))
                gc.freeze()  # Or scanning the recordings would stall the proxy, on this same loop.
                print(f"After {released()} releases: {fault.__name__}", flush=True)
                started, version = time.monotonic(), await self._present_version()
                await fault()
                self.done[fault.__name__] += 1
                self._spans.append((fault.__name__, started, time.monotonic()))
                if fault not in (self.cut_watches, self.expire_watches, self.silence_a_watch):
                    recoveries.create_task(self._note_outage(version))

    def around(self, start, end):
        """Also those of the minute before, since Argo's backoff outlasts a fault."""
        return [
            f"{name} from {first - start:.0f} to {last - start:.0f} s"
            for name, first, last in self._spans
            if first < end and last > start - 60
        ]

    @asynccontextmanager
    async def kubelet(self):
        """Starts a replica again whenever it ends, as a leader that loses its lease does."""

        async def keep(replica):
            while True:
                with suppress(SandboxError):
                    await replica.start()
                await asyncio.sleep(0.5)

        keepers = [asyncio.create_task(keep(each)) for each in self.installation.replicas]
        try:
            yield
        finally:
            for keeper in keepers:
                keeper.cancel()
            await asyncio.wait(keepers)

    async def kill_the_leader(self):
        leader, _ = await self._healthy_pair()
        holder = await self.installation.holder()
        await leader.kill()
        killed_at = time.monotonic()
        await self.installation.leader(other_than=holder)
        self.takeover_seconds.append(time.monotonic() - killed_at)

    async def kill_the_standby(self):
        _, standby = await self._healthy_pair()
        await standby.kill()

    async def freeze_the_leader(self):
        leader, _ = await self._healthy_pair()
        holder, pid = await self.installation.holder(), leader.pid
        with leader.frozen():
            await self.installation.leader(other_than=holder)
        await eventually(lambda: not leader.running or leader.pid != pid, what="the old one to end")

    async def restart_the_api_server(self):
        await self.installation.sandbox.control_plane.restart_api_server()

    async def cut_watches(self):
        self.proxy.end(await self._watches(), "cut")

    async def expire_watches(self):
        self.proxy.end(await self._watches(), "expired")

    async def silence_a_watch(self):
        resource = self.dice.choice(_CACHED)
        watches = [each for each in await self._watches() if each.resource == resource]
        self.proxy.silence(watches)
        if not LONG:  # steppin takes most of a minute to give up on one.
            await asyncio.sleep(2)
            self.proxy.end(watches, "cut")
        await eventually(lambda: all(each.closed for each in watches), timeout=120, interval=0.5)

    async def storm_of_429(self):
        await self._storm(429)

    async def storm_of_500(self):
        await self._storm(500)

    async def _note_outage(self, start):
        await self._healthy_pair()
        self.outages.append((start, await self._present_version()))

    async def _present_version(self):
        client = self.installation.sandbox.client
        return version_of(await client.request("GET", ROLLOUTS.path("default")))

    async def _storm(self, status):
        before = self.proxy.injected[status]
        with self.proxy.storm(status, share=0.6, seed=self.dice.random()):
            await asyncio.sleep(times(in_ci=1, in_full=10))
            await eventually(lambda: self.proxy.injected[status] > before + 3)

    async def _watches(self):
        await eventually(lambda: {each.resource for each in self.proxy.watches} >= {*_CACHED})
        return list(self.proxy.watches)

    async def _healthy_pair(self):
        async def pair():
            await self.installation.leader()
            assert all(each.running for each in self.installation.replicas)
            assert len(self.installation.balancer.ready) == 2
            for each in self.installation.replicas:  # The balancer may not have noticed yet.
                assert await answers_ok(f"{each.probe_url}/readyz")
            return await self.installation.leader_and_standby()

        return await eventually(pair, timeout=180, interval=0.2)
