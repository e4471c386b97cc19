"""Releases through every fault, on two replicas under the shipped RBAC. Long under `make soak`.

The seed fixes each team's commits and the order of the faults, but not how the two interleave.
"""

import asyncio
import gc
import shutil
import time
from collections import Counter
from contextlib import AsyncExitStack, aclosing

from steppin.kube.config import load_credentials
from steppin.sandbox.cluster import Sandbox
from steppin.sandbox.waiting import eventually
from tests.faults.support.faults import Faults
from tests.faults.support.steadfast import PatientClient
from tests.faults.support.team import KINDS, Team
from tests.support.installation.replicas import Installation
from tests.support.live.traefik import ARGO_FLAGS
from tests.support.metric import Metric
from tests.support.pace import FIRST_SEED, times, together

RELEASES = times(in_ci=6, in_full=2000)
ROUNDS = times(in_ci=1, in_full=3)
TEAMS = len(KINDS) * times(in_ci=1, in_full=7)
FLAGS = times(
    in_ci=["--settle-seconds=1", "--cert-lifetime-seconds=24", "--lease-seconds=4"],
    in_full=["--settle-seconds=2", "--cert-lifetime-seconds=120"],
)


async def test_no_release_passes_its_pin_sticks_or_is_forgotten(tmp_path):
    async with AsyncExitStack() as stack:
        sandbox = await stack.enter_async_context(Sandbox.start(argo_flags=ARGO_FLAGS))
        patient = PatientClient(await load_credentials(sandbox.kubeconfig, None), "person")
        sandbox.client = await stack.enter_async_context(aclosing(patient))
        installation = await stack.enter_async_context(Installation.running(sandbox, flags=FLAGS))
        print(f"\nSeed {FIRST_SEED}. The logs, and any rejected recording, are kept in {tmp_path}")
        for process in (*installation.replicas, sandbox.control_plane.api_server):
            stack.callback(shutil.copy, process.log, tmp_path)

        stack.callback(gc.unfreeze)
        faults = Faults(installation, FIRST_SEED)
        await stack.enter_async_context(faults.kubelet())
        teams = [Team(sandbox, number, FIRST_SEED) for number in range(TEAMS)]
        for team in teams:
            stack.push_async_callback(team.app.recording.stop)
        metric = await stack.enter_async_context(Metric.served())
        await together(*(team.begin(metric) for team in teams))

        def logged(message):
            return sum(len(replica.logged(message)) for replica in installation.replicas)

        def released():
            return sum(team.releases.total() for team in teams)

        async def inflict():
            await faults.inflict(released, RELEASES * 9 // 10, ROUNDS)
            await eventually(lambda: logged("Promoted the next certificate"), timeout=180)
            faults_are_over.set()

        async def ship(team):
            while released() < RELEASES or not faults_are_over.is_set():
                await team.release()

        started, faults_are_over = time.monotonic(), asyncio.Event()
        await together(inflict(), *map(ship, teams))
        seconds = time.monotonic() - started
        judged = sum([await team.judged(faults.outages, tmp_path) for team in teams])

        releases = sum((team.releases for team in teams), Counter())
        report = {
            "Argo Rollouts": "real" if sandbox.real_argo else "stand-in",
            "Releases": f"{releases.total()} in {seconds:.0f} s, {dict(releases)}",
            "Incidents": dict(sum((team.incidents for team in teams), Counter())),
            "Overwrites": sum(len(team.app.overwrites) for team in teams),
            "Writes judged": judged,
            "Faults": dict(faults.done),
            "Requests and watches hit": dict(installation.proxy.injected),
            "Certificates renewed": logged("Promoted the next certificate"),
            "Seconds to replace a killed leader": [round(s, 1) for s in faults.takeover_seconds],
        }
        print(*(f"{title}: {value}" for title, value in report.items()), sep="\n")
        for team in sorted(teams, key=lambda team: team.longest_wait, reverse=True)[:5]:
            seconds, began, reports = team.longest_wait
            print(f"{team.app.namespace} ({team.kind}) waited {seconds:.0f} s for a pin")
            print(f"  faults: {faults.around(began, began + seconds)}")
            print(*(f"  at {second} s: {said}" for second, said in reports), sep="\n")

        assert installation.proxy.injected.keys() == {"cut", "expired", "silent", 429, 500}
        logs = "".join(replica.log.read_text() for replica in installation.replicas)
        assert "Traceback" not in logs
