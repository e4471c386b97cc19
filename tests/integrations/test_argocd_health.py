"""The Lua health checks. The end-to-end tests also run them on every state that they record."""

import copy
import itertools
import os
import runpy

import pytest

from steppin.core.pin.reasons import Reason
from tests.integrations.support.cases import CASES, at_ten, resting
from tests.support import states
from tests.support.files import MANIFESTS, ROOT, documents, parse, run, write
from tests.support.health import lua
from tests.support.manifests import NGINX, canary
from tests.support.pins import STEPS, at

FOLDER = MANIFESTS / "argocd"


@pytest.mark.parametrize("open_libs", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_a_pinned_rollout(case, open_libs):
    obj, expected, _ = CASES[case]
    assert lua.shipped("Rollout", open_libs)(obj)[0] == expected


def test_held_may_count_as_healthy_and_nothing_else_changes():
    for name, (obj, expected, _) in CASES.items():
        opted_in = copy.deepcopy(obj)
        opted_in["metadata"]["annotations"]["argocd.steppin.dev/held"] = "Healthy"
        assert lua.health(opted_in) == expected.replace("Suspended", "Healthy"), name


def test_the_message_names_the_pin():
    check = lua.shipped("Rollout")
    assert check(at_ten(at("10%"))) == ("Suspended", "Held at 10%")
    assert check(at_ten(at("40%"))) == ("Progressing", "Going to 40%")


@pytest.mark.parametrize("call", ['string.len("a")', '("a"):len()', "math.floor(1)"])
def test_these_tests_withhold_what_argo_cd_withholds(call):
    source = f"return {{ status = {call} }}"
    assert lua.Script(source, open_libs=True)({}) == (1, None)
    with pytest.raises(Exception, match="attempt to index"):
        lua.Script(source)({})


def test_a_hold_needs_exactly_the_pods_that_core_expects():
    scales = ({"replicas": 2}, {"weight": 70}, {"matchTrafficWeight": True})
    for weight, replicas in itertools.product((0, 1, 10, 25, 33, 50, 95, 100), (0, 1, 2, 3, 5, 10)):
        for strategy in (
            canary(weight),
            canary(weight, maxSurge="0%"),
            canary(weight, trafficRouting=NGINX, minPodsPerReplicaSet=2),
            canary(weight, trafficRouting=NGINX, dynamicStableScale=True),
            *(canary({"setCanaryScale": each}, weight, trafficRouting=NGINX) for each in scales),
        ):
            last = len(strategy["canary"]["steps"]) - 1
            obj = resting(strategy, at(str(last)), last, replicas)
            assert lua.health(obj) == "Suspended", obj
            obj["status"]["updatedReplicas"] += 1
            assert lua.health(obj) == "Progressing", obj


@pytest.mark.parametrize("pin", [None, at("40%", suspend="true")])
@pytest.mark.parametrize("phase", ["Healthy", "Progressing", "Paused", "Degraded"])
def test_an_unpinned_or_suspended_rollout_reads_as_its_phase(pin, phase):
    obj = states.in_flight(STEPS, pin, phase=phase, message="Argo's words")
    expected = phase.replace("Paused", "Suspended")
    assert lua.shipped("Rollout")(obj) == (expected, "Argo's words")
    obj["metadata"]["generation"] += 1
    assert lua.health(obj) == "Progressing"


@pytest.mark.parametrize("status", [{}, {"status": {}}])
@pytest.mark.parametrize("pin", [None, at("0")])
def test_a_rollout_that_argo_has_not_touched_is_progressing(pin, status):
    obj = states.in_flight(STEPS, pin)
    del obj["status"]
    assert lua.health(obj | status) == "Progressing"


def rollout_pin(reason, observed=2, wave="0"):
    metadata = {"generation": 2, "annotations": {"argocd.argoproj.io/sync-wave": wave}}
    ready = {"type": "Ready", "reason": reason.value, "message": "Why."}
    status = {"observedGeneration": observed, "conditions": [ready]}
    return {"kind": "RolloutPin", "metadata": metadata, "status": status}


@pytest.mark.parametrize("reason", Reason)
def test_a_rollout_pin_waits_for_nothing_that_needs_a_change_to_the_rollout(reason):
    settling = reason in (Reason.SETTLING, Reason.WAITING_FOR_ARGO)
    assert lua.health(rollout_pin(reason)) == ("Progressing" if settling else "Healthy")
    assert lua.health(rollout_pin(reason, wave="-1")) == "Healthy"
    assert lua.health(rollout_pin(reason, observed=1)) == "Progressing"


def test_the_generated_files_are_fresh():
    generator = runpy.run_path(os.fspath(ROOT / "scripts" / "generate_health.py"))
    for path, text in generator["files"]().items():
        assert path.read_text() == text, "Run `make generate`."


def test_the_component_and_the_values_add_the_same_checks_and_keep_other_settings(tmp_path):
    metadata = {"name": "argocd-cm", "namespace": "gitops"}
    own = {"url": "https://argocd.example.com"}
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": own}
    write(tmp_path / "install.yaml", config_map)
    component = os.path.relpath(FOLDER, tmp_path)
    write(
        tmp_path / "kustomization.yaml", {"resources": ["install.yaml"], "components": [component]}
    )

    (built,) = parse(run("kustomize", "build", tmp_path))
    (values,) = documents(FOLDER / "values.yaml")
    assert built == config_map | {"data": own | values["configs"]["cm"]}
    assert set(values["configs"]["cm"]) == {
        "resource.customizations.health.argoproj.io_Rollout",
        "resource.customizations.health.steppin.dev_RolloutPin",
    }
