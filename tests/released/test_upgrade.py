"""A release's own code makes the holds. This code takes them over whole, and moves them on."""

import json
import subprocess
import sys
import tarfile
from contextlib import AsyncExitStack

import pytest

from steppin.sandbox.cluster import Sandbox
from steppin.sandbox.waiting import eventually
from tests.released.snapshot import FOLDER
from tests.support.app import App
from tests.support.files import ROOT, documents
from tests.support.manifests import (
    ANNOTATION,
    CLEARANCE,
    COMPANION,
    MARKER,
    NGINX,
    PAUSE,
    WORKLOAD,
    approval,
    blue_green,
    canary,
    timed_pause,
)
from tests.support.pace import killed, together

CRD = "crds/rolloutpins.yaml"
FLAGS = ("--settle-seconds", "2")
RELEASES = sorted(path.stem for path in FOLDER.glob("*.json"))
WITH_APPROVALS = [each for each in RELEASES if each != "40d3468"]
# The strategy, the pin that holds, the next pin, and where the pin is kept.
HOLDS = {
    "by the gate": (canary(20, 40, 60), "20%", "60%", {}),
    "on a pause": (canary(20, PAUSE, 60, PAUSE), "20%", "60%", {}),
    "behind a router": (canary(20, 40, 60, trafficRouting=NGINX), "20%", "60%", {}),
    "by a companion": (canary(20, 40, 60), "40%", "60%", {"via": COMPANION}),
    "with workloadRef": (canary(20, 40, 60), "40%", "60%", {"via": WORKLOAD}),
    "at preview": (blue_green(), "preview", "promote", {}),
}


@pytest.fixture(params=RELEASES)
def released(request, tmp_path):
    """The files of that commit. A shallow clone does not have them, and fails here."""
    archive = tmp_path / "release.tar"
    command = ("git", "archive", f"--output={archive}", request.param, "controller", CRD)
    subprocess.run(command, cwd=ROOT, check=True)
    with tarfile.open(archive) as files:
        files.extractall(tmp_path, filter="data")
    return tmp_path


async def stored(app):
    rollout = await app.rollout()
    status, replica_sets = rollout["status"], await app.replica_sets()
    return {
        "status": await app.pin_status(),
        "marker": json.loads(rollout["metadata"]["annotations"].get(MARKER, "null")),
        **{
            key: text
            for key, text in rollout["metadata"]["annotations"].items()
            if key == CLEARANCE
        },
        "hold": [status.get(each) for each in ("currentStepIndex", "pauseConditions", "abort")],
        "pods": {
            colour: [each["spec"]["replicas"], _besides_the_marker(each["metadata"]["annotations"])]
            for colour, each in replica_sets.items()
        },
    }


def _besides_the_marker(annotations):
    """A marker may gain fields. Argo copies it to the ReplicaSet, and notes the revision again."""
    copied = (MARKER, "rollout.argoproj.io/revision-history") if MARKER in annotations else ()
    return {key: text for key, text in annotations.items() if key not in copied}


def only_fields_of(old, new):
    """A later release may add fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        if "/web" in new.get("message", "") and "/web" not in old["message"]:
            # A message that has come to name its Rollout dates its condition anew.
            new = new | {key: old[key] for key in ("message", "lastTransitionTime")}
        return {key: only_fields_of(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(only_fields_of, old, new))
    return new


async def start_released(sandbox, released):
    source = released / "controller"
    program = (
        f"import sys; sys.path.insert(0, {str(source)!r}); import steppin.cli.main as cli; "
        f"assert cli.__file__.startswith({str(source)!r}); cli.main()"
    )
    await sandbox.apply(*documents(released / CRD))
    return await sandbox.start_steppin(*FLAGS, command=[sys.executable, "-c", program])


async def upgrade(sandbox, apps):
    """A change to a CRD ends its watches, so nothing is recorded while nothing may happen."""
    async with killed(sandbox.argo):
        for app in apps:
            await app.recording.catch_up()
            await app.recording.stop()
        await sandbox.apply(*documents(ROOT / CRD))
        await sandbox.start_steppin(*FLAGS)
        await together(*(app.recording.start() for app in apps))


async def test_holds_markers_and_history_stay_whole_and_move_on(released):
    # A sandbox of its own, because the CRD and the webhooks belong to one version at a time.
    async with Sandbox.start() as sandbox, AsyncExitStack() as stack:
        old = await start_released(sandbox, released)

        async def release(strategy, standing, pin, settings, **wanted):
            app = await stack.enter_async_context(App.judged(sandbox, strategy, **settings))
            await app.deploy(standing)
            await app.commit("green", pin)
            await app.reaches(**wanted or {"reason": "Held"})
            return app

        *held, kept, finished, aborted = apps = await together(
            *(release(strategy, pin, pin, via) for strategy, pin, _, via in HOLDS.values()),
            release(blue_green(), "preview", "promote", {}),
            release(canary(20, 60), "20%", "end", {"via": COMPANION}, reason="Finished"),
            release(canary(20, 60), "20%", "20%", {}),
        )
        gated = await release(canary(20, timed_pause(1), 60), "20%", "20%", {})
        hold, *_ = (await gated.rollout())["status"]["pauseConditions"]
        await aborted.set_status(abort=True)
        await aborted.reaches(reason="Aborted", pods={"blue": 5})
        # Argo's account of the abort comes a write later, and changes the message.
        await eventually(aborted.state, lambda state: "revision 2" in state["message"])
        await old.stop()
        before = await together(*map(stored, apps))
        readies = [(await app.pin_status())["conditions"][-1] for app in apps]
        assert sum(each["marker"] is not None for each in before) == 3

        await upgrade(sandbox, (*apps, gated))
        # By the time that a new release holds, every older one has been judged as well.
        await release(canary(20, 60), "20%", "20%", {"via": COMPANION})
        after = await together(*map(stored, apps))
        assert only_fields_of(before, after) == before
        for ready, now in zip(readies, after, strict=True):
            since = ready["lastTransitionTime"] if ready["status"] == "True" else None
            assert now["status"].get("arrivedAt") == since

        # Argo's first pass over a gated hold that can park now parks it.
        await gated.holds(index=0, parked=True, pods={"green": 1, "blue": 4})
        assert hold in (await gated.rollout())["status"]["pauseConditions"]

        async def promote(app, pin):
            await app.commit("green", pin)
            await app.holds()
            (*_, latest) = (await app.pin_status())["history"]
            return [move["pin"] for move in latest["pins"]]

        moves = await together(*map(promote, held, [each[2] for each in HOLDS.values()]))
        assert moves == [[pin, raised] for _, pin, raised, _ in HOLDS.values()]

        assert await promote(gated, "60%") == ["20%", "60%"]
        await kept.commit("green", "scaleDown")
        await finished.revert("blue", "20%")
        await aborted.commit("green", "20%", retry="again")
        await kept.serves_only("green", reason="Finished")
        await finished.serves_only("blue", reason="RolledBack")
        await aborted.holds(aborted=False)
        assert await finished.history() == [
            ("blue", "Completed"),
            ("green", "Reverted"),
            ("blue", "Completed"),
        ]


@pytest.mark.parametrize("released", WITH_APPROVALS, indirect=True)
async def test_approvals_and_aborts_in_flight_keep_their_meaning(released):
    async with Sandbox.start() as sandbox, AsyncExitStack() as stack:
        old, approved = await start_released(sandbox, released), approval("60%", "green")

        async def release(via, *, abort=False, returns=False):
            # The judges hold a recording to today's promises, which that release did not make.
            app = await App.recorded(sandbox, canary(20, 40, 60, 80), via=via)
            stack.push_async_callback(app.recording.stop)
            await app.deploy("20%")
            await app.commit("green", "20%", approved=approved)
            await app.holds(index=2)
            if abort:
                await app.set_status(abort=True)
                await app.reaches(reason="Aborted", stays_down="green")
            if returns:
                await app.revert("blue", "20%", approved=approved)
                await app.serves_only("blue", ready="True")
                await app.commit("green", "20%", approved=approved)
                await app.reaches(reason="AbortedBefore" if abort else "Held", index=0)
            return app

        kinds = ({}, {"returns": True}, {"abort": True}, {"abort": True, "returns": True})
        apps = await together(
            *(release(via, **k) for k in kinds for via in (ANNOTATION, COMPANION))
        )
        in_force, used, aborted, barred = (apps[at : at + 2] for at in range(0, len(apps), 2))
        await old.stop()
        before = await together(*map(stored, (*in_force, *used)))
        await upgrade(sandbox, apps)

        for app in barred:
            await app.reaches(reason="AbortedBefore", pods={"blue": 5})
        for app in aborted:
            await eventually(app.pin_status, lambda status: status["approval"] == "Used")
            await app.set_status(abort=None)
            await app.holds(index=0)
        assert only_fields_of(before, await together(*map(stored, (*in_force, *used)))) == before
        assert [each["status"]["approval"] for each in before] == ["InForce"] * 2 + ["Used"] * 2

        async def renew(app):
            await app.commit("green", "20%", approved=approved, retry="1")
            await app.holds(index=2, pods={"green": 3, "blue": 2})

        await together(*map(renew, apps))
