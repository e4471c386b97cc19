"""How `plan` grows with the targets of a fleet, the Rollouts of a file, and the history."""

import json
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.jobs import PLAN, ROLLOUT, STEPPIN, Job, commit

SERVICES, CLUSTERS = 20, 6
URL = "https://git.example.test/shop/deploy"
Comparison = tuple[str, Job, Job, float, str]


def comparisons(scratch: Path) -> Iterator[Comparison]:
    every = [(s, c) for s in range(SERVICES) for c in range(CLUSTERS)]
    root = overlay_fleet(scratch / "release", every, every)
    subprocess.run(["git", "worktree", "add", "-q", "../before", "HEAD~1"], cwd=root, check=True)
    builds = 'for each in {release,before}/apps/*/cluster-*; do kustomize build "$each"; done'
    bare = Job(("bash", "-ec", builds), scratch, "kind: Rollout")
    yield (
        "plan of 120 overlays / their bare renders",
        Job(PLAN, root, "new release"),
        bare,
        1.3,
        "CPU",
    )

    among, alone = (
        overlay_fleet(scratch / name, each, every[:1])
        for name, each in (("all", every), ("one", every[:1]))
    )
    yield (
        "plan of one target among 120 / alone",
        Job(PLAN, among, "new release"),
        Job(PLAN, alone, "new release"),
        2,
        "wall",
    )
    hook = (*STEPPIN, "check", "--changed", "apps/app-0/cluster-0/kustomization.yaml")
    yield (
        "the hook for one target among 120 / alone",
        Job(hook, among, "1 Rollout"),
        Job(hook, alone, "1 Rollout"),
        2,
        "wall",
    )

    many, few = (_one_file(scratch / f"file-{count}", count, 3) for count in (100, 20))
    yield "plan of 100 / 20 Rollouts in one file", many, few, 5, "wall"
    long, short = (_one_file(scratch / f"history-{count}", 5, count) for count in (150, 30))
    yield "plan after 150 / 30 commits", long, short, 5, "wall"


def overlay_fleet(
    root: Path, targets: list[tuple[int, int]], released: list[tuple[int, int]]
) -> Path:
    """An Application for each overlay. The last commit is its fourth release."""

    def overlays(chosen: list[tuple[int, int]], tag: int) -> Mapping[str, str]:
        text = (
            "resources: [../base]\nimages:\n  - name: example.com/app-{}\n    newTag: v{}\n"
            "patches:\n  - path: pin.yaml\n"
        )
        return {
            f"apps/app-{s}/cluster-{c}/kustomization.yaml": text.format(s, tag) for s, c in chosen
        }

    files = {}
    for service, cluster in targets:
        name, folder = f"app-{service}", f"apps/app-{service}/cluster-{cluster}"
        rollout = ROLLOUT.format(name=name, pin="20%", tag=1)
        spec = {
            "source": {"repoURL": URL, "path": folder},
            "destination": {"name": f"cluster-{cluster}"},
        }
        application = {
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Application",
            "metadata": {"name": f"{name}-{cluster}"},
            "spec": spec,
        }
        files |= {
            f"apps/{name}/base/rollout.yaml": rollout,
            f"apps/{name}/base/kustomization.yaml": "resources: [rollout.yaml]\n",
            f"{folder}/pin.yaml": rollout.partition("spec:")[0],
            f"argocd/{name}-{cluster}.yaml": json.dumps(application, indent=1),
        }
    commit(
        root,
        files | {"steppin.yaml": f"repositories: [{URL}]\n"},
        *(overlays(targets, n) for n in (1, 2, 3)),
        overlays(released, 4),
    )
    return root


def _one_file(root: Path, rollouts: int, commits: int) -> Job:
    def file(pin: str, tag: int) -> Mapping[str, str]:
        documents = (ROLLOUT.format(name=f"app-{n}", pin=pin, tag=tag) for n in range(rollouts))
        return {"all.yaml": "---\n".join(documents)}

    commit(root, *(file("20%", tag) for tag in range(commits)), file("40%", commits - 1))
    return Job(PLAN, root, "20% to 40%")
