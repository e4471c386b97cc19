"""From asking for a promotion to Argo's step index moving."""

import asyncio
import os
import statistics
import subprocess
import time
from collections import defaultdict
from contextlib import suppress

from benchmarks.fleet import PAUSE, PIN, WEIGHTS, Fleet, rollout
from steppin.sandbox.kinds import ROLLOUTS

ROUNDS = 31


async def measure():
    plugin = os.environ["ROLLOUTS_PLUGIN"]
    paused = [step for weight in WEIGHTS for step in (weight, PAUSE)]
    async with Fleet.start(4) as fleet:
        await fleet.sandbox.start_steppin()

        async def move_pin(key):
            await fleet.client.patch(ROLLOUTS, *key, {"metadata": {"annotations": {PIN: "40%"}}})

        async def promote(key):
            where = ("--namespace", key[0], "--kubeconfig", fleet.sandbox.kubeconfig)
            process = await asyncio.create_subprocess_exec(
                plugin, "promote", key[1], *where, stdout=subprocess.DEVNULL
            )
            if await process.wait():
                raise RuntimeError(f"{plugin} failed")

        async def patch_status(key):
            patch = {"status": {"pauseConditions": None}}
            await fleet.client.patch(ROLLOUTS, *key, patch, subresource="status")

        ways = {
            "pin, from a gated hold": (WEIGHTS, "20%", move_pin),
            "pin, from a pause step": (paused, "20%", move_pin),
            "kubectl argo rollouts promote": (paused, None, promote),
            "bare status patch": (paused, None, patch_status),
        }
        for key, (steps, _, _) in zip(fleet.keys, ways.values(), strict=True):
            await fleet.client.create(ROLLOUTS, key[0], rollout(key[1], {"steps": steps}))
        await fleet.at_rest()

        seconds = defaultdict(list)
        for number in range(ROUNDS):
            for key, (_, pin, _) in zip(fleet.keys, ways.values(), strict=True):
                await fleet.release(key, f"v{number}", pin)
            await fleet.all_are(lambda s: s["phase"] == "Paused" and s["updatedReplicas"] == 1)
            for key, (way, (_, _, ask)) in zip(fleet.keys, ways.items(), strict=True):
                await asyncio.sleep(0.4)  # Each is timed on a cluster that has gone quiet.
                seconds[way].append(await _time_to_move(fleet, key, ask))
            await fleet.all_are(lambda s: s["phase"] == "Paused" and s["updatedReplicas"] == 2)

    medians = {way: statistics.median(times) for way, times in seconds.items()}
    for way, median in medians.items():
        yield (
            f"{way}: {median * 1000:.0f} ms, "
            f"{median / medians['kubectl argo rollouts promote']:.2f}x promote, "
            f"{median / medians['bare status patch']:.2f}x the bare patch"
        )


async def _time_to_move(fleet, key, ask):
    index = fleet.statuses.get(key)["currentStepIndex"]
    started = time.perf_counter()
    asking = asyncio.create_task(ask(key))
    # Argo on its own now and then misses the write. That counts as a slow round.
    with suppress(TimeoutError):
        async with asyncio.timeout(2):
            await fleet.until(key, lambda status: status["currentStepIndex"] > index)
    took = time.perf_counter() - started
    await asking
    return took
