"""What makes Argo finish a held release is reported, with its cause. No judge would pass these."""

from contextlib import asynccontextmanager

from steppin.cluster.resources import ROLLOUT_PINS, ROLLOUTS
from steppin.kube.resources import INGRESSES, NAMESPACES, REPLICA_SETS
from steppin.sandbox.waiting import eventually
from tests.support.app import App
from tests.support.manifests import ANNOTATION, COMPANION, NGINX, blue_green, canary, companion
from tests.support.pace import killed, together

PLAIN, ROUTED = canary(20, 60), canary(20, 60, trafficRouting=NGINX)


@asynccontextmanager
async def held(sandbox, *kinds):
    async def hold(strategy, via):
        made = await sandbox.client.create(NAMESPACES, None, {"metadata": {"generateName": "app-"}})
        app = App(sandbox, made["metadata"]["name"], strategy, via=via)
        pin = "preview" if "blueGreen" in strategy else "20%"
        await app.deploy(pin)
        await app.commit("green", pin)
        await app.holds()
        return app

    apps = await together(*(hold(*kind) for kind in kinds))
    yield apps
    for app in apps:
        for resource in (ROLLOUTS, ROLLOUT_PINS):
            await app.client.delete(resource, app.namespace, "web")


async def reports(app, reason, cause, words):
    # InvalidPin is said before Argo has finished too, so the reason alone would come too early.
    await eventually(
        lambda: app.reaches(stable="green", reason=reason),
        lambda now: words in now["message"],
        what=words,
    )
    last = (await app.pin_status())["history"][-1]
    assert (last["kind"], last["overrideCause"]) == ("Overridden", cause)


async def test_a_deleted_stable_replica_set(sandbox, steppin):
    async def scenario(app):
        name = (await app.replica_sets())["blue"]["metadata"]["name"]
        await app.client.delete(REPLICA_SETS, app.namespace, name)
        await reports(app, "PinOverridden", "StableReplicaSetDeleted", "ReplicaSet was deleted")

    async with held(sandbox, (PLAIN, ANNOTATION), (blue_green(), COMPANION)) as apps:
        await together(*map(scenario, apps))


async def test_steps_that_are_removed_under_a_companion(sandbox, steppin):
    async with held(sandbox, (PLAIN, COMPANION)) as (app,):
        await app.patch({"spec": {"strategy": {"canary": {"steps": None}}}})
        await app.serves_only("green")
        await reports(app, "InvalidPin", "StepsRemoved", "its steps were removed")


async def adopt(app, versions, rollout):
    for each in versions.values():
        owner = each["metadata"]["ownerReferences"][0] | {"uid": rollout["metadata"]["uid"]}
        patch = {"metadata": {"ownerReferences": [owner]}}
        await app.client.patch(REPLICA_SETS, app.namespace, each["metadata"]["name"], patch)


async def test_a_rollout_that_is_made_again_with_no_status(sandbox, steppin):
    async def orphan_and_sync(app):
        versions = await app.replica_sets()
        await app.client.delete(ROLLOUTS, app.namespace, "web")
        if app.strategy is ROUTED:  # Argo adopts ReplicaSets, but not this.
            await app.client.delete(INGRESSES, app.namespace, "web-web-canary")
        await app.commit("green", "20%")
        await adopt(app, versions, await app.rollout())

    async def restore(app):
        saved, versions = await app.rollout(), await app.replica_sets()
        for resource in (ROLLOUTS, ROLLOUT_PINS):
            await app.client.delete(resource, app.namespace, "web")
        await app.apply(companion({"pauseAtStep": "20%"}))
        metadata = {key: saved["metadata"][key] for key in ("name", "annotations")}
        rollout = {"metadata": metadata, "spec": saved["spec"]}
        await adopt(app, versions, await app.client.create(ROLLOUTS, app.namespace, rollout))

    async def goes_back_at_once(app):
        await reports(app, "PinOverridden", "StatusLost", "made again with no status")
        await app.revert("blue", "20%")
        await app.reaches(stable="blue", reason="RolledBack")

    kinds = (PLAIN, ANNOTATION), (ROUTED, COMPANION), (PLAIN, COMPANION)
    async with held(sandbox, *kinds) as apps:
        async with killed(sandbox.argo):
            await together(*map(orphan_and_sync, apps[:2]), restore(apps[2]))
        await together(*map(goes_back_at_once, apps))
