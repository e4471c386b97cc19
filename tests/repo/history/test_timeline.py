"""The history stops at its answer, and gives the one that reading every commit would."""

import json
import random

import pytest

from steppin.repo.deployers import catalog, excerpts
from steppin.repo.history.changes import Changes
from tests.support.commands import changes, codes, steppin
from tests.support.histories import SHAPES, Fleet, Renders
from tests.support.pace import FIRST_SEED, times
from tests.support.yaml_text import rollout


@pytest.fixture
def renders(tmp_path, monkeypatch, repo):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return Renders(tmp_path, monkeypatch.setenv)


@pytest.mark.parametrize("shape", ["helm", "elements", "kustomize"])
@pytest.mark.parametrize(("command", "most"), [("promote", 4), ("rollback", 6)])
def test_an_edit_renders_a_few_commits_and_finds_the_deployers_once(
    repo, renders, monkeypatch, shape, command, most
):
    Fleet(repo.root, shape, 2, ["staging", "prod"]).made(6)
    searches, search = [], catalog._Search.catalog
    monkeypatch.setattr(catalog._Search, "catalog", lambda self: searches.append(1) or search(self))
    steppin(command, "-l", "env=prod")
    assert renders.taken() <= 2 * most
    assert len(searches) == 1
    assert repo.git("diff").count("60% app" if command == "promote" else ": v7\n") == 2


def test_a_bots_commits_are_not_rendered(repo, renders):
    Fleet(repo.root, "helm", 1).made(1, bot=300)
    assert "Approved: 60% app0:build299" in steppin("promote", "app0-dev").output
    assert renders.taken() <= 4


def test_an_unmet_rule_is_told_from_the_commits_that_have_the_tag(repo, renders):
    fleet = Fleet(repo.root, "helm", 1).made(30)
    fleet.tag("app0", "staging", "next")
    repo.commit({})
    fleet.tag("app0", "prod", "next")
    assert "after" in codes(changes(code=1)[0])
    assert renders.taken() <= 6


def test_the_last_stable_version_is_found_however_far_back_it_is(repo):
    Fleet(repo.root, "plain", 1).made(0, bot=210)
    steppin("rollback", "t-app0-dev")
    assert "image: app0:v2\n" in repo.read("apps/app0/dev/web.yaml")


def test_a_version_from_before_its_files_moved_is_not_taken_for_new(repo):
    fleet = Fleet(repo.root, "helm", 1, ["dev"]).made(2)
    repo.git("mv", "values", "settings")
    fleet.substitute("argocd/all.yaml", "values/", "settings/")
    repo.commit({})
    fleet.substitute("settings/dev/app0.yaml", "tag: v4", "tag: v3")
    assert changes()[0]["kind"] == "roll back"


def test_a_folder_that_moved_often_is_searched_once_for_each_move(repo, monkeypatch):
    others = {f"{name}.yaml": f"kind: ConfigMap\nmetadata: {{name: {name}}}\n" for name in "abc"}
    files = others | {"kustomization.yaml": "resources: [web.yaml]\n", "web.yaml": rollout("20%")}
    repo.commit({f"0/{name}": content for name, content in files.items()})
    for number in range(5):
        repo.git("mv", str(number), str(number + 1))
        repo.commit({})
    repo.write({"5/web.yaml": rollout("20%", "web:new")})
    made, make = [], Changes.__init__
    monkeypatch.setattr(Changes, "__init__", lambda *given: made.append(1) or make(*given))
    assert changes()[0]["kind"] == "new release"
    assert len(made) <= 12


def test_a_version_from_a_values_file_that_is_no_longer_used_is_not_taken_for_new(repo):
    fleet = Fleet(repo.root, "helm", 1, ["dev"]).made(2)  # Every Chart.yaml has "v2".
    fleet.substitute("argocd/all.yaml", "values/", "settings/")
    repo.commit({"settings/dev/app0.yaml": repo.read("values/dev/app0.yaml")})
    fleet.substitute("settings/dev/app0.yaml", "tag: v4", "tag: v3")
    assert changes()[0]["kind"] == "roll back"


def test_a_version_from_values_that_steppin_yaml_no_longer_lists_is_not_taken_for_new(repo):
    chart = {
        "chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
        "chart/values.yaml": "tag: none\npin: 20%\n",
        "chart/templates/web.yaml": rollout("{{ .Values.pin }}", "web:{{ .Values.tag }}"),
    }
    for name, tag, pin in (("a", 5, "20%"), ("a", 6, "end"), ("b", 7, "20%"), ("b", 8, "20%")):
        listed = f"targets:\n  - {{name: web, path: chart, values: [{name}.yaml]}}\n"
        repo.commit(chart | {"steppin.yaml": listed, f"{name}.yaml": f"tag: v{tag}\npin: {pin}\n"})
    assert "Roll back web to web:v6 at once" in steppin("rollback", "web", "--dry-run").stdout


def test_a_version_from_a_base_that_is_no_longer_used_is_not_taken_for_new(repo):
    for base, tag, pin in (("a", 1, "20%"), ("a", 2, "end"), ("b", 3, "20%"), ("b", 4, "20%")):
        repo.commit(
            {
                "app/kustomization.yaml": f"resources: [../{base}]\n",
                f"{base}/kustomization.yaml": "resources: [web.yaml]\n",
                f"{base}/web.yaml": rollout(pin, f"web:v{tag}"),
            }
        )
    assert "Roll back web to web:v2 at once" in steppin("rollback", "app", "--dry-run").stdout


def test_a_tag_that_a_template_puts_together_is_not_found_through_its_approval(repo):
    fleet = Fleet(repo.root, "helm", 1, ["dev"]).made(0)
    fleet.substitute("chart/templates/web.yaml", ":{{ .Values.tag", ":v{{ .Values.tag")
    for tag, pin, approval in ((6, "end", ""), (7, "20%", ""), (7, "20%", "end app0:v7")):
        values = f'app: app0\nenv: dev\ntag: {tag}\npin: {pin}\napproved: "{approval}"\n'
        repo.commit({"values/dev/app0.yaml": values})
    fleet.substitute("values/dev/app0.yaml", "tag: 7", "tag: 6")
    assert changes()[0]["kind"] == "roll back"


def test_a_version_from_where_a_link_used_to_lead_is_not_taken_for_new(repo):
    fleet, link = Fleet(repo.root, "helm", 1, ["dev"]).made(0), repo.root / "values/dev/app0.yaml"
    values = link.read_text()
    for tag in ("v6", "v7"):
        link.unlink()
        link.symlink_to(f"../../{tag}0.yaml")
        repo.commit({f"{tag}0.yaml": values.replace("v2", tag).replace(f"end app0:{tag}", "")})
        fleet.substitute(f"{tag}0.yaml", "20%", "end")
        repo.commit({})
    fleet.substitute("v70.yaml", "v7", "v6")
    assert changes()[0]["kind"] == "roll back"


def test_a_version_from_a_values_file_that_a_generator_chose_is_not_taken_for_new(repo):
    fleet = Fleet(repo.root, "helm", 1, ["dev"]).made(0)
    fleet.substitute("argocd/all.yaml", "valueFiles: .*", 'valueFiles: ["/on-{{.track}}.yaml"]')
    repo.git("update-ref", "-d", "refs/heads/main")
    for track, tag in (("old", "v6"), ("new", "v7")):
        chosen, values = f"app: app0\nenv: dev\ntrack: {track}\n", f"tag: {tag}\npin: end\n"
        repo.commit({"values/dev/app0.yaml": chosen, f"on-{track}.yaml": f"app: app0\n{values}"})
    fleet.substitute("on-new.yaml", "v7", "v6")
    assert changes()[0]["kind"] == "roll back"


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + times(in_ci=1, in_full=15)))
def test_stopping_early_changes_no_answer(repo, monkeypatch, shape, seed):
    fleet, dice = Fleet(repo.root, shape, 1, ["staging", "prod"]), random.Random(f"{shape}{seed}")
    for _ in range(14):
        env = dice.choice(["staging", "prod", "prod"])
        tag = fleet.state["app0", env][0] if dice.random() < 0.4 else f"v{dice.randint(1, 6)}"
        fleet.move("app0", env, tag, dice.choice([None, f"end app0:{tag}", f"60% app0:{tag}"]))
    fleet.written()

    def answers():
        found = [steppin("rollback", "-l", "env=prod", "--dry-run", code=None).output]
        found += [steppin("history", "--only", "git", "-o", "json").output]
        for back in range(times(in_ci=3, in_full=10)):
            sides = ("--base", f"HEAD~{back + 1}", "--head", f"HEAD~{back}")
            found += json.loads(steppin("plan", *sides, "-o", "json", code=None).stdout)["changes"]
        return found

    expected = answers()
    monkeypatch.setattr(Changes, "may_have", lambda *_, **__: True)
    monkeypatch.setattr(catalog._Search, "_read_again", lambda *_: None)
    monkeypatch.setattr(excerpts, "_names", lambda _: frozenset())
    assert answers() == expected
