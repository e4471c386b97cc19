"""Deployers that follow another branch than the one that is checked out."""

import json

import pytest

from tests.support.commands import findings, images, listed, moves, steppin
from tests.support.deployers import URL, application, chart, kustomization, text, thing
from tests.support.yaml_text import rollout

OVERLAY = {
    "base/web.yaml": rollout("20%"),
    "base/kustomization.yaml": "resources: [web.yaml]\n",
    "apps/prod/kustomization.yaml": "resources: [../../base]\n",
}
FOLLOWS = {"targetRevision": "live"}
GIT_REPOSITORY = thing(
    "source.toolkit.fluxcd.io/v1",
    "GitRepository",
    "flux-system",
    {"url": URL, "ref": {"branch": "live"}},
)
VALUES = chart() | {"envs/prod.yaml": 'image: "web:1"\n'}
VALUES["chart/templates/rollout.yaml"] = VALUES["chart/templates/rollout.yaml"].replace(
    "web:{{ .Values.tag }}", "{{ required `` .Values.image }}"
)

# The files, the deployers, and the file that has the image.
SHAPES = {
    "plain files": (
        {"web/web.yaml": rollout("20%")},
        [application("prod", path="web", **FOLLOWS)],
        "web/web.yaml",
    ),
    "an overlay": (OVERLAY, [application("prod", path="apps/prod", **FOLLOWS)], "base/web.yaml"),
    "a chart": (
        VALUES,
        [application("prod", path="chart", helm={"valueFiles": ["/envs/prod.yaml"]}, **FOLLOWS)],
        "envs/prod.yaml",
    ),
    "only the values": (
        VALUES,
        [
            application(
                "prod",
                {"path": "chart", "helm": {"valueFiles": ["$values/envs/prod.yaml"]}},
                {"ref": "values", **FOLLOWS},
            )
        ],
        "envs/prod.yaml",
    ),
    "Flux, above the overlay": (
        OVERLAY,
        [GIT_REPOSITORY, kustomization("prod", "./apps")],
        "base/web.yaml",
    ),
}


def branch_off(repo, *versions):
    """Makes origin's `live` from the present commit, and leaves main checked out."""
    repo.git("switch", "-q", "--detach")
    repo.commit({"notes.txt": "Only there\n"}, *versions)
    repo.git("update-ref", "refs/remotes/origin/live", "HEAD")
    repo.git("switch", "-q", "main")


@pytest.fixture(params=SHAPES)
def image_file(request, repo):
    files, deployers, path = SHAPES[request.param]
    repo.commit(files | {"deployers/prod.yaml": text(*deployers)})
    branch_off(repo, repo.edit(path, "web:1", "web:2"))
    return path


def test_it_is_listed_and_checked_once(image_file):
    assert images() == {"prod": "web:2"}
    assert "prod: Deployed from the revision live." in steppin("list").stdout
    for paths in ((), (".",), ("--changed", image_file)):
        checked = json.loads(steppin("check", *paths, "-o", "json").stdout)
        assert checked == {"rollouts": 1, "findings": []}


def test_plan_says_which_branch_deploys_a_changed_file(repo, image_file):
    repo.write(repo.edit(image_file, "web:1", "web:8"))
    assert moves() == []
    said = steppin("plan").stdout
    assert f"{image_file}:1: warning: prod deploys this file from the revision live" in said
    assert said.count("warning:") == 1


def test_rollback_names_the_branch_and_changes_nothing(repo, image_file):
    repo.git("merge", "-q", "origin/live")
    for subject in ("prod", image_file):
        assert " live" in steppin("rollback", subject, code=1).output
    assert repo.git("status", "--short") == ""


def test_an_edit_of_the_files_here_says_that_it_deploys_nothing(repo):
    repo.commit(OVERLAY | {"app.yaml": text(application("prod", path="apps/prod", **FOLLOWS))})
    branch_off(repo)
    for command in ("set", "promote"):
        assert "from the revision live" in steppin(command, "apps/prod", "40%").stdout
        repo.git("stash", "-qu")
    assert "from the revision live" in steppin("set", "base", "40%").stdout


def test_an_overlay_below_an_app_of_apps_is_not_taken_for_a_part_of_it(repo):
    apps = {
        "root.yaml": text(application("root", path="apps")),
        "apps/kustomization.yaml": "resources: [prod.yaml]\n",
        "apps/prod.yaml": text(application("prod", path="apps/prod", **FOLLOWS)),
    }
    repo.commit(OVERLAY | apps)
    branch_off(repo)
    repo.write({"apps/prod/kustomization.yaml": "resources: [../../base]\nnamePrefix: a-\n"})
    assert "prod deploys this file from the revision live" in steppin("plan").stdout


def test_a_branch_that_the_clone_lacks_is_named_too(repo):
    repo.commit(OVERLAY | {"app.yaml": text(application("prod", path="apps/prod", **FOLLOWS))})
    repo.commit(repo.edit("base/web.yaml", "web:1", "web:2"))
    assert "from the revision live" in steppin("plan", "--base", "HEAD~1").stdout
    assert "from the revision live" in steppin("rollback", "apps/prod", code=1).output


def test_an_image_that_is_set_here_is_rolled_back_here(repo, monkeypatch):
    def app(tag):
        helm = {"parameters": [{"name": "tag", "value": tag}]}
        return {"app.yaml": text(application("prod", path="chart", helm=helm, **FOLLOWS))}

    with monkeypatch.context() as earlier:
        earlier.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        repo.commit(chart() | app("v1"))
    branch_off(repo)
    repo.commit(app("v2"))
    steppin("rollback", "prod")
    assert images() == {"prod": "web:v1"}


def test_a_branch_of_rendered_manifests_hides_none_of_their_sources(repo):
    repo.commit(OVERLAY | {"app.yaml": text(application("prod", path="apps/prod", **FOLLOWS))})
    branch_off(repo, {"apps/prod/kustomization.yaml": None, "apps/prod/all.yaml": rollout("20%")})
    assert [each["target"] for each in listed()["items"]] == ["apps/prod", "prod"]
    repo.write({"base/web.yaml": rollout("9")})
    assert [code for code, _, _ in findings()] == ["invalid-pin"]
