"""The policy's `merge`, `reviewers` and `labels`, with a real Gitea whose main is protected."""

import asyncio

import pytest

from steppin.repo.forge.client import ForgeClient
from steppin.sandbox.waiting import eventually
from tests.support.fleet import V1, V2, V3, HostedFleet

LIVE, PROD = "steppin/live", "prod/web.yaml"
WAVES = (
    {"match": "env=staging", "stops": ["end"], "merge": "auto"},
    {"match": "env=prod", "stops": ["end"]},
    {"match": "cluster=prod-eu", "after": "env=staging", "follow": True, "merge": "after-first"},
    {
        "match": "cluster=prod-eu",
        "stops": ["60%"],
        "reviewers": ["reviewer"],
        "labels": ["release"],
    },
    {"match": "cluster=prod-us", "after": "cluster=prod-eu", "follow": True, "merge": "auto"},
)


def protect(fleet, *checks, **settings):
    wanted = {"enable_status_check": True, "status_check_contexts": [LIVE, *checks], **settings}
    fleet.forge.call("POST", "branch_protections", {"rule_name": "main", **wanted})


async def merged_by_itself(fleet):
    """Runs until it has merged something, since Gitea looks for conflicts in the background."""

    async def merges():
        return [title for verb, title in await fleet.propose() if verb == "merge"]

    (title,) = await eventually(merges, what="a merge")
    await fleet.pull()
    return title


async def waits(fleet, words):
    async def reasons():
        if "merge" in dict(await fleet.propose()):
            raise RuntimeError(f"It did not wait for {words}: {fleet.pull_requests}")
        return str(fleet.pull_requests)

    await eventually(reasons, lambda said: words in said, what=words)


async def test_one_merge_takes_a_bots_commit_through_three_waves(
    sandbox, steppin, repo, gitea, monkeypatch
):
    fleet = await HostedFleet(sandbox, repo, gitea, monkeypatch).add(
        "staging", "prod-eu", "prod-us"
    )
    await fleet.commit(fleet.config(*WAVES) | fleet.everywhere(V1("20%")))
    fleet.forge.call("POST", "labels", {"name": "release", "color": "#00aa00"})
    protect(fleet, enable_push=True, enable_push_whitelist=True, push_whitelist_usernames=["bot"])
    repo.commit({"staging/web.yaml": V2("20%")})
    repo.git(
        "push", "-q", fleet.forge.clone_url.replace("//", f"//bot:{fleet.forge.token}@"), "main"
    )
    await fleet.sync()

    await merged_by_itself(fleet)
    assert [verb for verb, _ in await fleet.propose()] == ["open"]
    (waiting,) = fleet.forge.pull_requests()
    assert "web:2" in waiting["title"]
    assert "steppin merges the rest" in waiting["body"]
    assert [each["login"] for each in waiting["requested_reviewers"]] == ["reviewer"]
    assert [each["name"] for each in waiting["labels"]] == ["release"]
    await fleet.merge(waiting)

    # 60% and the end in prod-eu, then the image and the end in prod-us.
    for _ in range(4):
        await merged_by_itself(fleet)
    assert await fleet.propose() == []
    for each in fleet.namespaces:
        told = await fleet.status(each)
        assert (told["reason"], told["stableImages"], told["pin"]) == ("Finished", ["web:2"], "20%")
    mergers = [fleet.forge.pull_request(e["number"]) for e in fleet.forge.pull_requests("all")]
    assert [each["merged_by"]["login"] for each in mergers] == ["bot", "reviewer", *["bot"] * 4]
    left = repo.git("ls-remote", fleet.forge.reviewer_url, "refs/heads/steppin/*").split()[1::2]
    assert set(left) <= {f"refs/heads/{waiting['head']['ref']}"}


@pytest.fixture
def held(sandbox, steppin, repo, gitea, monkeypatch):
    async def make(*rules):
        fleet = await HostedFleet(sandbox, repo, gitea, monkeypatch).add("prod")
        await fleet.commit(fleet.config(*rules) | {PROD: V1("20%")})
        await fleet.commit({PROD: V2("20%")})
        return fleet

    return make


async def test_it_waits_for_the_checks_and_keeps_up_with_the_base(held):
    fleet = await held({"merge": "auto"})
    protect(fleet, "ci", enable_push=True)
    await waits(fleet, "status checks")

    # Unlike a rule against outdated branches, this is not worked out in the background.
    style = {"allow_fast_forward_only_merge": True, "default_merge_style": "fast-forward-only"}
    fleet.forge.call("PATCH", "", {"has_pull_requests": True, **style})
    fleet.push({"README": "It is behind now."})
    await waits(fleet, "brought up to date")
    await waits(fleet, "status checks")
    head = fleet.forge.pull_request(1)["head"]["sha"]
    fleet.forge.call("POST", f"statuses/{head}", {"context": "ci", "state": "success"})
    await merged_by_itself(fleet)
    assert fleet.repo.git("rev-parse", "HEAD") == head


async def test_it_merges_only_what_it_judged_and_undoes_no_step_back(held, monkeypatch):
    fleet = await held({"merge": "auto", "reviewers": ["nobody"], "labels": ["unknown"]})

    def push_meanwhile(*arguments, real=ForgeClient.set_status):
        fleet.push(fleet.config({"merge": "auto"}) | {PROD: V2("20%", replicas=10)})
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(ForgeClient, "set_status", push_meanwhile)
        assert [verb for verb, _ in await fleet.propose(code=1)] == ["open", "ask", "ask"]
    said = str(fleet.pull_requests)
    for words in ("judge it again", "cannot ask nobody to review", "there is no such label"):
        assert words in said
    await fleet.sync()
    await merged_by_itself(fleet)
    assert (await fleet.status("prod"))["traffic"] == "60%"

    await fleet.commit({PROD: V2("20%", replicas=10)})
    await waits(fleet, "was stepped back")


@pytest.mark.parametrize("style", ["merge", "squash"])
async def test_a_merge_that_the_forge_lost_is_closed_and_the_release_goes_on(held, style):
    fleet = await held({"merge": "auto"})
    protect(fleet, "ci", enable_push=True)
    await waits(fleet, "status checks")
    head = fleet.forge.pull_request(1)["head"]["sha"]
    fleet.forge.call("POST", f"statuses/{head}", {"context": "ci", "state": "success"})
    await asyncio.to_thread(fleet.forge.merge_unrecorded, 1, style)

    assert [verb for verb, _ in await fleet.propose()] == ["close"]
    assert fleet.pull_requests[0]["reasons"] == ["main already has this change."]
    await fleet.pull()
    assert await fleet.propose() == [("open", "Finish the release of web in prod (web:2)")]


async def test_after_first_takes_no_bot_for_a_person_and_merges_a_rollback(held, repo):
    fleet = await held({"merge": "auto"}, {"merge": "after-first"})
    await waits(fleet, "Once a person has merged this")

    repo.git("switch", "-qc", "image")
    repo.commit({PROD: V3("20%")})
    repo.git("push", "-q", fleet.forge.reviewer_url, "image")
    repo.git("switch", "-q", "main")
    number = (await asyncio.to_thread(fleet.forge.open, "image"))["number"]
    await asyncio.to_thread(fleet.forge.merge, number, token=fleet.forge.token)
    await fleet.pull()
    await waits(fleet, "Once a person has merged this")

    await fleet.abort("prod")
    assert (await merged_by_itself(fleet)).startswith("Roll back")
    assert (await fleet.status("prod"))["images"] == ["web:1"]
