"""How `check` compares with importing its libraries, and how `plan` grows with a repository.

Run `python -m benchmarks.git_side`. The two sides of a ratio take turns, in fresh processes, and
CPU time is shown beside wall time because a busy machine stretches the latter.
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import targets
from benchmarks.jobs import PLAN, ROLLOUT, STEPPIN, Job, commit
from tests import tools

LAYOUTS: dict[str, Callable[[str], str]] = {
    "a folder each": lambda name: f"apps/{name}/rollout.yaml",
    "one folder": lambda name: f"apps/{name}.yaml",
}


def repository(root: Path, size: int, path_of: Callable[[str], str]) -> Path:
    """Its last two commits release and promote one Rollout."""

    def file(number: int, pin: str, tag: int) -> dict[str, str]:
        name = f"app-{number:05}"
        return {path_of(name): ROLLOUT.format(name=name, pin=pin, tag=tag)}

    every = {path: text for n in range(size) for path, text in file(n, "20%", 1).items()}
    commit(root, every, file(7, "20%", 2), file(7, "40%", 2))
    return root


def compare(
    title: str, job: Job, baseline: Job, limit: float, runs: int, judged: str = "wall"
) -> bool:
    # The first round fills the bytecode and file caches.
    rounds = [(job.seconds(), baseline.seconds()) for _ in range(runs + 1)][1:]
    cells, ratios = [], []
    for kind, name in enumerate(("wall", "CPU")):
        ours, theirs = (statistics.median(each[side][kind] for each in rounds) for side in (0, 1))
        ratios.append(ours / theirs)
        cells.append(f"{name} {ours * 1000:4.0f} / {theirs * 1000:4.0f} ms = {ratios[-1]:.2f}")
    print(f"{title:44} {'   '.join(cells)}   ({judged} limit {limit:g})")
    return ratios[judged == "CPU"] <= limit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=11)
    runs = parser.parse_args().runs
    os.environ["PATH"] = f"{tools.folder()}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory(prefix="steppin-") as name:
        scratch = Path(name)
        # An installed package has its bytecode, so both sides get theirs.
        os.environ["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        (scratch / "web.yaml").write_text(ROLLOUT.format(name="web", pin="40%", tag=1))
        check = Job((*STEPPIN, "check", "web.yaml"), scratch, "Checked 1 Rollout")
        imports = Job((sys.executable, "-c", "import pydantic, yaml"), scratch)
        met = [compare("check of one file / importing its libraries", check, imports, 3, runs)]
        for number, (layout, path_of) in enumerate(LAYOUTS.items()):
            large, small = (
                Job(PLAN, repository(scratch / f"{number}-{size}", size, path_of), "20% to 40%")
                for size in (5000, 50)
            )
            met.append(compare(f"plan in 5,000 / 50 manifests, {layout}", large, small, 2, runs))
        for title, job, baseline, limit, judged in targets.comparisons(scratch):
            met.append(compare(title, job, baseline, limit, runs, judged))
    sys.exit(0 if all(met) else "A ratio is over its limit.")


if __name__ == "__main__":
    main()
