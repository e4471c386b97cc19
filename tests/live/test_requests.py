"""Which version answers real requests. One module, so that its tests share one cluster."""

import os
from contextlib import asynccontextmanager

import pytest

from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.waiting import eventually
from tests.live.support.served import GATEWAY_API, TRAEFIK, ServedApp
from tests.live.support.shares import SAMPLE, Shares
from tests.support.live.node import PODS
from tests.support.manifests import blue_green, canary, timed_pause
from tests.support.pace import frozen, times

ROUNDS = range(times(in_ci=1, in_full=5))
OPT_IN = pytest.mark.skipif(not os.environ.get("GATEWAY_API_CRDS"), reason="needs GATEWAY_API_CRDS")
ROUTERS = [
    pytest.param(TRAEFIK, id="traefik"),
    pytest.param(GATEWAY_API, id="gateway-api", marks=OPT_IN),
]


def canary_through(router):
    """10% is a gated hold, and 50% is parked."""
    return canary(5, 10, 50, timed_pause(1), 80, trafficRouting=router, scaleDownDelaySeconds=3)


@asynccontextmanager
async def under_load(live, strategy, pin):
    """An app that runs blue. No request may fail, and the recording is judged too."""
    async with ServedApp.judged(live.sandbox, strategy, live=live, replicas=4) as app:
        await app.deploy(pin)
        async with app.load() as load:
            yield app, Shares(load, live.traefik)
            assert load.failures == []


@pytest.mark.parametrize("_round", ROUNDS)
@pytest.mark.parametrize("router", ROUTERS)
async def test_a_canary_answers_the_share_that_git_names(live, router, _round):
    async with under_load(live, canary_through(router), "10%") as (app, shares):
        async with shares.at_most(green=10):
            await app.commit("green", "10%")
            await app.holds(weight=10)
            await shares.become(blue=90, green=10)

        async with shares.at_most(green=50):
            await app.commit("green", "50%")
            await app.holds(weight=50)
            await shares.become(blue=50, green=50)

        async with shares.at_most(blue=50, green=50):
            for colour in ("green", "blue"):
                async with app.short_of_a_pod(colour):
                    await shares.become(blue=50, green=50)

        async with shares.at_most(green=50):
            await app.commit("green", "10%")
            await app.holds(weight=10, pods={"blue": 4, "green": 1})
            await shares.become(blue=90, green=10)

        async with shares.at_most(green=10):
            await app.commit("blue", "10%")
            await app.serves_only("blue", reason="RolledBack")
            await shares.become(blue=100)

        async with shares.at_most(green=0):
            await finish_and_revert(app, shares, "red", standing="10%")


@pytest.mark.parametrize("router", ROUTERS)
async def test_a_sync_of_the_router_is_told_and_put_right(live, router):
    app = await deployed(live, f"synced-{next(iter(router))}", canary_through(router))
    async with app.load() as load:
        shares = Shares(load, live.traefik)
        await app.commit("green", "10%")
        assert "cannot read" not in (await app.holds(weight=10))["message"]
        await shares.become(blue=90, green=10)

        with frozen(live.sandbox.argo):
            await app.apply(*app.routers())
            await shares.become(blue=50, green=50)
            await eventually(app.pin_status, lambda status: status["share"] == "50%")
            assert (await app.state())["ready"] != "True"
        await shares.become(blue=90, green=10)
        await app.holds(weight=10)
        assert load.failures == []


@pytest.mark.parametrize("_round", ROUNDS)
async def test_blue_green_answers_with_the_version_that_git_names(live, _round):
    async with under_load(live, blue_green(), "preview") as (app, shares):
        async with shares.at_most(green=0):
            await app.commit("green", "preview")
            await app.holds(preview="green")
            async with app.short_of_a_pod("blue"):
                await shares.become(blue=100)

        await app.commit("green", "promote")
        await app.holds(active="green")
        await shares.become(green=100)

        async with shares.at_most(blue=0):
            async with app.short_of_a_pod("green"):
                await shares.become(green=100)
            # The pin alone cannot switch traffic back.
            await app.commit("green", "preview")
            await app.reaches(reason="CannotStepBack")

        await app.revert("blue", "preview")
        await app.serves_only("blue", reason="RolledBack")
        await shares.become(blue=100)

        async with shares.at_most(green=0, yellow=0):
            await app.commit("yellow", "preview")
            await app.holds(preview="yellow")
            await app.commit("blue", "preview")
            await app.serves_only("blue", reason="RolledBack")
            await finish_and_revert(app, shares, "red", standing="preview")


async def finish_and_revert(app, shares, colour, standing):
    await app.commit(colour, "end")
    await app.serves_only(colour, reason="Finished")
    await shares.become(**{colour: 100})
    await app.revert("blue", standing)
    await app.serves_only("blue", reason="RolledBack")
    await shares.become(blue=100)


async def test_the_count_notices_too_great_a_share_and_a_route_to_no_pods(live):
    app = await deployed(live, "miscounted", canary_through(TRAEFIK))
    async with app.load() as load:
        shares = Shares(load, live.traefik)
        await app.commit("green", "10%")
        await shares.become(blue=90, green=10)
        with pytest.raises(AssertionError, match=r"green was .* requests over 5%"):
            async with shares.at_most(green=5):
                await load.take(SAMPLE)
        assert load.failures == []

        async with app.short_of_a_pod("blue"):
            await eventually(
                lambda: [each for each in load.failures if each.failure.startswith("503")],
                what="a request that finds no pod",
            )


async def test_a_deleted_rollout_takes_its_pods_with_it(live):
    app = await deployed(live, "collected", blue_green())
    assert len(await app.client.list(PODS, app.namespace)) == 1

    await app.client.delete(ROLLOUTS, app.namespace, "web")
    await eventually(lambda: app.client.list(PODS, app.namespace), lambda left: not left)


async def deployed(live, namespace, strategy):
    """One pod of blue, which nobody judges."""
    await live.sandbox.create_namespace(namespace)
    app = QuickToStop(live.sandbox, namespace, strategy, live=live, replicas=1)
    await app.deploy()
    return app


class QuickToStop(ServedApp):
    def _template(self, colour):
        pod = super()._template(colour)
        pod["spec"]["terminationGracePeriodSeconds"] = 1
        return pod
