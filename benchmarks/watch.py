"""How soon `propose --watch` answers an abort among 300 targets, and what it costs at rest."""

import asyncio
import os
import re
import tempfile
import time
from pathlib import Path

import aiohttp

from benchmarks.fleet import Fleet, cpu_seconds, resident_mib
from benchmarks.jobs import STEPPIN
from benchmarks.propose import contexts, publish, release
from benchmarks.targets import CLUSTERS, overlay_fleet
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.ports import LOOPBACK, reserved_port
from steppin.sandbox.process import Process
from steppin.sandbox.waiting import eventually
from tests import tools
from tests.support.files import run
from tests.support.gitea import Gitea
from tests.support.histories import Renders

SERVICES, ABORTS, OTHER_REQUESTS, COMMITS = 50, 6, 10, 10
_GIT = ("git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com")


async def measure():
    """Every release is held. Those that will abort have two promotions open, and the rest soak."""
    os.environ["PATH"] = f"{tools.folder()}{os.pathsep}{os.environ['PATH']}"
    every = [(service, cluster) for service in range(SERVICES) for cluster in range(CLUSTERS)]
    names = [f"app-{each}" for each in range(ABORTS)]
    async with Fleet.start(0) as fleet, Gitea.served(page_size=50) as gitea:
        await fleet.sandbox.start_steppin()
        fleet.keys = [(f"cluster-{cluster}", f"app-{service}") for service, cluster in every]
        await release(fleet)
        with tempfile.TemporaryDirectory(prefix="steppin-") as scratch, reserved_port() as port:
            root, forge = overlay_fleet(Path(scratch, "fleet"), every, every), gitea.repository()
            soak = {"match": f"name notin ({','.join(names)})", "soak": "24h"}
            publish(root, forge, [soak], {"env": "prod"})
            by_hand = {name: _promote(root, forge, name) for name in names}
            for number in range(OTHER_REQUESTS):
                _open(root, forge, f"notes-{number}", f"notes-{number}.md", "Notes")
            renders = Renders(Path(scratch), os.environ.__setitem__)
            command = (*STEPPIN, "propose", "--watch", "--forge=gitea", f"--probe-port={port}")
            command += (f"--bind-address={LOOPBACK}", "--interval=10s")
            command += (f"--kubeconfig={contexts(fleet, Path(scratch))}",)
            cache = {"XDG_CACHE_HOME": f"{scratch}/cache"}
            async with Process(command, Path(scratch, "log"), environment=cache, folder=root) as it:
                passes = _Passes(port)
                yield f"the first pass, with no cache: {await passes.until(1):.1f} s"
                await passes.further(4)
                renders.taken()
                cpu, seconds = cpu_seconds(it), await passes.further(3)
                cpu = (cpu_seconds(it) - cpu) / 3
                yield f"an idle pass: {seconds / 3:.1f} s, of which {cpu:.1f} s of its own CPU"
                yield f"renders in three idle passes: {renders.taken()} (target 0)"

                times = []
                for number, name in enumerate(names):
                    await passes.further(2)
                    if number % 2:
                        _commit(root, forge, "main", "NOTES", name)
                    cpu, seconds = cpu_seconds(it), await _abort(fleet, forge, name, by_hand[name])
                    times.append(f"{seconds:.1f} ({cpu_seconds(it) - cpu:.1f} of CPU)")
                for kind, own in (("at rest", times[::2]), ("just after a commit", times[1::2])):
                    yield f"seconds to answer an abort {kind}: {', '.join(own)} (target 10)"

                sizes = []
                for number in range(COMMITS):
                    _commit(root, forge, "main", "NOTES", str(number))
                    await passes.further(1)
                    sizes.append(f"{resident_mib(it):.0f}")
                yield f"MiB after each of {COMMITS} commits: {' '.join(sizes)}"
    yield f"load average: {os.getloadavg()[1]:.1f}"


class _Passes:
    def __init__(self, port):
        self._url = f"http://{LOOPBACK}:{port}/metrics"

    async def until(self, count):
        """The seconds that all passes so far have taken."""
        found = await eventually(self._read, lambda it: it[0] >= count, timeout=900, interval=0.5)
        return found[1]

    async def further(self, count):
        done, seconds = await self._read()
        return await self.until(done + count) - seconds

    async def _read(self):
        try:
            async with aiohttp.request("GET", self._url) as answer:
                text = await answer.text()
        except aiohttp.ClientError:
            return 0, 0
        return [float(re.search(rf"_seconds_{e} (.*)", text)[1]) for e in ("count", "sum")]


async def _abort(fleet, forge, name, by_hand):
    """Seconds from the abort until both promotions are red, and the rollback is open."""
    (own,) = (each["number"] for each in forge.pull_requests() if f" {name} " in each["title"])
    assert [forge.status(each)[0] for each in (own, by_hand)] == ["success"] * 2

    def is_answered():
        if any(forge.status(each)[0] != "failure" for each in (by_hand, own)):
            return False
        return any(e["title"].startswith(f"Roll back {name} ") for e in forge.pull_requests())

    began, patch = time.perf_counter(), {"status": {"abort": True}}
    await fleet.client.patch(ROLLOUTS, "cluster-0", name, patch, subresource="status")
    await eventually(lambda: asyncio.to_thread(is_answered), timeout=300, interval=0.25)
    return time.perf_counter() - began


def _promote(root, forge, name):
    """As a person would, in another cluster than the one that will abort."""
    path = f"apps/{name}/cluster-1/pin.yaml"
    return _open(root, forge, name, path, (root / path).read_text().replace("20%", "40%"))


def _open(root, forge, branch, path, text):
    _commit(root, forge, branch, path, text)
    run("git", "reset", "--hard", "HEAD~1", cwd=root)
    return forge.open(branch)["number"]


def _commit(root, forge, branch, path, text):
    (root / path).write_text(text)
    run("git", "add", path, cwd=root)
    run(*_GIT, "commit", "--no-gpg-sign", "-m", "Change", cwd=root)
    run("git", "push", forge.reviewer_url, f"HEAD:refs/heads/{branch}", cwd=root)
