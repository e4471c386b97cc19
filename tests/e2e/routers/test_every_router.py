"""What steppin reads of each router is what Argo wrote there. The cases run side by side.

The stand-in has three of the routers. The others need the real Argo, and Gateway API its plugin.
"""

import asyncio

import pytest

from steppin.kube.resources import SERVICES
from steppin.sandbox.waiting import eventually
from tests.support.pace import frozen
from tests.support.routers.cases import CASES, GATEWAY
from tests.support.routers.routed import (
    PLUGIN,
    REAL_ARGO,
    Routed,
    install_kinds,
    routers_sandbox,
)

# Longer than steppin waits before it wakes Argo, or goes back for a route.
QUIET_SECONDS = 4


def can_run(case):
    return PLUGIN if "plugins" in case.routing else REAL_ARGO or case.on_stand_in


async def each_of(apps, scenario):
    """Names every case that fails, and not only the first."""
    results = await asyncio.gather(*map(scenario, apps), return_exceptions=True)
    failed = [
        f"{app.namespace}: {result!r}"
        for app, result in zip(apps, results, strict=True)
        if isinstance(result, BaseException)
    ]
    assert not failed, "\n".join(failed)
    return dict(zip(apps, results, strict=True))


@pytest.fixture(scope="module")
async def apps():
    async with routers_sandbox(GATEWAY) as sandbox:
        made = [Routed(sandbox, name, case) for name, case in CASES.items() if can_run(case)]
        await install_kinds(
            sandbox, [o for a in made for o in (*a.case.written, *a.case.untouched)]
        )
        await sandbox.start_steppin()
        await each_of(made, Routed.deploy)
        await each_of(made, lambda app: app.commit("green"))
        yield made


async def comes_to_rest(app):
    """With no writes, which a wake or a rewind would be."""

    async def is_quiet():
        await app.rests()
        before = await app.versions()
        await asyncio.sleep(QUIET_SECONDS)
        return before == await app.versions()

    await eventually(is_quiet, timeout=45)
    assert "cannot read" not in (await app.rests())["message"]


async def test_a_healthy_hold_is_ready_and_writes_nothing(apps):
    async def scenario(app):
        await comes_to_rest(app)
        if app.case.reason == "Held":
            assert (await app.status())["share"] == "10%"
        assert await app.rewinds() == []

    await each_of(apps, scenario)


async def test_a_sync_of_the_services_changes_no_selector(apps):
    async def scenario(app):

        async def selectors():
            listed = await app.client.list(SERVICES, app.namespace)
            return [each["spec"]["selector"] for each in listed]

        before, in_git = await selectors(), (*app.case.services, *app.case.untouched)
        await app.apply(*(each for each in in_git if each["kind"] == SERVICES.kind))
        assert await selectors() == before

    await each_of(apps, Routed.rests)
    with frozen(apps[0].sandbox.argo):
        await each_of(apps, scenario)


async def test_each_object_that_a_sync_overwrites_is_noticed_and_put_right(apps):
    await each_of(apps, Routed.rests)
    right = await each_of(apps, Routed.routing)
    for turn in range(max(len(app.case.written) for app in apps)):

        async def is_noticed(app, turn=turn):
            await app.overwrite(app.case.written[turn])
            assert await app.routing() != right[app]
            ready = await app.says(lambda ready: ready["reason"] != app.case.reason)
            assert ready["status"] != "True"

        async def is_put_right(app):
            await eventually(app.routing, lambda seen: seen == right[app], interval=0.5)
            await app.rests()

        playing = [app for app in apps if turn < len(app.case.written)]
        with frozen(apps[0].sandbox.argo):
            await each_of(playing, is_noticed)
        await each_of(playing, is_put_right)
    await each_of(apps, comes_to_rest)


@pytest.mark.skipif(not REAL_ARGO, reason="needs the real Argo")
async def test_a_later_ingress_of_an_alb_is_told_until_the_first_is_synced_too(apps):
    """Argo stops at the first of the Ingresses that is right, so no wake mends a later one."""
    (app,) = (each for each in apps if each.namespace == "alb-ping-pong")
    await app.rests()
    with frozen(app.sandbox.argo):
        await app.overwrite(app.case.untouched[-1])
        ready = await app.says(lambda ready: ready["status"] != "True")
        assert "Ingress outer gives the canary" in ready["message"]
        await app.overwrite(app.case.synced[0])
    await app.rests()
