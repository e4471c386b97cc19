"""`steppin propose`, with a real Gitea, real Git and a real API server."""

import asyncio
import json
import os
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from steppin.repo.forge.client import ForgeClient
from steppin.repo.git.remote import Remote
from steppin.repo.propose import old_branches
from steppin.sandbox.ports import reserved_port
from tests.support.files import run as run_program
from tests.support.fleet import V1, V2, V3, HostedFleet
from tests.support.pace import together

PROD = "prod/web.yaml"
TO_60, BACK = "Promote web to 60% in prod (web:2)", "Roll back web to web:1 in prod"
SIGNER = """#!/bin/sh
cat > /dev/null
printf '\\n[GNUPG:] SIG_CREATED \\n' >&2
printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nx\\n-----END PGP SIGNATURE-----\\n'
"""


@pytest.fixture
def held(sandbox, steppin, repo, gitea, monkeypatch):
    """web:2 is held at 20% in each cluster."""

    async def make(*clusters, rules=(), folders=None):
        fleet = await HostedFleet(sandbox, repo, gitea, monkeypatch).add(*clusters or ["prod"])
        fleet.folders = folders or {}
        await fleet.commit(fleet.config(*rules) | fleet.everywhere(V1("20%")))
        await fleet.commit(fleet.everywhere(V2("20%")))
        return fleet

    return make


def branches(fleet):
    listing = fleet.repo.git("ls-remote", fleet.forge.reviewer_url, "refs/heads/steppin/*")
    return {line.partition("refs/heads/")[2]: line.split()[0] for line in listing.splitlines()}


def changed_files(fleet):
    (sha,) = branches(fleet).values()
    return fleet.repo.git("show", "--format=", "--name-only", sha).split()


async def test_it_writes_what_promote_would_and_leaves_the_checkout_alone(held, repo, monkeypatch):
    fleet = await held()
    await fleet.steppin("promote", "prod", "--live")
    wanted = repo.read(PROD).strip()
    repo.git("switch", "-qc", "mine", "--discard-changes", "HEAD~1")
    repo.write({"staged.txt": "1"})
    repo.git("add", "staged.txt")
    repo.write({PROD: "half: [edited", "steppin.yaml": None})
    index = (repo.root / ".git/index").read_bytes()
    before = (
        repo.git("--no-optional-locks", "status", "--porcelain", "--branch"),
        repo.git("branch"),
    )
    for name in ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"):
        monkeypatch.delenv(f"GIT_{name}")
    repo.git("config", "user.useConfigOnly", "true")

    said = (await fleet.steppin("propose", "--forge=gitea", "--dry-run")).stdout
    assert (f"Would open: {TO_60}" in said, branches(fleet), fleet.titles()) == (True, {}, [])
    assert await fleet.propose() == [("open", TO_60)]

    (sha,) = branches(fleet).values()
    assert repo.git("show", f"{sha}:{PROD}") == wanted
    assert (repo.root / ".git/index").read_bytes() == index
    assert (repo.git("status", "--porcelain", "--branch"), repo.git("branch")) == before
    assert repo.read(PROD) == "half: [edited"


async def test_a_proposal_follows_the_base_and_the_cluster(held):
    fleet = await held()
    await fleet.propose()
    first = branches(fleet)

    fleet.push({"README": "A push would dismiss approvals."})
    assert (await fleet.propose(), branches(fleet)) == ([("keep", TO_60)], first)

    await fleet.commit({PROD: V2("20%", replicas=10)})
    assert await fleet.propose() == [("update", TO_60)]
    (sha,) = branches(fleet).values()
    assert "replicas: 10" in fleet.repo.git("show", f"{sha}:{PROD}")

    with reserved_port() as port:
        fleet.cut_off("prod", port)
        assert await fleet.propose(code=1) == [("pause", TO_60)]
    assert "Do not merge" in fleet.forge.pull_request(1)["body"]
    fleet.reconnect()
    assert await fleet.propose() == [("update", TO_60)]

    fleet.push({PROD: V3("20%")})
    assert await fleet.propose() == [("close", TO_60)]
    assert "Git has another version now" in fleet.forge.pull_request(1)["body"]
    assert branches(fleet) == {}

    # That it closed this one itself is no reason not to propose it again.
    fleet.push({PROD: V2("20%", replicas=10)})
    assert await fleet.propose() == [("open", TO_60)]


async def test_what_a_person_closed_or_wrote_stands(held, repo):
    fleet = await held()
    await fleet.propose()
    fleet.forge.close(1)
    assert await fleet.propose() == []
    assert "a person closed" in fleet.verdicts["prod"]["reason"]

    await fleet.commit({PROD: V3("20%")})
    to_60 = TO_60.replace("web:2", "web:3")
    assert await fleet.propose() == [("open", to_60)]
    branch = fleet.pull_requests[0]["branch"]
    repo.git("switch", "-q", "--detach", branches(fleet)[branch])
    repo.write({"NOTE": "mine"})
    repo.git("add", "NOTE")
    repo.git("commit", "-q", "--amend", "--no-edit")
    repo.git("push", "-qf", fleet.forge.reviewer_url, f"HEAD:{branch}")
    amended = branches(fleet)
    repo.git("switch", "-q", "main")

    await fleet.commit({PROD: V3("20%", replicas=10)})
    assert await fleet.propose() == [("keep", to_60)]
    with reserved_port() as port:
        fleet.cut_off("prod", port)
        assert await fleet.propose(code=1) == [("keep", to_60)]
    fleet.reconnect()
    await fleet.abort("prod")
    assert await fleet.propose() == [("close", to_60), ("open", BACK)]
    assert "Opened by `steppin propose`" in fleet.forge.pull_request(2)["body"]
    await fleet.commit({PROD: V3("20%", replicas=10, retry="1")})
    await fleet.as_a_person("prod", "wait", "web", "--timeout=60s")
    assert await fleet.propose() == [("close", BACK), ("open", to_60)]
    assert fleet.pull_requests[1]["branch"] == f"{branch}-2"
    assert amended.items() <= branches(fleet).items()


async def test_a_branch_goes_once_it_is_merged_or_has_long_been_closed(held, monkeypatch):
    fleet = await held("prod", "staging", "dev")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2021-01-01T00:00:00Z")
    await fleet.propose()
    merged, closed, still_open = fleet.pull_requests
    fleet.repo.git("push", "-q", fleet.forge.reviewer_url, "HEAD:refs/heads/steppin/mine")
    await asyncio.to_thread(fleet.forge.merge, merged["number"], "squash")
    fleet.forge.close(closed["number"])

    await fleet.propose("--dry-run")
    assert merged["branch"] in branches(fleet)
    await fleet.propose()
    assert branches(fleet).keys() == {closed["branch"], still_open["branch"], "steppin/mine"}
    monkeypatch.setattr(old_branches, "KEPT_FOR", timedelta(days=-1))
    await fleet.propose()
    assert branches(fleet).keys() == {still_open["branch"], "steppin/mine"}


async def test_a_rule_that_demands_signatures_is_named_until_git_signs(held, repo, monkeypatch):
    fleet = await held()
    rule = {"rule_name": "steppin/*", "enable_push": True, "require_signed_commits": True}
    fleet.forge.call("POST", "branch_protections", rule)
    await fleet.propose(code=1)
    assert "commit.gpgSign" in fleet.pull_requests[0]["problem"]
    fleet.forge.call("DELETE", "branch_protections/steppin%2F*")

    # Gitea shows a rule on the base to an administrator alone. GitHub shows it to any token.
    monkeypatch.setattr(ForgeClient, "demands_signatures", lambda _, branch: branch == "main")
    assert await fleet.propose() == [("open", TO_60)]
    assert "only signed commits" in fleet.pull_requests[0]["reasons"][0]
    assert "only signed commits" in fleet.forge.pull_request(1)["body"]

    signer = repo.root.parent / "signer"
    signer.write_text(SIGNER)
    signer.chmod(0o755)
    repo.git("config", "gpg.program", str(signer))
    repo.git("config", "commit.gpgSign", "true")
    assert await fleet.propose() == [("update", TO_60)]
    assert "gpgsig" in repo.git("cat-file", "commit", *branches(fleet).values())
    assert "only signed commits" not in fleet.forge.pull_request(1)["body"]


async def test_a_partial_clone_is_read_with_the_token_alone(held, tmp_path, monkeypatch):
    fleet, clone = await held(), tmp_path / "partial"
    fleet.repo.git("clone", "-qn", "--filter=blob:none", fleet.forge.reviewer_url, str(clone))
    run_program("git", "remote", "set-url", "origin", fleet.forge.clone_url, cwd=clone)
    monkeypatch.chdir(clone)
    assert await fleet.propose() == [("open", TO_60)]


class Killed(BaseException):
    pass


async def test_a_run_that_is_killed_after_any_write_is_repaired_by_the_next(held, monkeypatch):
    fleet = await held()

    async def killed_after(owner, name):
        def write(*arguments, real=getattr(owner, name)):  # noqa: B008
            real(*arguments)
            raise Killed

        with monkeypatch.context() as patch:
            patch.setattr(owner, name, write)
            with pytest.raises(Killed):
                await fleet.propose()

    await killed_after(Remote, "push")
    await killed_after(ForgeClient, "open")
    assert await fleet.propose() == [("keep", TO_60)]

    await fleet.commit({PROD: V2("20%", replicas=10)})
    await killed_after(Remote, "push")
    pushed = branches(fleet)
    assert (await fleet.propose(), branches(fleet)) == ([("update", TO_60)], pushed)

    await fleet.abort("prod")
    await killed_after(ForgeClient, "close")
    assert await fleet.propose() == [("open", BACK)]
    assert (fleet.titles(), fleet.titles("all")) == ([BACK], [TO_60, BACK])


async def test_runs_at_once_make_one_pull_request_and_no_process_shows_the_token(held):
    fleet = await held()
    command = (sys.executable, "-m", "steppin", "propose", "--forge=gitea")
    lines = set()

    async def run():
        process = await asyncio.create_subprocess_exec(
            *command, "--kubeconfig", fleet.kubeconfig, stdout=-1, stderr=-2
        )
        output = asyncio.ensure_future(process.communicate())
        while not output.done():
            lines.update(arguments_below(process.pid))
            await asyncio.wait([output], timeout=0.02)
        assert process.returncode == 0, output.result()
        return output.result()[0].decode()

    said = await together(run(), run(), run())

    assert fleet.titles() == [TO_60]
    assert sum(each.count("Opened: ") for each in said) == 1
    assert any("remote-http" in each for each in lines)
    assert [e for e in (*said, *lines) if fleet.forge.token in e or "Basic" in e] == []


def arguments_below(pid):
    try:
        own = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes())
        tasks = Path(f"/proc/{pid}/task").iterdir()
        children = [child for task in tasks for child in (task / "children").read_text().split()]
    except OSError:
        return []
    return [own, *(each for child in children for each in arguments_below(child))]


async def test_a_wave_is_one_pull_request_and_a_cluster_stops_only_its_own_part(held):
    fleet = await held("prod-eu", "prod-us", "staging")
    with reserved_port() as port:
        fleet.cut_off("prod-us", port)
        assert await fleet.propose("-l", "env=prod", code=1) == [
            ("open", f"{TO_60[:-1]} on prod-eu)")
        ]
    assert changed_files(fleet) == ["prod-eu/web.yaml"]
    assert "the context prod-us cannot be read" in fleet.verdicts["prod-us"]["reason"]

    fleet.reconnect()
    both = f"{TO_60[:-1]} on prod-eu, prod-us)"
    assert await fleet.propose("-l", "env=prod") == [("update", both)]
    assert changed_files(fleet) == ["prod-eu/web.yaml", "prod-us/web.yaml"]
    assert await fleet.propose("-l", "cluster=prod-us") == []
    assert await fleet.propose("-l", "env=staging") == [
        ("open", "Promote web to 60% in staging (web:2)")
    ]

    await fleet.abort("prod-eu")
    back = f"{BACK} (prod-eu)"
    fleet.forge.close(1)
    assert await fleet.propose("-l", "cluster=prod-eu") == [("open", back)]
    with reserved_port() as port:
        fleet.cut_off("prod-eu", port)
        assert await fleet.propose("-l", "cluster=prod-eu", code=1) == [("keep", back)]
    fleet.reconnect()
    await fleet.merge(fleet.pull_requests[0])
    settings = json.loads(fleet.repo.read("steppin.yaml"))
    settings["targets"].append({"name": "broken", "path": "broken", "labels": {"env": "prod"}})
    fleet.push({"steppin.yaml": json.dumps(settings), "broken/api.yaml": V1(name="api") + "x: ["})
    assert await fleet.propose("-l", "cluster=prod-us") == [("open", f"{BACK} (prod-us)")]
    assert "in prod-eu, of the same wave" in fleet.verdicts["prod-us"]["reason"]


async def test_targets_that_share_a_file_go_and_come_back_together(held):
    fleet = await held("prod", "staging", folders={"prod": "shared", "staging": "shared"})
    both = "in prod, staging"
    assert await fleet.propose() == [("open", f"Promote web to 60% {both} (web:2)")]

    with reserved_port() as port:
        fleet.cut_off("prod", port)
        assert await fleet.propose(code=1) == [("pause", f"Promote web to 60% {both} (web:2)")]
    assert fleet.verdicts["staging"]["due"] == "wait"
    assert "would also move the pin of web in prod" in fleet.verdicts["staging"]["reason"]

    fleet.reconnect()
    await fleet.abort("staging")
    assert await fleet.propose() == [
        ("close", f"Promote web to 60% {both} (web:2)"),
        ("open", f"Roll back web to web:1 {both}"),
    ]

    # web:2 finishes in prod alone, so it is no version for both to go back to.
    await fleet.commit(fleet.everywhere(V2("end")))
    await fleet.commit(fleet.everywhere(V3("20%")))
    await fleet.abort("prod")
    assert (await fleet.propose())[1] == ("open", f"Roll back web to web:1 {both}")


async def test_each_refusal_names_its_cause_and_none_stops_a_rollback(held, gitea, monkeypatch):
    fleet = await held(rules=[{"soak": "1h"}])
    assert await fleet.propose() == []
    assert fleet.verdicts["prod"]["until"] in fleet.verdicts["prod"]["reason"]

    fleet.push(fleet.config({"soak": "soon"}))
    assert await fleet.propose(code=1) == []
    assert '"soon" is not a duration' in fleet.verdicts["prod"]["reason"]
    await fleet.abort("prod")

    fleet.forge.call("POST", "branch_protections", {"rule_name": "steppin/*"})
    assert await fleet.propose(code=1) == [("open", BACK)]
    assert "protected" in fleet.pull_requests[0]["problem"].lower()
    fleet.forge.call("DELETE", "branch_protections/steppin%2F*")
    assert (await fleet.propose(), fleet.titles()) == ([("open", BACK)], [BACK])

    monkeypatch.setenv("STEPPIN_FORGE_TOKEN", "0" * 40)
    said = (await fleet.steppin("propose", "--forge=gitea", code=1)).output
    assert ("token" in said, "0" * 40 in said) == (True, False)
    monkeypatch.delenv("STEPPIN_FORGE_TOKEN")
    assert "no token" in (await fleet.steppin("propose", "--forge=gitea", code=1)).output
