"""Opt-in: commits go through a real Argo CD, with self-heal on. See docs/argocd.md."""

import asyncio
import copy
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from steppin.cluster.resources import APPLICATIONS
from steppin.kube.resources import CONFIG_MAPS
from steppin.sandbox.kinds import DESTINATION_RULES, VIRTUAL_SERVICES
from steppin.sandbox.waiting import eventually
from tests.integrations.support import argocd
from tests.integrations.support.synced_app import SyncedApp
from tests.support.files import EXAMPLES, documents, outside, run
from tests.support.manifests import (
    ANNOTATION,
    COMPANION,
    PAUSE,
    POD_HASH,
    WORKLOAD,
    approval,
    blue_green,
    canary,
    service,
    timed_pause,
)
from tests.support.pace import together
from tests.support.recording import version_of

LADDER = canary(20, PAUSE, 80, PAUSE)
STEPS = canary(20, 40, timed_pause(6), 60, PAUSE)
SYNCS = {
    "default": {},
    "server-side apply": {"options": ["ServerSideApply=true"]},
    "server-side diff": {"options": ["ServerSideApply=true"], "diff": "ServerSideDiff=true"},
    "replace": {"options": ["Replace=true"]},
}
HELD_IS_HEALTHY = {"argocd.steppin.dev/held": "Healthy"}
AFTER_THE_ROLLOUT = (
    {"argocd.argoproj.io/sync-wave": "1"},
    {"argocd.argoproj.io/hook": "PostSync"},
)
FOLLOWERS = {
    "wave": AFTER_THE_ROLLOUT[0],
    "hook": AFTER_THE_ROLLOUT[1],
    "failure": {"argocd.argoproj.io/hook": "SyncFail"},
}


@pytest.fixture(scope="session", autouse=True)
def _opted_in():
    for variable in ("ARGOCD_BINARY", "ARGOCD_SOURCE", "REDIS_BINARY"):
        outside(variable)


@pytest.fixture
async def start_argocd(sandbox, steppin):
    async with AsyncExitStack() as stack:
        yield lambda **options: stack.enter_async_context(argocd.running(sandbox, **options))


async def run_plugin(*arguments):
    await asyncio.to_thread(run, outside("ROLLOUTS_PLUGIN"), *arguments)


def follower(annotations, name="follower"):
    metadata = {"name": name, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


def assert_stayed_synced(app):
    synced = set()
    for report in app.reports:
        if report["sync"] == "Synced":
            synced.add(report["revision"])
        else:
            assert report["revision"] not in synced, report


async def arrives(app, health, **state):
    """Argo CD reports `health` for the last commit, and reported only Progressing on the way."""
    await app.shows(sync="Synced", health=health, operation="Succeeded")
    await app.reaches(ready="True", **state)
    arrival = next(
        moment.version
        for moment in await app.recording.moments()
        if moment.version > app.commits[-1].since and _has_arrived(app, moment, state.get("index"))
    )
    synced = [r for r in app.reports if (r["revision"], r["sync"]) == (app.revision, "Synced")]
    early = {report["health"] for report in synced if report["version"] < arrival}
    assert early <= {"Progressing"}, synced
    assert {report["health"] for report in synced} <= {"Progressing", health}, synced
    return early


def _has_arrived(app, moment, index):
    status = moment.rollout["status"]
    if moment.colour(status["currentPodHash"]) != app.colour:
        return False
    if index is None:
        return status["stableRS"] == status["currentPodHash"]
    return status["currentStepIndex"] == index and "pauseConditions" in status


async def release_promote_and_revert(app, held="Suspended"):
    await app.commit("green", "20%")
    await arrives(app, held, index=0, pods={"blue": 4, "green": 1})
    await app.commit("green", "60%")
    assert await arrives(app, held, index=4, pods={"blue": 2, "green": 3}) == {"Progressing"}
    await app.revert("blue", "20%")
    await arrives(app, "Healthy", pods={"blue": 5})


@pytest.mark.parametrize("via", [ANNOTATION, COMPANION])
async def test_a_release_a_promotion_and_a_revert(sandbox, start_argocd, via):
    async def story(sync):
        async with SyncedApp.watched(sandbox, STEPS, via=via, **sync) as app:
            await app.deploy("20%")
            await release_promote_and_revert(app)
            await app.commit("red", "end")
            await arrives(app, "Healthy", pods={"red": 5})
            await app.revert("blue", "20%")
            await arrives(app, "Healthy", pods={"blue": 5})
            assert_stayed_synced(app)

    await start_argocd()
    await together(*map(story, SYNCS.values()))


async def followers(app):
    listed = await app.client.list(CONFIG_MAPS, app.namespace)
    return {each["metadata"]["name"]: each["data"]["commit"] for each in listed if "data" in each}


async def commit_with_followers(app, colour, pin, beside=()):
    """Each follower that Argo CD applies tells of which commit it is."""
    data = {"data": {"commit": f"{colour} {pin}"}}
    app.others = [*beside, *(follower(each, name) | data for name, each in FOLLOWERS.items())]
    await app.commit(colour, pin)


async def waits_at_the_hold(app, first):
    await app.holds()
    await app.shows(operation="Running", syncing=app.revision, health="Suspended")
    assert await followers(app) == {"wave": first, "hook": first}


def two_sources(spec):
    source = spec.pop("source")
    spec["sources"] = [{"repoURL": source["repoURL"], "ref": "values"}, source]


def only_out_of_sync(spec):
    spec["syncPolicy"]["syncOptions"].append("ApplyOutOfSyncOnly=true")


def stock_retries(spec):
    del spec["syncPolicy"]["retry"], spec["syncPolicy"]["automated"]["selfHeal"]


async def test_commits_pass_a_hold_and_what_follows_waits_for_the_end(sandbox, start_argocd):
    async def story(via, adapt, strategy=None, pins=("20%", "60%"), beside=()):
        async with SyncedApp.watched(sandbox, strategy or canary(20, 60), via=via) as app:
            adapt(app.application)
            await commit_with_followers(app, "blue", pins[0], beside)
            await app.shows(sync="Synced", health="Healthy", operation="Succeeded")
            for pin in pins:
                await commit_with_followers(app, "green", pin, beside)
                await waits_at_the_hold(app, f"blue {pins[0]}")
            for colour, pin in (("blue", pins[-1]), ("red", pins[0]), ("red", "end")):
                await commit_with_followers(app, colour, pin, beside)
                if (colour, pin) == ("red", pins[0]):
                    await waits_at_the_hold(app, f"blue {pins[-1]}")
                    continue
                await app.shows(sync="Synced", operation="Succeeded", syncing=app.revision)
                await app.reaches(stable=colour)
                assert await followers(app) == dict.fromkeys(("wave", "hook"), f"{colour} {pin}")
            assert (await app.events()).count(("Normal", "SyncTerminated")) == len(pins) + 1

    async def kept_down():
        async with SyncedApp.watched(sandbox, canary(20, 60)) as app:
            await commit_with_followers(app, "blue", "20%")
            await app.shows(sync="Synced", health="Healthy", operation="Succeeded")
            await app.commit("green", "20%", forImages="web:red", limit=0)
            await app.reaches(reason="ImagesNotApproved", pods={"blue": 5})
            await app.shows(operation="Running", syncing=app.revision, health="Suspended")
            await app.revert("blue", "20%")
            await app.shows(sync="Synced", health="Healthy", operation="Succeeded")

    await start_argocd(stock_health=True)
    services = [service("active"), service("preview")]
    await together(
        kept_down(),
        story(ANNOTATION, stock_retries),
        story(ANNOTATION, two_sources),
        story(ANNOTATION, only_out_of_sync),
        story(COMPANION, stock_retries),
        story(WORKLOAD, stock_retries),
        story(ANNOTATION, stock_retries, blue_green(), ["preview"], services),
    )


async def test_which_other_syncs_are_ended(sandbox, start_argocd):
    @asynccontextmanager
    async def held(adapt, via=ANNOTATION):
        async with SyncedApp.watched(sandbox, canary(20, 60), via=via) as app:
            adapt(app.application)
            app.others = [follower(FOLLOWERS["hook"])]
            await app.deploy("20%")
            await app.commit("green", "20%")
            await app.shows(health="Suspended", operation="Running", syncing=app.revision)
            yield app

    def edit(app, spec):
        return app.client.patch(APPLICATIONS, argocd.NAMESPACE, app.namespace, {"spec": spec})

    async def stays_blocked(app):
        release = app.revision
        await app.commit("green", "60%")
        await eventually(app.events, lambda events: ("Warning", "SyncBlocked") in events)
        await app.shows(sync="OutOfSync", operation="Running", syncing=release)

    async def without_auto_sync():
        async with held(stock_retries) as app:
            await edit(app, {"syncPolicy": {"automated": {"enabled": False}}})
            await stays_blocked(app)
            await edit(app, {"syncPolicy": {"automated": {"enabled": True}}})
            await app.holds(index=1)

    async def a_companion_alone_would_let_the_hook_run():
        async with held(only_out_of_sync, COMPANION) as app:
            await stays_blocked(app)
            await app.revert("blue", "20%")
            await app.serves_only("blue")

    async def an_abort_is_not_retried_past_its_revert():
        def patient(spec):
            backoff = {"duration": "1h", "maxDuration": "1h"}
            spec["syncPolicy"]["retry"] = {"limit": -1, "backoff": backoff}

        async with held(patient) as app:
            await app.set_status(abort=True)
            await eventually(lambda: "Retrying attempt" in app.reports[-1]["message"], timeout=60)
            await app.revert("blue", "20%")
            await app.shows(sync="Synced", health="Healthy", operation="Succeeded")

    async def a_source_is_edited_at_the_same_revision():
        async with held(stock_retries) as app:
            await edit(app, {"source": {"directory": {"include": "web.yaml"}}})
            await app.patch({"spec": {"replicas": 6}})
            await eventually(app.events, lambda e: ("Normal", "SyncTerminated") in e, timeout=60)
            await app.shows(sync="Synced", operation="Running")
            assert (await app.rollout())["spec"]["replicas"] == 5

    await start_argocd()
    await together(
        without_auto_sync(),
        a_companion_alone_would_let_the_hook_run(),
        an_abort_is_not_retried_past_its_revert(),
        a_source_is_edited_at_the_same_revision(),
    )


async def test_held_may_count_as_healthy(sandbox, start_argocd):
    async def story(annotations, via):
        async with SyncedApp.watched(sandbox, STEPS, via=via) as app:
            app.others, app.annotations = [follower(annotations)], HELD_IS_HEALTHY
            await app.deploy("20%")
            await release_promote_and_revert(app, held="Healthy")

    await start_argocd()
    cases = [(each, via) for each in AFTER_THE_ROLLOUT for via in (ANNOTATION, COMPANION)]
    await together(*(story(*case) for case in cases))


@pytest.mark.parametrize("via", [ANNOTATION, COMPANION])
async def test_self_heal_brings_no_undone_version_back_past_the_start(sandbox, start_argocd, via):
    async def undo(app):
        """Self-heal then puts green back, and from then on it may have no more than step 0."""
        approved, earlier = app.approved, list(app.commits)
        await app.prepare("blue", app.pin)
        await app.prepare("green", app.pin, limit=1, approved=approved)
        await run_plugin("undo", "web", *app.flags)
        undone = version_of(await app.rollout())
        for each in earlier:
            each.until = min(each.until, undone)
        await app.reaches(current="green", revision="4")

    async def aborted(sync):
        async with SyncedApp.watched(sandbox, LADDER, via=via, **sync) as app:
            await app.deploy("80%")
            await app.commit("green", "80%")
            await arrives(app, "Suspended", index=3)
            await run_plugin("abort", "web", *app.flags)
            await app.reaches(reason="Aborted", pods={"blue": 5})
            await undo(app)
            await app.reaches(reason="AbortedBefore", pods={"blue": 5})
            await app.shows(sync="Synced", health="Degraded")
            await app.commit("green", "80%", retry="1")
            await app.shows(sync="Synced", health="Suspended")
            await app.holds(index=3)

    async def approved(sync):
        async with SyncedApp.watched(sandbox, LADDER, via=via, **sync) as app:
            await app.deploy("20%")
            await app.commit("green", "20%")
            await arrives(app, "Suspended", index=1)
            await app.commit("green", "20%", approved=approval("80%", "green"), limit=3)
            await arrives(app, "Suspended", index=3)
            await undo(app)
            await app.holds(index=1, pods={"blue": 4, "green": 1})
            await app.shows(sync="Synced", health="Suspended")

    await start_argocd()
    await together(*(story(sync) for story in (aborted, approved) for sync in SYNCS.values()))


async def test_failures_waves_and_istio(sandbox, start_argocd):
    await start_argocd()
    await together(
        _an_abort_fails_the_sync_and_its_revert_arrives(sandbox),
        _a_companion_in_an_earlier_wave_blocks_nothing(sandbox),
        _self_heal_and_promotions_leave_istio_weights_alone(sandbox),
    )


async def _an_abort_fails_the_sync_and_its_revert_arrives(sandbox):
    async with SyncedApp.watched(sandbox, canary(20, timed_pause(600), 60)) as app:
        app.others, app.annotations = [follower(AFTER_THE_ROLLOUT[1])], HELD_IS_HEALTHY
        await app.deploy("60%")
        await app.commit("green", "60%")
        await app.reaches(reason="TimedPause")
        await app.set_status(abort=True)
        await app.shows(health="Degraded")
        await app.revert("blue", "60%")
        await arrives(app, "Healthy", pods={"blue": 5})


async def _a_companion_in_an_earlier_wave_blocks_nothing(sandbox):
    async with SyncedApp.watched(sandbox, STEPS, via=COMPANION) as app:
        app.annotations = AFTER_THE_ROLLOUT[0]
        await app.deploy("20%")
        await release_promote_and_revert(app)


async def _self_heal_and_promotions_leave_istio_weights_alone(sandbox):
    rollout, *routing = documents(EXAMPLES / "istio" / "app")
    async with SyncedApp.watched(sandbox, rollout["spec"]["strategy"], example="istio") as app:
        app.others = routing
        await app.deploy("10%")
        await app.commit("green", "10%")
        await arrives(app, "Suspended", index=1, weight=10)
        # A change to the routing objects makes the sync write them, with the promotion.
        app.others = copy.deepcopy(routing)
        for each in app.others:
            each["metadata"]["labels"] = {"team": "shop"}
        await app.commit("green", "50%")
        await arrives(app, "Suspended", index=3, weight=50)

        routes = await app.recording.versions(VIRTUAL_SERVICES.kind)
        weights = [each["spec"]["http"][0]["route"][1]["weight"] for each in routes]
        assert (weights, set(weights)) == (sorted(weights), {0, 10, 50})
        assert routes[-1]["metadata"]["labels"] == {"team": "shop"}
        rule = await app.client.get(DESTINATION_RULES, app.namespace, "web")
        assert len({subset["labels"][POD_HASH] for subset in rule["spec"]["subsets"]}) == 2
        assert_stayed_synced(app)
