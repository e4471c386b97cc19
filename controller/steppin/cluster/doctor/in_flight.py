"""`doctor --uninstall`: the releases that an uninstall would leave half way."""

from collections.abc import Sequence

from steppin.cluster.doctor import Diagnosis, fail, ok
from steppin.cluster.live import read_rollout
from steppin.cluster.preflight import missing_crds
from steppin.cluster.resources import ROLLOUTS
from steppin.core import keys
from steppin.core.admission.policies import SIGNS_OF_A_PIN
from steppin.core.argo.rollout import Rollout
from steppin.kube.client import Client
from steppin.kube.resources import REPLICA_SETS, Json, key_of


async def check_uninstall(client: Client, namespaces: Sequence[str]) -> Diagnosis:
    """It reads what Argo acts on, since a RolloutPin's status is stale while steppin is down."""
    found: list[str] = []
    if ROLLOUTS not in await missing_crds(client):
        scopes: Sequence[str | None] = namespaces or [None]
        for namespace in scopes:
            found += await _in_flight(client, namespace)
    if not found:
        return ok("No release is held, or on its way to a pin.")
    return fail(
        f"In flight: {', '.join(found)}. Without steppin a canary can run on past its pin at "
        "the next change, even a scaling, and blue/green at promote keeps its old pods for ever.",
        "For each, commit `end` or a revert and wait for it, or annotate the Rollout with "
        f'{keys.SUSPEND}="true" and let Argo finish it.',
    )


async def _in_flight(client: Client, namespace: str | None) -> list[str]:
    keeping_old_pods = {
        owner["uid"]
        async for page in client.pages(REPLICA_SETS, namespace, label_selector=keys.POD_HASH_LABEL)
        for each in page["items"]
        if each["metadata"].get("annotations", {}).get(keys.SCALE_DOWN_DEADLINE) == keys.NEVER
        for owner in each["metadata"].get("ownerReferences", ())
    }
    return [
        "/".join(key_of(each))
        async for page in client.pages(ROLLOUTS, namespace)
        for each in page["items"]
        if each["metadata"]["uid"] in keeping_old_pods or _relies_on_steppin(each)
    ]


def _relies_on_steppin(obj: Json) -> bool:
    rollout = read_rollout(obj)
    pinned = any(key in rollout.metadata.annotations for key in SIGNS_OF_A_PIN)
    if not isinstance(rollout, Rollout):
        return pinned
    status = rollout.status
    under_way = status.in_flight and not (status.abort or rollout.suspended)
    return (pinned and under_way) or status.kept_down or status.pause(keys.STEP_PINNED) is not None
