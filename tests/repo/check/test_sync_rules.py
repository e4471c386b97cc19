"""`blocks-sync`, by what Git shows of the Application that has a PostSync hook."""

import json

import pytest

from tests.support.commands import steppin
from tests.support.deployers import URL, application, kustomization, text
from tests.support.yaml_text import V1, V2, rollout

HOOK = {
    "apiVersion": "batch/v1",
    "kind": "Job",
    "metadata": {"name": "smoke", "annotations": {"argocd.argoproj.io/hook": "PostSync"}},
}


def web(**spec):
    found = application("web", path="web")
    return found | {"spec": found["spec"] | spec}


REMOTE = web(destination={"name": "prod"})


def deploy(repo, deployer):
    repo.git("remote", "add", "origin", f"{URL}.git")
    repo.commit(
        {"app.yaml": text(deployer), "web/hook.yaml": text(HOOK), "web/web.yaml": V1("20%")}
    )


def reported(*arguments, code=0):
    found = json.loads(steppin("check", *arguments, "-o", "json", code=code).stdout)["findings"]
    return [(each["severity"], each["message"]) for each in found if each["code"] == "blocks-sync"]


@pytest.mark.parametrize(
    "deployer", [web(), web(destination={"name": "in-cluster"}), kustomization("web", "web")]
)
def test_a_sync_that_steppin_ends_or_that_is_not_argo_cds_is_no_finding(repo, deployer):
    deploy(repo, deployer)
    assert reported(".") == reported("web/web.yaml") == []


@pytest.mark.parametrize(
    ("deployer", "severity", "words"),
    [
        (REMOTE, "error", "another cluster"),
        (web(destination={"server": "https://prod.example.test"}), "error", "another cluster"),
        (web(syncPolicy={}), "warning", "no auto-sync"),
        (
            web(syncPolicy={"automated": {}, "syncOptions": ["ApplyOutOfSyncOnly=true"]}),
            "warning",
            "ApplyOutOfSyncOnly",
        ),
    ],
)
def test_any_other_is_reported_unless_ignored_by_name(repo, deployer, severity, words):
    deploy(repo, deployer)
    ((found, message),) = reported(".", code=severity == "error")
    assert (found, words in message) == (severity, True)
    assert reported(".", "--ignore=blocks-sync") == []


def test_another_cluster_fails_the_plan_of_a_release_and_never_a_rollback(repo):
    deploy(repo, REMOTE)
    repo.commit({"web/web.yaml": V2("20%")})
    assert "blocks-sync" in steppin("plan", "--base=HEAD~1", code=1).output
    steppin("plan", "--base=HEAD~1", "--ignore=blocks-sync")
    steppin("rollback", "web", "--commit")
    assert "blocks-sync" in steppin("plan", "--base=HEAD~1", "--fail-on=blocks-sync").output


def test_a_hook_is_found_where_its_metadata_is_an_alias(repo):
    job = (
        "apiVersion: batch/v1\nkind: Job\nspec:\n  template:\n    metadata: &own\n"
        "      name: smoke\n      annotations: {argocd.argoproj.io/hook: PostSync}\n"
        "metadata: *own\n"
    )
    repo.write({"app/web.yaml": rollout("20%"), "app/job.yaml": job})
    assert "Job smoke is a PostSync hook" in steppin("check", "app").stdout
