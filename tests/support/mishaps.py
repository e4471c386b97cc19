"""What a cluster does to an App, apart from Git. Each lasts until `recover`."""

from contextlib import suppress

from steppin.kube.errors import NotFound
from steppin.kube.resources import REPLICA_SETS
from steppin.sandbox.pods import UNAVAILABLE_PODS
from tests.support.manifests import POD_HASH


async def evict_a_new_pod(app, _dice):
    await _evict(app, "currentPodHash")


async def evict_a_stable_pod(app, _dice):
    await _evict(app, "stableRS")


async def delete_the_new_replica_set(app, _dice):
    status = (await app.rollout())["status"]
    for each in (await app.replica_sets()).values():
        if each["metadata"]["labels"][POD_HASH] == status["currentPodHash"] != status["stableRS"]:
            with suppress(NotFound):
                await app.client.delete(REPLICA_SETS, app.namespace, each["metadata"]["name"])


def any_size(app, dice):
    """Real Rollouts, known by their last step, have few replicas."""
    is_real = app.strategy.get("canary", {}).get("steps", [])[-1:] == [{"setWeight": 100}]
    return dice.randint(1, 3 if is_real else 8)


async def autoscale(app, dice):
    app.replicas = any_size(app, dice)
    await app.scale(app.replicas)


ALL = evict_a_new_pod, evict_a_stable_pod, delete_the_new_replica_set, autoscale


async def recover(app):
    for each in (await app.replica_sets()).values():
        if UNAVAILABLE_PODS in each["metadata"].get("annotations", {}):
            await _set_unavailable(app, each, None)


async def _evict(app, field):
    wanted = (await app.rollout())["status"].get(field)
    for each in (await app.replica_sets()).values():
        if each["metadata"]["labels"][POD_HASH] == wanted:
            await _set_unavailable(app, each, "1")


async def _set_unavailable(app, replica_set, count):
    name, patch = replica_set["metadata"]["name"], {"annotations": {UNAVAILABLE_PODS: count}}
    with suppress(NotFound):  # Argo prunes old ones.
        await app.client.patch(REPLICA_SETS, app.namespace, name, {"metadata": patch})
