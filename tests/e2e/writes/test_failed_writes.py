"""Whichever of steppin's writes fails, the status goes on telling the truth."""

from contextlib import asynccontextmanager, suppress

import pytest

from steppin.cluster.live import read_rollout
from steppin.cluster.resources import ROLLOUT_PINS
from steppin.core.decide.actions import SetMarker
from steppin.kube.errors import Conflict, Denied
from steppin.kube.events import EventRecorder
from steppin.kube.resources import EVENTS, REPLICA_SETS
from steppin.runtime.caches import Caches
from steppin.runtime.errors import NotStored
from steppin.runtime.metrics import Metrics
from steppin.runtime.writer import Writer
from steppin.sandbox.control_plane import STEPPIN
from steppin.sandbox.kinds import ROLLOUTS, resource_of
from steppin.sandbox.waiting import eventually
from tests.support.manifests import COMPANION, PAUSE, approval, blue_green, canary, companion
from tests.support.pace import together

STEPS = canary(20, PAUSE, 80, PAUSE)
ADMISSION = "admissionregistration.k8s.io/v1"
REFUSAL = "not in this cluster"


@asynccontextmanager
async def refusing(app, resource, subresource="", when="true"):
    """An admission policy turns away these writes of steppin's, in the app's namespace."""
    rule = {
        "apiGroups": ["*"],
        "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"],
        "resources": [f"{resource.plural}/{subresource}".rstrip("/")],
    }
    name = f"{app.namespace}-{resource.plural}"
    # A ConfigMap of the policy's name is refused too, which shows when the policy is in force.
    witness = {"metadata": {"name": name}}
    refused = f"request.name == '{name}' || request.userInfo.username == '{STEPPIN}' && {when}"
    spec = {
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": app.namespace}},
            "resourceRules": [rule, rule | {"resources": ["configmaps"]}],
        },
        "validations": [{"expression": f"!({refused})", "message": REFUSAL, "reason": "Forbidden"}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    policy = [
        {"apiVersion": ADMISSION, "kind": kind, "metadata": {"name": name}, "spec": body}
        for kind, body in (
            ("ValidatingAdmissionPolicy", spec),
            ("ValidatingAdmissionPolicyBinding", binding),
        )
    ]

    async def in_force():
        config_maps = resource_of({"apiVersion": "v1", "kind": "ConfigMap"})
        try:
            await app.client.create(config_maps, app.namespace, witness, dry_run=True)
        except Denied:
            return True
        return False

    await app.apply(*policy)
    try:
        await eventually(in_force, interval=0.2)
        yield
    finally:
        for each in policy:
            await app.client.delete(resource_of(each), None, name)
    await eventually(in_force, lambda still: not still, interval=0.2)
    # Any change ends steppin's backoff.
    await app.patch({"metadata": {"labels": {"lifted": name}}})


async def owners(app):
    return (await app.rollout_pin())["metadata"].get("ownerReferences")


async def test_the_status_stays_true_whichever_write_is_refused(deployed, steppin):
    async def owner_references_and_events():
        """As OpenShift's OwnerReferencesPermissionEnforcement does without the right to delete."""
        app = await deployed(STEPS, "20%")
        await app.commit("green", "20%")
        await app.holds(index=1)
        disowns = "!has(object.metadata.ownerReferences)"
        async with refusing(app, ROLLOUT_PINS, when=disowns), refusing(app, EVENTS):
            await app.apply(companion({"pauseAtStep": "20%"}))
            app.via = COMPANION
            await app.commit("green", "80%")
            await app.holds(index=3)
            assert (await app.pin_status())["traffic"] == "80%"
            assert await owners(app)
            policy = f"{app.namespace}-events"
            await eventually(lambda: policy in steppin.log.read_text(), what="a refused Event")
        await eventually(lambda: owners(app), lambda left: not left)

    async def marker():
        app = await deployed(STEPS, "80%", via=COMPANION)
        async with refusing(app, ROLLOUTS):
            await app.commit("blue", "20%")
            state = await app.reaches(reason="WriteFailed")
            assert REFUSAL in state["message"]
        await app.reaches(ready="True")

    async def clearance():
        app = await deployed(STEPS, "20%")
        await app.commit("green", "20%")
        await app.holds(index=1)
        async with refusing(app, ROLLOUTS):
            await app.commit("green", "20%", approved=approval("20%", "green"))
            await app.reaches(reason="WriteFailed")
            # An abort is what people must hear of, whatever else is wrong.
            await app.set_status(abort=True)
            await eventually(
                app.state, lambda s: s["reason"] == "Aborted" and REFUSAL in s["message"]
            )

    async def rollout_status():
        app = await deployed(STEPS, "20%")
        await app.commit("green", "20%")
        await app.holds(index=1)
        async with refusing(app, ROLLOUTS, "status", when="!request.dryRun"):
            await app.commit("green", "80%")
            await app.reaches(reason="WriteFailed", index=1)
        await app.holds(index=3)

    async def deadline():
        app = await deployed(blue_green(scaleDownDelaySeconds=600), "preview")
        async with refusing(app, REPLICA_SETS):
            await app.commit("green", "promote")
            await app.reaches(reason="WriteFailed", active="green")
        await app.holds(active="green")

    await together(
        owner_references_and_events(), marker(), clearance(), rollout_status(), deadline()
    )


async def test_a_write_that_stores_nothing_has_failed(deployed):
    app = await deployed(STEPS)
    client = app.client
    writer = Writer(client, Caches(client, (), print), EventRecorder(client), Metrics())

    async def removes_an_absent_marker():
        rollout = read_rollout(await app.rollout())
        with suppress(Conflict):
            await writer.act(rollout.metadata, SetMarker(None, loosens=True))
            return True

    with pytest.raises(NotStored):
        await eventually(removes_an_absent_marker)
