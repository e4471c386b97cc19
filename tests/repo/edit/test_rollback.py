import json
import re
import shlex

import pytest

from steppin.repo.yaml.documents import parse_first
from tests.support.commands import changes, steppin
from tests.support.yaml_text import (
    STEPS,
    TARGETS,
    V1,
    V2,
    V3,
    WORKLOAD_REF,
    base,
    canary,
    chart,
    companion,
    deployment,
    overlay,
    rollout,
    values,
)

TEAM = {"example.com/team": "shop"}
RELEASE = (rollout("20%", "web:2"), rollout("40%", "web:2"), rollout("80%", "web:2"))


def with_env(text):
    return text.replace("- name: web\n", "- name: web\n          env:\n            - name: A\n")


def as_json(text):
    return json.dumps(parse_first("", text).data)


@pytest.mark.parametrize(
    ("commits", "expected"),
    [
        ((rollout("end"), *RELEASE), rollout("20%")),
        ((rollout(), *RELEASE), rollout("20%")),
        ((rollout("80%"), RELEASE[0]), rollout("20%")),
        ((rollout("20%"), rollout("80%", "web:2", forImages="web:2")), rollout("20%")),
        (
            (rollout("end"), rollout("80%", "web:2", forImages="web:2")),
            rollout("80%", forImages="web:1"),
        ),
        (
            (rollout("end"), *RELEASE, "# note\n" + rollout("80%", "web:2", replicas=9, **TEAM)),
            "# note\n" + rollout("20%", replicas=9, **TEAM),
        ),
        ((rollout(), *RELEASE, rollout("80%", "web:2", **TEAM)), rollout("20%", **TEAM)),
        ((with_env(rollout("1")), *RELEASE), with_env(rollout("1"))),
        ((rollout("1"), *RELEASE, with_env(RELEASE[-1])), rollout("1")),
        (
            (rollout("1"), rollout("end", "web:2"), with_env(rollout("1", "web:2"))),
            rollout("1", "web:2"),
        ),
        (
            (rollout("end", forImages="web:1"), rollout("end", "web:2", forImages="web:2")),
            rollout("end", forImages="web:1"),
        ),
        (
            (rollout("1"), *RELEASE, RELEASE[-1].replace("\n", "\r\n")),
            rollout("1").replace("\n", "\r\n"),
        ),
        (
            (rollout("1"), *RELEASE, as_json(rollout("80%", "web:2", replicas=9))),
            as_json(rollout("1", replicas=9)),
        ),
        (
            (
                f"{rollout('1')}---\n{rollout('1', name='api')}",
                f"{RELEASE[1]}---\n{rollout('2', 'api:2', name='api')}",
            ),
            f"{rollout('1')}---\n{rollout('2', 'api:2', name='api')}",
        ),
    ],
    ids=range(14),
)
def test_it_puts_back_the_template_and_the_pin_and_nothing_else(repo, commits, expected):
    repo.commit(*commits)
    output = steppin("rollback", "web.yaml", "--name", "web").output
    assert repo.read() == expected
    assert "at once" in output


def test_it_makes_one_commit_of_a_rollout_and_its_companion(repo):
    first = {"web.yaml": rollout(), "pin.yaml": companion()}
    repo.commit(first, rollout(image="web:2"), {"pin.yaml": companion("pauseAtStep: end")})
    repo.write({"unrelated": ""})

    steppin("rollback", "web.yaml", "--commit")

    assert repo.git("log", "-1", "--format=%s") == "Roll back web to web:1"
    assert repo.git("diff", "HEAD~3", "HEAD") == ""
    assert repo.git("status", "--porcelain") == "?? unrelated"


def test_it_follows_a_workload_and_a_moved_file(repo):
    pinned = rollout("20%", None, spec=WORKLOAD_REF)
    repo.commit({"web.yaml": pinned, "pods.yaml": deployment()}, {"pods.yaml": deployment("web:2")})
    repo.git("mv", "web.yaml", "rollout.yaml")
    repo.commit({"rollout.yaml": pinned.replace('"20%"', '"40%"')})
    steppin("rollback", "rollout.yaml")
    assert repo.read("rollout.yaml") == pinned
    assert repo.read("pods.yaml") == deployment().replace("web:1", '"web:1"')


def test_an_old_pin_that_is_no_step_any_more_is_not_put_back(repo):
    steps = canary(STEPS.replace("20", "25"))
    repo.commit(rollout("20%"), rollout("40%", "web:2", strategy=steps))
    assert "cannot be put back" in steppin("rollback", "web.yaml").output
    assert repo.read() == rollout("40%", strategy=steps)


def planned_back(*arguments):
    return [(e["source"], e["kind"], e["skipsSteps"]) for e in changes(*arguments)]


def test_a_shared_setting_is_overridden_for_one_target_or_put_back_for_all(repo):
    repo.commit(base() | overlay("dev", "20%") | overlay("prod", "20%"))
    repo.commit(overlay("prod", "20%", "2") | {"base/rollout.yaml": with_env(rollout())})

    output = steppin("rollback", "overlays/prod").output
    assert "overlays/prod/kustomization.yaml now overrides them" in output
    assert planned_back() == [("overlays/prod", "roll back", True)]

    repo.git("checkout", ".")
    steppin("rollback", "overlays/prod", "overlays/dev")
    assert repo.git("diff", "HEAD~1") == ""


def test_a_shared_value_is_overridden_in_the_targets_own_file(repo):
    template = with_env(chart()[file := "chart/templates/rollout.yaml"])
    config = "targets:\n" + "".join(
        f"  - {{name: {e}, path: chart, values: [all.yaml, {e}.yaml]}}\n" for e in ("eu", "us")
    )
    files = {
        file: template.replace("name: A", "name: {{ .Values.app.flag }}"),
        "steppin.yaml": config,
    }
    own = dict.fromkeys(("eu.yaml", "us.yaml"), values("20%"))
    repo.commit(chart() | files | own | {"all.yaml": "app: {flag: OLD, unused: 1}\n"})
    repo.commit({"eu.yaml": values("20%", "2"), "all.yaml": "app: {flag: NEW, unused: 2}\n"})

    steppin("rollback", "eu")

    assert repo.read("eu.yaml") == values("20%") + 'app:\n  flag: "OLD"\n'
    assert planned_back() == [("eu", "roll back", True)]


def test_a_generated_configmap_is_never_named_by_an_override(repo):
    def shared(value):
        generator = f"configMapGenerator: [{{name: web, literals: [a={value}]}}]\n"
        uses = "- name: web\n          envFrom: [{configMapRef: {name: web}}]\n"
        return {
            "base/rollout.yaml": rollout().replace("- name: web\n", uses),
            "base/kustomization.yaml": "resources: [rollout.yaml]\nconfigurations: [refs.yaml]\n"
            + generator,
            "base/refs.yaml": "nameReference: [{kind: ConfigMap, fieldSpecs: [{kind: Rollout, "
            "path: spec/template/spec/containers/envFrom/configMapRef/name}]}]\n",
        }

    repo.commit(shared(1) | overlay("dev", "20%") | overlay("prod", "20%"), shared(2))
    said = steppin("rollback", "overlays/prod", code=1).output
    assert repo.git("status", "--porcelain") == ""
    steppin(*shlex.split(re.search("`steppin (.*?)`", said)[1]))
    assert repo.git("diff", "HEAD~1") == ""


def test_it_puts_back_a_charts_template_too_but_not_its_other_changes(repo):
    file = "chart/templates/rollout.yaml"
    repo.commit(chart() | {"steppin.yaml": TARGETS, "envs/prod.yaml": values("end")})
    repo.commit({file: with_env(repo.read(file)), "envs/prod.yaml": values("20%", "2")})
    repo.commit(repo.edit(file, "10m", "5m") | {"envs/prod.yaml": values("40%", "2", replicas=7)})

    steppin("rollback", "prod")

    assert repo.read("envs/prod.yaml") == values("20%", replicas=7)
    assert repo.read(file) == chart()[file].replace("10m", "5m")


def test_a_second_rollback_does_not_release_the_bad_version_again(repo):
    repo.commit(rollout("end", "web:0"), rollout("end"), *RELEASE)
    steppin("rollback", "web.yaml", "--commit")
    assert "already rolled web back" in steppin("rollback", "web.yaml", code=1).output
    steppin("rollback", "web.yaml", "--to", "HEAD~5")
    assert repo.read() == rollout("20%", "web:0")


@pytest.mark.parametrize("bad", ["20%", "end"])
@pytest.mark.parametrize(
    "between", [RELEASE, (rollout("end", "web:2"), rollout("20%"))], ids=["tried", "undone"]
)
def test_it_passes_over_a_version_that_was_not_the_last_stable_one(repo, between, bad):
    repo.commit(rollout("20%"), *between, rollout(bad, "web:3"))
    steppin("rollback", "web.yaml", "--dry-run")
    assert repo.git("status", "--porcelain") == ""
    assert "at once" in steppin("rollback", "web.yaml", "--commit").output
    assert repo.read() == rollout("20%")
    assert "already rolled web back" in steppin("rollback", "web.yaml", code=1).output


def test_it_does_not_undo_a_slow_rollback_but_does_a_second_try_at_a_bad_version(repo):
    repo.commit(*(rollout("end", f"web:{number}") for number in (1, 2, 3, 1)))
    assert "already rolled web back" in steppin("rollback", "web.yaml", code=1).output
    repo.commit(*(rollout("end", f"web:{number}") for number in (4, 1, 4)))
    steppin("rollback", "web.yaml")
    assert repo.read() == rollout("end")


def test_it_keeps_the_pin_of_a_rollout_that_was_adopted_in_mid_release(repo):
    repo.commit(rollout(), rollout(image="web:2"), rollout("40%", "web:2"))
    assert "less guarded" in steppin("rollback", "web.yaml").output
    assert repo.read() == rollout("40%")


@pytest.mark.parametrize(
    ("commits", "cause"),
    [
        ((V1(), V2()), "had no pin"),
        ((V1("20%"), V2("20%"), V2()), "had no pin"),
        ((V1("20%"), V2("end"), V2("20%")), "merged together"),
        ((V1("20%"), V2("20%"), V2("end"), V2("40%")), "merged together"),
        ((V1("20%"), V2("20%", approved="end web:2"), V2("20%", approved="40% web:2")), "merged"),
    ],
)
def test_it_names_the_candidates_where_git_cannot_tell_which_finished(repo, commits, cause):
    repo.commit(*commits, V3("20%"))
    said = steppin("rollback", "web.yaml", code=1).output
    assert cause in said
    assert repo.git("status", "--porcelain") == ""
    offered = dict(re.findall(r"--to (\w+) for (web:\d)", said))
    assert [*offered.values()] == ["web:2", "web:1"]
    for ref, image in offered.items():
        steppin("rollback", "web.yaml", "--to", ref)
        assert f"image: {image}" in repo.read()
        repo.git("checkout", ".")


def test_putting_the_standing_pin_back_after_a_release_is_no_doubt(repo):
    repo.commit(V1("20%"), V2("20%"), V2("end"), V2("20%"), V3("20%"))
    steppin("rollback", "web.yaml")
    assert repo.read() == V2("20%")


def test_a_shallow_clone_never_picks_a_version_that_it_did_not_see_finish(repo, monkeypatch):
    repo.commit(V1("20%"), V2("20%"), V3("20%"))
    repo.git("clone", "-q", "--depth=2", f"file://{repo.root}", "clone")
    monkeypatch.chdir(repo.root / "clone")
    assert "shallow" in steppin("rollback", "web.yaml", code=1).output
    assert repo.read("clone/web.yaml") == V3("20%")


@pytest.fixture
def shared_image(repo):
    """Two overlays take their image from the base."""

    def environment(name, pin):
        return {
            path: text.replace("name: web\n    newTag", "name: other\n    newTag")
            for path, text in overlay(name, pin).items()
        }

    repo.commit(base() | environment("dev", "20%") | environment("prod", "20%"))
    repo.commit(base(image="web:2"))
    repo.commit(environment("dev", "end") | environment("prod", "40%"))
    return environment


def test_it_names_those_who_share_the_image_and_takes_them_back_together(repo, shared_image):
    said = steppin("rollback", "overlays/prod", code=1).output
    assert "shared with dev/web in overlays/dev" in said
    assert f"revert {repo.git('rev-parse', '--short=7', 'HEAD~1')} and" in said
    assert "`steppin rollback overlays/prod overlays/dev`" in said

    steppin("rollback", "overlays/prod", "overlays/dev", "--commit")
    assert repo.git("diff", "HEAD~3", "HEAD") == ""
    assert repo.git("log", "-1", "--format=%s") == "Roll back web to web:1 in dev, prod"


def test_it_refuses_when_those_who_share_an_image_had_different_stable_versions(repo, shared_image):
    repo.commit(base(image="web:3") | shared_image("dev", "20%"))
    said = steppin("rollback", "overlays/prod", "overlays/dev", code=1).output
    oldest = repo.git("rev-parse", "--short=7", "HEAD~3")
    assert f"`steppin rollback overlays/prod overlays/dev --to {oldest}`" in said
    assert repo.git("status", "--porcelain") == ""
    steppin("rollback", "overlays/prod", "overlays/dev", "--to", oldest)
    assert repo.git("diff", oldest) == ""


def test_it_names_another_rollout_that_runs_the_same_workload(repo):
    users = {
        f"{name}.yaml": rollout("20%", None, name=name, spec=WORKLOAD_REF)
        for name in ("web", "api")
    }
    repo.commit(users | {"pods.yaml": deployment()}, {"pods.yaml": deployment("web:2")})
    assert "`steppin rollback web.yaml api.yaml`" in steppin("rollback", "web.yaml", code=1).output
    assert repo.git("status", "--porcelain") == ""
    steppin("rollback", "web.yaml", "api.yaml")
    assert repo.read("pods.yaml") == deployment()


def test_it_undoes_a_release_whose_pin_is_invalid(repo):
    repo.commit(rollout("end"), RELEASE[0], rollout("15%", "web:3"))
    steppin("rollback", "web.yaml")
    assert repo.read() == rollout("20%")


def test_a_hotfixs_pin_is_not_handed_to_the_old_version(repo):
    repo.commit(rollout("end"), rollout("now", "web:2", forImages="web:2"))
    assert (
        'The pin is "end" for web:1: the old one, "end",' in steppin("rollback", "web.yaml").output
    )
    assert repo.read() == rollout("end", forImages="web:1")


def test_it_takes_back_several_rollouts_of_one_file(repo):
    def both(tag):
        return f"{rollout('20%', f'web:{tag}')}---\n{rollout('20%', f'api:{tag}', name='api')}"

    repo.commit(both(1), both(2))
    assert "no path has" in steppin("rollback", "web.yaml", "--name=web", "--name=x", code=2).output
    steppin("rollback", "web.yaml", "--name=web", "--name=api")
    assert repo.read() == both(1)


def test_it_refuses_with_no_release_or_with_uncommitted_changes(repo):
    repo.commit(rollout("1"))
    assert "no earlier template" in steppin("rollback", "web.yaml", code=1).output
    repo.commit(*RELEASE)
    repo.write("# draft\n" + RELEASE[-1])
    assert "uncommitted" in steppin("rollback", "web.yaml", "--commit", code=1).output
    assert repo.read() == "# draft\n" + RELEASE[-1]


def test_a_removed_pin_made_a_version_stable_if_no_pause_was_ahead(repo):
    repo.commit(V1("20%"), V2("40%"), V2(), V3("20%"))
    steppin("rollback", "web.yaml")
    assert "image: web:2" in repo.read()


def run_the_advice(repo, *arguments):
    said = steppin("rollback", *arguments, code=1).output
    assert repo.git("status", "--porcelain") == ""
    steppin(*shlex.split(re.search("`steppin (.*?)`", said)[1]))


def test_the_advice_names_the_rollout_where_a_target_has_several(repo):
    def shared(image):
        both = f"{rollout('20%', image)}---\n{rollout('20%', 'api:1', name='api')}"
        return base() | {"base/rollout.yaml": both}

    overlays = {
        f"{e}/kustomization.yaml": f"resources: [../base]\nnamespace: {e}\n" for e in ("eu", "us")
    }
    repo.commit(shared("web:1") | overlays, shared("web:2"))
    run_the_advice(repo, "eu", "--name=web")
    assert repo.git("diff", "HEAD~1") == ""


@pytest.mark.parametrize("arguments", [("chart", "-f", "chart/prod.yaml"), ("chart/prod.yaml",)])
def test_the_advice_keeps_the_values_of_a_chart(repo, arguments):
    second = {"chart/templates/api.yaml": chart(name="api")["chart/templates/rollout.yaml"]}
    repo.commit(chart() | second | {"chart/prod.yaml": values("20%")})
    repo.commit({"chart/prod.yaml": values("20%", "2")})
    run_the_advice(repo, *arguments, "--name=web")
    assert repo.git("diff", "HEAD~1") == ""


def test_an_override_still_renders_once_the_shared_lines_are_reverted(repo):
    repo.commit(base() | overlay("dev", "20%") | overlay("prod", "20%"))
    repo.commit({"base/rollout.yaml": with_env(rollout())})
    steppin("rollback", "overlays/prod", "--commit")

    steppin("rollback", "overlays/dev")

    assert repo.git("status", "--porcelain") == "M base/rollout.yaml"
    assert planned_back() == [("overlays/dev", "roll back", True)]


def test_it_finishes_a_revert_by_hand_that_left_a_setting(repo):
    repo.commit(V1("20%"), with_env(V2("20%")), with_env(V1("20%")))
    steppin("rollback", "web.yaml")
    assert repo.read() == V1("20%")


def test_a_repeated_rollback_by_a_selector_leaves_the_finished_releases_alone(repo):
    def api(tag):
        return {"api.yaml": rollout("end", f"api:{tag}", name="api")}

    repo.commit(api(1) | {"web.yaml": V1("20%")}, api(2), V2("20%"))
    steppin("rollback", "-l", "name", "--commit")
    assert "already rolled web back" in steppin("rollback", "-l", "name", code=1).output
    assert (repo.read(), repo.read("api.yaml")) == (V1("20%"), api(2)["api.yaml"])


def test_an_override_never_lands_on_another_item_of_a_list(repo):
    def shared(*, first="", **variables):
        env = json.dumps([{"name": name, "value": each} for name, each in variables.items()])
        own = f"{first}- name: web\n          env: {env}\n"
        return {"base/rollout.yaml": rollout().replace("- name: web\n", own)}

    repo.commit(base() | shared(A="a", B="old") | overlay("dev", "20%") | overlay("prod", "20%"))
    repo.commit(shared(A="a", B="new"))
    steppin("rollback", "overlays/prod", "--commit")

    repo.write(shared(N="n", A="a", B="new"))
    assert [each["source"] for each in changes()] == ["overlays/dev"]

    repo.write(shared(first="- {name: proxy, image: proxy:1}\n        ", A="a", B="new"))
    assert "containers/0/name" in steppin("plan", code=1).output
