"""The commands against a real API server and the running controller."""

import asyncio
import json
import signal
import sys
import time
from functools import partial

import pytest

from steppin.cli.options.release import in_the_cluster
from steppin.sandbox.waiting import eventually
from tests.support.app import App
from tests.support.commands import steppin, steppin_in_thread
from tests.support.files import run
from tests.support.manifests import service
from tests.support.yaml_text import (
    TARGETS,
    WAITING_BLUE_GREEN,
    base,
    canary,
    chart,
    overlay,
    rollout,
    values,
)

QUICK = canary("- setWeight: 20\n- pause: {}\n- setWeight: 40\n- setWeight: 80\n- pause: {}\n")
V1, V2, V3 = (partial(rollout, image=f"web:{number}", strategy=QUICK) for number in (1, 2, 3))
TIMED = canary("- setWeight: 20\n- pause: {}\n- pause: {duration: 1s}\n- setWeight: 60\n")
SLOW = canary("- setWeight: 20\n- pause: {}\n- pause: {duration: 1h}\n- setWeight: 60\n")


@pytest.fixture
def app(sandbox, steppin, namespace):
    return App(sandbox, namespace)


async def arrives(app, *arguments):
    return (await app.steppin("wait", "web", "--timeout=60s", *arguments)).stdout


async def status_of(app):
    return json.loads((await app.steppin("status", "web", "-o", "json")).stdout)


async def spawn(app, *arguments):
    command = (sys.executable, "-m", "steppin", *arguments, *app.flags)
    return await asyncio.create_subprocess_exec(
        *command, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT
    )


async def play(repo, app, commits):
    """Plans each commit, syncs it, and compares the plan with what the cluster then has."""
    repo.commit({"README": ""})
    traffic = {}
    for text, kind in commits:
        change = repo.plan(text)
        repo.commit(text)
        (image,), pin = change["images"]["to"], change["pin"]["to"] or "none"
        assert change["kind"] == kind
        assert change["traffic"]["from"] == traffic.get(image, "0%")
        started = time.monotonic()

        await app.sync(text)
        wait = ("wait", "web", "--pin", pin, "--image", image, "--timeout=60s")
        await app.steppin(*wait, code=3 if change["stalls"] else 0)

        # Argo keeps the start of a pause in whole seconds.
        assert time.monotonic() - started >= change["leastSeconds"] - 1
        pods = {f"web:{tag}": count for tag, count in (await app.pods()).items()}
        reported = await app.pin_status()
        assert change["pods"]["to"] == {
            "new": pods.get(image),
            "old": sum(pods.values()) - pods[image],
        }
        assert change["traffic"]["to"] == reported["traffic"]
        assert change["step"]["to"] == (await status_of(app))["currentStep"]
        assert (kind == "roll back") <= (reported["conditions"][-1]["reason"] == "RolledBack")
        rest = f"{100 - int(reported['traffic'][:-1])}%"
        traffic = dict.fromkeys(pods, rest) | {image: reported["traffic"]}


async def test_each_plan_of_a_canary_agrees_with_what_then_happens(repo, app):
    v1, v2, v3 = (partial(each, strategy=TIMED) for each in (V1, V2, V3))
    commits = [
        (v1("20%"), "first deploy"),
        (v2("20%"), "new release"),
        (v2("60%"), "promotion"),
        (v2("20%"), "step back"),
        (v1("20%"), "roll back"),
        (v2("0"), "new release"),
        (v2("end"), "finish"),
        (v2("20%"), "no move"),
        (v3("now", forImages="web:3"), "new release"),
        (v2("20%"), "roll back"),
        (v3("20%"), "new release"),
        (v3("60%"), "promotion"),
        (v3(), "finish"),
    ]
    await play(repo, app, commits)


async def test_each_plan_of_a_blue_green_agrees_with_what_then_happens(repo, app):
    strategy = WAITING_BLUE_GREEN + "  scaleDownDelaySeconds: 1\n"
    v1, v2 = (partial(each, strategy=strategy) for each in (V1, V2))
    await app.apply(service("active"))
    commits = [
        (v1("preview"), "first deploy"),
        (v2("preview"), "new release"),
        (v2("promote"), "promotion"),
        (v2("preview"), "step back"),
        (v2("scaleDown"), "finish"),
    ]
    await play(repo, app, commits)


# The first files, the release, the PATH, and how a GitOps tool renders it.
LAYOUTS = {
    "plain": ({"web.yaml": V1("20%")}, {"web.yaml": V2("20%")}, "web.yaml", "cat web.yaml"),
    "kustomize": (
        base(strategy=QUICK) | overlay("prod", "20%"),
        overlay("prod", "20%", tag="2"),
        "overlays/prod",
        "kustomize build overlays/prod",
    ),
    "helm": (
        chart(strategy=QUICK) | {"steppin.yaml": TARGETS, "envs/prod.yaml": values("20%")},
        {"envs/prod.yaml": values("20%", tag="2")},
        "prod",
        "helm template chart -f envs/prod.yaml",
    ),
}


@pytest.mark.parametrize(("first", "release", "path", "render"), LAYOUTS.values(), ids=LAYOUTS)
async def test_a_rollback_after_two_promotions_is_expedited(
    repo, app, first, release, path, render
):
    async def sync():
        await app.sync(run(*render.split()))
        return await arrives(app)

    for files in (first, release):
        repo.commit(files)
        await sync()
    for pin in ("40%", "end"):
        steppin("set", path, pin, "--commit")
        await sync()
    scaled = next(name for name in (*release, *first) if "replicas: 5" in repo.read(name))
    repo.commit(repo.edit(scaled, "replicas: 5", "replicas: 6"))
    await sync()
    assert await app.pods() == {"2": 6}

    assert "Roll back web to web:1 at once" in steppin("rollback", path, "--commit").output

    # An ordinary release would hold at the pin that came back with it.
    assert "RolledBack" in await sync()
    assert (await app.pin_status())["pin"] == "20%"
    assert await app.pods() == {"1": 6}


async def release(app, first, second):
    for text in (first, second):
        await app.sync(text)
        await arrives(app)


async def test_wait_passes_on_no_earlier_hold_and_no_timed_pause(app):
    await release(app, V1("20%", strategy=SLOW), V2("20%", strategy=SLOW))
    once = partial(app.steppin, "wait", "web", "--timeout=0")
    await once("--pin=0", "--image=web:2")
    assert "The pin is 20%" in (await once("--pin=60%", code=4)).stdout
    assert "not web:3" in (await once("--image=web:3", code=4)).stdout

    await app.sync(V2("60%", strategy=SLOW))
    await once(code=4)
    await eventually(partial(status_of, app), lambda status: status["reason"] == "TimedPause")
    assert "TimedPause" in (await once("--pin=60%", code=4)).stdout


async def test_wait_trusts_no_status_from_before_a_change(app, steppin):
    once = partial(app.steppin, "wait", "web", "--timeout=0")
    await release(app, V1("20%"), V2("20%"))
    await app.set_status(abort=True)
    await eventually(partial(status_of, app), lambda status: status["reason"] == "Aborted")
    assert "web stalled. Aborted" in (await once(code=3)).stdout

    await steppin.kill()
    try:
        # Each leaves the stored status saying Stalled.
        for text in (V2("20%", retry="1"), V2("40%"), V3("20%")):
            await app.sync(text)
            assert "StatusStale" in (await once(code=4)).stdout
    finally:
        await steppin.start()
    assert "Held" in await arrives(app, "--image=web:3")


async def test_status_and_history_show_the_release(repo, app):
    repo.commit(V1("20%"), V2("20%"), "# note\n" + V2("20%"))
    steppin("set", "web.yaml", "40%", "--commit")
    await release(app, V1("20%"), V2("20%"))
    ladder = (await app.steppin("status", "web")).stdout.splitlines()
    notes = [line.partition("← ")[2] for line in ladder if "←" in line]
    assert notes == ["pin 20%", "now, holding step 0"]
    watch = await spawn(app, "status", "web", "--watch", "-o", "json")
    try:
        async with asyncio.timeout(60):
            assert json.loads(await watch.stdout.readline())["traffic"] == "20%"
            await app.sync(V2("40%"))
            seen = {}
            while (seen.get("state"), seen.get("traffic")) != ("Ready", "40%"):
                seen = json.loads(await watch.stdout.readline())
    finally:
        watch.send_signal(signal.SIGINT)
        await watch.communicate()
    assert watch.returncode == 0

    detail = (await app.steppin("status", "rollout/web")).stdout.splitlines()
    assert detail[0] == f"{app.namespace}/web: Ready (Held)"
    (here,) = (" ".join(line.split()) for line in detail if "▶" in line)
    assert here == "▶ 2 setWeight 40% ████░░░░░░ 40% 2 new, 3 old ← now, pin 40%"
    rows = [line.split() for line in (await app.steppin("status", "-A")).stdout.splitlines()]
    assert [app.namespace, "web", "40%", "40%", "●●▶|○○○", "Ready", "Held", "web:2", "<1m"] in rows
    assert "no Rollout api" in (await app.steppin("status", "api", code=1)).output

    both = json.loads((await app.steppin("history", "web", "-o", "json")).stdout)
    assert [move["to"]["pin"] for move in both["git"][0]["moves"]] == ["40%", "20%", "20%"]
    latest = both["cluster"][0]["releases"][0]
    assert (latest["images"], [move["pin"] for move in latest["pins"]]) == (
        ["web:2"],
        ["20%", "40%"],
    )
    assert "web in the cluster" in (await app.steppin("history")).stdout
    completed = ("completion", "kubectl", "--", "wait", *app.flags, "w")
    assert (await steppin_in_thread(*completed)).stdout == "web\n:4\n"


async def test_a_live_rollback_goes_to_the_version_that_the_cluster_had_as_stable(app, repo):
    async def ship(*versions):
        for each in versions:
            repo.commit(each)
            await app.sync(each)
            await arrives(app)

    async def roll_back(code=0):
        return (await app.steppin("rollback", "web.yaml", "--live", "--commit", code=code)).output

    repo.commit(V1("20%"))
    assert "has no Rollout" in await roll_back(code=1)
    await app.sync(V1("20%"))
    await arrives(app)
    assert "no earlier template" in await roll_back(code=1)

    # Git says that the second version finished, and the cluster never got that commit.
    await ship(V2("20%"))
    repo.commit(V2("end"))
    await ship(V3("20%"))
    assert "passes over web:2" in await roll_back()
    assert repo.read() == V1("20%")
    assert "Git already has the stable version" in await roll_back(code=1)

    await ship(V3("end"))
    await roll_back()
    assert repo.read() == V1("20%")
    await app.sync(repo.read())
    await arrives(app)
    assert "already rolled web back" in await roll_back(code=1)


def test_a_namespace_is_not_taken_for_a_kind():
    read = list(map(in_the_cluster, ["rocket/web", "pineapple/web", "ro/web", "pins/web"]))
    assert read == [("rocket", "web"), ("pineapple", "web"), (None, "web"), (None, "web")]


@pytest.mark.parametrize(
    ("pause", "promoted"), [("{}", False), ("{}", True), ("{duration: 1h}", True)]
)
async def test_init_moves_no_traffic_of_a_release_in_flight(app, repo, pause, promoted):
    steps = f"- setWeight: 20\n- pause: {{}}\n- setWeight: 40\n- pause: {pause}\n- setWeight: 80\n"
    for image in ("web:1", "web:2"):
        repo.commit(rollout(image=image, strategy=canary(steps)))
        await app.sync(repo.read())
        await app.reaches(
            **{"phase": "Healthy"} if image == "web:1" else {"index": 1, "phase": "Paused"}
        )
    if promoted:
        await app.promote()

        async def woken():
            # Argo can miss a promotion that meets its own write, and with no pin nothing wakes it.
            await app.patch({"metadata": {"annotations": {"woken": str(time.time())}}})
            return (await app.state())["index"]

        await eventually(woken, lambda index: index > 1, interval=0.5)
        await app.reaches(index=3, phase="Paused")
    pods = await app.pods()

    said = (await app.steppin("init", "--live", "--commit")).stdout
    await app.sync(repo.read())

    assert "approved where it stands" in said
    reason = "Held" if pause == "{}" else "TimedPause"
    await eventually(lambda: status_of(app), lambda now: now["reason"] == reason, what=reason)
    assert ((await status_of(app))["traffic"], await app.pods()) == (
        "40%" if promoted else "20%",
        pods,
    )

    repo.git("revert", "--no-edit", "HEAD~1")
    assert "Roll back web to web:1 at once" in steppin("plan", "--base", "HEAD~1").stdout
    await app.sync(repo.read())
    await arrives(app, "--image", "web:1")
    assert (await status_of(app))["traffic"] == "100%"


async def test_a_release_that_finished_before_its_first_pin_is_rolled_back_as_advised(app, repo):
    for text in (V1(), V2()):
        repo.commit(text)
        await app.sync(text)
        await app.reaches(phase="Healthy" if text == V1() else "Paused")
    await app.set_status(promoteFull=True)
    await app.reaches(phase="Healthy")
    await app.steppin("init", "--live", "--commit")
    await app.sync(repo.read())
    await arrives(app)

    assert "`steppin promote web.yaml now`" in steppin("rollback", "web.yaml", "--commit").stdout
    await app.sync(repo.read())
    assert "Held at step 0" in await arrives(app, "--image", "web:1")
    steppin("promote", "web.yaml", "now", "--commit")
    await app.sync(repo.read())
    await arrives(app, "--pin", "now")
    assert (await status_of(app))["traffic"] == "100%"


async def test_a_live_rollback_plans_from_where_the_cluster_is(app, repo):
    # Git never says that the second version finished.
    for committed, synced in ((V1("20%"),) * 2, (V2("20%"), V2("end")), (V3("20%"),) * 2):
        repo.commit(committed)
        await app.sync(synced)
        await arrives(app)

    said = (await app.steppin("rollback", "web.yaml", "--live", "--dry-run")).stdout
    assert "Roll back web to web:2 at once" in said
    assert "80% → 100% on the version that returns" in said
    assert "unknown" not in said

    await app.set_status(abort=True)
    await app.reaches(phase="Degraded")
    assert (
        "traffic  100% on the"
        in (await app.steppin("rollback", "web.yaml", "--live", "--dry-run")).stdout
    )
    await eventually(
        lambda: app.steppin("status", "web"),
        lambda done: "steppin retry" in done.stdout,
        what="the abort's time",
    )


async def test_status_does_not_offer_to_promote_a_version_that_was_reverted(app):
    for each in (V1, V2, V1, V2):
        await app.sync(each("20%"))
        await arrives(app)
    said = (await app.steppin("status", "web")).stdout
    assert "was reverted" in said
    assert f"Next: steppin history {app.namespace}/web" in said


async def test_after_an_abort_and_a_retry_by_hand_the_hint_is_the_way_on(repo, app):
    for text in (V1("20%"), V2("20%")):
        repo.commit(text)
        await app.sync(text)
        await arrives(app)
    promote = ("promote", "web.yaml", "--live", "--commit")
    await app.steppin(*promote)
    await app.sync(approved := repo.read())
    await arrives(app, "--pin=40%")
    await app.set_status(abort=True)
    await eventually(lambda: status_of(app), lambda told: told["approval"] == "Used")
    assert "until `steppin retry web.yaml`" in (await app.steppin(*promote, code=1)).output
    assert repo.read() == approved

    await app.set_status(abort=False)
    told = await eventually(lambda: status_of(app), lambda told: told["reason"] == "Held")
    assert told["traffic"] == "20%"
    await steppin_in_thread(*told["next"].split()[1:])
    assert repo.git("log", "-1", "--format=%s") == "Approve web up to 40%"
    await app.sync(repo.read())
    await arrives(app, "--pin=40%")
    assert (await status_of(app))["traffic"] == "40%"
