"""Measures the controller beside the real Argo Rollouts. Arguments choose the benchmarks."""

import asyncio
import os
import sys

from benchmarks import (
    crowd,
    growth,
    hung,
    memory,
    overshoot,
    overwrite,
    promotion,
    propose,
    revert,
    watch,
)

BENCHMARKS = {
    "promotion": promotion.measure,
    "revert": revert.measure,
    "revert-finished": revert.measure_after_the_end,
    "crowd": crowd.measure,
    "crowd-unlimited": crowd.measure_unlimited,
    "growth": growth.measure,
    "memory": memory.measure,
    "overshoot": overshoot.measure,
    "overwrite": overwrite.measure,
    "hung": hung.measure,
    "propose": propose.measure,
    "watch": watch.measure,
}


async def main(names):
    for name in names:
        print(f"{name}:", flush=True)
        async for line in BENCHMARKS[name]():
            print(f"  {line}", flush=True)


if __name__ == "__main__":
    chosen = sys.argv[1:] or list(BENCHMARKS)
    if unknown := set(chosen) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {unknown.pop()}. Choose from {', '.join(BENCHMARKS)}.")
    needed = [
        "ROLLOUTS_CONTROLLER",
        "ROLLOUTS_CRDS",
        *["ROLLOUTS_PLUGIN"] * any(name.startswith(("promotion", "revert")) for name in chosen),
    ]
    if missing := [name for name in needed if not os.environ.get(name)]:
        sys.exit(f"These need the real Argo. Set {', '.join(missing)}: see docs/performance.md.")
    asyncio.run(main(chosen))
