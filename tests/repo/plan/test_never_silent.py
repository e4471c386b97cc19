"""What could feed a Rollout is read or named, and what cannot blocks nothing."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.commands import changes, findings, listed, moves, steppin
from tests.support.deployers import chart
from tests.support.files import run
from tests.support.repo import Repo
from tests.support.yaml_text import V1, V2, base, overlay, rollout

RELEASE = "new release", "20%"
FILE_PROTOCOL = ("-c", "protocol.file.allow=always")


def named(*arguments):
    plan = json.loads(steppin("plan", "-o", "json", *arguments).stdout)
    assert plan["complete"] is not bool(plan["findings"])
    assert ("No Rollout changes" in steppin("plan", *arguments).stdout) is plan["complete"]
    return [each["file"] for each in plan["findings"]]


@pytest.mark.parametrize(
    ("path", "content", "is_named"),
    [
        ("envs/prod.yaml", "image: {tag: v2}", True),
        ("envs/values-prod.yaml", "debug: true", True),
        ("lib/web.libsonnet", "{}", True),
        ("helmfile.yaml.gotmpl", "releases: []", True),
        (".github/workflows/ci.yaml", "image: node", False),
        ("docker-compose.yml", "services: {a: {image: b}}", False),
        ("mkdocs.yml", "site_name: a", False),
        ("job.yaml", "apiVersion: batch/v1\nkind: Job\nimage: a", False),
        ("vendor/values.yaml", "tag: v2", False),
    ],
)
def test_a_changed_file_that_fed_no_render(repo, path, content, is_named):
    repo.commit({"steppin.yaml": "exclude: [vendor/**]\n"})
    repo.write({path: content})
    assert named() == [path] * is_named


def test_a_chart_that_asks_the_cluster_is_named(repo):
    repo.write(
        chart(around='{{- if .Capabilities.APIVersions.Has "mesh.test/v1" }}\n%s{{- end }}\n')
    )
    assert ("not-read", "chart/templates/rollout.yaml", 1) in findings(".")


def test_linked_templates_are_read_and_a_link_out_is_not(repo):
    repo.write(chart())
    shutil.move("chart/templates", "shared")
    Path("chart/templates").symlink_to("../shared")
    repo.commit({})
    repo.write(repo.edit("shared/rollout.yaml", '"web:', '"other:'))
    assert moves() == [("chart", *RELEASE)]
    assert findings(".") == []

    shutil.move("shared", "../outside")
    Path("chart/templates").unlink()
    Path("chart/templates").symlink_to("../../outside")
    assert "leads out of the repository" in steppin("plan", code=1).stdout
    assert listed(code=None)["items"] == []


def test_a_submodule_is_read_if_it_is_there_and_named_if_not(repo, tmp_path):
    inner = Repo(tmp_path / "inner")
    run("git", "init", "-q", str(inner.root))
    inner.commit(V1("20%"))
    repo.git(*FILE_PROTOCOL, "submodule", "add", "-q", str(inner.root), "apps")
    repo.git("config", "submodule.recurse", "true")
    repo.commit({})
    inner.commit(V2("20%"))
    repo.git(*FILE_PROTOCOL, "submodule", "update", "-q", "--remote")
    assert moves() == [("apps/web.yaml", *RELEASE)]
    repo.commit({})
    assert moves("--base", "HEAD~1", "--head", "HEAD") == [("apps/web.yaml", *RELEASE)]

    repo.git("submodule", "deinit", "-q", "apps")
    assert named("--base", "HEAD~1") == ["apps"]
    assert ("not-read", "apps", 1) in findings(".")


def test_a_sha256_repository(repo):
    shutil.rmtree(".git")
    repo.git("init", "-q", "--object-format=sha256")
    repo.commit(V1("20%"), V2("20%"))
    assert moves("--base", "HEAD~1", "--head", "HEAD") == [("web.yaml", *RELEASE)]


def test_a_partial_clone_says_when_its_remote_is_gone(repo, tmp_path, monkeypatch):
    repo.commit(V1("20%"), V2("20%"), V2("40%"))
    repo.git("config", "uploadpack.allowFilter", "true")
    run("git", "clone", "-q", "--filter=blob:none", f"file://{repo.root}", str(tmp_path / "part"))
    monkeypatch.chdir(tmp_path / "part")
    repo.root.rename(tmp_path / "gone")
    assert "the remote cannot be reached" in steppin("plan", "--base", "HEAD~1", code=1).output
    (tmp_path / "gone").rename(repo.root)
    assert moves("--base", "HEAD~1") == [("web.yaml", "promotion", "40%")]


def test_autocrlf_changes_no_checksum(repo):
    checksum = (
        "    metadata:\n"
        '      annotations: {sum: {{ .Files.Get "app.conf" | sha256sum | quote }} }\n'
    )
    repo.write(chart() | {"chart/app.conf": "a\nb\n"})
    repo.commit(repo.edit("chart/templates/rollout.yaml", "    metadata:\n", checksum))
    repo.git("config", "core.autocrlf", "true")
    shutil.rmtree("chart")
    repo.git("checkout", "-q", ".")
    steppin("promote", "chart", "--commit")
    (change,) = changes("--base", "HEAD~1")
    assert change["approval"]["to"] == "InForce"
    assert not any("edits this template" in each for each in change["unknowns"])


def test_what_cannot_hold_a_rollout_fails_nothing(repo):
    repo.write(
        {
            "web.yaml": rollout("20%", replicas="${N:=2}"),
            "api.yaml": rollout("20%", name="api", replicas="${N}"),
            "broken/kustomization.yaml": "resources: [gone.yaml]\n",
            "chart/Chart.yaml": "name: a\n",
            "chart/templates/a.yaml": "{{ oops",
            ".gitignore": "build/\n",
            "build/web.yaml": rollout("9"),
        }
    )
    assert findings(".") == [("not-read", "broken/kustomization.yaml", 1)]
    assert findings("build") == [("invalid-pin", "build/web.yaml", 6)]


def test_a_path_or_a_target_with_no_rollout_is_named(repo):
    repo.write({"a/job.yaml": "kind: Job\n", "web.yaml": rollout()})
    assert findings("a") == [("no-rollout", "a", 1)]
    assert findings("a/job.yaml", "web.yaml") == []
    repo.write(
        {"steppin.yaml": "targets:\n  - {name: web, path: web.yaml}\n  - {name: a, path: a}\n"}
    )
    assert findings() == [("empty-target", "steppin.yaml", 3)]


def test_a_render_that_breaks_is_not_a_removal(repo):
    repo.commit(base())
    repo.write({"base/rollout.yaml": None})
    assert changes(code=1) == []


def test_a_chart_that_differs_each_time_is_named_with_its_field(repo):
    repo.write(chart())
    random = "    metadata:\n      annotations:\n        nonce: {{ randAlphaNum 9 | quote }}\n"
    repo.write(repo.edit("chart/templates/rollout.yaml", "    metadata:\n", random))
    assert findings("chart") == [
        (
            "unstable-render",
            "chart/templates/rollout.yaml",
            repo.line_of("chart/templates/rollout.yaml", "nonce"),
        )
    ]


@pytest.mark.parametrize("in_template", [False, True])
def test_a_template_that_differs_each_time_is_not_hidden_by_other_fields(repo, in_template):
    file, random = "chart/templates/rollout.yaml", "{{ randAlphaNum 9 | quote }}"
    repo.write(chart())
    others = "".join(f"    nonce{number}: {random}\n" for number in range(6))
    repo.write(repo.edit(file, "  annotations:\n", f"  annotations:\n{others}"))
    if in_template:
        own = f"    metadata:\n      annotations:\n        nonce: {random}\n"
        repo.write(repo.edit(file, "    metadata:\n", own))
    (finding,) = json.loads(steppin("check", "chart", "-o", "json").stdout)["findings"]
    assert finding["code"] == "unstable-render"
    assert ("Any commit can start a release" in finding["message"]) is in_template


def test_an_overlay_may_use_a_file_above_it(repo):
    repo.write(base() | overlay("prod", "20%"))
    Path("overlays/prod/pin.yaml").rename("overlays/pin.yaml")
    repo.commit(repo.edit("overlays/prod/kustomization.yaml", "pin.yaml", "../pin.yaml"))
    steppin("set", "overlays/prod", "40%")
    assert repo.git("status", "--short") == "M overlays/pin.yaml"
    assert moves() == [("overlays/prod", "promotion", "40%")]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("patches: [{path: ../../outside.yaml}]", "leaves the repository"),
        ("components: [../../outside]", "leaves the repository"),
        ("components: ['file:///outside']", "leaves the repository"),
        ("components: ['x=/../../../outside']", "leaves the repository"),
        ("helmCharts: [{name: web}]\nHelmGlobals: {chartHome: /out}", "outside the repository"),
        ("helmCharts: [{name: ../../../outside}]", "outside the repository"),
        ("helmCharts: [{name: web}]\ngenerators: [rollout.yaml]", "no other generator"),
        (
            "helmCharts: [{name: web, releaseName: --post-renderer=x}]",
            "does not pass --post-renderer",
        ),
    ],
)
def test_a_kustomization_reaches_nothing_outside_and_runs_nothing(repo, lines, words):
    repo.write(
        base()
        | chart("base/charts/web")
        | {"base/kustomization.yaml": f"resources: [rollout.yaml]\n{lines}\n"}
    )
    assert words in steppin("check", "base", code=1).stdout


def test_helm_charts_are_inflated(repo):
    charts = (
        "helmGlobals: {chartHome: ../charts}\nhelmCharts: [{name: web, valuesFile: ../prod.yaml}]\n"
    )
    repo.commit(chart("charts/web") | {"app/kustomization.yaml": charts, "prod.yaml": "tag: v1\n"})
    repo.write({"prod.yaml": "tag: v2\n"})
    assert moves() == [("app", *RELEASE)]


def test_the_hook_checks_what_is_made_from_the_changed_files(repo):
    repo.commit(base() | overlay("dev", "9") | overlay("prod", "20%"))
    assert findings("--changed", "overlays/prod/pin.yaml") == []
    assert findings("--changed", "base/rollout.yaml") == [
        ("invalid-pin", "overlays/dev/pin.yaml", 6)
    ]
    repo.git("rm", "-q", "overlays/prod/pin.yaml")
    assert [code for code, *_ in findings("--changed")] == ["render-failed"]


def test_a_deployer_or_an_overlay_that_is_not_yaml_is_named(repo):
    repo.write(
        base()
        | {
            "prod/kustomization.yaml": "resources:\n\t- ../base\n",
            "app.yaml": "kind: Application\nspec:\n\tsource: {}\n",
        }
    )
    assert findings(".") == [
        ("not-read", "app.yaml", 3),
        ("not-read", "prod/kustomization.yaml", 2),
    ]
    for name, code in (("prod-eu", 2), ("web", 1)):
        assert "app.yaml:3: " in steppin("set", name, "40%", code=code).output


def test_a_change_cannot_exclude_itself(repo):
    repo.commit({"app/web.yaml": V1("20%")})
    repo.write({"app/web.yaml": V2("20%"), "steppin.yaml": "exclude: [app]\n"})
    assert moves() == [("app/web.yaml", *RELEASE)]


def test_a_patch_that_no_overlay_uses_is_named_and_is_no_release(repo):
    patch = "apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nmetadata: {name: web}\n"
    repo.commit({"README.md": "Nothing yet.\n"})
    repo.write({"prod/replicas.yaml": patch + "spec: {replicas: 3}\n"})
    said = steppin("plan").stdout
    assert "no overlay here uses it" in said
    assert "first deploy" not in said
