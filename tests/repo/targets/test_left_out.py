"""Repositories with no deployer: what a chart is rendered without, and the way to add it."""

import json

import pytest

from tests.support.commands import findings, images, listed, moves, steppin
from tests.support.deployers import URL, application, chart, text
from tests.support.yaml_text import WAITING_BLUE_GREEN, rollout

PROD = 'tag: "7"\n'
UMBRELLA = chart("charts/web") | {
    "Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
    "values.yaml": 'web:\n  tag: "2"\n',
}
OPTIONAL = chart(around="{{- if .Values.canary }}\n%s{{- end }}\n")

SHAPES = {
    "beside the defaults": (chart(), {"chart/values-prod.yaml": PROD}),
    "in a folder for each environment": (chart(), {"chart/env/prod/values.yaml": PROD}),
    "not named values": (chart(), {"chart/envs/prod.yaml": PROD}),
    "outside the chart": (chart(), {"deploy/prod/web.yaml": PROD}),
    "of a subchart": (UMBRELLA, {"charts/web/values-prod.yaml": PROD}),
    "of an umbrella": (UMBRELLA, {"values-prod.yaml": 'web:\n  tag: "7"\n'}),
    "that turn the Rollout on": (OPTIONAL, {"chart/values-prod.yaml": f"canary: true\n{PROD}"}),
    "on top of common ones": (
        OPTIONAL,
        {"chart/values-common.yaml": "canary: true\n", "chart/values-prod.yaml": PROD},
    ),
    "with a name that YAML would misread": (chart(), {"chart/values, #1.yaml": PROD}),
}


def paste_the_draft(repo, name="steppin.yaml", before=""):
    said = steppin("list").stdout.splitlines()
    draft = said[said.index("    targets:") :]
    repo.write({name: before + "".join(f"{line[4:]}\n" for line in draft)})


@pytest.mark.parametrize(("files", "values"), SHAPES.values(), ids=SHAPES)
def test_values_files_are_named_and_the_draft_adds_them(repo, files, values):
    repo.commit(files | values)
    (found,) = listed()["unreadable"]
    assert all(each in found["message"] for each in ("default values", *values))
    assert "\ntargets:\n" in found["remedy"]
    paste_the_draft(repo)
    assert "web:7" in images().values()


@pytest.mark.parametrize(("files", "values"), SHAPES.values(), ids=SHAPES)
def test_plan_is_not_silent_about_a_change_of_them(repo, files, values):
    repo.commit(files | values)
    repo.write(repo.edit(path := list(values)[-1], '"7"', '"8"'))
    said = steppin("plan").stdout
    assert path in said
    assert "No Rollout changes" not in said


def test_the_draft_leaves_out_an_environment_that_has_no_rollout(repo):
    repo.commit(OPTIONAL | {"chart/values-dev.yaml": PROD, "chart/values-prod.yaml": "canary: 1\n"})
    paste_the_draft(repo)
    assert images() == {"prod": "web:default"}


def test_each_file_goes_to_the_chart_that_its_path_names(repo):
    charts = chart("charts/web") | chart("charts/api", name="api")
    repo.commit(charts | {"envs/prod/web.yaml": PROD, "envs/prod/api.yaml": 'tag: "3"\n'})
    assert [each["remedy"].splitlines()[-2:] for each in listed()["unreadable"]] == [
        [f"    path: charts/{name}", f"    values: [envs/prod/{name}.yaml]"]
        for name in ("api", "web")
    ]


def test_the_drafts_paths_are_from_steppin_yaml(repo, monkeypatch):
    repo.commit(chart("k8s/web") | {"k8s/web/values-prod.yaml": PROD, "k8s/steppin.yaml": "{}\n"})
    monkeypatch.chdir(repo.root / "k8s")
    paste_the_draft(repo, "k8s/steppin.yaml")
    assert images() == {"web-prod": "web:7"}


def test_other_files_are_not_taken_for_values(repo):
    others = {
        "chart/ci/default-values.yaml": PROD,
        "compose.yaml": "services: {}\nvolumes: {}\n",
        "old/values.yaml": PROD,
        "prod/kustomization.yaml": "resources: []\n",
        "steppin.yaml": "exclude: [old]\n",
    }
    repo.commit(chart() | {"chart/values.yaml": "tag: default\nresources: {}\n"} | others)
    assert images() == {"chart": "web:default"}
    assert "chart: Rendered with default values" in steppin("list").stdout


def test_a_chart_whose_defaults_give_no_rollout_is_named(repo):
    repo.commit(OPTIONAL)
    assert "has no Rollout" in steppin("list").stdout
    repo.write(repo.edit("chart/templates/rollout.yaml", "web:", "shop:"))
    assert "has no Rollout" in steppin("plan").stdout


def test_a_chart_that_fails_is_not_said_to_have_no_rollout(repo):
    repo.commit(chart(around='%s{{ required "give a tag" .Values.other }}'))
    said = steppin("list", code=1).stdout
    assert "give a tag" in said
    assert "has no Rollout" not in said


def test_init_writes_no_default_that_is_invalid_with_the_values_left_out(repo):
    either = "{{- if .Values.canary }}\n%s{{- else }}\n%s{{- end }}\n"
    template = either % (rollout(), rollout(strategy=WAITING_BLUE_GREEN))
    files = {"chart/values.yaml": "canary: false\n", "chart/values-prod.yaml": "canary: true\n"}
    repo.commit(chart() | files | {"chart/templates/rollout.yaml": template})
    assert "with chart/values-prod.yaml this pin would be invalid" in steppin("init", code=1).stdout
    assert repo.git("status", "--short") == ""
    paste_the_draft(repo)
    assert "pin none → 20%" in steppin("init").stdout


def test_an_edit_of_the_defaults_names_what_may_override_it(repo):
    repo.commit(chart() | {"chart/values-prod.yaml": PROD})
    assert "chart/values-prod.yaml" in steppin("set", "chart", "40%").stdout


def test_a_subcharts_file_that_a_deployer_gives_its_umbrella_is_one_target(repo):
    app = application("prod", path=".", helm={"valueFiles": ["charts/web/values-prod.yaml"]})
    values = {"charts/web/values-prod.yaml": 'web:\n  tag: "7"\ntag: "7"\nsteppin: {}\n'}
    repo.commit({f"shop/{k}": v for k, v in (UMBRELLA | values).items()})
    app["spec"]["source"]["path"] = "shop"
    repo.commit({"app.yaml": text(app), "steppin.yaml": f"repositories: [{URL}]\n"})
    repo.write(repo.edit("shop/charts/web/values-prod.yaml", '"7"', '"8"'))
    assert moves() == [("prod", "new release", "20%")]


def test_the_examples_of_a_subchart_that_has_no_rollout_are_passed_over(repo):
    copied = {
        "charts/db/Chart.yaml": "apiVersion: v2\nname: db\nversion: 1.0.0\n",
        "charts/db/values-production.yaml": PROD,
    }
    repo.commit(UMBRELLA | copied)
    assert images() == {".": "web:2"}
    repo.write({"charts/db/values-production.yaml": 'tag: "8"\n'})
    assert steppin("plan").stdout == "No Rollout changes.\n"


def test_plan_names_a_changed_file_that_the_charts_targets_leave_out(repo):
    listing = "targets: [{name: dev, path: chart, values: [chart/values-dev.yaml]}]\n"
    files = {"chart/values-dev.yaml": PROD, "chart/values-prod.yaml": PROD}
    repo.commit(chart() | files | {"steppin.yaml": listing})
    repo.write({"chart/values-prod.yaml": 'tag: "8"\n'})
    assert "chart/values-prod.yaml:1: warning" in steppin("plan").stdout


@pytest.mark.parametrize("config", [{}, {"steppin.yaml": "targets: [{name: a, path: a}]\n"}])
def test_check_with_no_path_checks_all_that_list_shows(repo, config):
    repo.commit({"a/web.yaml": rollout("20%"), "b/web.yaml": rollout("9")} | config)
    assert findings() == [("invalid-pin", "b/web.yaml", 6)]
    assert json.loads(steppin("check", "-o", "json", code=1).stdout)["rollouts"] == 2
