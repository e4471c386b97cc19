"""The way back is the fastest one available."""

import pytest

from steppin.cluster.resources import ROLLOUT_PINS
from steppin.kube.resources import REPLICA_SETS
from steppin.sandbox.kinds import ROLLOUTS
from tests.support.manifests import NGINX, PAUSE, analysis, blue_green, canary, runs, timed_pause
from tests.support.pace import killed, together

STRATEGIES = {
    "canary": (canary(20, PAUSE, 60), "20%"),
    "routed": (canary(20, PAUSE, 60, trafficRouting=NGINX, scaleDownDelaySeconds=1), "20%"),
    "blue/green": (blue_green(scaleDownDelaySeconds=1), "preview"),
}
WINDOWS = ({}, {"rollbackWindow": {"revisions": 3}})


def for_each_strategy(scenario, windows=WINDOWS):
    return together(
        *(scenario(*each, window) for each in STRATEGIES.values() for window in windows)
    )


async def released(deployed, strategy, standing, **settings):
    """Green has replaced blue, under a pin."""
    app = await deployed(strategy, standing, **settings)
    await app.commit("green", "end")
    await app.serves_only("green", reason="Finished")
    return app


async def test_in_mid_release_under_a_standing_pin(deployed):
    async def scenario(strategy, standing, window):
        app = await deployed(strategy, standing, **window)
        await app.commit("green", standing)
        await app.holds()
        await app.commit("blue", standing)
        await app.serves_only("blue", reason="RolledBack")

    await for_each_strategy(scenario)


async def test_after_the_end_whatever_the_old_pin_says(deployed):
    async def scenario(strategy, standing, window):
        app = await released(deployed, strategy, standing, **window)
        await app.revert("blue", standing, forImages=["web:other"])
        await app.serves_only("blue", reason="RolledBack")
        assert (await app.history())[-2:] == [("green", "Reverted"), ("blue", "Completed")]

        await app.commit("green", standing)
        await app.holds(stable="blue")

    await for_each_strategy(scenario)


async def test_after_the_end_with_no_pin_no_replica_set_and_a_restart(deployed, steppin):
    apps = await for_each_strategy(
        lambda strategy, standing, _: released(deployed, strategy, standing), windows=[{}]
    )
    async with killed(steppin):
        for app in apps:
            blue = (await app.replica_sets())["blue"]["metadata"]["name"]
            await app.client.delete(REPLICA_SETS, app.namespace, blue)
            await app.revert("blue")
    for app in apps:
        await app.serves_only("blue", reason="RolledBack")


async def test_it_waits_for_no_pause_and_no_analysis(deployed):
    async def scenario(quick, slow, standing):
        app = await released(deployed, quick, standing)
        app.strategy = slow
        await app.revert("blue", standing)
        await app.serves_only("blue", reason="RolledBack")

    await together(
        scenario(canary(20), canary(analysis("bad"), timed_pause(300), PAUSE, 20), "20%"),
        scenario(blue_green(), blue_green(prePromotionAnalysis=runs("bad")), "preview"),
    )


async def test_it_is_an_ordinary_release_when_expediting_is_off(deployed):
    async def scenario(strategy, standing, _):
        app = await released(deployed, strategy, standing)
        await app.commit("blue", standing, expediteRollback=False)
        await app.holds(stable="green")

    await for_each_strategy(scenario, windows=[{}])


async def test_two_releases_can_be_reverted_one_after_the_other(deployed):
    app = await released(deployed, canary(20, 60), "20%")
    await app.commit("red", "end")
    await app.serves_only("red", reason="Finished")
    for colour in ("green", "blue"):
        await app.revert(colour, "20%")
        await app.serves_only(colour, reason="RolledBack")


@pytest.mark.parametrize("steps", [(20,), (20, 40, 60)], ids=["one step", "three steps"])
async def test_inside_the_rollback_window_argo_overrides_the_pin(deployed, steps):
    app = await deployed(canary(*steps), "20%", **WINDOWS[1])
    await app.next_second()
    await app.commit("green", "end")
    await app.serves_only("green", reason="Finished")

    await app.revert("blue", "20%", expediteRollback=False)
    await app.serves_only("blue", ready="True")


async def test_a_rollout_made_again_inherits_nothing(deployed):
    app = await released(deployed, canary(20, 60), "20%")
    first = await app.rollout()
    await app.client.delete(ROLLOUTS, app.namespace, "web")
    for each in await app.client.list(REPLICA_SETS, app.namespace):
        await app.client.delete(REPLICA_SETS, app.namespace, each["metadata"]["name"])

    await app.deploy("20%")
    await app.commit("green", "20%")
    await app.holds()
    assert await app.history() == [("blue", "Completed"), ("green", "InProgress")]
    pin = await app.client.get(ROLLOUT_PINS, app.namespace, "web")
    assert "previousStable" not in pin["status"]
    assert pin["metadata"]["ownerReferences"][0]["uid"] != first["metadata"]["uid"]
