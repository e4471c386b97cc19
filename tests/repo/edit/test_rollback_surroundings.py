"""A rollback where files have moved, and what it does to all that is not the pod template."""

import json

import pytest

from tests.support.commands import changes, images, steppin
from tests.support.deployers import URL, application
from tests.support.yaml_text import (
    TARGETS,
    V1,
    V2,
    WORKLOAD_REF,
    base,
    chart,
    companion,
    deployment,
    overlay,
    rollout,
    values,
)

KUSTOMIZATION, PROD = "base/kustomization.yaml", "overlays/prod"
CONFIG = "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {}}}\ndata: {{host: {}}}\n"


def move(repo, old, new, *naming):
    """Commits a move, with the new name in the files that had the old one."""
    (repo.root / new).parent.mkdir(parents=True, exist_ok=True)
    repo.git("mv", old, new)
    names = [each.rpartition("/")[2] for each in (old, new)]
    repo.commit({path: repo.read(path).replace(*names) for path in naming})


def changed_lines(repo):
    assert not repo.git("ls-files", "--others")
    lines = repo.git("diff", "--unified=0").splitlines()
    return [line[1:].strip() for line in lines if line[:1] == "+" and line[:3] != "+++"]


def with_setting(text, value):
    return text.replace("- name: web\n", f"- name: web\n          args: [{value}]\n")


def with_config(name, text=None):
    source = f"- name: web\n          envFrom: [{{configMapRef: {{name: {name}}}}}]\n"
    return (text or V1()).replace("- name: web\n", source)


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        ("base/rollout.yaml", "base/web.yaml", KUSTOMIZATION),
        ("base", "common", f"{PROD}/kustomization.yaml"),
    ],
)
def test_a_base_that_has_moved_is_edited_where_it_is(repo, old, new, naming):
    repo.commit(base() | overlay("prod", "20%") | {"base/rollout.yaml": with_setting(V1(), "a")})
    repo.commit({"base/rollout.yaml": with_setting(V1(), "b")})
    move(repo, old, new, naming)
    steppin("rollback", PROD)
    assert changed_lines(repo) == ["args: [a]"]


@pytest.mark.parametrize(
    ("old", "new", "naming"),
    [
        ("chart/templates/rollout.yaml", "chart/templates/web.yaml", ()),
        ("envs/prod.yaml", "envs/live.yaml", ("steppin.yaml",)),
    ],
)
def test_so_is_a_charts_template_or_a_values_file(repo, old, new, naming):
    template = "chart/templates/rollout.yaml"
    files = chart() | {"steppin.yaml": TARGETS, "envs/prod.yaml": values("20%")}
    repo.commit(files | {template: with_setting(files[template], "a")})
    repo.commit(
        {template: with_setting(files[template], "b"), "envs/prod.yaml": values("20%", "2")}
    )
    move(repo, old, new, *naming)
    steppin("rollback", "prod")
    assert changed_lines(repo) == ["args: [a]", 'tag: "1"']


def test_old_lines_that_would_leave_half_a_rollout_are_refused(repo):
    repo.commit(base() | overlay("prod", "20%") | {"base/rollout.yaml": with_setting(V1(), "a")})
    words = "# " + " ".join(f"word{number}" for number in range(200)) + "\n"
    rewritten = {"base/rollout.yaml": None, "base/web.yaml": words + with_setting(V1(), "b")}
    repo.commit(rewritten | {KUSTOMIZATION: "resources:\n  - web.yaml\n"})
    assert "a value that it has never had" in steppin("rollback", PROD, code=1).output
    assert not repo.git("status", "--short")


def test_the_history_follows_an_overlay_and_doubts_another_environments(repo):
    repo.commit(base() | overlay("prod", "20%"), overlay("prod", "20%", "2"))
    move(repo, PROD, "apps/production")
    repo.commit(repo.edit("apps/production/kustomization.yaml", '"2"', '"3"'))
    steppin("rollback", "apps/production")
    assert changed_lines(repo) == ['newTag: "1"']

    repo.git("checkout", ".")
    move(repo, "apps/production", "apps/staging")
    repo.commit(repo.edit("apps/staging/kustomization.yaml", '"3"', '"4"'))
    refusal = steppin("rollback", "apps/staging", code=1).output
    assert all(f"for web:{tag}" in refusal for tag in "13")


def test_a_version_from_before_its_deployer_is_doubted(repo):
    repo.git("remote", "add", "origin", URL)
    deployer = {"apps/web.yaml": json.dumps(application("web", path=PROD))}
    repo.commit(base() | overlay("prod", "20%"), overlay("prod", "20%", "2") | deployer)
    refusal = steppin("rollback", PROD, code=1).output
    assert ("for web:1" in refusal, "for web:2" in refusal) == (True, False)
    repo.commit(overlay("prod", "20%", "3"))
    refusal = steppin("rollback", PROD, code=1).output
    assert all(f"for web:{tag}" in refusal for tag in "12")


def test_a_charts_defaults_are_no_version_of_a_target_that_came_later(repo):
    repo.commit(chart(), {"steppin.yaml": TARGETS, "envs/prod.yaml": values("20%", "2")})
    assert [each["kind"] for each in changes("--base", "HEAD~1")] == ["first deploy"]
    repo.commit({"envs/prod.yaml": values("20%", "3")})
    steppin("rollback", "prod")
    assert changed_lines(repo) == ['tag: "2"']


def listing(*names):
    listed = [{"name": e, "path": "chart", "values": ["all.yaml", f"{e}.yaml"]} for e in names]
    return {"steppin.yaml": json.dumps({"targets": listed})}


@pytest.mark.parametrize("others", [["staging"], []])
def test_the_values_that_it_shares_may_or_may_not_have_been_one(repo, others):
    repo.commit(chart() | listing(*others) | {"all.yaml": values("20%"), "staging.yaml": "a: b"})
    repo.write(listing(*others, "prod") | {"prod.yaml": values("20%", "2")})
    assert "whether it was deployed without" in steppin("plan", "-l", "target=prod").stdout
    repo.commit({}, {"prod.yaml": values("20%", "3")})
    refusal = steppin("rollback", "prod", code=1).output
    assert all(f"for web:{tag}" in refusal for tag in "12")


def test_the_history_of_a_chart_goes_back_past_a_values_file_that_came_later(repo):
    repo.commit(chart() | {"prod.yaml": values("20%")})
    repo.commit({"prod.yaml": values("20%", "2"), "all.yaml": "a: b"})
    steppin("rollback", "chart", "-f", "all.yaml", "-f", "prod.yaml")
    assert changed_lines(repo) == ['tag: "1"']


def test_shared_values_that_came_later_cast_no_doubt(repo):
    repo.commit(chart(), *({"prod.yaml": values("20%", tag)} for tag in "23"))
    repo.commit(listing("prod") | {"all.yaml": "a: b"})
    steppin("rollback", "prod")
    assert changed_lines(repo) == ['tag: "2"']


def test_a_config_map_that_the_old_pods_name_comes_back_as_it_was(repo):
    listed = {KUSTOMIZATION: "resources: [rollout.yaml, config.yaml]\n"} | overlay("prod", "20%")
    for name, host in (("web", "old"), ("two", "new")):
        own = {
            "base/rollout.yaml": with_config(name),
            "base/config.yaml": CONFIG.format(name, host),
        }
        repo.commit(listed | own)
    steppin("rollback", PROD)
    assert repo.read("base/config.yaml") == CONFIG.format("web", "old")


@pytest.mark.parametrize(
    "pods",
    [
        "env: [{name: A, valueFrom: {configMapKeyRef: {name: web, key: KEY}}}]",
        "volumeMounts: []\n      volumes: [{name: a, configMap: {name: web, items: [{key: KEY}]}}]",
    ],
)
def test_so_does_a_key_of_one(repo, pods):
    listed = {KUSTOMIZATION: "resources: [rollout.yaml, config.yaml]\n"} | overlay("prod", "20%")
    for key in ("old", "new"):
        own = V1().replace("web:1\n", f"web:1\n          {pods.replace('KEY', key)}\n")
        config = CONFIG.format("web", "a").replace("host", key)
        repo.commit(listed | {"base/rollout.yaml": own, "base/config.yaml": config})
    steppin("rollback", PROD)
    assert repo.read("base/config.yaml").endswith("data: {old: a}\n")


def test_a_key_that_other_pods_need_is_not_taken_away(repo):
    def with_key(key, text):
        source = f"{{configMapKeyRef: {{name: web, key: {key}}}}}"
        return text.replace(
            "  image:", f"  env: [{{name: A, valueFrom: {source}}}]\n          image:"
        )

    listed = {KUSTOMIZATION: "resources: [all.yaml]\n"} | overlay("prod", "20%")
    for key in ("old", "new"):
        config = CONFIG.format("web", "a").replace("host", key)
        objects = (with_key(key, V1()), config, with_key(key, deployment()))
        repo.commit(listed | {"base/all.yaml": "---\n".join(objects)})
    assert "remove the key new of ConfigMap web" in steppin("rollback", PROD, code=1).output


def test_an_external_secret_may_have_any_key(repo):
    listed = {KUSTOMIZATION: "resources: [rollout.yaml, secret.yaml]\n"} | overlay("prod", "20%")
    for key, kind, spec in (
        ("old", "SealedSecret", "{encryptedData: {old: a}}"),
        ("new", "ExternalSecret", "{dataFrom: [{extract: {key: db}}]}"),
    ):
        env = f"env: [{{name: A, valueFrom: {{secretKeyRef: {{name: db, key: {key}}}}}}}]"
        secret = f"apiVersion: a/v1\nkind: {kind}\nmetadata: {{name: db}}\nspec: {spec}\n"
        own = V1().replace("  image:", f"  {env}\n          image:")
        repo.commit(listed | {"base/rollout.yaml": own, "base/secret.yaml": secret})
    steppin("rollback", PROD)
    assert repo.git("diff", "--name-only") == "base/rollout.yaml"


@pytest.mark.parametrize(("own", "other"), [("staging", "prod"), ("us", "eu")])
@pytest.mark.parametrize("has_gone", [True, False])
def test_another_environments_object_of_the_same_name_does_not_count(repo, own, other, has_gone):
    both = {f"config/{each}.yaml": CONFIG.format("one", each) for each in (own, other)}
    repo.commit(both | {f"{own}/web.yaml": with_config("one", V1("20%"))})
    repo.commit({f"{own}/web.yaml": V2("20%"), f"config/{own if has_gone else other}.yaml": None})
    output = steppin("rollback", f"{own}/web.yaml", code=int(has_gone)).output
    assert ("its pods need ConfigMap one" in output) == has_gone


def test_an_object_does_not_come_back_in_place_of_one_that_other_pods_need(repo):
    listed = {KUSTOMIZATION: "resources: [all.yaml]\n"} | overlay("prod", "20%")
    for name, others in (("one", []), ("two", [with_config("two", deployment())])):
        objects = (with_config(name), CONFIG.format(name, "a"), *others)
        repo.commit(listed | {"base/all.yaml": "---\n".join(objects)})
    assert "would remove ConfigMap two" in steppin("rollback", PROD, code=1).output


@pytest.mark.parametrize("file", ["config.yaml", "elsewhere/config.yaml"])
def test_a_plain_rollout_does_not_go_back_without_its_config_map(repo, file):
    first = {"web.yaml": with_config("one", V1("20%")), file: CONFIG.format("one", "a")}
    repo.commit(first, {"web.yaml": V2("20%"), file: None})
    assert "its pods need ConfigMap one" in steppin("rollback", "web.yaml", code=1).output


def test_a_workload_or_a_companion_that_has_moved_is_still_found(repo):
    own = {"web.yaml": rollout(image=None, spec=WORKLOAD_REF), "pin.yaml": companion()}
    repo.commit(*(own | {"pods.yaml": deployment(f"web:{tag}")} for tag in "123"))
    move(repo, "pods.yaml", "workload.yaml")
    move(repo, "pin.yaml", "companion.yaml")
    steppin("rollback", "web.yaml")
    assert changed_lines(repo) == ["image: web:1"]


def test_a_label_may_mix_the_old_tag_with_the_new_charts_version(repo):
    template, label = "chart/templates/rollout.yaml", "{{ .Chart.Version }}-{{ .Values.tag }}"
    files = chart() | {"steppin.yaml": TARGETS, "envs/prod.yaml": values("20%")}
    files[template] = files[template].replace(
        "metadata:\n", f"metadata:\n  labels: {{a: '{label}'}}\n", 1
    )
    repo.commit(files | {template: with_setting(files[template], "a")})
    release = {template: with_setting(files[template], "b"), "envs/prod.yaml": values("20%", "2")}
    repo.commit(release | repo.edit("chart/Chart.yaml", "1.0.0", "1.1.0"))
    steppin("rollback", "prod")
    assert changed_lines(repo) == ["args: [a]", 'tag: "1"']


def test_it_names_the_pods_beside_it_that_change_too(repo):
    both = {"base/rollout.yaml": f"{V1()}---\n{deployment()}"}
    repo.commit(base() | both | overlay("prod", "20%"), overlay("prod", "20%", "2"))
    assert "also change the pods of Deployment pods." in steppin("rollback", PROD).output


def test_it_names_what_else_changes_where_there_is_no_rollout(repo):
    repo.git("remote", "add", "origin", URL)
    pods = deployment('"web:{{ .Values.tag }}"')
    files = chart()
    template = files["chart/templates/rollout.yaml"]
    files["chart/templates/rollout.yaml"] = (
        f"{{{{ if .Values.plain }}}}\n{pods}{{{{ else }}}}\n{template}{{{{ end }}}}\n"
    )
    for name, own in (("staging", {"rollout": {"pin": "20%"}}), ("prod", {"plain": True})):
        files[f"apps/{name}.yaml"] = json.dumps(
            application(name, path="chart", helm={"valuesObject": own})
        )
    repo.commit(files)
    repo.commit(repo.edit("chart/values.yaml", '"1"', '"2"'))
    assert "also change Deployment pods of prod." in steppin("rollback", "staging").output


def test_a_finished_release_is_not_taken_back_in_place_of_one_that_cannot_be(repo):
    targets = "targets:\n  - {name: '{app}-prod', path: 'apps/{app}'}\n"
    first = {f"apps/{name}/web.yaml": V1("20%", name=name) for name in ("api", "web")}
    repo.commit(first | {"steppin.yaml": targets}, {"apps/api/web.yaml": V2("end", name="api")})
    repo.commit({"apps/web/web.yaml": V2("20%")})
    repo.write({"apps/web/web.yaml": with_setting(V2("20%"), "debug")})
    steppin("rollback", "*-prod", code=1)
    assert images()["api-prod"] == "web:2"


@pytest.mark.parametrize("command", [("promote",), ("rollback", "--to", "HEAD~1")])
def test_no_commit_is_for_a_version_that_needs_uncommitted_lines(repo, command):
    repo.commit(base() | overlay("prod", "20%"))
    repo.commit(overlay("prod", "20%", "2") | {"base/rollout.yaml": with_setting(V1(), "b")})
    repo.write(base())
    head = repo.git("rev-parse", "HEAD")
    refusal = steppin(*command, PROD, "--commit", code=1).output
    assert "base/rollout.yaml has uncommitted changes" in refusal
    assert repo.git("rev-parse", "HEAD") == head
    assert repo.git("diff", "--name-only") == "base/rollout.yaml"
