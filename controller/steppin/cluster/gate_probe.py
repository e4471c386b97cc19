"""Proves that the API server reaches the gate, with a write that stores nothing."""

from enum import StrEnum

from steppin.cluster.resources import ROLLOUTS
from steppin.core.admission.webhooks import CONFIGURATION_NAME, PROBE, PROBE_ANSWER
from steppin.core.decide.readiness import Liveness
from steppin.kube.client import Client
from steppin.kube.errors import ApiError, Denied
from steppin.kube.resources import Key


class GateProblem(StrEnum):
    """Each is also the message for a RolloutPin's status."""

    MISSING = (
        "The gate is not registered for this Rollout, so nothing stops a release at its pin. Apply "
        f"the MutatingWebhookConfiguration {CONFIGURATION_NAME} again; `steppin doctor` says more."
    )
    UNREACHABLE = (
        "The API server cannot reach the gate, so pinned releases cannot advance. "
        "`steppin doctor` says why."
    )


async def probe_gate(client: Client, rollout: Key) -> tuple[GateProblem, str] | None:
    """The problem and its detail, if any. Raises `KubeError` when it could not find out."""
    try:
        answer = await client.patch(
            ROLLOUTS, *rollout, {"status": {"message": PROBE}}, subresource="status", dry_run=True
        )
    except ApiError as error:
        if 'failed calling webhook "gate.' in error.message:
            return GateProblem.UNREACHABLE, error.message
        raise
    if answer.get("status", {}).get("message") == PROBE_ANSWER:
        return None
    return GateProblem.MISSING, "a dry-run write of a Rollout's status went past the gate"


async def liveness(client: Client, rollout: Key) -> Liveness:
    """Whether steppin is there to stand behind the statuses that it wrote."""
    try:
        # One call can time out while steppin is well.
        found = await probe_gate(client, rollout) and await probe_gate(client, rollout)
    except Denied:
        return Liveness(doubt="asking takes the right to patch rollouts/status")
    except ApiError as error:
        return Liveness(doubt=str(error))
    return Liveness(found[0] if found else None)
