"""`propose` with nothing to do, against `list`, over 120 overlays in six clusters."""

import asyncio
import json
import os
import statistics
import tempfile
from pathlib import Path

from benchmarks.fleet import Fleet, healthy
from benchmarks.jobs import ROLLOUT, STEPPIN, Job
from benchmarks.targets import CLUSTERS, SERVICES, URL, overlay_fleet
from tests import tools
from tests.support.files import parse, run
from tests.support.gitea import Gitea
from tests.support.histories import Renders

ROUNDS = 7
POLICY = [
    {"soak": "24h"},
    {"match": "cluster!=cluster-0", "after": "cluster=cluster-0"},
]


async def measure():
    """Every release is held and soaking, so that each is judged by every rule."""
    os.environ["PATH"] = f"{tools.folder()}{os.pathsep}{os.environ['PATH']}"
    every = [(service, cluster) for service in range(SERVICES) for cluster in range(CLUSTERS)]
    async with Fleet.start(0) as fleet, Gitea.served() as gitea:
        await fleet.sandbox.start_steppin()
        fleet.keys = [(f"cluster-{cluster}", f"app-{service}") for service, cluster in every]
        await release(fleet)
        with tempfile.TemporaryDirectory(prefix="steppin-") as scratch:
            root = overlay_fleet(Path(scratch, "fleet"), every, every)
            flags = ("--forge=gitea", f"--kubeconfig={contexts(fleet, Path(scratch))}")
            publish(root, forge := gitea.repository())
            propose = Job((*STEPPIN, "propose", *flags), root, "soak is 24h")
            listing = Job((*STEPPIN, "list"), root, f"app-{SERVICES - 1}")
            rounds = [
                [await asyncio.to_thread(each.seconds) for each in (propose, listing)]
                for _ in range(ROUNDS + 1)
            ][1:]
            yield await _with_open_requests(root, flags, forge)
    for kind, name in enumerate(("wall", "CPU")):
        ours, theirs = (statistics.median(each[side][kind] for each in rounds) for side in (0, 1))
        yield f"{name}: {ours:.1f} s against {theirs:.1f} s = {ours / theirs:.2f} (target 1.5)"


async def _with_open_requests(root, flags, forge):
    """With no policy, five apps in six clusters get a pull request each."""
    settings = json.loads((root / "steppin.yaml").read_text()) | {"policy": []}
    _push(root, settings, forge)
    renders, names = (
        Renders(root.parent, os.environ.__setitem__),
        ",".join(f"app-{n}" for n in range(5)),
    )
    command = (*STEPPIN, "propose", *flags, "-l", f"name in ({names})")
    job, counts = Job(command, root, "Promote", str(root.parent / "cache")), []
    for _ in range(2):
        await asyncio.to_thread(job.seconds)
        counts.append(renders.taken())
    opened = len(run("git", "ls-remote", forge.reviewer_url, "refs/heads/steppin/*").splitlines())
    return f"{counts[0]} renders to open {opened} requests, and {counts[1]} to keep them (target 0)"


async def release(fleet):
    async def apply(tag):
        await fleet.for_each(
            lambda namespace, name: fleet.sandbox.apply(
                *parse(ROLLOUT.format(name=name, pin="20%", tag=tag)), namespace=namespace
            )
        )

    for namespace in {namespace for namespace, _ in fleet.keys}:
        await fleet.sandbox.create_namespace(namespace)
    await apply("v3")
    await fleet.all_are(healthy)
    await apply("v4")
    await fleet.all_reported()
    await fleet.at_rest()


def contexts(fleet, folder):
    """Each cluster is a namespace of the one API server."""
    config = json.loads(fleet.sandbox.kubeconfig.read_text())
    (own,) = config["contexts"]
    config["contexts"] = [
        {"name": name, "context": own["context"] | {"namespace": name}}
        for name in {namespace for namespace, _ in fleet.keys}
    ]
    (folder / "kubeconfig").write_text(json.dumps(config))
    return folder / "kubeconfig"


def publish(root, forge, policy=POLICY, labels=None):
    clusters = {
        f"cluster-{each}": {"context": f"cluster-{each}", "labels": labels or {}}
        for each in range(CLUSTERS)
    }
    settings = {"repositories": [URL], "clusters": clusters, "policy": policy}
    run("git", "remote", "add", "origin", forge.clone_url, cwd=root)
    _push(root, settings, forge)
    os.environ["STEPPIN_FORGE_TOKEN"] = forge.token


def _push(root, settings, forge):
    (root / "steppin.yaml").write_text(json.dumps(settings))
    identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com")
    run("git", *identity, "commit", "--no-gpg-sign", "-am", "Set the policy", cwd=root)
    run("git", "push", forge.reviewer_url, "HEAD:refs/heads/main", cwd=root)
