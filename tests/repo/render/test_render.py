"""Overlays and charts, through the real kustomize and helm."""

import functools
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.commands import changes, findings, span, steppin
from tests.support.files import run
from tests.support.yaml_text import TARGETS, base, chart, companion, overlay, rollout, values


def umbrella(repository):
    return {
        "app/Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies:\n"
        f"  - {{name: web, version: 1.0.0, repository: '{repository}'}}\n",
        "app/values.yaml": "web:\n  rollout: {pin: '9'}\n",
    }


def test_overlays_are_checked_and_their_base_and_patches_are_not(repo):
    repo.write(base() | overlay("dev", "40%") | overlay("prod", "9"))
    expected = [("invalid-pin", "overlays/prod/pin.yaml", 6)]
    assert findings(".", "--require-pin") == findings("overlays/prod/pin.yaml") == expected


def test_two_overlays_of_one_rollout_are_two_rows(repo):
    repo.commit(base() | overlay("dev", "80%") | overlay("prod", "20%"))
    repo.write(
        repo.edit("base/rollout.yaml", "- name: web\n", "- name: web\n          tty: true\n")
    )

    rows = [(each["source"], each["kind"], each["traffic"]["to"]) for each in changes()]

    assert rows == [("overlays/dev", "new release", "80%"), ("overlays/prod", "new release", "20%")]
    assert [each["source"] for each in changes("overlays/prod")] == ["overlays/prod"]


def test_a_pin_that_helm_drops_is_caught(repo):
    repo.write(chart() | {"prod.yaml": "rollout: {pin: 0}\n"})
    found = findings("chart", "-f", "prod.yaml", "--require-pin")
    assert found == [("missing-pin", "chart/templates/rollout.yaml", 3)]


def test_a_target_has_its_values_and_its_findings_point_into_them(repo):
    repo.write(chart() | {"steppin.yaml": TARGETS, "envs/prod.yaml": values("9")})
    expected = [("invalid-pin", "envs/prod.yaml", 4)]
    assert findings("prod") == findings() == findings(".") == expected


def test_plan_renders_a_changed_values_file(repo):
    repo.commit(chart() | {"chart/values-prod.yaml": values("20%")})
    repo.write({"chart/values-prod.yaml": values("40%")})
    assert [span(each, "traffic") for each in changes()] == [("20%", "40%")]


def test_a_changed_pin_that_nothing_renders_is_no_silent_pass(repo):
    repo.commit(chart() | {"envs/prod.yaml": "pauseAtStep: 1\n"})
    repo.write({"envs/prod.yaml": "pauseAtStep: 2\n"})
    assert "envs/prod.yaml:1: warning" in steppin("plan").output


def test_a_companion_can_pin_a_chart_that_knows_nothing_of_pins(repo):
    listed = "targets:\n  - {name: prod, path: chart, pin: {file: pins/web.yaml}}\n"
    repo.commit(chart() | {"steppin.yaml": listed, "pins/web.yaml": companion()})
    steppin("set", "prod", "next")
    assert [(each["source"], *span(each, "traffic")) for each in changes()] == [
        ("prod", "20%", "40%")
    ]


def test_local_dependencies_are_built_outside_the_working_tree(repo):
    repo.commit(chart("lib/web") | umbrella("file://../lib/web"))
    assert findings(".") == [("invalid-pin", "app/values.yaml", 2)]
    assert repo.git("status", "--porcelain") == ""


def test_locked_dependencies_are_fetched_without_helm_repo_add(repo, tmp_path):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    served = tmp_path / "served"
    repo.write(chart())
    run("helm", "package", "chart", "-d", served)
    run("helm", "repo", "index", served)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Quiet, directory=served)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            repo.write(umbrella(f"http://127.0.0.1:{server.server_port}"))
            run("helm", "dependency", "update", "app")
            shutil.rmtree("app/charts")
            assert [code for code, *_ in findings("app")] == ["invalid-pin"]
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("files", "path", "override"),
    [
        (base() | overlay("prod", "20%"), "overlays/prod", "kustomize:\n  images: [web=web:2]\n"),
        (
            chart() | {"chart/values.yaml": values("20%")},
            "chart",
            "helm:\n  parameters: [{name: tag, value: '2', forcestring: true}]\n",
        ),
    ],
    ids=["kustomize", "helm"],
)
def test_an_image_updaters_file_is_applied(repo, files, path, override):
    change = repo.plan(files, {f"{path}/.argocd-source-shop.yaml": override})
    assert (change["kind"], span(change, "images")) == ("new release", (["web:1"], ["web:2"]))


@pytest.mark.parametrize(
    ("files", "program"), [(base(), "kustomize"), (chart(), "helm")], ids=["kustomize", "helm"]
)
def test_a_missing_renderer_is_an_error(repo, monkeypatch, tmp_path, files, program):
    repo.commit({"README": ""})
    repo.write(files)
    (tmp_path / "git").symlink_to(Path(shutil.which("git")))
    monkeypatch.setenv("PATH", str(tmp_path))
    for command in ("check", "plan"):
        assert f"{program} is not on the PATH" in steppin(command, ".", code=1).output


def test_a_failed_render_is_an_error_and_not_a_removal(repo):
    repo.commit(base())
    repo.write({"base/rollout.yaml": rollout() + "oops: ["})
    output = steppin("plan", code=1).output
    assert "kustomize failed" in output
    assert "Remove" not in output


def test_a_chart_with_no_rollout_need_not_render(repo):
    other = {"db/Chart.yaml": "name: db", "db/templates/a.yaml": '{{ required "x" .Values.x }}'}
    repo.write({"web.yaml": rollout("1"), **other})
    assert findings(".") == []
    assert findings("db") == [("render-failed", "db/Chart.yaml", 1)]


@pytest.mark.parametrize(
    ("files", "release", "subject"),
    [
        (
            {"kustomization.yaml": "resources: [web.yaml]\n", "web.yaml": rollout("20%")},
            rollout("20%", "web:2"),
            [".."],
        ),
        (
            chart(".") | {"./values.yaml": values("20%")},
            {"values.yaml": values("20%", "2")},
            ["..", "--key", "rollout.pin"],
        ),
        (
            {"steppin.yaml": "targets: [{name: a, path: b}]\n", "b/web.yaml": rollout("20%")},
            {"b/web.yaml": rollout("20%", "web:2")},
            ["a"],
        ),
    ],
    ids=["kustomization at the top", "chart at the top", "folder as a target"],
)
def test_the_commands_work_from_a_subfolder(repo, monkeypatch, files, release, subject):
    repo.commit(files | {"docs/README": ""}, release)
    monkeypatch.chdir("docs")
    steppin("set", subject[0], "next", *subject[1:])
    assert [span(each, "traffic") for each in changes()] == [("20%", "40%")]
    repo.commit({})
    steppin("rollback", subject[0])
    assert repo.git("diff", "HEAD~2") == ""
