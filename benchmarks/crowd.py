"""Many releases at once: pinned, against plain `pause: {}` steps with no steppin."""

import os
import statistics

from benchmarks.fleet import WEIGHTS, WITH_PAUSE, Fleet, resident_mib

SIZE = int(os.environ.get("BENCH_CROWD", "500"))
PLAIN = "pause steps, no steppin"
WAYS = {
    PLAIN: (WITH_PAUSE, None),
    "pinned at a gated hold": (WEIGHTS, "40%"),
    "pinned on a pause step": (WITH_PAUSE, "40%"),
}


async def measure(limit_argo=True, rounds=1):
    times = {name: [] for name in WAYS}
    for _ in range(rounds):
        for name, (steps, pin) in WAYS.items():
            seconds, cost = await _release(steps, pin, limit_argo)
            times[name].append(seconds)
            yield f"{SIZE} {name}: {seconds:.1f} s; {cost}"
    for name, own in times.items():
        ratios = [ours / plain for ours, plain in zip(own, times[PLAIN], strict=True)]
        yield (
            f"{name}: median {statistics.median(own):.1f} s, {statistics.median(ratios):.2f}x "
            f"(from {min(ratios):.2f} to {max(ratios):.2f})"
        )


def measure_unlimited():
    """Every process competes for the same cores, so one round follows the machine's speed."""
    return measure(limit_argo=False, rounds=3)


async def _release(steps, pin, limit_argo):
    async with Fleet.start(SIZE) as fleet:
        await fleet.deploy({"steps": steps})
        steppin = pin and await fleet.sandbox.start_steppin()
        await (fleet.limit_argo_as_by_default() if limit_argo else fleet.at_rest())
        writes, cpu = await fleet.writes(), fleet.cpu_seconds(steppin)
        seconds = await fleet.release_all(pin)
        said = ""
        if steppin:
            said += f"all Ready {await fleet.all_reported():.1f} s later; "
            ours, argos = resident_mib(steppin), resident_mib(fleet.sandbox.argo)
            said += f"{ours:.0f} MiB, {ours / argos:.2f}x Argo's; "
        return seconds, said + await fleet.cost_since(writes, cpu, steppin)
