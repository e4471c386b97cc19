"""A proposal may merge itself, so none is for a version that has failed, or on a wrong base."""

import pytest

from steppin.repo.forge.client import ForgeClient
from steppin.repo.forge.interface import ForgeError
from tests.support.commands import steppin_in_thread
from tests.support.fleet import V1, V2, HostedFleet
from tests.support.histories import Renders

PROD, EU, US = "prod/web.yaml", "prod-eu/web.yaml", "prod-us/web.yaml"
TO_60, BACK = "Promote web to 60% in prod (web:2)", "Roll back web to web:1 in prod"


@pytest.fixture
def hosted(sandbox, steppin, repo, gitea, monkeypatch):
    async def make(*clusters, rules=(), edit=lambda text: text):
        fleet = await HostedFleet(sandbox, repo, gitea, monkeypatch).add(*clusters or ["prod"])
        fleet.edit = edit
        await fleet.commit(fleet.config(*rules) | fleet.everywhere(V1("20%")))
        return fleet

    return make


def with_flag(text):
    return text.replace("  image:", "  args: [--new]\n          image:")


def reloaded_and_mirrored(secret):
    added = f"  env: [{{name: SECRET, value: {secret}}}]\n          image: mirror.test/"
    return lambda text: text.replace("  image: ", added)


def dues(fleet):
    return {name: each["due"] for name, each in fleet.verdicts.items()}


async def test_a_version_that_was_rolled_back_waits_for_a_retry(hosted):
    fleet = await hosted()
    for text in (V2("20%"), V1("20%"), V2("20%")):
        await fleet.commit({PROD: text})
    assert await fleet.propose() == []
    assert "was rolled back here before" in fleet.verdicts["prod"]["reason"]
    await fleet.commit({PROD: V2("20%", retry="again")})
    assert await fleet.propose() == [("open", TO_60)]


async def test_a_template_that_the_cluster_edits_is_still_gits(hosted):
    fleet = await hosted(edit=reloaded_and_mirrored("one"))
    await fleet.commit({PROD: V2("20%")})
    assert await fleet.propose() == [("open", TO_60)]
    await fleet.merge(fleet.pull_requests[0])
    assert (await fleet.status("prod"))["traffic"] == "60%"

    await fleet.abort("prod")
    assert "at once" in (await fleet.steppin("rollback", "prod", "--live", "--dry-run")).stdout
    fleet.edit = reloaded_and_mirrored("two")
    await fleet.sync()
    assert (await fleet.status("prod"))["reason"] == "Held"
    assert await fleet.propose() == [("open", BACK)]
    assert "step by step" in (await fleet.steppin("rollback", "prod", "--live", "--dry-run")).stdout

    await fleet.merge(fleet.pull_requests[0])
    ((_, title),) = await fleet.propose()
    assert title == "Promote web to 60% in prod"
    await fleet.abort("prod")
    assert await fleet.propose() == [("close", title)]
    assert "Git has nothing to take back" in fleet.verdicts["prod"]["reason"]


@pytest.mark.parametrize("release", [V2("20%"), with_flag(V1("20%"))], ids=["image", "settings"])
async def test_an_abort_takes_back_the_whole_wave(hosted, repo, release):
    fleet = await hosted("prod-eu", "prod-us")
    await fleet.commit(fleet.everywhere(release))
    sha = repo.git("rev-parse", "HEAD")
    ((_, title),) = await fleet.propose()
    version = "web:2" if "web:2" in release else f"the settings of {sha[:7]}"
    assert title == f"Promote web to 60% in prod ({version} on prod-eu, prod-us)"
    body = fleet.forge.pull_request(1)["body"]
    assert (f"- {sha} " in body, "args is now" in body) == (True, "args" in release)

    await fleet.abort("prod-eu")
    assert await fleet.propose() == [("close", title), ("open", f"{BACK} (prod-eu, prod-us)")]
    await fleet.merge(fleet.pull_requests[-1])
    assert repo.read(EU) == repo.read(US) == V1("20%")


async def test_settings_that_the_first_wave_aborted_go_no_further(hosted):
    fleet = await hosted("staging", "prod", rules=[{"match": "env=prod", "after": "env=staging"}])
    await fleet.commit(fleet.everywhere(with_flag(V1("20%"))))
    await fleet.abort("staging")
    await fleet.propose()
    assert dues(fleet) == {"staging": "rollback", "prod": "wait"}
    await fleet.merge(fleet.pull_requests[0])
    assert await fleet.propose() == []

    await fleet.commit({"staging/web.yaml": with_flag(V1("end", retry="again"))})
    await fleet.propose()
    assert dues(fleet) == {"staging": "nothing", "prod": "promotion"}


async def test_no_history_is_rendered_for_a_promotion_that_waits_anyway(hosted, monkeypatch):
    after = {"match": "env=prod", "after": "env=staging"}
    fleet = await hosted("staging", "prod", rules=[after, {"match": "env=staging", "soak": "1h"}])
    overlays = {f"{each}/kustomization.yaml": "resources: [web.yaml]" for each in fleet.namespaces}
    await fleet.commit(overlays)
    await fleet.commit(fleet.everywhere(V2("20%")))
    renders = Renders(fleet.repo.root.parent, monkeypatch.setenv)
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")
    assert await fleet.propose() == []
    assert renders.taken() == 2

    await fleet.commit(fleet.config(after, {"soak": "1h"}) | {"staging/web.yaml": V2("end")})
    renders.taken()
    assert await fleet.propose() == []
    assert (dues(fleet), renders.taken()) == ({"staging": "nothing", "prod": "wait"}, 2)


async def test_a_branch_is_ours_after_an_update_and_is_remade_after_a_force_push(hosted, repo):
    fleet = await hosted()
    await fleet.commit({PROD: V2("20%")})
    await fleet.propose()

    def files_it_would_bring():
        repo.git("fetch", "-q", fleet.forge.reviewer_url, fleet.pull_requests[0]["branch"])
        return repo.git("diff", "--name-only", "HEAD...FETCH_HEAD").split()

    for number, style in enumerate(("merge", "rebase")):
        fleet.push({f"{style}.txt": ""})
        fleet.forge.update_branch(1, style)
        assert await fleet.propose() == [("keep", TO_60)]
        assert fleet.pull_requests[0]["reasons"] == []
        await fleet.commit({PROD: V2("20%", replicas=10 + number)})
        assert await fleet.propose() == [("update", TO_60)]

    fleet.push({"leaked.env": ""})
    fleet.forge.update_branch(1, "merge")
    repo.git("reset", "-q", "--hard", "HEAD~1")
    repo.git("push", "-qf", fleet.forge.reviewer_url, "HEAD:main")
    await fleet.propose()
    assert files_it_would_bring() == [PROD]


async def test_a_rollback_opens_though_the_closed_requests_cannot_be_listed(hosted, monkeypatch):
    fleet = await hosted()
    await fleet.commit({PROD: V2("20%")})

    def fails(*_):
        raise ForgeError("500")

    with monkeypatch.context() as patch:
        patch.setattr(ForgeClient, "unmerged_pull_requests", fails)
        assert await fleet.propose(code=1) == []
    await fleet.propose()
    await fleet.abort("prod")
    monkeypatch.setattr(ForgeClient, "unmerged_pull_requests", fails)
    assert await fleet.propose() == [("close", TO_60), ("open", BACK)]


async def test_a_person_proposes_a_rollback_from_the_branch_as_origin_has_it(hosted, repo):
    fleet = await hosted()
    await fleet.commit({PROD: V2("20%")})
    repo.git("reset", "-q", "--hard", "HEAD~1")
    for _ in range(2):
        said = (
            await fleet.steppin("rollback", "prod", "--live", "--propose", "--forge=gitea")
        ).stdout
        assert ("/pulls/1. Merge it" in said, fleet.titles()) == (True, [BACK])
    assert repo.git("status", "--porcelain") == ""

    assert await fleet.propose() == [("open", TO_60)]
    await fleet.merge({"number": 1})
    assert (await fleet.status("prod"))["reason"] == "RolledBack"
    said = (await fleet.steppin("history", "prod", "--only=git", "--forge=gitea")).stdout
    assert "merged by reviewer" in said


@pytest.mark.parametrize("style", ["fast-forward-only", "squash"])
async def test_a_soak_counts_from_the_merge_whatever_its_method(hosted, repo, monkeypatch, style):
    fleet = await hosted(rules=[{"soak": "1h"}])
    repo.git("switch", "-qc", "release")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        repo.commit({PROD: V2("20%")})
    repo.git("push", "-q", fleet.forge.reviewer_url, "release")
    repo.git("switch", "-q", "main")
    await fleet.merge(fleet.forge.open("release"), style)

    repo.write({PROD: V2("60%")})
    said = (await steppin_in_thread("plan", "--forge=gitea", code=1)).stdout
    assert "by the merge of its pull request" in " ".join(said.split())
