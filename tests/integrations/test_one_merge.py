"""A bot's commit goes through three waves under `propose --watch`, which is killed again and again.

The forge is a real Gitea whose main is protected. A loop that applies main deploys it, or, opt-in,
a real Argo CD.
"""

import asyncio
import os
import random
import re
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from steppin.cluster.resources import APPLICATIONS, ROLLOUT_PINS
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.waiting import eventually
from tests.integrations.support import argocd
from tests.support.files import EXAMPLES, documents, parse
from tests.support.fleet import V1, V2, HostedFleet
from tests.support.pace import FIRST_SEED, LONG, running, times, together
from tests.support.repo import Repo

STAGING, FIRST_WAVE, SECOND_WAVE = ["staging"], ["prod-eu"], ["prod-us", "prod-ca"]
SECOND = f"cluster in ({','.join(SECOND_WAVE)})"
POLICY = (
    {"match": "env=staging", "stops": ["end"], "merge": "auto"},
    {"match": "env=prod", "stops": ["end"]},
    {"match": "cluster=prod-eu", "after": "env=staging", "follow": True, "merge": "after-first"},
    {"match": SECOND, "after": "cluster=prod-eu", "follow": True, "merge": "auto"},
)
SECONDS = 1200 if LONG or "ARGOCD_BINARY" in os.environ else 180
STEPPIN, PERSON = "bot", "reviewer"
UP_TO_THE_SECOND_WAVE = [
    ("staging: end", STEPPIN),
    ("prod-eu: web:2", PERSON),
    ("prod-eu: end", STEPPIN),
]


class Story:
    def __init__(self, fleet, seed):
        self.fleet, self.forge, self.random = fleet, fleet.forge, random.Random(seed)
        self.kills = self.merges_by_hand = 0

    @asynccontextmanager
    async def told(self, deployer, *rules, finished=()):
        """From the image bot's commit on. The `finished` clusters have had its image before."""
        fleet = await self.fleet.add(*STAGING, *FIRST_WAVE, *SECOND_WAVE)
        fleet.push(fleet.config(*POLICY, *rules) | fleet.everywhere(V1("20%")))
        async with deployer(fleet):
            await self.all_are("Stable", "web:1", fleet.namespaces)
            for pin in ("end", "20%") if finished else ():
                fleet.push({f"{each}/web.yaml": V2(pin) for each in finished})
                await self.all_are("Stable", "web:2", finished, pin=pin)
            if not finished:
                fleet.push({"staging/web.yaml": V2("20%")})
            checks = {"enable_status_check": True, "status_check_contexts": ["steppin/live"]}
            self.forge.call("POST", "branch_protections", {"rule_name": "main", **checks})
            async with asyncio.TaskGroup() as group:
                cast = [
                    group.create_task(e()) for e in (self._keep_killing, self._merge_when_asked)
                ]
                yield self
                for each in cast:
                    each.cancel()
        assert self.kills
        assert "Traceback" not in self.watcher.log.read_text()
        # One more start must find nothing left to open.
        self.watcher.log.write_text("")
        async with self.watcher as watcher:
            await eventually(lambda: "targets" in watcher.log.read_text())

    async def all_are(self, reason, image, clusters, **others):
        wanted = {"reason": reason, "images": [image], **others}
        for each in clusters:
            await eventually(
                lambda each=each: self._status(each),
                lambda told: wanted.items() <= told.items(),
                what=f"{wanted} in {each}",
                timeout=SECONDS,
                interval=0.5,
            )

    def pull_requests(self):
        """What each has changed and where, and who merged it."""
        repo, found = self.fleet.repo, []
        refs = ("refs/pull/*/head:refs/pull/*", "main:merged")
        repo.git("fetch", "-q", self.forge.reviewer_url, *refs)
        # Gitea keeps no record of a merge whose client was killed in the request, but Git does.
        merges = repo.git("log", "--merges", "--format=%P %an", "merged").splitlines()
        by_head = dict(each.split()[1:] for each in merges)
        for listed in self.forge.pull_requests("all"):
            each = self.forge.pull_request(listed["number"])
            show = ("show", "--format=", f"refs/pull/{each['number']}")
            where = ", ".join(e.partition("/")[0] for e in repo.git(*show, "--name-only").split())
            added = "".join(e for e in repo.git(*show).splitlines() if e.startswith("+ "))
            what = added.split()[-1] if "image:" in added else "end" * ("end" in added)
            by = each["merged_by"]["login"] if each["merged"] else by_head.get(each["head"]["sha"])
            found.append((f"{where}: {what}", by))
        return found

    async def _status(self, cluster):
        found = await self.fleet.sandbox.client.find(
            ROLLOUT_PINS, self.fleet.namespaces[cluster], "web"
        )
        status = (found or {})["status"]
        (ready,) = (each for each in status["conditions"] if each["type"] == "Ready")
        is_stable = ready["status"] == "True" and status["stable"] == status["podTemplateHash"]
        return status | {"reason": "Stable" if is_stable else ready["reason"]}

    async def _keep_killing(self):
        """Git's trace is the clock, so that a seed means the same on a slow machine."""
        trace = self.fleet.repo.root.parent / "trace"
        self.watcher = self.fleet.watcher("--interval=2s", GIT_TRACE=str(trace))
        while True:
            trace.write_text("")
            # A push is followed at once by the writes to the forge.
            word, most = self.random.choice([("git push", 2), ("git ", 100)])
            if not self.kills:  # Or a short story could end with none.
                word, most = "git push", 1
            count, delay = self.random.randint(1, most), self.random.uniform(0, 0.5)
            async with self.watcher:
                while trace.read_bytes().count(f"built-in: {word}".encode()) < count:
                    assert self.watcher.running, self.watcher.log_tail()
                    await asyncio.sleep(0.05)
                await asyncio.sleep(delay)
            self.kills += 1

    async def _merge_when_asked(self):
        """The person merges whatever says neither that it merges itself nor that it must wait."""
        while True:
            for each in await asyncio.to_thread(self.forge.pull_requests):
                if not re.search("steppin merges this|Do not merge this now", each["body"]):
                    await eventually(
                        lambda each=each: self.forge.status(each["number"])[0] == "success",
                        timeout=SECONDS,
                        interval=0.5,
                    )
                    await asyncio.to_thread(self.forge.merge, each["number"], "squash")
                    self.merges_by_hand += 1
            await asyncio.sleep(0.5)


@asynccontextmanager
async def applied_by_a_loop(fleet):
    async def loop():
        applied = {}
        while True:
            fetch = ("fetch", "-q", fleet.forge.reviewer_url, "main:deployed")
            await asyncio.to_thread(fleet.repo.git, *fetch)
            tip = fleet.repo.git("rev-parse", "deployed")
            for cluster, namespace in fleet.namespaces.items():
                if applied.get(cluster) != tip:
                    manifests = parse(fleet.repo.git("show", f"{tip}:{cluster}/web.yaml"))
                    await fleet.sandbox.apply(*manifests, namespace=namespace)
                    applied[cluster] = tip
            await asyncio.sleep(0.5)

    async with running(loop()):
        yield


@asynccontextmanager
async def synced_by_argocd(fleet):
    client = fleet.sandbox.client
    fleet.forge.publish()
    async with AsyncExitStack() as stack:
        for cluster, namespace in fleet.namespaces.items():
            (application,) = documents(EXAMPLES / "argocd/application.yaml")
            spec = application["spec"]
            application["metadata"]["name"] = spec["destination"]["namespace"] = namespace
            spec["source"] |= {"repoURL": fleet.forge.clone_url, "path": cluster}
            await client.create(APPLICATIONS, argocd.NAMESPACE, application)
            stack.push_async_callback(client.delete, APPLICATIONS, argocd.NAMESPACE, namespace)
        yield


@pytest.fixture(params=["loop", "argocd"])
async def deployer(request, sandbox, steppin):
    if request.param == "loop":
        yield applied_by_a_loop
    else:
        async with argocd.running(sandbox):
            yield synced_by_argocd


async def it_finishes(story, deployer):
    async with story.told(deployer):
        await story.all_are("Stable", "web:2", story.fleet.namespaces, pin="20%")
    second_wave = [("prod-ca, prod-us: web:2", STEPPIN), ("prod-ca, prod-us: end", STEPPIN)]
    assert story.pull_requests() == [*UP_TO_THE_SECOND_WAVE, *second_wave]
    assert story.merges_by_hand == 1


async def it_aborts_in_the_second_wave(story, deployer):
    is_whole = LONG or deployer is synced_by_argocd
    finished = () if is_whole else (*STAGING, *FIRST_WAVE)
    async with story.told(deployer, {"match": SECOND, "soak": "1h"}, finished=finished):
        await story.all_are("Held", "web:2", SECOND_WAVE)
        namespace, abort = story.fleet.namespaces["prod-us"], {"status": {"abort": True}}
        client = story.fleet.sandbox.client
        await client.patch(ROLLOUTS, namespace, "web", abort, subresource="status")
        await story.all_are("Stable", "web:1", SECOND_WAVE)
    await story.all_are("Stable", "web:2", (*STAGING, *FIRST_WAVE))
    second_wave = [("prod-ca, prod-us: web:2", STEPPIN), ("prod-ca, prod-us: web:1", STEPPIN)]
    assert story.pull_requests() == [*UP_TO_THE_SECOND_WAVE * is_whole, *second_wave]
    assert story.merges_by_hand == is_whole


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + times(1, 5)))
async def test_one_merge_and_one_rollback(sandbox, deployer, gitea, repo, monkeypatch, seed):
    def story(name):
        own = Repo(repo.root.parent / name / "repo")
        own.root.mkdir(parents=True)
        own.git("init", "-q", "-b", "main")
        return Story(HostedFleet(sandbox, own, gitea, monkeypatch), f"{name} {seed}")

    stories = story("finishes"), story("aborts")
    await together(
        it_finishes(stories[0], deployer), it_aborts_in_the_second_wave(stories[1], deployer)
    )
    print("kills:", *(each.kills for each in stories))
