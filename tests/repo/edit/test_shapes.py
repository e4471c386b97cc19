"""Pins in the shapes of real repositories: generated Applications, and library charts."""

import json

import pytest

from tests.support.commands import images, pins, steppin
from tests.support.deployers import URL, application, application_set, chart, text
from tests.support.histories import Fleet, Renders
from tests.support.yaml_text import BLUE_GREEN, base, canary, rollout

CHART = "apiVersion: v2\nname: %s\nversion: 1.0.0\n"
TEMPLATE = rollout(image='"web:{{ .Values.tag }}"')
PLAIN_CHART = {
    "chart/Chart.yaml": CHART % "web",
    "chart/values.yaml": "tag: default\n",
    "chart/templates/rollout.yaml": TEMPLATE,
}
TAG = {"parameters": [{"name": "tag", "value": "{{tag}}"}]}
SOURCES = {
    "valuesObject": {"path": "chart", "helm": {"valuesObject": {"tag": "{{tag}}"}}},
    "values": {"path": "chart", "helm": {"values": "tag: {{tag}}"}},
    "parameters": {"path": "chart", "helm": TAG},
    "kustomize": {"path": "base", "kustomize": {"images": ["web:{{tag}}"]}},
}


def elements(source, envs=("dev", "prod"), **tags):
    generator = {"list": {"elements": [{"env": e, "tag": tags.get(e, "v1")} for e in envs]}}
    return {"set.yaml": text(application_set("web", generator, application("{{env}}", **source)))}


@pytest.fixture
def repo(repo):
    repo.git("remote", "add", "origin", URL)
    return repo


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_one_element_of_a_set_is_pinned_and_promoted_alone(repo, source):
    repo.commit((PLAIN_CHART if "helm" in source else base()) | elements(source))
    steppin("init", "dev", "--commit")
    assert pins() == {"dev": "20%", "prod": None}
    steppin("unset", "dev", "--commit")
    assert pins() == {"dev": None, "prod": None}
    steppin("init", "--commit")
    repo.commit(repo.edit("set.yaml", '"v1"', '"v2"'))
    steppin("promote", "dev", "prod", "--commit")
    for approved in ("80%", "end"):
        steppin("promote", "prod", "--commit")
        assert pins("approved") == {"dev": "40%", "prod": approved}
    steppin("set", "dev", "40%", "--commit")
    assert (pins(), set(images().values())) == ({"dev": "40%", "prod": "20%"}, {"web:v2"})
    steppin("rollback", "dev", "prod", "--commit")
    assert set(images().values()) == {"web:v1"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them_are_found_and_edited_alike(repo, encoding):
    def saved(files):
        return {path: each.replace("\n", "\r\n").encode(encoding) for path, each in files.items()}

    overlay = {"eu/kustomization.yaml": "resources:\n  - ../base\n"}
    repo.commit(chart() | base() | saved(overlay | elements(SOURCES["valuesObject"])))
    steppin("set", "dev", "prod", "eu", "40%", "--commit")
    assert pins() == dict.fromkeys(["dev", "prod", "eu"], "40%")
    for path in ("set.yaml", *overlay):
        content = (repo.root / path).read_bytes()
        assert saved({path: content.decode(encoding).replace("\r\n", "\n")})[path] == content


def test_the_image_updater_keeps_what_is_written_for_one_element(repo):
    updater = "apiVersion: argocd-image-updater.argoproj.io/v1alpha1\nkind: ImageUpdater\n"
    repo.commit(chart() | elements(SOURCES["valuesObject"]) | {"updater.yaml": updater})
    steppin("set", "prod", "40%")
    assert "parameters:" in repo.read("chart/.argocd-source-prod.yaml")


def test_that_file_is_not_made_where_its_name_is_in_doubt(repo):
    shared = json.loads(elements(SOURCES["valuesObject"])["set.yaml"])
    shared["metadata"]["namespace"] = "team"
    repo.commit(chart() | {"set.yaml": text(shared)})
    steppin("set", "prod", "40%", code=1)
    repo.commit({"chart/.argocd-source-team_prod.yaml": ""})
    steppin("set", "prod", "40%")
    assert repo.git("status", "--short") == "M chart/.argocd-source-team_prod.yaml"


def test_no_list_of_the_application_is_hidden(repo):
    source = {"path": "chart", "helm": TAG | {"values": "colour: blue"}}
    repo.commit(chart() | elements(source))
    assert "would also move the pin of dev/web" in steppin("set", "prod", "40%", code=1).output


def test_elements_that_are_promoted_apart_cost_a_few_renders_each(repo, tmp_path, monkeypatch):
    envs = [f"env{number}" for number in range(8)]
    repo.commit(chart() | elements(SOURCES["parameters"], envs, **{e: f"v-{e}" for e in envs}))
    renders = Renders(tmp_path, monkeypatch.setenv)
    steppin("promote", "env*")
    assert renders.taken() <= 8 * len(envs)
    assert set(pins("approved").values()) == {"40%"}


@pytest.mark.parametrize(
    ("folder", "argument", "root"),
    [
        ("chart/charts/lib", ".", ""),
        ("lib", '(dict "top" $)', ".top"),
        ("chart", ".", ""),
    ],
    ids=["vendored", "beside it, with a map for its argument", "its own"],
)
def test_init_finds_a_rollout_in_a_define(repo, folder, argument, root):
    body = TEMPLATE.replace(".Values", f"{root}.Values")
    needs = "dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]\n"
    repo.commit(
        {f"{folder}/Chart.yaml": CHART % "lib" + "type: library\n"}
        | PLAIN_CHART
        | {
            "chart/Chart.yaml": CHART % "web" + needs * (folder == "lib"),
            "chart/templates/rollout.yaml": f'{{{{ include "rollout" {argument} }}}}\n',
            f"{folder}/templates/_old.tpl": f'{{{{- define "unused" -}}}}\n{body}{{{{- end }}}}\n',
            f"{folder}/templates/_web.tpl": f'{{{{- define "rollout" -}}}}\n{body}{{{{- end }}}}\n',
            "app.yaml": text(application("prod", path="chart")),
        }
    )
    steppin("init", "--commit")
    assert "_old.tpl" not in repo.git("show", "--name-only")
    steppin("promote", "prod")
    assert (pins(), pins("approved")) == ({"prod": "20%"}, {"prod": "40%"})


def auto_promoting(value):
    return rollout(strategy=f"{BLUE_GREEN}  autoPromotionEnabled: {value}\n")


def blue_green_chart(template, **helm):
    return PLAIN_CHART | {
        "chart/templates/rollout.yaml": template,
        "chart/values.yaml": "debug: true\nswitch: true\n",
        "app.yaml": text(application("prod", path="chart", helm=helm)),
    }


def with_a_dependency(template, files):
    needs = "dependencies: [{name: common, version: 1.0.0, repository: 'file://../common'}]\n"
    wrapper = blue_green_chart(template)
    wrapper["chart/Chart.yaml"] += needs
    return wrapper | {"common/Chart.yaml": "apiVersion: v2\nname: common\nversion: 1.0.0\n"} | files


BY_VALUE = auto_promoting("{{ .Values.switch }}")
AUTO = {
    "web.yaml": {"web.yaml": auto_promoting("true")},
    "base/rollout.yaml": base()
    | {"base/rollout.yaml": auto_promoting("true")}
    | {"prod/kustomization.yaml": "resources: [../base]\n"},
    "chart/templates/rollout.yaml": blue_green_chart(auto_promoting("true")),
    "chart/values.yaml": blue_green_chart(BY_VALUE),
    "prod.yaml": blue_green_chart(BY_VALUE, valueFiles=["/prod.yaml"])
    | {"prod.yaml": "debug: true\nswitch: true\n"},
    "app.yaml": blue_green_chart(BY_VALUE, valuesObject={"switch": True}),
    "common/templates/web.yaml": with_a_dependency(
        "", {"common/templates/web.yaml": auto_promoting("true")}
    ),
    "common/values.yaml": with_a_dependency(
        "",
        {
            "common/templates/web.yaml": auto_promoting("{{ .Values.autoPromotionEnabled }}"),
            "common/values.yaml": "autoPromotionEnabled: true\n",
        },
    ),
    "common/templates/_web.tpl": with_a_dependency(
        '{{ include "web" . }}',
        {
            "common/templates/_web.tpl": '{{ define "web" }}\n'
            + auto_promoting("true")
            + "{{ end }}"
        },
    ),
}


@pytest.mark.parametrize("file", AUTO)
def test_the_refusal_of_auto_promotion_names_the_line_to_edit(repo, file):
    repo.commit(AUTO[file])
    line = repo.line_of(file, "switch" if "switch" in repo.read(file) else "autoPromotion")
    assert f" {file}:{line}: " in steppin("init", code=1).output


def test_so_does_that_of_a_template_that_lacks_the_field(repo):
    template = chart()["chart/templates/rollout.yaml"].partition("\nspec:")[0] + "\nspec:"
    template += rollout(strategy=BLUE_GREEN).partition("\nspec:")[2]
    repo.commit(blue_green_chart(template))
    line = repo.line_of("chart/templates/rollout.yaml", "blueGreen")
    said = steppin("set", "prod", "preview", code=1).output
    assert f"rollout.yaml:{line}: Argo must wait" in said


@pytest.mark.parametrize(
    ("steps", "arguments", "pin", "warns"),
    [
        ("- setWeight: 100\n- pause: {}\n", (), "100%", True),
        ("- setWeight: 20\n", ("--pin", "end"), "end", True),
        ("- pause: {duration: 1m}\n- setWeight: 100\n", (), "0", False),
        ("- setWeight: 20\n- setWeight: 100\n", (), "20%", False),
    ],
)
def test_init_says_when_a_pin_holds_nothing(repo, steps, arguments, pin, warns):
    repo.write(rollout(strategy=canary(steps)))
    assert ("holds nothing back" in steppin("init", *arguments).output) is warns
    assert pins() == {"web.yaml": pin}


def test_init_mentions_a_charts_new_lines_once(tmp_path, monkeypatch):
    monkeypatch.chdir(Fleet(tmp_path / "fleet", "helm", 1, pinned=False).made(0).root)
    output = steppin("init").stdout
    assert (output.count("pin none → 20%"), output.count("Added lines to")) == (3, 1)


DATABASE = """\
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec: {template: {metadata: {annotations: {{ toJson %s }}}}}
"""


@pytest.mark.parametrize("shared", [".Values.commonAnnotations", ".Values"])
def test_a_pin_keeps_out_of_other_pods_or_says_that_it_cannot(repo, shared):
    common = "  annotations:\n    {{- toYaml .Values.commonAnnotations | nindent 4 }}\nspec:\n"
    repo.write(
        {
            "chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
            "chart/values.yaml": "commonAnnotations:\n  team: shop\n",
            "chart/templates/web.yaml": rollout().replace("spec:\n", common, 1),
            "chart/templates/db.yaml": DATABASE % shared,
        }
    )
    restarts = "the pods of StatefulSet db, which will restart" in steppin("init").stdout
    assert restarts == (shared == ".Values") == ("steppin.dev/" in repo.read("chart/values.yaml"))
