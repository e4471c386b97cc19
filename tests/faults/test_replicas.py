"""Two replicas under the shipped manifests, one mishap at a time."""

import asyncio
import base64
import io
import json
import ssl
from contextlib import aclosing
from functools import partial

import aiohttp
import pytest

from steppin.cluster.gate_probe import probe_gate
from steppin.cluster.permissions import Permission
from steppin.cluster.preflight import missing_permissions
from steppin.cluster.resources import ROLLOUT_PINS
from steppin.kube.client import connect
from steppin.kube.resources import (
    CLUSTER_ROLE_BINDINGS,
    DEPLOYMENTS,
    LEASES,
    MUTATING_WEBHOOKS,
    SECRETS,
    SERVICES,
    VALIDATING_WEBHOOKS,
)
from steppin.runtime.webhook.app import MAX_BODY_BYTES
from steppin.sandbox.cluster import Sandbox
from steppin.sandbox.ports import LOOPBACK
from steppin.sandbox.waiting import eventually
from tests.support.app import App
from tests.support.commands import doctor, failed
from tests.support.installation.replicas import Installation
from tests.support.manifests import POD_HASH, blue_green, canary, service


@pytest.fixture(scope="module")
async def installed():
    async with (
        Sandbox.start() as sandbox,
        Installation.running(sandbox, flags=["--drain-seconds=3"]) as installation,
    ):
        # What the kubelet and the Deployment controller would report.
        status = {"status": {"replicas": 2, "readyReplicas": 2}}
        await sandbox.client.patch(DEPLOYMENTS, "steppin", "steppin", status, subresource="status")
        yield installation


@pytest.fixture
async def client(installed):
    await installed.whole()
    return installed.sandbox.client


@pytest.fixture
async def held(installed, client):
    async with App.judged(installed.sandbox, canary(20, 40, 60, 80)) as app:
        await app.deploy("20%")
        await installed.gate_answers(app)
        await app.commit("green", "40%")
        await app.holds(index=1)
        yield app


async def test_doctor_passes_a_sound_install_and_finds_what_is_taken_from_it(installed, client):
    await installed.leader()
    kubeconfig = installed.sandbox.kubeconfig
    checks = await doctor(kubeconfig)
    not_ok = {name for name, check in checks.items() if check["result"] != "ok"}
    assert (failed(checks), not_ok) == (set(), {"argo-version", "argo-identity"})

    await client.delete(CLUSTER_ROLE_BINDINGS, None, "steppin")
    configuration = await client.get(MUTATING_WEBHOOKS, None, "steppin")
    configuration["webhooks"][0]["failurePolicy"] = "Ignore"
    await client.replace(MUTATING_WEBHOOKS, None, configuration)
    try:
        checks = await eventually(lambda: doctor(kubeconfig), lambda found: "rbac" in failed(found))
    finally:
        await installed.sync()
    assert failed(checks) == {"rbac", "webhooks"}
    assert "patch rollouts/status" in checks["rbac"]["message"]
    assert "gate.steppin.dev has other failurePolicy" in checks["webhooks"]["message"]


async def test_the_service_account_has_no_right_to_anyone_elses_objects(installed):
    forbidden = [
        (Permission(SECRETS, ("list", "create")), "steppin"),
        (Permission(SECRETS, ("get",), name="steppin-webhook-tls"), "default"),
        (Permission(MUTATING_WEBHOOKS, ("patch",), name="another"), None),
        (Permission(LEASES, ("update",), name="another"), "steppin"),
        (Permission(DEPLOYMENTS, ("patch",)), "default"),
    ]
    async with connect(installed.kubeconfig) as client:
        denied = await missing_permissions(client, forbidden)
    assert len(denied) == len(forbidden)
    assert denied[0] == "list, create secrets in namespace steppin"


async def test_viewers_may_read_pins_and_editors_may_write_all_but_their_status(installed, client):
    await installed.kubectl(
        "create", "clusterrolebinding", "v", "--clusterrole=steppin-view", "--group=v"
    )
    await installed.kubectl(
        "create", "clusterrolebinding", "e", "--clusterrole=steppin-edit", "--group=e"
    )
    wanted = [
        (Permission(ROLLOUT_PINS, ("list", "patch")), None),
        (Permission(ROLLOUT_PINS, ("patch",), "status"), None),
    ]
    for groups, lacking in (
        (["v"], ["rolloutpins", "rolloutpins/status"]),
        (["v", "e"], ["rolloutpins/status"]),
    ):
        asking = partial(missing_permissions, client, wanted, {"user": "person", "groups": groups})
        await eventually(asking, [f"patch {each} cluster-wide" for each in lacking].__eq__)


async def test_a_self_healing_sync_and_steppin_leave_each_other_alone(installed, client):
    async def stored():
        both = (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)
        hooks = [
            hook for kind in both for hook in (await client.get(kind, None, "steppin"))["webhooks"]
        ]
        secret = await client.get(SECRETS, "steppin", "steppin-webhook-tls")
        assert {hook["clientConfig"].get("caBundle") for hook in hooks} == {
            secret["data"]["ca.crt"]
        }
        return secret["data"]

    def publications():
        return sum(len(each.logged("Published the CA bundle")) for each in installed.replicas)

    before, published = await eventually(stored), publications()
    await installed.sync("diff", "--server-side", "--force-conflicts")  # Exits 1 on any drift.
    for how in (("apply", "--server-side", "--force-conflicts"), ("apply",), ("apply",)):
        await installed.sync(*how)
        assert await stored() == before
    assert publications() == published


async def test_no_webhook_is_asked_about_steppins_own_service_or_deployment(installed, client):
    async def requests():
        counts = [
            await each.metric("steppin_webhook_requests_total") for each in installed.replicas
        ]
        return sum(counts)

    before = await requests()
    selector = {"spec": {"selector": {"rollouts-pod-template-hash": "abc"}}}
    async with connect(installed.sandbox.control_plane.argo_kubeconfig) as argo:
        for writer in (client, argo):
            await writer.patch(SERVICES, "steppin", "steppin", selector, dry_run=True)
    await client.patch(DEPLOYMENTS, "steppin", "steppin", {"spec": {"replicas": 3}}, dry_run=True)
    assert await requests() == before


async def test_bad_bodies_are_refused_and_the_replica_stays_up(installed, client):
    replica = installed.replicas[0]
    secret = await client.get(SECRETS, "steppin", "steppin-webhook-tls")
    tls = ssl.create_default_context(cadata=base64.b64decode(secret["data"]["ca.crt"]).decode())

    def review(obj):
        request = {"uid": "1", "userInfo": {"username": "person"}, "object": obj, "oldObject": obj}
        return json.dumps({"request": request}).encode()

    async def without_a_length():
        for _ in range(8):
            yield b" " * 2**20

    async def post(path, body):
        url = f"https://{LOOPBACK}:{replica.webhook_port}/{path}"
        data = io.BytesIO(body) if isinstance(body, bytes) else body
        async with aiohttp.ClientSession() as session, session.post(url, data=data, ssl=tls) as got:
            return got.status, await got.text()

    paths = ("gate", "people", "window", "admit", "switch")
    for path in paths:
        for body in (b"", b"\xff{", b"[]", b"[" * 100_000, b'{"request": {}}', review(None)):
            status, text = await post(path, body)
            assert (status, text.partition(":")[0]) == (400, "Not an AdmissionReview")
        assert (await post(path, review({"metadata": 1, "status": 2})))[0] == 400
    for body in (b" " * (MAX_BODY_BYTES + 1), without_a_length()):
        status, text = await post("gate", body)
        assert (status, str(MAX_BODY_BYTES) in text) == (413, True)
    largest = review({"metadata": {"name": "web"}}).ljust(MAX_BODY_BYTES)
    assert json.loads((await post("gate", largest))[1])["response"]["allowed"]

    assert await replica.get("/readyz") == "ok\n"
    malformed = await replica.metric("steppin_webhook_requests_total", result="malformed")
    assert malformed == len(paths) * 7 + 2


async def test_on_sigterm_the_leader_hands_over_and_no_call_fails(installed, client, held):
    leader, standby = await installed.leader_and_standby()
    assert await leader.metric("steppin_pin_state", pin="40%", state="Ready", reason="Held") == 1
    assert await leader.metric("steppin_pin_held_seconds", rollout="web") > 0
    assert [await each.metric("steppin_leader") for each in (leader, standby)] == [1, 0]
    assert await standby.metric("steppin_pin_state") == 0
    lease = await client.get(LEASES, "steppin", "steppin")

    stopping = asyncio.create_task(leader.stop())
    await eventually(lambda: leader.get("/readyz"), lambda text: text == "draining\n")
    while not stopping.done():
        assert await probe_gate(client, (held.namespace, "web")) is None
        await asyncio.wait([stopping], timeout=0.05)
    assert await stopping == 0

    assert await installed.leader() is standby
    changes = client.watch(LEASES, "steppin", resource_version=lease["metadata"]["resourceVersion"])
    async with aclosing(changes):
        holder = lease["spec"]["holderIdentity"]
        while holder == lease["spec"]["holderIdentity"]:
            holder = (await anext(changes))[1]["spec"]["holderIdentity"]
    assert holder == "", "The lease was waited out, not handed over."
    await held.commit("green", "60%")
    await held.holds(index=2)


async def test_a_replica_that_starts_in_an_outage_waits_it_out_unready(installed, client):
    _, standby = await installed.leader_and_standby()
    await standby.kill()
    with installed.proxy.storm(500, share=1, seed=0):
        starting = asyncio.create_task(standby.start())
        await eventually(lambda: standby.logged("Cannot start yet; will try again"))
        assert [await standby.get(path) for path in ("/healthz", "/readyz")] == [
            "ok\n",
            "starting\n",
        ]
        assert await standby.metric("steppin_api_errors_total", code="500") > 0
    await starting


async def test_a_gate_that_is_missing_or_out_of_reach_shows_in_the_status(installed, client, held):
    async def reported(words):
        state = await held.reaches(reason="GateUnavailable", ready="False")
        return words in state["message"]

    leader = await installed.leader()
    configuration = await client.get(MUTATING_WEBHOOKS, None, "steppin")
    configuration["webhooks"][0]["clientConfig"]["url"] = f"{installed.balancer.url}/nowhere"
    await client.replace(MUTATING_WEBHOOKS, None, configuration)
    await eventually(lambda: reported("cannot reach the gate"))
    assert await leader.metric("steppin_gate_available") == 0

    await installed.sandbox.argo.kill()  # With no gate, any pass of Argo's would end the hold.
    await client.delete(MUTATING_WEBHOOKS, None, "steppin")
    await eventually(lambda: reported("not registered"))
    assert failed(await doctor(installed.sandbox.kubeconfig)) == {"webhooks", "gate"}

    await installed.sync()
    await held.holds(index=1)
    await installed.sandbox.argo.start()
    assert await leader.metric("steppin_gate_available") == 1


async def test_a_service_is_guarded_while_the_api_server_is_slow_to_steppin(installed, client):
    async with App.judged(installed.sandbox, blue_green()) as app:
        await app.deploy("preview")
        await app.commit("green", "preview")
        await app.holds(active="blue")
        with installed.proxy.stalled():
            stored = await app.apply(service("active"))
        assert POD_HASH in stored[0]["spec"]["selector"]
