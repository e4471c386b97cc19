"""Many targets at once, and the right file for each."""

import re
from contextlib import chdir

import pytest

from steppin.repo.config.selectors import Selector
from steppin.repo.errors import ArgumentError
from tests.support.commands import changes, findings, images, listed, moves, pins, steppin
from tests.support.deployers import URL, application, application_set, chart, text
from tests.support.histories import Fleet
from tests.support.yaml_text import BLUE_GREEN, base, canary, companion, overlay, patch, rollout

PATTERN = 'targets:\n  - {name: "{app}-{env}", path: "apps/{app}/{env}"}\n'
ROUTED = "canaryService: a\nstableService: b\ntrafficRouting: {nginx: {stableIngress: c}}\n"


def fleet(tag="1", **settings):
    files = {"steppin.yaml": PATTERN}
    for app in ("api", "web"):
        files[f"apps/{app}/base/kustomization.yaml"] = "resources: [rollout.yaml]\n"
        files[f"apps/{app}/base/rollout.yaml"] = rollout(name=app, image=f"{app}:{tag}", **settings)
        for env in ("dev", "prod"):
            files[f"apps/{app}/{env}/kustomization.yaml"] = (
                f"resources:\n- ../base\nnamePrefix: {env}-\n"
            )
    return files


def release(app):
    return {path: each for path, each in fleet("2", pin="20%").items() if f"{app}/base/" in path}


def last_commit(repo):
    subject, _, *files = repo.git("show", "--name-only", "--format=%s").splitlines()
    return subject, files


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ("a=1", True),
        ("a==2", False),
        ("b!=1, a", True),
        ("!a", False),
        ("a in (1, 2),!b", True),
        ("a notin (1)", False),
    ],
)
def test_selectors(selector, matches):
    assert Selector.parse(selector).matches({"a": "1"}) is matches


@pytest.mark.parametrize("selector", ["", "a=1,", "a in 1", "a=1 b=2", "=1"])
def test_a_malformed_selector_is_refused(selector):
    with pytest.raises(ArgumentError, match="not a selector"):
        Selector.parse(selector)


def test_a_fleet_is_adopted_released_promoted_and_rolled_back(repo):
    repo.commit(fleet())
    steppin("init", "--commit")
    assert last_commit(repo)[0] == "Adopt 4 Rollouts in dev, prod"
    assert pins() == dict.fromkeys(["api-dev", "api-prod", "web-dev", "web-prod"], "20%")
    assert "Nothing was changed" in steppin("init").stdout

    repo.commit({path: content for path, content in fleet("2").items() if "/base/" in path})
    steppin("promote", "-l", "env=prod", "--commit")
    assert last_commit(repo) == (
        "Promote prod-api, prod-web to 40% in prod",
        ["apps/api/prod/api-pin.yaml", "apps/web/prod/web-pin.yaml"],
    )
    steppin("promote", "api-dev", "web-dev", "end", "--commit")
    assert moves("--base", "HEAD~2", "-l", "app=web") == [
        ("web-dev", "finish", "100%"),
        ("web-prod", "promotion", "40%"),
    ]
    steppin("retry", "*-prod", "--commit")
    assert last_commit(repo)[0] == "Retry the release of prod-api, prod-web in prod"

    steppin("rollback", "-l", "app=web", "--commit")
    assert images() == {
        "api-dev": "api:2",
        "api-prod": "api:2",
        "web-dev": "web:1",
        "web-prod": "web:1",
    }


def test_all_are_edited_or_none(repo):
    repo.commit(
        fleet(pin="20%")
        | {"apps/web/base/rollout.yaml": rollout("0", strategy=canary("- setWeight: 5\n"))}
    )
    assert "web-prod: " in steppin("set", "-l", "env=prod", "40%", code=1).output
    assert "no Rollout has the labels" in steppin("unset", "-l", "env=qa", code=2).output
    assert "either" in steppin("set", "api-dev", "-l", "env=dev", "40%", code=2).output
    assert repo.git("status", "--short") == ""


def test_rollouts_of_one_file_are_edited_together(repo):
    def file(pin):
        return "---\n".join(rollout(pin, name=name) for name in "abc")

    repo.commit(file("20%"))
    steppin("set", "-l", "name in (a,b,c)", "40%")
    assert repo.read() == file("40%")


def test_a_shared_component_is_edited_only_for_all_its_users(repo):
    component = (
        "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"
        "patches: [{path: pin.yaml}]\n"
    )
    user = "resources: [../../base]\ncomponents: [../../pin]\n"
    repo.commit(
        base()
        | {"pin/kustomization.yaml": component, "pin/pin.yaml": patch("20%")}
        | {f"overlays/{each}/kustomization.yaml": user for each in ("eu", "us")}
    )
    steppin("set", "overlays/eu", "overlays/us", "40%", "--commit")
    assert last_commit(repo)[1] == ["pin/pin.yaml"]
    assert (
        "also move the pin of web in overlays/us" in steppin("unset", "overlays/eu", code=1).output
    )
    steppin("set", "overlays/eu", "80%")
    assert pins() == {"overlays/eu": "80%", "overlays/us": "40%"}


@pytest.mark.parametrize("names", [("dev", "prod"), ("eu", "us")])
@pytest.mark.parametrize("rendered", [False, True])
def test_pins_in_a_tree_of_their_own_go_by_their_environment(repo, names, rendered):
    for name in names:
        app = (
            {f"apps/{name}/kustomization.yaml": "resources: [../../base]\n"} | base()
            if rendered
            else {f"apps/{name}/web.yaml": rollout()}
        )
        repo.write(app | {f"pins/{name}/web.yaml": companion()})
    repo.commit({})
    for name in names:
        steppin("set", f"apps/{name}", "40%", "--commit")
        assert last_commit(repo)[1] == [f"pins/{name}/web.yaml"]

    repo.commit({f"pins/{names[1]}/web.yaml": None})
    steppin("set", f"apps/{names[1]}", "80%")
    assert "pins/" not in repo.git("status", "--short")


def test_a_tie_between_companions_is_refused(repo):
    repo.write({"apps/web.yaml": rollout(), "pins/a.yaml": companion(), "pins/b.yaml": companion()})
    assert "cannot tell which" in steppin("set", "apps", "40%", code=1).output
    assert [code for code, *_ in findings(".")] == ["ambiguous-companion"]


PIN = {"steppin": {"pauseAtStep": "20%"}}
BLOCK = f"""\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {{name: prod}}
spec:
  source:
    repoURL: {URL}
    path: chart
    helm:
      values: |
        tag: v1
        steppin:
          pauseAtStep: 20% # the standing pin
"""
PARAMETER = {"parameters": [{"name": "steppin.pauseAtStep", "value": "20%"}]}


@pytest.mark.parametrize(
    ("prod", "edited"),
    [
        (
            text(
                application("prod", path="chart", helm={"valueFiles": ["/own.yaml", "/all.yaml"]})
            ),
            "own.yaml",
        ),
        (
            text(
                application(
                    "prod", path="chart", helm={"valueFiles": ["/own.yaml"], "valuesObject": PIN}
                )
            ),
            "prod.yaml",
        ),
        (
            text(
                application("prod", path="chart", helm={"valueFiles": ["/own.yaml"], **PARAMETER})
            ),
            "prod.yaml",
        ),
        (text(application("prod", path="chart")), "prod.yaml"),
        (BLOCK, "prod.yaml"),
    ],
)
def test_the_pin_of_a_chart_is_edited_where_it_is_decided(repo, prod, edited):
    repo.git("remote", "add", "origin", URL)
    dev = text(application("dev", path="chart", helm={"valueFiles": ["/all.yaml"]}))
    repo.commit(
        chart()
        | {"prod.yaml": prod, "dev.yaml": dev, "own.yaml": "a: b\n", "all.yaml": "tag: v1\n"}
    )
    for command in (("set", "prod", "40%"), ("promote", "prod")):
        steppin(*command, "--commit")
        assert last_commit(repo)[1] == [edited]
    assert (pins(), pins("approved")) == (
        {"dev": "20%", "prod": "40%"},
        {"dev": None, "prod": "80%"},
    )


def test_the_pin_in_a_generators_element_is_edited(repo):
    repo.git("remote", "add", "origin", URL)
    generator = {
        "list": {"elements": [{"env": each, "pin": "20%"} for each in ("dev", "qa", "prod")]}
    }
    helm = {"parameters": [{"name": "steppin.pauseAtStep", "value": "{{pin}}"}]}
    repo.commit(
        chart()
        | {
            "set.yaml": text(
                application_set("web", generator, application("{{env}}", path="chart", helm=helm))
            )
        }
    )
    steppin("set", "qa", "prod", "40%")
    assert pins() == {"dev": "20%", "prod": "40%", "qa": "40%"}
    assert repo.git("diff", "--numstat") == "2\t2\tset.yaml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_edit_of_an_element_keeps_every_other_byte(repo, tmp_path, encoding, newline):
    fleet = Fleet(tmp_path / "fleet", "elements", 2).written()
    file = fleet.root / "argocd/all.yaml"
    before = file.read_text().replace("      - tag", "      # Größe\n\n      - tag")
    file.write_text(before, encoding, newline=newline)
    with chdir(fleet.root):
        steppin("set", "app0-prod", "60%")
    after = re.sub(r"(app0\s+env: prod\s+pin: )\S+", r'\1"60%"', before)
    assert file.read_bytes() == after.replace("\n", newline).encode(encoding)


def test_an_overlay_that_goes_to_two_clusters_is_still_one_path(repo):
    repo.git("remote", "add", "origin", URL)
    apps = (application(each, path="overlays/prod", cluster=each) for each in ("eu", "us"))
    repo.commit(base() | overlay("prod", "20%") | {"apps.yaml": text(*apps)})
    steppin("set", "overlays/prod", "40%", "--commit")
    assert last_commit(repo) == ("Pin web at 40% in prod", ["overlays/prod/pin.yaml"])


@pytest.mark.parametrize("strategy", [None, BLUE_GREEN])
@pytest.mark.parametrize("names", [["web"], ["web", "api"]])
def test_init_gives_a_chart_the_lines_that_it_needs(repo, strategy, names):
    template = rollout(name='"{{ $.Release.Name }}-{{ . }}"', strategy=strategy)
    repo.commit(
        chart()
        | {
            "chart/values.yaml": text({"names": names}).replace("\n", " "),
            "chart/templates/rollout.yaml": "{{- range .Values.names }}\n---\n"
            + template
            + "{{- end }}\n",
        }
    )
    steppin("init", "--commit")
    assert {each["kind"] for each in changes("--base", "HEAD~1")} == {"first pin"}
    steppin("promote", "chart", "--name", "chart-web")
    approved = {each["name"]: bool(each["approved"]) for each in listed()["items"]}
    assert approved == {f"chart-{name}": name == "web" for name in names}


@pytest.mark.parametrize(
    ("folder", "dependency"),
    [
        ("lib", {"repository": "file://../lib"}),
        ("lib", {"repository": "file://../lib", "alias": "shop"}),
        ("app/charts/web", {"alias": "shop"}),
    ],
)
def test_init_gives_those_lines_to_a_dependency(repo, folder, dependency):
    web = {"name": "web", "version": "1.0.0"}
    app = {"apiVersion": "v2", "name": "app", "version": "1.0.0"}
    repo.commit(
        {
            "app/Chart.yaml": text(app | {"dependencies": [web | dependency]}),
            f"{folder}/Chart.yaml": text(app | web),
            f"{folder}/templates/rollout.yaml": rollout(),
        }
    )
    steppin("init", "app", "--commit")
    assert [each["kind"] for each in changes("--base", "HEAD~1")] == ["first pin"]
    assert repo.read("app/values.yaml").startswith(dependency.get("alias", "web"))


def test_init_says_which_it_leaves_and_adopts_the_rest(repo):
    repo.write({"web.yaml": rollout(), "api.yaml": rollout(name="api", strategy="canary: {}\n")})
    assert "api in api.yaml is left as it is: it has no steps" in steppin("init", code=1).stdout
    assert repo.read() == rollout("20%")


def test_pauses_are_added_and_indexes_follow(repo):
    def strategy(pause, start):
        steps = (
            f"- setWeight: 10\n{pause}- setWeight: 30\n{pause}- setWeight: 60\n- pause: {{}}\n"
            f"- setWeight: 100\n"
        )
        return canary(steps, f"{ROUTED}analysis:\n  startingStep: {start}\n")

    repo.commit(rollout("1", strategy=strategy("", 2), stepNames="most=2"))
    steppin("init", "--add-pauses")
    assert repo.read() == rollout("2", strategy=strategy("- pause: {}\n", 3), stepNames="most=4")

    held = rollout("1", "web:2", strategy=strategy("", 2))
    repo.commit(held)
    assert "gets no pauses, since a release is in flight" in steppin("init", "--add-pauses").stdout
    assert repo.read() == held


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("targets: [{name: '{x}', path: 'none/{x}'}]", "matches nothing"),
        ("targets: [{name: '{y}', path: 'apps/{x}/dev'}]", "{y} is in neither"),
        ("targets: [{name: a, path: 'apps/{x}/dev'}]", "two targets have the name"),
        ("targets: [{name: a, path: ../a}]", "leaves the repository"),
        ("kustomizeOptions: [--enable-exec]", "takes only"),
        ("clusters: {eu: {labels: [a]}}", "clusters.eu.labels: must be a map"),
    ],
)
def test_a_wrong_steppin_yaml_is_named(repo, content, words):
    repo.write(fleet() | {"steppin.yaml": f"# Ours.\n{content}\n"})
    said = steppin("list", code=1).output
    assert "steppin.yaml:2: " in said
    assert words in said


def test_a_selector_passes_over_a_release_that_has_finished(repo):
    repo.commit(fleet(pin="20%"), release("api"))
    steppin("promote", "api-dev", "api-prod", "end", "--commit")
    assert "Left out" not in steppin("rollback", "-l", "app=api", "--dry-run").stdout
    repo.commit(release("web"))

    assert (
        "(api-prod) has no release in flight"
        in steppin("promote", "-l", "env=prod", "--commit").stdout
    )
    assert moves("--base", "HEAD~1") == [("web-prod", "promotion", "40%")]
    assert (
        "Left out prod-api (api-prod): its release has finished" in steppin("rollback", "*").stdout
    )
    assert set(images().values()) == {"api:2", "web:1"}


def test_a_new_patch_leaves_the_image_revertible(repo):
    for tag in ("v1", "v2"):
        overlay = (
            f"resources: [../base]\n# Set by a bot.\nimages:\n  - name: web\n    newTag: {tag}\n"
        )
        repo.commit(base(pin="20%") | {"prod/kustomization.yaml": overlay})
    steppin("promote", "prod", "--commit")
    repo.git("revert", "--no-edit", "HEAD~1")
    assert images() == {"prod": "web:v1"}
    assert "# Set by a bot.\nimages:" in repo.read("prod/kustomization.yaml")


@pytest.mark.parametrize("command", [("init",), ("set", "chart", "20%")])
def test_a_first_pin_in_values_leaves_the_image_revertible(repo, command):
    for tag in ("v1", "v2"):
        repo.commit(chart() | {"chart/values.yaml": f"# Ours.\nreplicas: 2\ntag: {tag}\n"})
    steppin(*command, "--commit")
    repo.git("revert", "--no-edit", "HEAD~1")
    assert (images(), pins()) == ({"chart": "web:v1"}, {"chart": "20%"})


def test_init_says_when_it_cannot_keep_away_from_the_image(repo):
    repo.commit(chart() | {"chart/values.yaml": "tag: v1\n"})
    assert "`git revert` of the release will conflict" in steppin("init").stdout


def test_unset_names_the_approval_that_it_removes(repo):
    repo.commit(rollout("20%", "web:2", approved="80% web:2"))
    assert "Its approval goes too: 80% web:2" in steppin("unset", "web.yaml").stdout


def test_steps_that_another_target_shares_get_no_pauses(repo):
    repo.commit(fleet(pin="20%", strategy=canary("- setWeight: 20\n- setWeight: 50\n", ROUTED)))
    assert "shared with api-dev" in steppin("init", "api-prod", "--add-pauses").stdout
    steppin("init", "api-*", "--add-pauses", "--commit")
    assert last_commit(repo)[0].endswith("and add pauses to dev-api, prod-api")
