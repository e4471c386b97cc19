"""Each fault in an otherwise sound install fails the check that is about it, and no other."""

import base64
import copy
from datetime import UTC, datetime, timedelta

import pytest

from steppin.cluster.doctor.checks import judge
from steppin.cluster.doctor.facts import Facts, Probe
from steppin.cluster.doctor.setup import find_setup, webhooks_of
from steppin.cluster.gate_probe import GateProblem
from steppin.install.objects import objects
from steppin.install.options import Options
from steppin.runtime.certs.pair import issue
from tests.support.files import MANIFESTS, documents, only

NOW = datetime(2030, 1, 1, tzinfo=UTC)
(ARGOCD_CM,) = documents(MANIFESTS / "argocd/argocd-cm.yaml")
ROLLOUT_HEALTH = "resource.customizations.health.argoproj.io_Rollout"
POLICY, BINDING = "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"


def argo(namespace="argo-rollouts", image="mirror:5000/argo-rollouts:v1.9.1@sha256:0"):
    pod = {"serviceAccountName": "argo-rollouts", "containers": [{"name": "argo", "image": image}]}
    return [{"metadata": {"namespace": namespace}, "spec": {"template": {"spec": pod}}}]


def lease(age):
    renewed = (NOW - timedelta(seconds=age)).isoformat()
    return {"spec": {"holderIdentity": "a", "renewTime": renewed, "leaseDurationSeconds": 15}}


def policies(without=None, binding=None, **options):
    chosen = {"watch_namespaces": ("shop", "blog"), "pin_writers": ("flux",)} | options
    found = [each for each in objects(Options(**chosen)) if "AdmissionPolicy" in each["kind"]]
    found[-1]["spec"] |= binding or {}
    return [each for each in found if (each["kind"], each["metadata"]["name"]) != without]


def argocd_cm(change=str, **data):
    settings = copy.deepcopy(ARGOCD_CM)
    settings["metadata"]["namespace"] = "argocd"
    settings["data"] = {k: change(v) for k, v in settings["data"].items() if change} | data
    return [settings]


def facts(days_left=200, ready=2, gate=None, arguments=(), **changes):
    manifests = copy.deepcopy(objects(Options(watch_namespaces=("shop", "blog"))))
    configurations = [each for each in manifests if "webhooks" in each]
    pair = issue(["steppin"], NOW - timedelta(days=365 - days_left), timedelta(days=365))
    hooks = webhooks_of(configurations)
    for hook in hooks:
        hook["clientConfig"]["caBundle"] = base64.b64encode(pair.certificate_pem)
    next(hook for hook in hooks if hook["name"] == "gate.steppin.dev").update(gate or {})
    deployment = only(manifests, "Deployment") | {"status": {"readyReplicas": ready}}
    deployment["spec"]["template"]["spec"]["containers"][0]["args"] += arguments
    sound = {
        "kubernetes": "v1.31.2-eks-7f9249a",
        "crd": only(manifests, "CustomResourceDefinition"),
        "configurations": configurations,
        "deployment": deployment,
        "setup": find_setup(deployment, configurations),
        "lease": lease(age=2),
        "argo": argo(),
        "pinned": [("shop", "web")],
        "probe": Probe(("shop", "web")),
        "policies": policies(),
        "argocd_settings": argocd_cm(),
    }
    return Facts(NOW, **sound | changes)


def test_a_sound_install_passes_every_check():
    assert {finding.result for finding in judge(facts()).values()} == {"ok"}


def test_it_says_who_may_move_a_pin_however_the_list_is_spelt():
    edited = policies(break_glass_groups=("on-call",))
    edited[2]["spec"]["variables"][0]["expression"] = '[ "flux", "ci" ]'
    named = judge(facts(policies=edited))["policies"]
    assert "Only flux, ci may change pins. Break-glass groups: on-call." in named.message
    nobody = judge(facts(policies=policies(pin_writers=())))["policies"]
    assert "whoever can edit a Rollout" in nobody.message
    assert (named.result, nobody.result) == ("ok", "ok")


@pytest.mark.parametrize(
    ("settings", "result"),
    [
        (argocd_cm(str.strip), "ok"),
        (argocd_cm(None), "skip"),
        (argocd_cm(None, **{ROLLOUT_HEALTH: "return {status = 'Healthy'}"}), "skip"),
        ([], None),
    ],
)
def test_only_steppins_own_health_checks_can_be_stale(settings, result):
    found = judge(facts(argocd_settings=settings)).get("argocd-health")
    assert (found and found.result) == result


def test_a_report_of_argos_identity_is_stale_once_the_flag_has_been_corrected():
    seen = ["system:serviceaccount:argo-rollouts:argo-rollouts"]
    assert judge(facts(status_writers=seen))["argo-identity"].result == "ok"


@pytest.mark.parametrize(
    ("fault", "check", "result", "words"),
    [
        ({"kubernetes": "v1.29.9"}, "kubernetes", "fail", "1.30 or later"),
        ({"crd": {"spec": {"versions": []}}}, "crds", "fail", "not this version's"),
        ({"argo": argo(image="argo-rollouts:v1.7.2")}, "argo-version", "fail", "v1.7.2 is too old"),
        ({"argo": argo(image="mirror:5000/argo")}, "argo-version", "warn", "Cannot tell"),
        ({"argo": argo("cd")}, "argo-identity", "fail", "identity system:serviceaccount:cd:argo"),
        (
            {"argo": argo() + argo("cd")},
            "argo-identity",
            "fail",
            "runs as system:serviceaccount:cd:",
        ),
        ({"status_writers": ["proxy"]}, "argo-identity", "fail", "--argo-identity proxy"),
        ({"ready": 0}, "controller", "fail", "0 of 2"),
        ({"ready": 1}, "controller", "warn", "1 of 2"),
        ({"lease": lease(age=600)}, "controller", "fail", "none holds the Lease"),
        (
            {"missing_rights": {"start": ["patch rollouts"]}},
            "rbac",
            "fail",
            "may not patch rollouts",
        ),
        ({"refused": {"missing_rights": "forbidden"}}, "rbac", "warn", "Not checked: forbidden"),
        ({"gate": {"matchConditions": []}}, "webhooks", "fail", "has other matchConditions"),
        ({"gate": {"name": "old.steppin.dev"}}, "webhooks", "fail", "gate.steppin.dev is missing"),
        (
            {"gate": {"objectSelector": {"matchLabels": {"a": "b"}}}},
            "webhooks",
            "warn",
            "selectors",
        ),
        (
            {
                "arguments": ["-n", "wiki"],
                "policies": policies(watch_namespaces=("shop", "blog", "wiki")),
            },
            "webhooks",
            "fail",
            "other namespaces",
        ),
        ({"missing_rights": {"owners": ["delete rolloutpins"]}}, "rbac", "warn", "On OpenShift"),
        *(
            (
                {
                    "missing_rights": {"applications": ["patch applications"]},
                    "has_applications": has,
                },
                "rbac",
                result,
                "keeps a revert out",
            )
            for has, result in ((True, "fail"), (False, "warn"))
        ),
        ({"policies": []}, "policies", "fail", "Policy steppin-own-writes is missing"),
        *(
            (
                {"policies": policies((kind, "steppin-pin-writers"))},
                "policies",
                "fail",
                "is missing",
            )
            for kind in (POLICY, BINDING)
        ),
        (
            {"policies": policies(binding={"validationActions": ["Warn"]})},
            "policies",
            "fail",
            "other validationActions",
        ),
        *(
            ({"policies": policies(**option)}, "policies", "fail", "other matchConditions")
            for option in (
                {"namespace": "elsewhere"},
                {"argo_identities": ("another",)},
                {"watch_namespaces": ("shop",)},
            )
        ),
        *(
            ({"argocd_settings": settings}, "argocd-health", "warn", "manifests/argocd")
            for settings in (
                argocd_cm(lambda script: script.replace("approved", "")),
                argocd_cm(None, **{ROLLOUT_HEALTH: ARGOCD_CM["data"][ROLLOUT_HEALTH]}),
            )
        ),
        ({"pinned": [("wiki", "web")]}, "namespaces", "fail", "wiki/web"),
        ({"gate": {"clientConfig": {}}}, "certificate", "fail", "No CA bundle is in gate"),
        ({"days_left": 30}, "certificate", "warn", "expires on 2030-01-31"),
        ({"days_left": -1}, "certificate", "fail", "expired on 2029-12-31"),
        (
            {"probe": Probe(None, GateProblem.UNREACHABLE, "x509: unknown")},
            "gate",
            "fail",
            "not trusted",
        ),
        ({"probe": Probe(None, GateProblem.UNREACHABLE, "timeout")}, "gate", "fail", "firewall"),
    ],
)
def test_a_fault_is_found_and_has_a_remedy(fault, check, result, words):
    found = {name: each for name, each in judge(facts(**fault)).items() if each.result != "ok"}
    assert {name: each.result for name, each in found.items()} == {check: result}
    assert found[check].remedy
    assert words in f"{found[check].message} {found[check].remedy}"
