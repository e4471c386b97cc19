"""Many releases at once: pinned, against plain `pause: {}` steps with no steppin."""

import os

from benchmarks.fleet import WEIGHTS, WITH_PAUSE, Fleet, resident_mib

SIZE = int(os.environ.get("BENCH_CROWD", "500"))


async def measure(limit_argo=True):
    plain = None
    for name, steps, pin in (
        ("pause steps, no steppin", WITH_PAUSE, None),
        ("pinned at a gated hold", WEIGHTS, "40%"),
        ("pinned on a pause step", WITH_PAUSE, "40%"),
    ):
        async with Fleet.start(SIZE) as fleet:
            await fleet.deploy({"steps": steps})
            steppin = pin and await fleet.sandbox.start_steppin()
            await (fleet.limit_argo_as_by_default() if limit_argo else fleet.at_rest())
            writes, cpu = await fleet.writes(), fleet.cpu_seconds(steppin)
            seconds = await fleet.release_all(pin)
            plain = plain or seconds
            line = f"{SIZE} {name}: {seconds:.1f} s, {seconds / plain:.2f}x"
            if steppin:
                line += f"; all Ready {await fleet.all_reported():.1f} s later"
                ours, argos = resident_mib(steppin), resident_mib(fleet.sandbox.argo)
                line += f"; {ours:.0f} MiB, {ours / argos:.2f}x Argo's"
            yield f"{line}; {await fleet.cost_since(writes, cpu, steppin)}"


def measure_unlimited():
    """With Argo's request limit lifted, every process competes for the same cores."""
    return measure(limit_argo=False)
