"""What the Git-side commands cost at 300 targets: renders, CPU and memory.

Run `python -m benchmarks.costs [SHAPE...]`. Counts and CPU time hold on a busy machine too.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.jobs import STEPPIN
from tests import tools
from tests.support.histories import SHAPES, Fleet, Renders

# Each with the renders that it may take for one app, which has three targets.
COMMANDS = {"list": 3, "promote -l env=prod": 4, "rollback -l env=prod": 6, "init": 9}
MAX_MIB, MAX_OWN_WORK, MAX_GROWTH = 200, 0.3, 12
_LAUNCHER = """
import os, subprocess, sys
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


class Cost(NamedTuple):
    renders: int
    seconds: float
    mib: int
    rendering: float
    """The part of `seconds` that helm and kustomize took. A run at another time would drift."""


class Bench:
    def __init__(self, scratch):
        self.scratch, self.missed = scratch, 0
        os.environ["PATH"] = f"{tools.folder()}{os.pathsep}{os.environ['PATH']}"
        os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
        os.environ["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        self._renders = Renders(scratch, os.environ.__setitem__)
        subprocess.run([*STEPPIN, "rollback", "--dry-run"], cwd=scratch, capture_output=True)

    def fleet(self, shape, apps, **options):
        return Fleet(Path(tempfile.mkdtemp(dir=self.scratch)), shape, apps, **options)

    def cost(self, fleet, line, *, warm=False, code=0):
        if not warm:
            shutil.rmtree(self.scratch / "cache", ignore_errors=True)
        seconds, mib = _usage([*STEPPIN, *line.split()], fleet.root, code)
        fleet.git("reset", "--hard")
        noting, rendering = self._renders.seconds()
        return Cost(self._renders.taken(), seconds - noting, mib, rendering)

    def row(self, title, cost, *limits):
        """Each limit is a figure, its name, and the most that it may be."""
        cells = (f"{name} {value:.2f}{' MISSED' * (value > most)}" for value, name, most in limits)
        self.missed += sum(value > most for value, _, most in limits)
        figures = f"{cost.renders:4} renders {cost.seconds:5.1f} s {cost.mib:4} MiB"
        print(f"{title:32} {figures}   {', '.join(cells)}", flush=True)


def _usage(command, folder, code):
    """CPU seconds and MiB. A small process starts it, since peak memory is inherited."""
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *command]
    status, seconds, kib = subprocess.check_output(launcher, cwd=folder).split()
    if int(status) != code:
        sys.exit(f"{command} exited with {int(status)}")
    return float(seconds), int(kib) >> 10


def fleets(bench, shape, apps):
    sizes = apps // 10, apps
    pinned = [bench.fleet(shape, each).made(6) for each in sizes]
    unpinned = [bench.fleet(shape, each, pinned=False).made(6) for each in sizes]
    for line, most in COMMANDS.items():
        pair = unpinned if line == "init" else pinned
        small, large = (bench.cost(each, line) for each in pair)
        floor = large.rendering
        limits = [
            (large.renders / apps, "renders an app", most),
            (large.mib, "MiB", MAX_MIB),
            (large.seconds / small.seconds, "growth", MAX_GROWTH),
            *([(large.seconds / floor - 1, "own work", MAX_OWN_WORK)] if floor else []),
        ]
        bench.row(f"{shape}: {line}", large, *limits)
        if line == "list" and floor:
            again = bench.cost(pair[1], line, warm=True)
            limits = (again.renders, "renders", 0), (again.seconds / floor, "of the renders", 0.1)
            bench.row(f"{shape}: list again", again, *limits)


def histories(bench, shape):
    fleet = bench.fleet(shape, 1).made(6, bot=300)
    cost = bench.cost(fleet, "promote -l env=dev")
    bench.row(f"{shape}: promote after a bot", cost, (cost.renders, "renders", 20))

    fleet = bench.fleet(shape, 1).made(100)
    fleet.move("app0", "staging", "next")
    fleet.move("app0", "prod", "next")
    fleet.git("update-ref", "-d", "refs/heads/main")
    cost = bench.cost(fleet.written(), "plan --base HEAD~1", code=1)
    bench.row(f"{shape}: an unmet after", cost, (cost.renders, "renders", 20))

    alone, beside = bench.fleet(shape, 1), bench.fleet(shape, 1)
    rules = "".join(f"    - {{alert: a{n}, expr: up{n:030}}}\n" for n in range(18_000))
    text = f"apiVersion: v1\nkind: PrometheusRule\nmetadata:\n  name: a\nspec:\n  rules:\n{rules}"
    beside.commit({f"vendor/{number}.yaml": text for number in range(4)})
    alone.made(1), beside.made(1)
    for line in ("list", "check .", "plan --base HEAD~1", "promote -l env=prod"):
        without, cost = (bench.cost(each, line) for each in (alone, beside))
        bench.row(
            f"{shape}: {line.split()[0]} beside 4 MiB",
            cost,
            (cost.seconds / without.seconds, "times", 2),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES)
    parser.add_argument("--apps", type=int, default=100)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="steppin-") as scratch:
        bench = Bench(Path(scratch))
        for shape in given.shapes:
            histories(bench, shape)
            fleets(bench, shape, given.apps)
    sys.exit(f"{bench.missed} figures are over their limits." if bench.missed else 0)


if __name__ == "__main__":
    main()
