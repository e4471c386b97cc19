"""Time, memory, rest and a relist, as the fleet grows tenfold."""

import asyncio
import os
import statistics
import time
from contextlib import suppress

from benchmarks.fleet import WEIGHTS, Fleet, cpu_seconds, resident_mib
from steppin.kube.errors import KubeError
from steppin.runtime.gate_check import probe_gate

LARGE = int(os.environ.get("BENCH_FLEET", "2000"))
REST_SECONDS = 45  # Long enough for every watch to be renewed once.


async def measure():
    first = None
    for size in (LARGE // 10, LARGE):
        async with Fleet.start(size) as fleet:
            await fleet.deploy({"steps": WEIGHTS})
            steppin = await fleet.sandbox.start_steppin()
            await fleet.at_rest()
            cpu = fleet.cpu_seconds(steppin)
            seconds = await fleet.release_all("40%")
            await fleet.at_rest()
            used = fleet.cpu_seconds(steppin) - cpu
            figures = (seconds, used["steppin"], resident_mib(steppin))
            first = first or figures
            grown = [f"{now / then:.1f}x" for now, then in zip(figures, first, strict=True)]
            argos = resident_mib(fleet.sandbox.argo)
            yield (
                f"{size} releases: {seconds:.1f} s ({grown[0]}), {figures[1]:.1f} s of CPU "
                f"({grown[1]}), {figures[2]:.0f} MiB ({grown[2]}), {figures[2] / argos:.2f}x "
                f"Argo's {argos:.0f} MiB; {fleet.spell_cpu(used)}"
            )
            if size == LARGE:
                yield await _rest(fleet, steppin)
                yield await _relist(fleet, steppin)


async def _rest(fleet, steppin):
    writes, cpu = await fleet.writes(), cpu_seconds(steppin)
    await asyncio.sleep(REST_SECONDS)
    share = (cpu_seconds(steppin) - cpu) / REST_SECONDS
    return f"at rest: {await fleet.writes() - writes} writes, {share:.2%} of a core"


async def _relist(fleet, steppin):
    """A restart lists every kind at once, by the same code as a relist, while the gate serves."""

    async def probe(times):
        started = time.perf_counter()
        with suppress(KubeError):
            if await probe_gate(fleet.client, fleet.keys[0]) is None:
                times.append(time.perf_counter() - started)
        await asyncio.sleep(0.02)

    quiet, busy = [], []
    while len(quiet) < 100:
        await probe(quiet)
    await steppin.kill()
    starting = asyncio.create_task(steppin.start())
    while not starting.done():
        await probe(busy)
    await starting
    return (
        f"a write through the gate during a list: median {statistics.median(busy) * 1000:.0f} ms, "
        f"worst {max(busy) * 1000:.0f} ms of {len(busy)}; "
        f"at rest {statistics.median(quiet) * 1000:.0f} ms"
    )
