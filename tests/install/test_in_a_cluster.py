"""Installs of several kinds, one after another, on a control plane of their own."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from steppin.cluster.doctor.facts import POLICIES
from steppin.cluster.resources import APPLICATIONS, ROLLOUT_PINS, ROLLOUTS
from steppin.core.keys import DEFAULT_ARGO_IDENTITY
from steppin.core.pin.crd import rollout_pin_crd
from steppin.install.objects import objects
from steppin.install.options import Options
from steppin.kube.client import connect
from steppin.kube.errors import ApiError, Denied
from steppin.kube.resources import (
    CRDS,
    DEPLOYMENTS,
    MUTATING_WEBHOOKS,
    SECRETS,
    SERVICE_ACCOUNTS,
    Resource,
    key_of,
)
from steppin.runtime.certs.pair import issue
from steppin.sandbox.cluster import Sandbox
from steppin.sandbox.kinds import resource_of
from steppin.sandbox.ports import LOOPBACK, reserved_port
from steppin.sandbox.process import Process
from steppin.sandbox.readiness import answers_ok
from steppin.sandbox.waiting import eventually
from tests.support.app import App
from tests.support.applications import application_crd, waiting
from tests.support.commands import doctor, failed, printed, steppin_in_thread
from tests.support.files import CHART, MANIFESTS, ROOT, documents, only, parse, run, write
from tests.support.installation.helm import HELM, run_the_hook
from tests.support.installation.replicas import Installation
from tests.support.manifests import PAUSE, blue_green, canary, companion, deployment, template
from tests.support.pace import together

PODS = Resource("", "v1", "pods", "Pod")
RELEASE = "40d3468"
WEIGHTS = canary(20, 40, 60)
# The kubelet's folder has a fixed path, so this moves it before starting as the image does.
AS_A_POD = (
    "import pathlib, sys; from steppin.kube import config; from steppin.cli.main import main; "
    "config.SERVICE_ACCOUNT_FOLDER = pathlib.Path(sys.argv.pop(1)); main()"
)


@pytest.fixture(scope="module")
async def own_sandbox():
    async with Sandbox.start() as started:
        await started.apply(only(printed(), "Namespace"))
        yield started


@pytest.fixture
async def cluster(own_sandbox):
    yield own_sandbox
    client, kept = own_sandbox.client, ("Namespace", CRDS.kind)
    kinds = {resource_of(each) for each in objects(Options()) if each["kind"] not in kept}
    for resource in kinds:
        for each in await client.list(resource, label_selector="app.kubernetes.io/name=steppin"):
            await client.delete(resource, *key_of(each))


async def call(sandbox, tool, *arguments):
    return await asyncio.to_thread(run, tool, "--kubeconfig", sandbox.kubeconfig, *arguments)


def block_of(page, words):
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    (found,) = (each for each in blocks if words in each)
    return found


async def shell(sandbox, script, folder, namespace="default", **variables):
    settings = {
        "KUBECONFIG": str(sandbox.kubeconfig),
        "KUBECACHEDIR": str(folder / "cache"),
        "HELM_NAMESPACE": namespace,
    }
    script = f'helm() {{ command "{HELM}" "$@"; }}\n{script}'
    environment = os.environ | settings | variables
    await asyncio.to_thread(run, "bash", "-euc", script, cwd=folder, env=environment)


async def refusal_to_start(kubeconfig):
    with reserved_port() as port:
        local = f"--bind-address={LOOPBACK}", f"--probe-port={port}"
        command = sys.executable, "-m", "steppin", "run", f"--kubeconfig={kubeconfig}", *local
        done = await asyncio.to_thread(
            subprocess.run, command, capture_output=True, text=True, timeout=60
        )
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


async def _can_be_watched(client, resource):
    """Until its cache is filled, a new CRD answers a watch with 429."""
    try:
        await client.request("GET", resource.path(), query={"resourceVersion": "0"})
    except ApiError:
        return False
    return True


async def test_without_its_crd_run_and_doctor_say_what_to_apply(cluster):
    await cluster.client.delete(CRDS, None, "rolloutpins.steppin.dev")
    await eventually(
        lambda: cluster.client.find(CRDS, None, "rolloutpins.steppin.dev"), lambda c: not c
    )
    try:
        checks = await eventually(
            lambda: doctor(cluster.kubeconfig), lambda c: c["gate"]["result"] == "skip"
        )
        assert failed(checks) == {"crds", "controller", "webhooks"}
        message = await refusal_to_start(cluster.kubeconfig)
        assert "rolloutpins.steppin.dev is missing. Run `kubectl apply -f crds/`" in message
    finally:
        await cluster.apply(rollout_pin_crd())
        await eventually(lambda: _can_be_watched(cluster.client, ROLLOUT_PINS))


async def test_without_rights_run_and_doctor_name_what_is_denied(cluster):
    await cluster.client.create(SERVICE_ACCOUNTS, "default", {"metadata": {"name": "nobody"}})
    kubeconfig = await cluster.control_plane.kubeconfig_for("default", "nobody")
    message, checks = await together(refusal_to_start(kubeconfig), doctor(kubeconfig))

    assert (
        "system:serviceaccount:default:nobody may not get, list, watch, patch rollouts" in message
    )
    assert "get, list, watch, update leases steppin in namespace default" in message
    assert failed(checks) == {"gate"}
    assert checks["webhooks"]["message"].startswith("Not checked")


async def test_the_pod_meets_the_restricted_profile(cluster):
    for options in ((), ("--cert-manager",)):
        spec = only(printed(*options), "Deployment")["spec"]["template"]["spec"]
        pod = {"metadata": {"name": "trial"}, "spec": spec}
        await cluster.client.create(PODS, "steppin", pod, dry_run=True)
    del spec["securityContext"]
    with pytest.raises(Denied, match='violates PodSecurity "restricted'):
        await cluster.client.create(PODS, "steppin", pod, dry_run=True)


async def test_the_kustomization_in_the_manual_installs_as_printed(cluster, tmp_path):
    script = block_of("install.md", "kustomization.yaml")
    shutil.copytree(MANIFESTS, tmp_path / "manifests")
    await shell(cluster, script, tmp_path, REPOSITORY="team/steppin", TAG="1.10")
    stored = await cluster.client.get(DEPLOYMENTS, "steppin", "steppin")
    assert stored["spec"]["template"]["spec"]["containers"][0]["image"] == "team/steppin:1.10"


async def test_helm_upgrades_a_release_and_uninstalls_only_with_none_in_flight(cluster, tmp_path):
    async def helm(*arguments):
        return await call(cluster, HELM, "--namespace=steppin", *arguments)

    await cluster.create_namespace("shop")
    app = App(cluster, "shop", canary(20, PAUSE), argo_alone=True)
    await app.deploy()
    await app.commit("green", "20%")
    await app.reaches(index=1)

    client, ours = cluster.client, "steppin-webhook-tls"
    run("git", "archive", f"--output={tmp_path}/chart.tar", RELEASE, "manifests/chart", cwd=ROOT)
    run("tar", "-xf", "chart.tar", cwd=tmp_path)
    # The sandbox's CRD is in the way, and Helm 4 minds who has set its fields.
    forced = ["--force-conflicts"] * ("--force-conflicts" in await helm("install", "--help"))
    old = tmp_path / "manifests/chart", "--set=watchNamespaces={shop}"
    await helm("install", "steppin", *old, "--take-ownership", *forced)
    await client.patch(SECRETS, "steppin", ours, {"data": {"tls.crt": "b3Vycw=="}})
    configuration = await client.get(MUTATING_WEBHOOKS, None, "steppin")
    configuration["webhooks"][0]["clientConfig"]["caBundle"] = "b3Vycw=="
    await client.replace(MUTATING_WEBHOOKS, None, configuration)

    settings = (
        *("argoIdentity=argo", "pinWriters={admin}", "networkPolicy.enabled=true"),
        *("hostNetwork=true", "webhookPort=10260", "commonLabels.team=platform"),
    )
    await helm("upgrade", "steppin", CHART, "--reuse-values", f"--set={','.join(settings)}")
    gate, _, admit, *_ = (await client.get(MUTATING_WEBHOOKS, None, "steppin"))["webhooks"]
    assert "['argo'," in json.dumps(admit)
    assert gate["clientConfig"]["caBundle"] == "b3Vycw=="
    assert (await client.get(SECRETS, "steppin", ours))["data"] == {"tls.crt": "b3Vycw=="}
    assert "Only admin may" in (await doctor(cluster.kubeconfig))["policies"]["message"]

    async def refused():
        with pytest.raises(AssertionError, match="steppin-uninstall-check"):
            await helm("uninstall", "steppin", "--timeout=60s")

    _, said = await together(refused(), run_the_hook(cluster, "steppin"))
    assert "In flight: shop/web." in said
    assert await client.find(MUTATING_WEBHOOKS, None, "steppin")
    await shell(cluster, block_of("install.md", "helm rollback"), tmp_path)
    assert json.loads(await helm("status", "steppin", "-o=json"))["info"]["status"] == "deployed"
    assert await client.find(POLICIES, None, "steppin-pin-writers")

    await app.set_status(abort=True)
    await together(helm("uninstall", "steppin"), run_the_hook(cluster, "steppin"))
    assert await client.find(MUTATING_WEBHOOKS, None, "steppin") is None
    assert await client.list(POLICIES) == []
    assert await client.find(CRDS, None, "rolloutpins.steppin.dev")
    await client.delete(ROLLOUTS, "shop", "web")


async def test_helm_takes_a_status_only_rolloutpin_over_as_the_manual_says(cluster, tmp_path):
    async def upgrade(spec, script="helm upgrade web ./chart"):
        write(tmp_path / "chart/templates/pin.yaml", companion(spec))
        await shell(cluster, script, tmp_path, "charted")

    await cluster.create_namespace("charted")
    write(tmp_path / "chart/Chart.yaml", {"apiVersion": "v2", "name": "web", "version": "1.0.0"})
    await shell(cluster, "helm install web ./chart", tmp_path, "charted")
    await cluster.client.create(ROLLOUT_PINS, "charted", companion({}))
    status = {"status": {"stable": "blue"}}
    await cluster.client.patch(ROLLOUT_PINS, "charted", "web", status, subresource="status")

    pin = {"pauseAtStep": "20%"}
    with pytest.raises(AssertionError, match=block_of("pins.md", "imported").strip()):
        await upgrade(pin)
    await upgrade({}, block_of("pins.md", "--take-ownership"))
    await upgrade(pin)
    taken = await cluster.client.get(ROLLOUT_PINS, "charted", "web")
    await cluster.client.delete(ROLLOUT_PINS, "charted", "web")
    assert (taken["spec"], taken["status"]["stable"]) == (pin, "blue")


async def test_it_leads_with_a_pods_credentials_and_cert_managers_files(cluster, tmp_path):
    manifests = printed("--cert-manager")
    await cluster.apply(*(each for each in manifests if "cert-manager" not in each["apiVersion"]))
    kubeconfig = await cluster.control_plane.kubeconfig_for("steppin", "steppin")
    config = json.loads(kubeconfig.read_text())
    pair = issue([LOOPBACK], datetime.now(UTC), timedelta(days=1))
    (tmp_path / "tls.crt").write_bytes(pair.certificate_pem)
    (tmp_path / "tls.key").write_bytes(pair.key_pem)
    (tmp_path / "ca.crt").symlink_to(config["clusters"][0]["cluster"]["certificate-authority"])
    (tmp_path / "token").write_text(config["users"][0]["user"]["token"])
    (tmp_path / "namespace").write_text("steppin")
    environment = {
        "KUBECONFIG": str(tmp_path / "none"),
        "KUBERNETES_SERVICE_HOST": LOOPBACK,
        "KUBERNETES_SERVICE_PORT": cluster.control_plane.url.rpartition(":")[2],
    }
    shipped = only(manifests, "Deployment")["spec"]["template"]["spec"]["containers"][0]["args"]

    with reserved_port() as webhooks, reserved_port() as probes:
        local = f"--bind-address={LOOPBACK}", f"--webhook-port={webhooks}", f"--probe-port={probes}"
        async with Process(
            [sys.executable, "-c", AS_A_POD, tmp_path, *shipped, f"--cert-dir={tmp_path}", *local],
            tmp_path / "pod.log",
            is_ready=lambda: answers_ok(f"http://{LOOPBACK}:{probes}/readyz"),
            environment=environment,
        ) as pod:
            log = await eventually(pod.log.read_text, lambda log: '"Leading"' in log)
    assert '"lease": "steppin/steppin"' in log
    assert '"warning"' not in log


async def _only_the_syncs_of_chosen_namespaces_are_ended(cluster, installation, app):
    await cluster.apply(application_crd())
    for namespace in ("theirs", app.namespace):
        await cluster.client.create(APPLICATIONS, "default", waiting(namespace, namespace))
    await eventually(app.events, lambda events: ("Normal", "SyncTerminated") in events)
    async with connect(installation.kubeconfig) as steppin:
        ending = {"status": {"operationState": {"phase": "Terminating"}}}
        with pytest.raises(Denied, match="a Rollout that it watches"):
            await steppin.patch(APPLICATIONS, "default", "theirs", ending)
    await call(cluster, "kubectl", "delete", "clusterrolebinding", "steppin-applications")
    rights = (await doctor(cluster.kubeconfig))["rbac"]
    assert (rights["result"], "patch applications" in rights["message"]) == ("fail", True)


async def test_chosen_namespaces_and_an_uninstall(cluster):
    ours = [
        App(cluster, "ours-1", WEIGHTS),
        App(cluster, "ours-2", blue_green(scaleDownDelaySeconds=5)),
    ]
    forgotten, theirs = App(cluster, "ours-3", WEIGHTS), App(cluster, "theirs", WEIGHTS)
    apps = [*ours, forgotten, theirs]
    for app in apps:
        await cluster.create_namespace(app.namespace)
    chosen = [f"--watch-namespace={app.namespace}" for app in (*ours, forgotten)]
    await together(*(app.deploy() for app in apps))

    async with Installation.running(
        cluster, "--replicas=1", *chosen, flags=["--no-leader-elect"]
    ) as installation:
        await together(*(installation.gate_answers(app) for app in ours))
        pins = ["20%", "promote", "20%", "20%"]
        await together(*(app.commit("green", pin) for app, pin in zip(apps, pins, strict=True)))
        await together(*(app.holds() for app in (*ours, forgotten)))
        await theirs.serves_only("green")
        assert await theirs.rollout_pin() is None
        with pytest.raises(AssertionError, match="forbidden"):
            run("kubectl", "--kubeconfig", installation.kubeconfig, "get", "rs", "-n", "theirs")
        checks = await doctor(cluster.kubeconfig)
        assert "theirs/web" in checks["namespaces"]["message"]
        assert [checks[name]["result"] for name in ("rbac", "webhooks", "gate")] == ["ok"] * 3
        await _only_the_syncs_of_chosen_namespaces_are_ended(cluster, installation, ours[0])

        async def in_flight():
            asking = (
                "doctor",
                "--uninstall",
                "--output=json",
                "--kubeconfig",
                installation.kubeconfig,
            )
            where = (f"--namespace={app.namespace}" for app in (*ours, forgotten))
            answer = await steppin_in_thread(*asking, *where, code=1)
            (check,) = json.loads(answer.stdout)["checks"]
            return re.findall(r"(ours-\d)/web", check["message"])

        assert await in_flight() == ["ours-1", "ours-2", "ours-3"]
        # The steps of "Uninstall" in docs/install.md, but for one Rollout.
        for app in ours:
            await app.commit("green", app.pin, suspend="true")
            await app.reaches(reason="Suspended")
        await eventually(in_flight, ["ours-3"].__eq__)
        await call(cluster, "kubectl", "delete", "mutatingwebhookconfiguration", "steppin")
        await call(cluster, "kubectl", "delete", "validatingwebhookconfiguration", "steppin")

    await forgotten.set_status(pauseConditions=None)
    await together(*(app.serves_only("green") for app in apps))


async def test_doctor_finds_the_operators_argo_and_the_health_checks_of_a_release(cluster):
    argo = deployment(template("argo"))
    argo["metadata"]["labels"] = {"app.kubernetes.io/component": "argo-rollouts"}
    argo["spec"]["template"]["spec"]["containers"][0]["image"] = "argo-rollouts:v1.9.1"
    released = parse(run("git", "show", f"{RELEASE}:manifests/argocd/argocd-cm.yaml", cwd=ROOT))
    await cluster.create_namespace("gitops")
    await cluster.apply(only(printed(), "Deployment"), argo, *released, namespace="gitops")
    checks = await doctor(cluster.kubeconfig)
    await cluster.client.delete(DEPLOYMENTS, "gitops", "web")
    assert checks["argo-version"]["message"] == "Argo Rollouts v1.9.1"
    assert "system:serviceaccount:gitops:default" in checks["argo-identity"]["remedy"]
    assert checks["argocd-health"]["result"] == "warn"

    await cluster.apply(*documents(MANIFESTS / "argocd/argocd-cm.yaml"), namespace="gitops")
    assert (await doctor(cluster.kubeconfig))["argocd-health"]["result"] == "ok"


async def test_doctor_sees_through_a_lone_process_to_argos_real_identity(cluster):
    lone = await cluster.start_steppin("--argo-identity=somebody-else")
    try:
        assert failed(await doctor(cluster.kubeconfig)) == set()
        await cluster.create_namespace("mistaken")
        await App(cluster, "mistaken", WEIGHTS).commit("blue", "20%")
        checks = await eventually(lambda: doctor(cluster.kubeconfig), failed)
        assert failed(checks) == {"argo-identity"}

        await lone.kill()
        text = (
            await steppin_in_thread("doctor", "--kubeconfig", cluster.kubeconfig, code=1)
        ).stdout
        assert "--argo-identity system:serviceaccount:argo-rollouts:argo-rollouts" in text
        assert "FAIL  gate" in text
        assert "connection refused" in text
    finally:
        await lone.kill()
        both = "mutatingwebhookconfiguration,validatingwebhookconfiguration"
        await call(cluster, "kubectl", "delete", both, "steppin")


async def test_each_of_several_controllers_is_held_and_guarded(cluster):
    second = f"--argo-identity={DEFAULT_ARGO_IDENTITY}"
    lone = await cluster.start_steppin("--argo-identity=somebody-else", second)
    try:
        async with App.judged(cluster, blue_green(scaleDownDelaySeconds=300)) as app:
            await app.deploy("preview")
            # Argo skips its pause for a version that it has only just left.
            for colour in ("green", "red", "green"):
                await app.commit(colour, "preview")
                await app.holds(current=colour, active="blue")
        async with App.judged(cluster, WEIGHTS) as app:
            await app.deploy("40%")
            await app.commit("green", "40%")
            await app.holds(index=1)
        assert failed(await doctor(cluster.kubeconfig)) == set()
    finally:
        await lone.kill()
