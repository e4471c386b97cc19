"""`steppin propose --watch`, with a real Gitea, real Git and a real API server."""

import asyncio
import gc
import json
from collections import Counter
from functools import partial

import aiohttp
import pytest

from steppin.cli.options.repo import finder_in
from steppin.cli.output.proposals import pull_request_text
from steppin.cluster.targets.contexts import Clusters
from steppin.repo.forge.connect import connect
from steppin.repo.forge.http import Http
from steppin.repo.forge.location import git_settings, locate
from steppin.repo.git import snapshot
from steppin.repo.git.remote import Remote
from steppin.repo.git.repository import Repository
from steppin.repo.propose.memory import Memory
from steppin.repo.propose.run import Run
from steppin.runtime.watch import Outcome, Watch
from steppin.sandbox.ports import LOOPBACK, reserved_port
from steppin.sandbox.waiting import eventually
from tests.support import commands
from tests.support.fleet import V1, V2, HostedFleet
from tests.support.gitea import BOT_SCOPES
from tests.support.histories import Renders
from tests.support.pace import killed, running

PROD = "prod/web.yaml"


@pytest.fixture
async def fleet(sandbox, steppin, repo, gitea, monkeypatch):
    made = await HostedFleet(sandbox, repo, gitea, monkeypatch).add("prod")
    overlay = {"prod/kustomization.yaml": "resources: [web.yaml]"}
    await made.commit(made.config() | made.everywhere(V1("20%")) | overlay)
    await made.commit(made.everywhere(V2("20%")))
    return made


async def test_it_outlives_the_forge_the_api_server_and_its_token(fleet, gitea, tmp_path):
    mine = fleet.open("onward", {PROD: V2("end")})
    token = tmp_path / "token"
    token.write_text(gitea.new_token("bot", "read:repository"))

    with reserved_port() as port:
        flags = ("-ojson", "--interval=2s", f"--probe-port={port}", f"--bind-address={LOOPBACK}")
        watcher = fleet.watcher(*flags, STEPPIN_FORGE_TOKEN_FILE=str(token))
        async with watcher, aiohttp.ClientSession(f"http://{LOOPBACK}:{port}") as probes:
            await eventually(lambda: "write:repository" in watcher.log.read_text())
            token.write_text(gitea.new_token("bot", *BOT_SCOPES))
            await eventually(lambda: fleet.forge.status(mine)[0] == "success", interval=0.3)
            await eventually(fleet.titles, lambda titles: len(titles) == 2, interval=0.3)

            async with killed(gitea.process):
                await fleet.sandbox.control_plane.restart_api_server()
                await eventually(lambda: "A pass could not be made" in watcher.log.read_text())
                for path in ("/healthz", "/readyz"):
                    assert (await probes.get(path)).ok
            await fleet.abort("prod")
            await eventually(lambda: fleet.forge.status(mine)[0] == "failure", interval=0.3)

            async def metrics():
                return await (await probes.get("/metrics")).text()

            await eventually(metrics, lambda text: 'propose_targets{due="rollback"} 1.0' in text)
            assert await watcher.stop() == 0

    assert [each.split()[0] for each in fleet.titles("all")] == ["Change", "Promote", "Roll"]
    assert all(json.loads(line)["msg"] for line in watcher.log.read_text().splitlines())


@pytest.mark.parametrize("may_list_everywhere", [False, True])
async def test_a_pass_follows_a_change_of_a_pin_and_the_end_of_a_soak(fleet, may_list_everywhere):
    passes, soaks = [], []
    context = "" if may_list_everywhere else "prod"
    kubeconfig = fleet.sandbox.kubeconfig if may_list_everywhere else fleet.kubeconfig

    def one_pass():
        passes.append(None)
        places = {context: frozenset(fleet.namespaces.values())}
        return Outcome(False, places=places, seconds_of_soak=soaks.pop() if soaks else None)

    async with running(Watch(one_pass, kubeconfig, interval=3600).run(None, None)):
        # The second is for what changed before the watch began.
        await eventually(lambda: len(passes) == 2)
        await fleet.abort("prod")
        await eventually(lambda: len(passes) > 2)
    passes.clear()
    soaks.append(0.1)
    fleet.namespaces.clear()
    async with running(Watch(one_pass, kubeconfig, interval=3600).run(None, None)):
        await eventually(lambda: len(passes) == 2)


async def test_idle_passes_cost_little_and_commits_leave_nothing_behind(fleet, monkeypatch):
    fleet.open("onward", {PROD: V2("end")})
    fleet.open("notes", {"README": "Nothing to do with it."})
    renders, requests = Renders(fleet.repo.root.parent, monkeypatch.setenv), []
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")  # So that only the process can remember.

    def request(http, method, *rest, real=Http._request):
        requests.append(method)
        return real(http, method, *rest)

    def objects_after(passes):
        for _ in range(passes):
            reader = Clusters(None, None, fleet.kubeconfig)
            run = Run(repository, remote, forge, reader, pull_request_text, memory=memory)
            assert not run.propose(partial(finder_in, arguments=()), None, None).has_failed
        del run, reader
        snapshot._entries.cache_clear()  # It has a limit of its own, which this is far below.
        gc.collect()
        kinds = map(type, gc.get_objects())
        return Counter(each for each in kinds if each.__module__.startswith("steppin.repo"))

    monkeypatch.setattr(Http, "_request", request)
    location, memory = locate(fleet.forge.clone_url, {}, kind="gitea"), Memory()
    with (
        Repository.around(fleet.repo.root) as repository,
        connect(location, fleet.forge.token) as forge,
    ):
        remote = Remote(repository, partial(git_settings, location, fleet.forge.token))
        settled = await asyncio.to_thread(objects_after, 2)
        assert renders.taken()
        requests.clear()
        assert await asyncio.to_thread(objects_after, 3) - settled == {}
        assert (renders.taken(), requests) == (0, ["GET"] * 2 * 3)

        counts = []
        for number in range(3):
            fleet.push({"NOTES": str(number)})
            counts.append(await asyncio.to_thread(objects_after, 1))
        assert counts[2] - counts[1] == {}


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--interval=5s"], "need --watch"),
        (["--watch", "--interval=0s"], "more than 0"),
        (["--watch", "--interval=soon"], "is not"),
    ],
)
def test_flags_that_make_no_sense_are_refused(repo, flags, said):
    assert said in commands.steppin("propose", *flags, code=2).output
