"""The command, Kustomize and Helm install the same thing, and no more than steppin needs."""

import json
import os

import pytest
from click.testing import CliRunner

from scripts.generate_manifests import GENERATED_FOLDERS, generated_files
from steppin.cli.commands import run as run_command
from steppin.cli.main import main
from tests.support.commands import printed
from tests.support.files import CHART, ROOT, only, parse, run
from tests.support.installation.helm import HELM

MANIFESTS = ROOT / "manifests"
# For each component: the command's options, and the chart's values.
ARGO_CD = "system:serviceaccount:argocd:argocd-application-controller"
MODES = {
    "pin-writers": (
        [f"--pin-writer={ARGO_CD}", "--break-glass-group=steppin-break-glass"],
        f"pinWriters={{{ARGO_CD}}},breakGlassGroups={{steppin-break-glass}}",
    ),
    "cert-manager": (["--cert-manager"], "certManager.enabled=true"),
    "chosen-namespaces": (
        ["--watch-namespace=team-a", "--watch-namespace=team-b"],
        "watchNamespaces={team-a,team-b}",
    ),
    "monitoring": (["--monitoring"], "monitoring.enabled=true"),
}


def templated(*values, namespace="steppin"):
    settings = (f"--set={value}" for value in values)
    where = f"--namespace={namespace}"
    return parse(run(HELM, "template", "any-name", CHART, "--no-hooks", where, *settings))


def by_name(manifests):
    named = {
        (each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]): each
        for each in manifests
    }
    assert len(named) == len(manifests)
    return named


def as_helm_has_it(manifests):
    """Helm makes the namespace itself, and must be told to keep the CRD."""
    crd = only(manifests, "CustomResourceDefinition")
    crd["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    return by_name([each for each in manifests if each["kind"] != "Namespace"])


def pod_of(manifests):
    return only(manifests, "Deployment")["spec"]["template"]


def test_the_generated_files_are_fresh():
    paths = [path for folder in GENERATED_FOLDERS for path in (MANIFESTS / folder).rglob("*.*")]
    stored = {
        path.relative_to(MANIFESTS).as_posix(): path.read_text()
        for path in (*paths, CHART / "Chart.yaml")
    }
    fresh = generated_files()
    stale = [name for name in stored | fresh if stored.get(name) != fresh.get(name)]
    assert not stale, "Run `make generate`."


@pytest.mark.parametrize(
    "modes",
    [
        [],
        *([mode] for mode in MODES),
        ["pin-writers", "chosen-namespaces", "cert-manager", "monitoring"],
    ],
)
def test_all_three_install_the_same(modes, tmp_path):
    relative = os.path.relpath(MANIFESTS, tmp_path)
    overlay = {
        "resources": [f"{relative}/base"],
        "components": [f"{relative}/components/{mode}" for mode in modes],
    }
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    expected = printed(*(option for mode in modes for option in MODES[mode][0]))

    assert by_name(parse(run("kustomize", "build", tmp_path))) == by_name(expected)
    assert by_name(templated(*(MODES[mode][1] for mode in modes))) == as_helm_has_it(expected)


def test_helm_and_the_command_agree_on_every_other_option():
    expected = printed(
        *("--namespace=no", "--image=team/steppin:7", "--replicas=3", "--settle-seconds=2.5"),
        *(
            "--argo-identity=system:serviceaccount:cd:argo",
            "--argo-identity=second",
            *("--pin-writer=flux", "--pin-writer=o'neil", "--break-glass-group=On Call"),
            *("--watch-namespace=b", "--watch-namespace=a"),
            "--cert-manager",
            "--monitoring",
            "--runbook-url=https://wiki.example.com/steppin",
        ),
    )
    values = (
        *("image.repository=team/steppin", "replicas=3", "extraArgs={--settle-seconds=2.5}"),
        *(
            "argoIdentity=system:serviceaccount:cd:argo",
            "otherArgoIdentities={second}",
            *("pinWriters={flux,o'neil}", "breakGlassGroups={On Call}", "watchNamespaces={b,a}"),
            "certManager.enabled=true",
            "monitoring.enabled=true",
            "monitoring.runbookUrl=https://wiki.example.com/steppin",
        ),
    )
    rendered = templated(*values, namespace="no")
    container = pod_of(rendered)["spec"]["containers"][0]
    assert container["image"].startswith("team/steppin:")
    container["image"] = "team/steppin:7"

    assert by_name(rendered) == as_helm_has_it(expected)
    assert "argo-rollouts:argo-rollouts" not in json.dumps(expected)
    assert "system:serviceaccount:no:steppin" in json.dumps(expected)
    assert "https://wiki.example.com/steppin#alerts" in json.dumps(expected)


def test_a_name_that_kubectl_would_read_as_a_boolean_is_quoted():
    text = CliRunner().invoke(main, ["manifests", "--namespace=no"]).stdout
    assert 'namespace: "no"' in text
    assert "kind: Namespace\n" not in text


def test_the_chart_passes_scheduling_values_on_and_refuses_unknown_ones():
    pod = pod_of(
        templated(
            *("priorityClassName=high", "nodeSelector.pool=system", "tolerations[0].key=system"),
            *("imagePullSecrets[0].name=pull", "podLabels.team=platform", "podAnnotations.a=b"),
        )
    )
    assert pod["metadata"] == {
        "labels": {"app.kubernetes.io/name": "steppin", "team": "platform"},
        "annotations": {"a": "b"},
    }
    passed_on = {
        "priorityClassName": "high",
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"key": "system"}],
        "imagePullSecrets": [{"name": "pull"}],
    }
    assert passed_on.items() <= pod["spec"].items()
    run(HELM, "lint", "--strict", CHART)
    with pytest.raises(AssertionError, match="watchNamespace"):
        templated("watchNamespace=team-a")
    with pytest.raises(AssertionError, match="breakGlassGroups needs pinWriters"):
        templated("breakGlassGroups={on-call}")


def test_the_chart_takes_the_usual_settings(tmp_path):
    peers = [{"ipBlock": {"cidr": "192.0.2.0/24"}}]
    spread = [{"topologyKey": "rack", "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}]
    values = {
        "webhookPort": 10260,
        "metricsPort": 10261,
        "hostNetwork": True,
        "networkPolicy": {"enabled": True, "webhookFrom": peers, "egress": [{"to": peers}]},
        "podSecurityContext": {"fsGroup": 7, "runAsNonRoot": False},
        "securityContext": {"runAsUser": 1000},
        "commonLabels": {"team": "platform", "app.kubernetes.io/name": "other"},
        "topologySpreadConstraints": spread,
        "pinWriters": ["flux"],
        "certManager": {"enabled": True},
        "monitoring": {"enabled": True, "labels": {"release": "prometheus"}},
    }
    (tmp_path / "values.yaml").write_text(json.dumps(values))
    rendered = parse(run(HELM, "template", CHART, "--values", tmp_path / "values.yaml"))
    pod, hook = pod_of(rendered), only(rendered, "Job")["spec"]["template"]

    labels = [each["metadata"]["labels"] for each in (*rendered, pod, hook)]
    assert {each.get("team") for each in labels} == {"platform"}
    assert "other" not in {each.get("app.kubernetes.io/name") for each in labels}
    assert only(rendered, "PodMonitor")["metadata"]["labels"]["release"] == "prometheus"
    selector = only(rendered, "Service")["spec"]["selector"].items()
    assert [selector <= each["metadata"]["labels"].items() for each in (pod, hook)] == [True, False]

    (container,) = pod["spec"]["containers"]
    given = run_command.command.make_context("run", container["args"][1:]).params
    ports = {each["name"]: each["containerPort"] for each in container["ports"]}
    assert (given["webhook_port"], given["probe_port"]) == (10260, 10261)
    assert ports == {"webhook": 10260, "metrics": 10261}
    assert (pod["spec"]["hostNetwork"], pod["spec"]["topologySpreadConstraints"]) == (True, spread)
    assert only(rendered, "Deployment")["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 0
    default = pod_of(printed())["spec"]
    for spec in (pod["spec"], hook["spec"]):
        assert spec["securityContext"] == default["securityContext"] | values["podSecurityContext"]
        assert spec["containers"][0]["securityContext"] == (
            default["containers"][0]["securityContext"] | values["securityContext"]
        )
    assert only(rendered, "NetworkPolicy")["spec"] == {
        "podSelector": {"matchLabels": dict(selector)},
        "policyTypes": ["Ingress", "Egress"],
        "ingress": [
            {"ports": [{"port": "webhook", "protocol": "TCP"}], "from": peers},
            {"ports": [{"port": "metrics", "protocol": "TCP"}]},
        ],
        "egress": [{"to": peers}],
    }
    assert "kind: Job" not in run(HELM, "template", CHART, "--set=uninstallCheck=false")


def test_aks_is_told_to_leave_every_selector_alone():
    manifests = printed("--pin-writer=flux")
    admitting = [each for each in manifests if each["apiVersion"].startswith("admission")]
    labels = [each["metadata"]["labels"].get("admissions.enforcer/disabled") for each in admitting]
    assert labels == ["true"] * 6


def test_the_pods_arguments_are_ones_that_run_takes():
    manifests = printed("--cert-manager", "--watch-namespace=a", "--settle-seconds=30")
    _, *arguments = pod_of(manifests)["spec"]["containers"][0]["args"]
    given = run_command.command.make_context("run", arguments).params
    (mount,) = pod_of(manifests)["spec"]["containers"][0]["volumeMounts"]
    assert (given["namespaces"], given["settle_seconds"]) == (("a",), 30)
    assert str(given["cert_dir"]) == mount["mountPath"]


def test_secrets_and_webhook_configurations_are_granted_only_by_name():
    granted = [
        (each["kind"], rule["resources"][0], rule.get("resourceNames"))
        for each in printed()
        for rule in each.get("rules", ())
        if rule["resources"][0].endswith(("secrets", "configurations", "*"))
    ]
    assert granted == [
        ("ClusterRole", "mutatingwebhookconfigurations", ["steppin"]),
        ("ClusterRole", "validatingwebhookconfigurations", ["steppin"]),
        ("Role", "secrets", ["steppin-webhook-tls"]),
    ]


def test_propose_gets_the_token_and_the_reader_role_and_the_controller_gets_neither():
    values = ("watchNamespaces={team-a}", "monitoring.enabled=true")
    own = ("propose.enabled=true", "propose.image=ci:1", "propose.repository=https://git/a/b")
    more = ("propose.env[0].name=KUBECONFIG", "propose.extraArgs={--base=release}")
    without, both = by_name(templated(*values)), by_name(templated(*values, *own, *more))
    added = {key[:2]: each for key, each in both.items() if each != without.get(key)}
    assert added.keys() == {
        ("RoleBinding", "team-a"),
        *((kind, "steppin") for kind in ("ServiceAccount", "Deployment", "PodMonitor")),
    }
    binding, pod = added["RoleBinding", "team-a"], pod_of(added.values())
    assert binding["roleRef"]["name"] == "steppin-reader"
    assert binding["subjects"][0]["name"] == pod["spec"]["serviceAccountName"] != "steppin"
    assert pod["metadata"]["labels"] != only(without.values(), "Service")["spec"]["selector"]
    (container,) = pod["spec"]["containers"]
    assert container["args"] == ["--probe-port=8080", "--base=release"]
    assert (container["image"], container["env"][-1]) == ("ci:1", {"name": "KUBECONFIG"})


def test_the_reader_only_reads_and_nobody_has_it_yet():
    manifests = printed()
    reader = by_name(manifests)["ClusterRole", None, "steppin-reader"]
    assert {verb for rule in reader["rules"] for verb in rule["verbs"]} == {"get", "list", "watch"}
    assert not any("aggregate" in label for label in reader["metadata"]["labels"])
    bound = {each["roleRef"]["name"] for each in manifests if "roleRef" in each}
    assert "steppin-reader" not in bound


@pytest.mark.parametrize(
    "option",
    [
        "--namespace=Not_A_Name",
        "--watch-namespace=a,b",
        "--argo-identity=it's",
        "--image=",
        "--pin-writer=",
        "--pin-writer=flux ",
        "--break-glass-group=with-no-pin-writer",
        "--replicas=0",
        "--settle-seconds=nan",
    ],
)
def test_a_bad_option_prints_no_manifest(option):
    result = CliRunner().invoke(main, ["manifests", option])
    assert (result.exit_code, result.stdout) == (2, "")
    assert option.partition("=")[0] in result.stderr
