"""Gathers what `doctor` judges. It only reads, and makes dry runs."""

from collections.abc import Awaitable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar

from steppin.cluster.doctor.setup import SERVICE_ACCOUNT, Setup, find_setup
from steppin.cluster.gate_probe import GateProblem, probe_gate
from steppin.cluster.installation import LEASE_NAME, WRONG_ARGO_IDENTITY
from steppin.cluster.permissions import (
    APPLICATION_PERMISSIONS,
    OWNER_PERMISSIONS,
    ROUTER_PERMISSIONS,
    ScopedPermission,
    required_permissions,
)
from steppin.cluster.preflight import crd_name, missing_crds, missing_permissions
from steppin.cluster.resources import APPLICATIONS, ROLLOUT_PINS, ROLLOUTS
from steppin.core import keys
from steppin.core.admission.policies import OWN_WRITES, PIN_WRITERS
from steppin.core.admission.webhooks import CONFIGURATION_NAME
from steppin.kube.client import Client
from steppin.kube.errors import ApiError
from steppin.kube.resources import (
    CONFIG_MAPS,
    CRDS,
    DEPLOYMENTS,
    EVENTS,
    LEASES,
    MUTATING_WEBHOOKS,
    VALIDATING_WEBHOOKS,
    Json,
    Key,
    Resource,
    key_of,
)

T = TypeVar("T")

_STEPPIN_LABEL = "app.kubernetes.io/name=steppin"
# That of its manifests and its chart, then that of the operator which OpenShift GitOps uses.
_ARGO_LABEL = "app.kubernetes.io/component in (rollouts-controller,argo-rollouts)"
POLICIES, POLICY_BINDINGS = (
    Resource(MUTATING_WEBHOOKS.group, "v1", plural, kind, namespaced=False)
    for plural, kind in (
        ("validatingadmissionpolicies", "ValidatingAdmissionPolicy"),
        ("validatingadmissionpolicybindings", "ValidatingAdmissionPolicyBinding"),
    )
)


@dataclass(frozen=True)
class Probe:
    rollout: Key | None
    """None if there was no Rollout, so that the admit webhook was asked in the gate's place."""
    problem: GateProblem | None = None
    detail: str = ""


@dataclass
class Facts:
    now: datetime
    kubernetes: str = ""
    missing_crds: Sequence[Resource] = ()
    crd: Json | None = None
    configurations: Sequence[Json | None] = (None, None)
    """The mutating one, then the validating one."""
    deployment: Json | None = None
    setup: Setup | None = None
    lease: Json | None = None
    missing_rights: dict[str, list[str]] = field(default_factory=dict)
    """By what they are for: to start, or for applications, routers or owners."""
    argo: Sequence[Json] = ()
    """Argo Rollouts' Deployments."""
    status_writers: Sequence[str] = ()
    """Who the webhooks have lately seen in Argo's role, other than the one they expected."""
    pinned: Sequence[Key] = ()
    probe: Probe | None = None
    refused: dict[str, str] = field(default_factory=dict)
    """The API server's error, for each of these fields that could not be read."""
    policies: Sequence[Json] = ()
    """steppin's admission policies, and their bindings."""
    argocd_settings: Sequence[Json] = ()
    """Every ConfigMap argocd-cm."""
    has_applications: bool = False


async def gather(client: Client) -> Facts:
    facts = Facts(datetime.now(UTC))

    async def read(name: str, reading: Awaitable[T], otherwise: T) -> T:
        try:
            return await reading
        except ApiError as error:
            facts.refused[name] = error.message
            return otherwise

    facts.kubernetes = (await client.request("GET", "/version"))["gitVersion"]
    facts.missing_crds = await missing_crds(client)
    facts.has_applications = await client.serves(APPLICATIONS)
    facts.crd = await read("crd", client.find(CRDS, None, crd_name(ROLLOUT_PINS)), None)
    facts.configurations = [
        await read("configurations", client.find(resource, None, CONFIGURATION_NAME), None)
        for resource in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)
    ]
    facts.argo = await read("argo", client.list(DEPLOYMENTS, label_selector=_ARGO_LABEL), [])
    ours = await read("deployment", client.list(DEPLOYMENTS, label_selector=_STEPPIN_LABEL), [])
    facts.deployment = ours[0] if ours else None
    events = client.list(EVENTS, field_selector=f"reason={WRONG_ARGO_IDENTITY}")
    reports = (each["metadata"] for each in await read("status_writers", events, []))
    users = {each.get("annotations", {}).get(keys.EVENT_USER, "") for each in reports}
    facts.status_writers = sorted(users - {""})

    facts.policies = await read("policies", _policies(client), [])
    settings = client.list(CONFIG_MAPS, field_selector="metadata.name=argocd-cm")
    facts.argocd_settings = await read("argocd_settings", settings, [])

    setup = facts.setup = find_setup(facts.deployment, facts.configurations)
    if setup and setup.home:
        facts.lease = await read("lease", client.find(LEASES, setup.home, LEASE_NAME), None)
        facts.missing_rights = await read("missing_rights", _lacking(client, setup, setup.home), {})
    if not facts.missing_crds:
        rollouts, facts.pinned = await read("pinned", _rollouts(client), ([], []))
        chosen = setup.namespaces if setup else ()
        watched = [key for key in (*facts.pinned, *rollouts) if not chosen or key[0] in chosen]
        probing = _probe(client, watched[0] if watched else None, [*chosen, client.namespace][0])
        facts.probe = await read("probe", probing, None)
    return facts


async def _policies(client: Client) -> list[Json]:
    found = [
        await client.find(resource, None, name)
        for name in (OWN_WRITES, PIN_WRITERS)
        for resource in (POLICIES, POLICY_BINDINGS)
    ]
    return [each for each in found if each]


async def _lacking(client: Client, setup: Setup, home: str) -> dict[str, list[str]]:
    scopes: Sequence[str | None] = setup.namespaces or [None]
    needs: dict[str, Iterable[ScopedPermission]] = {
        "start": required_permissions(
            setup.namespaces,
            home,
            leader_elect=setup.leader_elect,
            shares_certificate=setup.shares_certificate,
        ),
        "applications": [(each, None) for each in APPLICATION_PERMISSIONS],
        "routers": [(each, scope) for scope in scopes for each in ROUTER_PERMISSIONS],
        "owners": [(each, scope) for scope in scopes for each in OWNER_PERMISSIONS],
    }
    namespace = setup.identity.removeprefix(SERVICE_ACCOUNT).partition(":")[0]
    groups = ("authenticated", "serviceaccounts", f"serviceaccounts:{namespace}")
    subject = {"user": setup.identity, "groups": [f"system:{each}" for each in groups]}
    return {use: await missing_permissions(client, own, subject) for use, own in needs.items()}


async def _rollouts(client: Client) -> tuple[list[Key], list[Key]]:
    """All of them, and those with a pin."""
    annotations = {
        key_of(each): each["metadata"].get("annotations") or {}
        async for page in client.pages(ROLLOUTS)
        for each in page["items"]
    }
    companions = {key_of(each) for each in await client.list(ROLLOUT_PINS) if each.get("spec")}
    pinned = [
        key
        for key, found in annotations.items()
        if key in companions or any(name in found for name in keys.PIN_ANNOTATIONS)
    ]
    return list(annotations), pinned


async def _probe(client: Client, rollout: Key | None, namespace: str) -> Probe:
    if rollout is not None:
        return Probe(rollout, *(await probe_gate(client, rollout) or ()))
    # The gate sees only updates. The same server answers `admit`, which must refuse this pin.
    absurd = {
        "metadata": {"name": "steppin-doctor", "annotations": {keys.PAUSE_AT_STEP: "99"}},
        "spec": {"strategy": {"canary": {"steps": [{"setWeight": 50}]}}},
    }
    try:
        await client.create(ROLLOUTS, namespace, absurd, dry_run=True)
    except ApiError as error:
        if f'webhook "admit.{keys.GROUP}" denied' in error.message:
            return Probe(None)
        raise
    return Probe(
        None, GateProblem.UNREACHABLE, "a dry run of a Rollout with an invalid pin was accepted"
    )
