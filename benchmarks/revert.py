"""From asking for a revert to the last request that the bad version answers."""

import asyncio
import os
import random
import statistics
import subprocess
import time
from contextlib import suppress
from functools import partial
from itertools import cycle, permutations

from tests.live.support.served import TRAEFIK, ServedApp
from tests.support.live.cluster import LiveCluster
from tests.support.manifests import PAUSE, canary
from tests.support.pace import together

ROUNDS = 36
ROUNDS_TO_THE_END = 16
TARGET = 1.1
# At half of the traffic, the bad version's last answer is at most two requests before its end.
STRATEGY = canary(50, PAUSE, trafficRouting=TRAEFIK, scaleDownDelaySeconds=2)
PIN = "50%"
_CLEAN_RUN = 30


class Way:
    """One Rollout, on which a bad version is released and taken back again and again."""

    def __init__(self, name, app, finishes):
        self.name, self.app, self.finishes = name, app, finishes
        self.seconds, self.requests, self.failures = [], 0, 0

    async def time_a_revert(self, bad):
        revert = await self.prepare_revert()
        async with self.app.load(seconds=120) as load:
            wanted = _CLEAN_RUN if self.finishes else _CLEAN_RUN // 2
            while _count(await load.take(_CLEAN_RUN), bad) != wanted:
                pass
            started = time.monotonic()
            await revert()
            # Polling the cluster would slow what is timed. But Argo on its own now and then misses
            # a write, and `reaches` wakes it. That counts as a slow round.
            with suppress(TimeoutError):
                async with asyncio.timeout(3):
                    await _until_gone(load, bad)
            await self.app.reaches(stable="blue", weight=0)
            await _until_gone(load, bad)
        self.seconds.append(max(each.at for each in load.answers if each.version == bad) - started)
        self.requests += len(load.answers)
        self.failures += len(load.failures)


class ByCommit(Way):
    async def release(self, bad):
        await self.app.commit(bad, "end" if self.finishes else PIN)
        if self.finishes:
            await self.app.serves_only(bad, reason="Finished")
        else:
            await self.app.holds(weight=50)

    async def prepare_revert(self):
        (write,) = await self.app.prepare("blue", PIN)
        return write


class ByUnpinnedCommit(Way):
    async def release(self, bad):
        await self.app.commit(bad)
        await self.app.reaches(current=bad, weight=50, pauses=["CanaryPauseStep"])
        if self.finishes:
            await self.app.promote()
            await self.app.serves_only(bad)

    async def prepare_revert(self):
        (write,) = await self.app.prepare("blue")
        return write


class ByPlugin(ByUnpinnedCommit):
    async def prepare_revert(self):
        if not self.finishes:
            return partial(self._plugin, "abort")
        return partial(self._undo, (await self.app.rollout())["status"]["stableRS"])

    async def _undo(self, bad_hash):
        await self._plugin("undo")
        # A promotion does nothing until Argo has seen the undo.
        for _ in range(50):
            await self._plugin("promote", "--full")
            status = (await self.app.rollout())["status"]
            if status.get("promoteFull") or status["stableRS"] != bad_hash:
                return
        raise RuntimeError("Argo took no full promotion")

    async def _plugin(self, *command):
        plugin = os.environ["ROLLOUTS_PLUGIN"]
        process = await asyncio.create_subprocess_exec(
            plugin, *command, "web", *self.app.flags, stdout=subprocess.DEVNULL
        )
        if await process.wait():
            raise RuntimeError(f"{plugin} {command[0]} failed")


async def measure():
    """The revert with no pin is the control: what it takes is Argo's time, not steppin's."""
    async with LiveCluster.start() as live:
        await live.sandbox.start_steppin()
        ours = ByCommit("a revert in mid-release", await _app(live, "held", PIN), False)
        theirs = ByPlugin("abort", await _app(live, "aborted"), False)
        control = ByUnpinnedCommit("the same with no pin", await _app(live, "unpinned"), False)
        await _play([ours, theirs, control], ROUNDS)
    yield f"{_describe(ours)}; {_compare(ours, theirs)} (target {TARGET})"
    yield f"{ours.name}: {_compare(ours, control)}"
    yield _describe(theirs)
    yield _describe(control)


async def measure_after_the_end():
    async with LiveCluster.start() as live:
        await live.sandbox.start_steppin()
        ours = ByCommit(
            "a revert after the end", await _app(live, "finished", PIN, finishes=True), True
        )
        theirs = ByPlugin(
            "undo and promote --full", await _app(live, "undone", finishes=True), True
        )
        await _play([ours, theirs], ROUNDS_TO_THE_END)
    yield f"{_describe(ours)}; {_compare(ours, theirs)} (target {TARGET})"
    yield _describe(theirs)


async def _play(ways, rounds):
    # Each revert leaves work behind it, so every way has every place in a round equally often.
    for number, order in zip(range(rounds), cycle(permutations(ways))):
        bad = f"bad-{number}"
        await together(*(way.release(bad) for way in ways))
        for way in order:
            await asyncio.sleep(0.4)
            await way.time_a_revert(bad)


def _compare(ours, theirs):
    """The ratio of the medians, and the range that holds 90% of those of resampled rounds."""

    def ratio(rounds):
        mine, other = zip(*rounds, strict=True)
        return statistics.median(mine) / statistics.median(other)

    rounds, dice = list(zip(ours.seconds, theirs.seconds, strict=True)), random.Random(0)
    resampled = [ratio(dice.choices(rounds, k=len(rounds))) for _ in range(2000)]
    low, *_, high = statistics.quantiles(resampled, n=20)
    return f"{ratio(rounds):.2f}x {theirs.name} ({low:.2f} to {high:.2f})"


async def _app(live, namespace, pin=None, *, finishes=False):
    await live.sandbox.create_namespace(namespace)
    # Argo prunes the oldest ReplicaSet first, and `undo` needs blue's.
    history = {"revisionHistoryLimit": ROUNDS_TO_THE_END + 1} if finishes else {}
    spec = {"replicas": 2, **history}
    app = ServedApp(live.sandbox, namespace, STRATEGY, live=live, argo_alone=not pin, **spec)
    await app.deploy(pin)
    return app


def _count(answers, version):
    return sum(each.version == version for each in answers)


async def _until_gone(load, version):
    while _count(await load.take(_CLEAN_RUN), version):
        pass


def _describe(way):
    times = (statistics.median(way.seconds), min(way.seconds), max(way.seconds))
    median, least, most = (f"{seconds * 1000:.0f}" for seconds in times)
    failed = f"{way.failures} of {way.requests} requests failed"
    return f"{way.name}: {median} ms ({least} to {most}), {failed}"
