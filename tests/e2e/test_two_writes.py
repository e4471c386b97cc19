"""A pin that arrives apart from its template: a companion, or a workloadRef."""

import itertools

import pytest

from steppin.kube.errors import ApiError
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.waiting import eventually
from tests.support.health import flux, lua
from tests.support.manifests import (
    COMPANION,
    MARKER,
    PAUSE,
    WORKLOAD,
    blue_green,
    canary,
    companion,
)
from tests.support.pace import killed, together

STEPS = canary(20, 40, 60, PAUSE, 80)
# The old pin, the release's, and the promotion's.
STORIES = [(STEPS, "end", "40%", "80%"), (blue_green(), "scaleDown", "preview", "promote")]


@pytest.mark.parametrize("kill", [False, True], ids=["running", "killed between"])
async def test_a_release_a_promotion_and_a_revert_in_each_order(deployed, steppin, kill):
    cases = list(itertools.product((COMPANION, WORKLOAD), STORIES, (1, -1)))
    apps = await together(*(deployed(story[0], story[1], via=via) for via, story, _ in cases))

    async def deliver(colour, pin_number):
        writes = [
            (await app.prepare(colour, story[pin_number]))[::order]
            for app, (_, story, order) in zip(apps, cases, strict=True)
        ]
        if kill:
            await together(*(first() for first, _ in writes))
            await steppin.restart()
            await together(*map(_argo_has_caught_up, apps))
            await together(*(second() for _, second in writes))
        else:
            await together(*map(_one_after_the_other, apps, writes))

    await deliver("green", 2)
    await together(*(app.holds(stable="blue") for app in apps))
    await deliver("green", 3)
    await together(*(app.holds() for app in apps))
    # The old pin comes back with the old template, and must not finish the bad release.
    await deliver("blue", 1)
    await together(*(app.serves_only("blue", reason="RolledBack") for app in apps))


async def _one_after_the_other(app, writes):
    first, second = writes
    await first()
    await _argo_has_caught_up(app)
    await second()


async def _argo_has_caught_up(app):
    await eventually(
        app.rollout,
        lambda each: each["status"]["observedGeneration"] == str(each["metadata"]["generation"]),
    )


async def test_a_pruned_companion_keeps_its_history_and_does_not_finish_a_reverted_release(
    deployed,
):
    app = await deployed(STEPS, "20%", via=COMPANION)
    await app.commit("green", "40%")
    await app.holds()

    revert, prune = await app.prepare("blue")
    await prune()
    await eventually(
        app.pin_status, lambda reported: reported["conditions"][-1]["reason"] == "Settling"
    )
    await revert()
    await app.serves_only("blue", reason="RolledBack", marked=False)
    assert await app.history() == [("blue", "Completed"), ("green", "Reverted")]
    assert (await app.rollout_pin())["metadata"]["ownerReferences"][0]["kind"] == "Rollout"


async def test_the_previous_version_outlives_a_companion_pruned_while_steppin_is_down(
    deployed, steppin
):
    app = await deployed(STEPS, "20%", via=COMPANION)
    await app.commit("green", "end", forImages=["web:green"])
    await app.serves_only("green", reason="Finished")
    async with killed(steppin):
        await app.revert("blue")
    await app.serves_only("blue", reason="RolledBack")


async def test_for_images_and_a_tighter_pin_need_no_settling(deployed):
    app = await deployed(STEPS, "20%", via=COMPANION)
    for pin, index in (("40%", 1), ("80%", 4), ("20%", 0)):
        await app.commit("green", pin, forImages=["web:green"])
        await app.holds(index=index)

    records = (each["status"] for each in await app.recording.versions("RolloutPin"))
    approved = (each for each in records if each.get("forImages") == each.get("images", ()))
    assert "Settling" not in {each["conditions"][-1]["reason"] for each in approved}


async def test_a_companion_takes_over_the_status_object(deployed):
    app = await deployed(STEPS, "20%")
    await app.commit("green", "40%")
    await app.holds()

    await app.apply(companion({"pauseAtStep": 2}))
    twice = await eventually(
        app.pin_status, lambda reported: reported["conditions"][0]["type"] == "Stalled"
    )
    assert "is pinned twice" in twice["conditions"][0]["message"]
    assert "ownerReferences" not in (await app.rollout_pin())["metadata"]

    app.via = COMPANION
    await app.commit("green", 2)
    await app.holds(index=3)
    assert await app.history() == [("blue", "Completed"), ("green", "InProgress")]
    with pytest.raises(ApiError, match=f"run `steppin promote {app.namespace}/web`"):
        await app.set_status(promoteFull=True)


async def test_a_companion_may_come_before_its_rollout(new_app):
    app = await new_app(STEPS, via=COMPANION)
    rollout, companion = await app.prepare("blue", "20%")
    await companion()
    missing = await eventually(app.pin_status, lambda reported: reported["conditions"])
    assert missing["conditions"][-1]["reason"] == "RolloutNotFound"

    await rollout()
    await app.serves_only("blue", reason="FirstDeploy")


async def test_replacing_the_rollout_keeps_the_marker(deployed):
    app = await deployed(STEPS, "end", via=COMPANION)
    marker = (await app.rollout())["metadata"]["annotations"][MARKER]

    _, companion = await app.prepare("green", "40%")
    replacement = app.rollout_manifest("green", {})
    replacement["metadata"]["resourceVersion"] = (await app.rollout())["metadata"][
        "resourceVersion"
    ]
    replaced = await app.client.replace(ROLLOUTS, app.namespace, replacement)
    assert replaced["metadata"]["annotations"] == {MARKER: marker}
    await companion()
    await app.holds(index=1)


async def test_the_old_hold_is_not_healthy_once_the_steps_are_edited(sandbox, deployed):
    app = await deployed(canary(20, 40, PAUSE, 80), "0", via=COMPANION)
    await app.commit("green", "40%", forImages=["web:green"])
    await app.holds(index=2, progress="RolloutPaused")
    app.replicas = 10
    await app.commit("green", "40%", forImages=["web:green"])
    await app.holds(index=2, progress="RolloutPaused", pods={"green": 4, "blue": 6})
    assert flux.by_cel(await app.rollout()) == flux.CURRENT

    # As if the edit came before Argo had noted the pause. That note raises observedGeneration.
    async with killed(sandbox.argo):
        conditions = (await app.rollout())["status"]["conditions"]
        await app.set_status(conditions=[each for each in conditions if each["type"] != "Paused"])
        old_steps = (await app.rollout())["status"]["currentStepHash"]
        app.strategy = canary(30, 40, PAUSE, 80)
        await app.commit("green", "40%", forImages=["web:green"])
    await app.holds(index=2, pods={"green": 4, "blue": 6})

    generation = str((await app.rollout())["metadata"]["generation"])
    versions = await app.recording.versions("Rollout")
    seen = [
        each for each in versions if each.get("status", {}).get("observedGeneration") == generation
    ]
    stale = [each for each in seen if each["status"]["currentStepHash"] == old_steps]
    # An Argo whose status has a duration no longer makes that early write.
    assert stale or not sandbox.real_argo or "duration" in seen[-1]["status"]
    for each in stale:
        assert (flux.by_cel(each), lua.health(each)) == (flux.IN_PROGRESS, "Progressing")
    assert (flux.by_cel(seen[-1]), lua.health(seen[-1])) == (flux.CURRENT, "Suspended")


async def test_edited_steps_do_not_run_under_the_old_index(deployed):
    app = await deployed(canary(5, 10, 20, 80), "0", via=COMPANION)
    await app.commit("green", 2, forImages=["web:green"])
    await app.holds(index=2)

    app.strategy = canary(20, 60, 100)
    steps, companion = await app.prepare("green", 0, forImages=["web:green"])
    await steps()
    await eventually(
        app.pin_status, lambda reported: reported["conditions"][-1]["reason"] == "Settling"
    )
    await companion()
    await app.holds(index=0)
    greens = await app.recording.versions(
        "ReplicaSet", (await app.replica_sets())["green"]["metadata"]["name"]
    )
    assert max(each["spec"]["replicas"] for each in greens) == 1
