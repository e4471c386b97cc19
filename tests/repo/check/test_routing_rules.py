"""The faults that leave the traffic elsewhere than the pin says, as far as Git shows them."""

import json

import pytest

from tests.support.commands import steppin
from tests.support.deployers import URL, application, text
from tests.support.yaml_text import WAITING_BLUE_GREEN, WORKLOAD_REF, canary, deployment, rollout

CODES = ("version-in-selector", "workload-replicas", "unknown-router")
SERVICES = "stableService: active\ncanaryService: canary\n"
NGINX = canary(settings=SERVICES + "trafficRouting: {nginx: {stableIngress: web}}\n")
ISTIO = canary(
    settings="trafficRouting:\n  istio:\n    virtualService: {name: web}\n"
    "    destinationRule: {name: web, stableSubsetName: old, canarySubsetName: new}\n"
)


def reported(*arguments, code):
    found = json.loads(steppin("check", *arguments, "-o", "json", code=code).stdout)["findings"]
    return [each for each in found if each["code"] in CODES]


def app(labels, image="web:1.0", strategy=NGINX, pin="20%", selected=None, service="active"):
    selector = {"app": "web"} | (labels if selected is None else selected)
    pin = "preview" if strategy is WAITING_BLUE_GREEN else pin
    manifest = rollout(pin, image, strategy=strategy).replace(
        "labels: {app: web}", f"labels: {json.dumps({'app': 'web'} | labels)}"
    )
    other = {"kind": "Service", "metadata": {"name": service}, "spec": {"selector": selector}}
    if strategy is ISTIO:
        spec = {"subsets": [{"name": name, "labels": selector} for name in ("unused", "old")]}
        other = {"kind": "DestinationRule", "metadata": {"name": "web"}, "spec": spec}
    return {"web/web.yaml": manifest, "web/selector.yaml": text({"apiVersion": "v1"} | other)}


def deployed(repo, files, **spec):
    repo.git("remote", "add", "origin", f"{URL}.git")
    deployer = application("web", path="web")
    repo.commit(files | {"app.yaml": text(deployer | {"spec": deployer["spec"] | spec})})


@pytest.mark.parametrize("strategy", [NGINX, ISTIO, WAITING_BLUE_GREEN])
@pytest.mark.parametrize("labels", [{"app.kubernetes.io/version": "7"}, {"build": "1.0"}])
def test_a_version_in_a_selector_is_refused_at_its_line(repo, strategy, labels):
    deployed(repo, app(labels, strategy=strategy))
    (found,) = reported(code=1)
    assert (found["code"], found["file"]) == ("version-in-selector", "web/selector.yaml")
    assert next(iter(labels)) in found["message"]
    assert reported("--ignore=version-in-selector", code=0) == []


@pytest.mark.parametrize(
    "files",
    [
        app({"version": "1.0"}, selected={}),
        app({"version": "1.0"}, service="metrics"),
        app({"version": "1.0"}, pin=None),
        app({"env": "prod"}, "registry:5000/web:prod"),
        app({"version": "a"}, strategy=NGINX + "  stableMetadata: {labels: {version: a}}\n"),
    ],
)
def test_other_labels_services_and_rollouts_pass(repo, files):
    repo.commit(files)
    assert reported("web", code=0) == []


def test_common_labels_reach_the_selector(repo):
    resources = "resources: [web.yaml, selector.yaml]\ncommonLabels: {version: a}\n"
    repo.commit(app({"version": "a"}, selected={}) | {"web/kustomization.yaml": resources})
    (found,) = reported("web", code=1)
    assert "commonLabels" in found["remedy"]


def test_plan_refuses_any_label_that_a_release_alters_and_never_its_rollback(repo):
    repo.commit(app({"commit": "abc"}))
    assert reported("web", code=0) == []
    repo.commit(app({"commit": "def"}, "web:2.0"))
    assert "selects by commit" in steppin("plan", "--base=HEAD~1", code=1).output
    repo.git("revert", "--no-edit", "HEAD")
    assert "selects by commit" in steppin("plan", "--base=HEAD~1").output


def test_plan_passes_the_change_that_mends_a_selector(repo):
    repo.commit(app({"version": "1.0"}))
    repo.commit(app({"version": "2.0"}, "web:2.0", selected={}))
    assert "version-in-selector" not in steppin("plan", "--base=HEAD~1").output


def with_workload(replicas, scale_down="never", strategy=None, image="web:1"):
    reference = WORKLOAD_REF.replace("}", f", scaleDown: {scale_down}}}")
    manifest = rollout("20%", None, spec=reference, strategy=strategy)
    return {"web/web.yaml": manifest, "web/pods.yaml": deployment(image, replicas)}


def syncing(*options, name="pods"):
    rule = {"group": "apps", "kind": "Deployment", "name": name, "jsonPointers": ["/spec/replicas"]}
    return {"ignoreDifferences": [rule], "syncPolicy": {"syncOptions": list(options)}}


RESPECT = "RespectIgnoreDifferences=true"


@pytest.mark.parametrize(
    ("files", "spec", "leaks"),
    [
        (with_workload(0), {}, False),
        (with_workload(3), {}, True),
        (with_workload(None), {}, True),
        (with_workload(3, strategy=NGINX), {}, False),
        (with_workload(3, "onsuccess"), {}, True),
        (with_workload(None, "progressively"), {}, False),
        (with_workload(None, "onsuccess"), syncing("Replace=true"), True),
        (with_workload(3, "onsuccess"), syncing(), True),
        (with_workload(3, "onsuccess"), syncing(RESPECT), False),
        (with_workload(3, "onsuccess"), syncing(RESPECT, name="other"), True),
        (with_workload(3), syncing(RESPECT), True),
    ],
)
def test_a_workload_is_refused_if_its_own_pods_would_serve(repo, files, spec, leaks):
    deployed(repo, files, **spec)
    found = [(each["code"], each["file"]) for each in reported(code=leaks)]
    assert found == [("workload-replicas", "web/pods.yaml")] * leaks


def routed(routing, pin="20%", image="web:1"):
    strategy = canary(settings=f"{SERVICES}trafficRouting: {routing}\n")
    return {"web/web.yaml": rollout(pin, image, strategy=strategy)}


@pytest.mark.parametrize(
    ("routing", "advice"),
    [
        ("{traefic: {}}", "Write traefik."),
        ("{appmesh: {}}", "Write appMesh."),
        ("{gatewayAPI: {}}", "under `plugins`, as argoproj-labs/gatewayAPI."),
        ("{argoproj-labs/contour: {}}", "under `plugins`, as argoproj-labs/contour."),
        ("{kong: {}}", "Any other belongs under `plugins`."),
        ("{1: {}}", "Any other belongs under `plugins`."),
        ("{}", "names no router"),
    ],
)
def test_a_router_that_argo_drops_is_refused(repo, routing, advice):
    repo.commit(routed(routing))
    (found,) = reported("web", code=1)
    assert advice in found["message"]


def test_a_plugin_passes(repo):
    repo.commit(routed("{plugins: {example/mesh: {}}, maxTrafficWeight: 100, managedRoutes: []}"))
    assert reported("web", code=0) == []


@pytest.mark.parametrize(
    "version",
    [
        lambda image: app({"version": "1"}, image),
        lambda image: with_workload(3, image=image),
        lambda image: routed("{traefic: {}}", image=image),
    ],
)
def test_a_release_fails_and_its_rollback_passes(repo, version):
    repo.commit(version("web:1"))
    repo.commit(version("web:2"))
    (found,) = reported("web", code=1)
    assert found["code"] in steppin("plan", "--base=HEAD~1", code=1).output
    steppin("rollback", "web")
    assert [each["severity"] for each in reported("web", code=0)] == ["warning"]
    repo.git("commit", "-am", "Roll back")
    assert [each["severity"] for each in reported("web", code=0)] == ["warning"]
    assert found["code"] in steppin("plan", "--base=HEAD~1").output


def test_init_says_how_to_mend_it_whether_or_not_it_adds_the_pin(repo):
    repo.commit(app({"version": "1.0"}, pin=None))
    for _ in range(2):
        assert steppin("init").output.count("Take the label out") == 1
