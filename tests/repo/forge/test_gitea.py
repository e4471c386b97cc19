"""On a real Gitea."""

import base64
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import urllib3

from steppin.repo.forge import client
from steppin.repo.forge.connect import connect
from steppin.repo.forge.interface import (
    MAX_BODY,
    AlreadyOpen,
    Behind,
    ForgeError,
    NotYet,
    PullRequest,
    fitted,
)
from steppin.repo.forge.location import git_authorization, locate
from tests.support.gitea import PAGE_SIZE, Repository

MARK = "<!-- steppin -->"
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture
def remote(gitea):
    return gitea.repository(empty=False)


@pytest.fixture
def location(remote):
    return locate(remote.clone_url, {}, kind="gitea")


@pytest.fixture
def forge(remote, location):
    with connect(location, remote.token) as connected:
        yield connected


@pytest.fixture
def push(repo, remote, location):
    """Pushes one commit to each of the refs, with the bot's token in a header."""
    header = f"Authorization: {git_authorization(location, remote.token, remote.clone_url)}"
    repo.git("config", "http.extraHeader", header)
    repo.git("pull", "-q", remote.clone_url, "main")
    (repo.root / "pin.yaml").write_text("pin: 40%\n")
    repo.git("add", "pin.yaml")
    repo.git("commit", "-q", "-m", "Promote")

    def to(*refs):
        names = (each if each.startswith("refs/") else f"refs/heads/{each}" for each in refs)
        repo.git("push", "-q", remote.clone_url, *(f"HEAD:{each}" for each in names))

    return to


def test_a_pull_request_from_its_push_to_the_deletion_of_its_branch(gitea, forge, remote, push):
    push("steppin/web")
    made = forge.open("steppin/web", "main", "Promote to 40%", "One\r\ntwo → three\n")
    url, head = remote.pull_request(1)["html_url"], remote.pull_request(1)["head"]["sha"]
    assert made == PullRequest(
        1, "steppin/web", "main", "Promote to 40%", "One\ntwo → three\n", url, head
    )
    assert forge.open_pull_requests() == [made]
    with pytest.raises(AlreadyOpen):
        forge.open("steppin/web", "main", "Again", "")

    title, body = "→ 80% " * 100, "→" * MAX_BODY
    forge.update(1, title, body)
    assert [(it.title, it.body) for it in forge.open_pull_requests()] == [(fitted(title), body)]

    remote.call("PATCH", "pulls/1", {"title": "WIP: Promote"})
    forge.update(1, "Promote to 60%", "Held")
    assert remote.pull_request(1)["draft"]
    assert [each.title for each in forge.open_pull_requests()] == ["Promote to 60%"]

    forge.close(1, "Aborted")
    forge.close(1, "Aborted")
    remote.delete_branch("steppin/web")
    assert forge.open_pull_requests() == []
    [closed] = forge.unmerged_pull_requests(LONG_AGO)
    assert (closed.branch, closed.body) == ("steppin/web", "Aborted")

    gitea.call("PATCH", f"repos/{remote.full_name}", {"name": "renamed"})
    forge.update(1, "Renamed", "")
    assert [each.title for each in forge.unmerged_pull_requests(LONG_AGO)] == ["Renamed"]


def test_listings_are_paged_and_leave_out_forks_and_merges(gitea, forge, remote, push):
    branches = [f"steppin/{number}" for number in range(PAGE_SIZE + 1)]
    push(*branches, "refs/for/main/steppin/0")
    gitea.call("POST", "orgs", {"username": "strangers"})
    remote.call("POST", "forks", {"organization": "strangers"})
    made = [forge.open(each, "main", "Promote", "") for each in branches]
    remote.open("strangers:steppin/0")
    assert len(remote.pull_requests()) == len(made) + 2
    assert forge.open_pull_requests() == made

    remote.merge(made[0].number)
    for each in remote.pull_requests():
        if each["number"] != made[1].number:
            remote.close(each["number"])
    # Gitea counts in whole seconds.
    since = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
    while datetime.now(UTC) < since:
        time.sleep(0.02)
    remote.close(made[1].number)
    assert forge.unmerged_pull_requests(since) == [made[1]]
    assert forge.unmerged_pull_requests(LONG_AGO) == made[1:]


@pytest.mark.parametrize(
    "style", ["merge", "squash", "rebase", "rebase-merge", "fast-forward-only"]
)
def test_each_commit_of_a_merge_has_the_time_of_that_merge(
    gitea, forge, remote, repo, push, monkeypatch, style
):
    def commit(name):
        repo.write({name: name})
        repo.git("add", name)
        repo.git("commit", "-q", "-m", name)
        return repo.git("rev-parse", "HEAD")

    gitea.call("PATCH", f"repos/{remote.full_name}", {"allow_fast_forward_only_merge": True})
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", "2021-01-01T00:00:00+02:00")
    pushed = commit("pushed")
    push("main")
    *_, head = commit("one"), commit("two")
    push("change")
    if style != "fast-forward-only":
        repo.git("reset", "-q", "--hard", pushed)
        pushed = commit("meanwhile")
        push("main")
    before = datetime.now(UTC).replace(microsecond=0)
    url = remote.open("change")["html_url"]
    assert forge.merge_of(head) is None
    remote.merge(1, style, delete_branch=True)
    repo.git("pull", "-q", "--ff-only", remote.clone_url, "main")

    brought = repo.git("rev-list", f"{pushed}..HEAD").split()
    [merge] = {forge.merge_of(each, "main") for each in brought}
    assert (merge.number, merge.url, merge.by, merge.head) == (1, url, "reviewer", head)
    assert before <= merge.at <= datetime.now(UTC)
    assert forge.merge_of(brought[0], "prod") is None
    assert forge.merge_of(pushed) is forge.merge_of(commit("unpushed")) is None


def test_runs_at_once_leave_one_pull_request_and_one_comment(remote, location, push):
    push("steppin/web")
    together = threading.Barrier(3, timeout=30)

    def run(_):
        with connect(location, remote.token) as forge:
            together.wait()
            try:
                made = forge.open("steppin/web", "main", "Promote", "")
            except AlreadyOpen:
                made = None
            together.wait()
            forge.keep_comment(1, MARK, f"{MARK} Plan", create=True)
            return made

    with ThreadPoolExecutor(3) as pool:
        assert [each.number for each in pool.map(run, range(3)) if each] == [1]
    assert [each["number"] for each in remote.pull_requests()] == [1]
    assert [each["body"] for each in remote.comments(1)] == [f"{MARK} Plan"]


def test_only_our_comment_is_kept_up_to_date(gitea, forge, remote, location, push):
    push("change")
    remote.open("change")
    theirs = [remote.comment(1, f"{MARK} Forged")["body"] for _ in range(PAGE_SIZE)]

    def comments():
        return [each["body"] for each in remote.comments(1)]

    forge.keep_comment(1, MARK, f"{MARK} Nothing changes", create=False)
    assert comments() == theirs
    forge.keep_comment(1, MARK, f"{MARK} One", create=True)
    with connect(location, remote.token) as later:
        later.keep_comment(1, MARK, f"{MARK} Two", create=False)
    assert comments() == [*theirs, f"{MARK} Two"]

    job_token = token_of_a_job(gitea, remote)
    for text in ("Three", "Four"):
        with connect(location, job_token) as job:
            job.keep_comment(1, MARK, f"{MARK} {text}", create=True)
    assert comments() == [*theirs, f"{MARK} Two", f"{MARK} Four"]

    nameless = gitea.new_token("bot", "write:issue")
    with connect(location, nameless) as other, pytest.raises(ForgeError, match=r"needs.*read:user"):
        other.keep_comment(1, MARK, f"{MARK} Five", create=True)


def token_of_a_job(gitea, remote):
    """Takes a job of Gitea Actions as a runner does, and runs nothing."""

    def call(name, body, headers=None):
        url = f"{gitea.url}/api/actions/runner.v1.RunnerService/{name}"
        with urllib3.PoolManager() as pool:
            return json.loads(pool.request("POST", url, json=body, headers=headers).data)

    workflow = b"on: push\njobs: {plan: {runs-on: any, steps: [{run: 'true'}]}}"
    content = {"content": base64.b64encode(workflow).decode()}
    remote.call("POST", "contents/.gitea/workflows/plan.yaml", content)
    secret = remote.call("POST", "actions/runners/registration-token")["token"]
    runner = call("Register", {"name": "test", "token": secret, "labels": ["any"]})["runner"]
    headers = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
    deadline = time.monotonic() + 30
    while not (task := call("FetchTask", {}, headers).get("task")):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return task["context"]["token"]


def test_open_waits_for_a_branch_that_is_not_known_yet(forge, push, monkeypatch):
    monkeypatch.setattr(client, "sleep", lambda _: push("late"))
    assert forge.open("late", "main", "Promote", "").branch == "late"

    monkeypatch.setattr(client, "PUSH_SECONDS", -1)
    with pytest.raises(ForgeError, match="does not know that branch"):
        forge.open("never", "main", "Promote", "")


def test_each_refusal_names_its_cause(gitea, remote, location):
    reader = gitea.new_token("bot", "read:repository")
    missing = replace(location, repository="reviewer/none")
    for where, token, cause in (
        (location, "0" * 40, "wrong, expired or revoked"),
        (location, reader, "not allowed.*needs the scope write:repository"),
        (missing, remote.token, "reviewer/none: it is not at"),
    ):
        with connect(where, token) as forge, pytest.raises(ForgeError, match=cause) as caught:
            forge.open("change", "main", "Promote", "")
        assert token not in str(caught.value)


def refusal(forge, pull_request):
    """Why it is not merged, once Gitea has looked for conflicts. None if it is."""
    deadline = time.monotonic() + 30
    while True:
        try:
            return forge.merge(pull_request)
        except ForgeError as error:
            if "try again later" not in str(error) or time.monotonic() > deadline:
                return error
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("rule", "kind", "words"),
    [
        ({"enable_status_check": True, "status_check_contexts": ["ci"]}, NotYet, "status checks"),
        ({"required_approvals": 1}, NotYet, "approvals"),
        ({"block_on_outdated_branch": True}, Behind, "is behind"),
        ({"protected_file_patterns": "pin.yaml"}, NotYet, "protected files"),
        ({"enable_merge_whitelist": True}, ForgeError, "whom the branch's protection lets merge"),
    ],
)
def test_no_token_passes_a_protection(gitea, remote, location, forge, push, rule, kind, words):
    push("refs/heads/web")
    remote.call("POST", "contents/NOTE", {"content": ""})
    remote.call("POST", "branch_protections", {"rule_name": "ma*", **rule})
    made = forge.open("web", "main", "Promote", "Held")
    with connect(location, gitea.reviewer_token) as administrator:
        for each in (forge, administrator):
            refused = refusal(each, made)
            assert (type(refused), words in str(refused)) == (kind, True), refused
    assert not remote.pull_request(made.number)["merged"]


def test_it_merges_the_commit_that_it_is_given_and_no_later_one(remote, forge, push, monkeypatch):
    push("refs/heads/web")
    made = forge.open("web", "main", "Promote", "Held")

    def push_meanwhile(item, path, real=forge._merge):
        if not later:
            later.append(remote.call("POST", "contents/MORE", {"content": "", "branch": "web"}))
        real(item, path)

    later = []
    monkeypatch.setattr(forge, "_merge", push_meanwhile)
    assert isinstance(refusal(forge, made), NotYet)
    assert not remote.pull_request(made.number)["merged"]


def test_a_reviewer_may_be_a_team(gitea, repo):
    owner = gitea.call("POST", "orgs", {"username": f"shop-{time.monotonic_ns()}"})["username"]
    wanted = {"name": "deploy", "auto_init": True, "private": True, "default_branch": "main"}
    remote = Repository(gitea, gitea.call("POST", f"orgs/{owner}/repos", wanted)["full_name"])
    team = {"name": "SRE", "includes_all_repositories": True, "permission": "write"}
    team = gitea.call("POST", f"orgs/{owner}/teams", team | {"units": ["repo.code", "repo.pulls"]})
    gitea.call("PUT", f"teams/{team['id']}/members/bot")
    remote.call("POST", "contents/NOTE", {"content": "", "new_branch": "web"})
    with connect(locate(remote.clone_url, {}, kind="gitea"), gitea.token) as forge:
        number = forge.open("web", "main", "Promote", "Held").number
        for name in ("sre", f"{owner}/SRE", "reviewer"):
            forge.request_review(number, name)
        assert forge.user_name() == "bot"
        with pytest.raises(ForgeError, match="Its own user may not"):
            forge.request_review(number, "bot")
    found = remote.pull_request(number)
    assert [each["name"] for each in found["requested_reviewers_teams"]] == ["SRE"]
    assert [each["login"] for each in found["requested_reviewers"]] == ["reviewer"]
