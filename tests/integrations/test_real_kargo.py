"""Opt-in: Kargo's controller runs the tasks, with a real Argo CD, on a branch that others share."""

import shutil
from contextlib import asynccontextmanager

import pytest

from steppin.kube.resources import Resource
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.ports import LOOPBACK, reserved_port
from steppin.sandbox.process import Process
from steppin.sandbox.real_argo import require_loopback_only
from steppin.sandbox.waiting import eventually
from tests.integrations.support import argocd, kargo
from tests.support.app import App
from tests.support.files import EXAMPLES, MANIFESTS, documents, outside
from tests.support.pace import together
from tests.support.repo import Repo

_KARGO = ("kargo.akuity.io", "v1alpha1")
FREIGHT = Resource(*_KARGO, "freights", "Freight")
PROMOTIONS = Resource(*_KARGO, "promotions", "Promotion")
STAGES = Resource(*_KARGO, "stages", "Stage")
TASKS = {
    "app": ("pin-by-annotation", {}),
    "companion-app": ("pin-by-rolloutpin", {"pinFile": "app/pin.yaml"}),
}


@pytest.fixture(scope="session", autouse=True)
def _opted_in():
    outside("KARGO_BINARY")


@asynccontextmanager
async def kargo_running(sandbox):
    require_loopback_only()
    crds = documents(outside("KARGO_SOURCE") / "charts/kargo/resources/crds")
    await sandbox.apply(*(each for each in crds if "spec" in each))
    await sandbox.create_namespace("kargo")
    with reserved_port() as unused:
        environment = {
            **dict.fromkeys(("KUBECONFIG", "ARGOCD_KUBECONFIG"), str(sandbox.kubeconfig)),
            **dict.fromkeys(("HOME", "TMPDIR"), str(sandbox.folder)),
            "IS_DEFAULT_CONTROLLER": "true",
            # Or, as it starts, it looks for a cloud's metadata server.
            "GCE_METADATA_HOST": f"{LOOPBACK}:{unused}",
        }
        command = [outside("KARGO_BINARY"), "controller"]
        async with Process(command, sandbox.folder / "kargo.log", environment=environment):
            yield


class Pipeline:
    """The example's Stages and Application, in a namespace and a repository of their own."""

    def __init__(self, sandbox, example, folder):
        self.sandbox, self.name, self.example = sandbox, f"kargo-{example}", example
        self.repo, self.app = Repo(folder / example), App(sandbox, self.name)
        self.url, self.promotions = self.repo.root.as_uri(), 0

    async def start(self):
        shutil.copytree(EXAMPLES / "kargo" / self.example, self.repo.root / "app")
        self.repo.git("init", "-q", "-b", "main")
        self.repo.git("config", "receive.denyCurrentBranch", "updateInstead")
        self.repo.commit({})
        await self.sandbox.create_namespace(self.name)
        (application,) = documents(EXAMPLES / "kargo" / "application.yaml")
        metadata, spec = application["metadata"], application["spec"]
        metadata["name"] = spec["destination"]["namespace"] = self.name
        metadata["annotations"] = {
            key: value.replace("web-release", self.name)
            for key, value in metadata["annotations"].items()
        }
        spec["source"]["repoURL"] = self.url
        stages = [
            each | {"metadata": {"name": each["metadata"]["name"]}} for each in kargo.stages()
        ]
        # With no Warehouse, nothing asks a registry.
        await self.app.apply(application | {"operation": {"sync": {}}}, *stages)
        await eventually(lambda: self.app.client.list(ROLLOUTS, self.name), what="the first sync")
        await self.app.reaches(phase="Healthy")

    def after_each_push(self, edit):
        """Someone else's commit lands before Kargo has asked for the sync."""
        hook = ".git/hooks/post-receive"
        commit = (
            "git add -A; git -c user.name=other -c user.email=other@example.com commit -qm Other"
        )
        self.repo.write({hook: f"#!/bin/sh\ncd ..; unset GIT_DIR; {edit}; {commit}\n"})
        (self.repo.root / hook).chmod(0o755)

    async def add_freight(self, tag):
        freight = {
            "apiVersion": "/".join(_KARGO),
            "kind": "Freight",
            "metadata": {"name": tag},
            "origin": {"kind": "Warehouse", "name": "web"},
            "images": [{"repoURL": "web", "tag": tag}],
        }
        await self.sandbox.client.create(FREIGHT, self.name, freight)

    async def promote(self, stage, tag):
        """The Promotion's last status."""
        self.promotions += 1
        client, stage_name = self.sandbox.client, stage["metadata"]["name"]
        name, stored = (
            f"{stage_name}.{self.promotions}",
            await client.get(STAGES, self.name, stage_name),
        )
        # Kargo's webhook, which is not run, would set the owner and fill in the task's steps.
        owner = {key: stored[key] for key in ("apiVersion", "kind")}
        owner |= {"name": stage_name, "uid": stored["metadata"]["uid"], "controller": True}
        promotion = {
            "apiVersion": "/".join(_KARGO),
            "kind": "Promotion",
            "metadata": {"name": name, "ownerReferences": [owner]},
            "spec": {"stage": stage_name, "freight": tag, "steps": self._steps(stage, tag)},
        }
        await client.create(PROMOTIONS, self.name, promotion)
        ended = await eventually(
            lambda: client.get(PROMOTIONS, self.name, name),
            lambda found: found["status"]["phase"] not in ("Pending", "Running"),
            timeout=120,
            interval=0.2,
        )
        return ended["status"]

    async def has_verified(self, stage, tag):
        await eventually(
            lambda: self.sandbox.client.get(FREIGHT, self.name, tag),
            lambda found: stage["metadata"]["name"] in found["status"]["verifiedIn"],
        )

    def _steps(self, stage, tag):
        name, more = TASKS[self.example]
        (task,) = documents(MANIFESTS / "kargo" / f"{name}.yaml")
        (call,) = stage["spec"]["promotionTemplate"]["spec"]["steps"]
        values = {each["name"]: each.get("value") for each in task["spec"]["vars"] + call["vars"]}
        values |= more | {"repoURL": self.url, "app": self.name, "image": f"web:{tag}"}
        variables = [{"name": key, "value": value} for key, value in values.items()]
        return [
            step | {"as": f"task-1::{step.get('as', f'step-{number}')}", "vars": variables}
            for number, step in enumerate(task["spec"]["steps"], 1)
        ]


async def test_other_commits_stop_a_promotion_only_if_they_replace_it(sandbox, steppin, repo):
    async def story(example):
        pipeline = Pipeline(sandbox, example, repo.root.parent)
        await pipeline.start()
        pipeline.after_each_push("echo more >> notes.txt")
        await pipeline.add_freight("1.3.0")
        for stage, new_pods in zip(kargo.stages(), (1, 5, 10), strict=True):
            status = await pipeline.promote(stage, "1.3.0")
            assert status["phase"] == "Succeeded", status
            assert (await pipeline.app.pods())["1.3.0"] == new_pods
            assert status["state"]["task-1"]["commit"] == pipeline.repo.git("rev-parse", "HEAD~1")
            await pipeline.has_verified(stage, "1.3.0")

        pipeline.after_each_push("sed -i s/1.4.0/1.5.0/ app/*.yaml")
        await pipeline.add_freight("1.4.0")
        status = await pipeline.promote(kargo.stages()[0], "1.4.0")
        assert status["phase"] == "Failed", status
        assert "A later commit has replaced web:1.4.0 at 10%" in status["message"]

    async with argocd.running(sandbox), kargo_running(sandbox):
        await together(*map(story, TASKS))
