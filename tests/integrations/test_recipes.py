"""The examples that need no GitOps tool, run on the sandbox."""

import asyncio
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from steppin.cluster.resources import ROLLOUT_PINS
from steppin.core.argo.template_id import template_id
from steppin.kube.events import reference
from steppin.kube.resources import EVENTS
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.waiting import eventually
from tests.support.app import App
from tests.support.commands import steppin_in_thread
from tests.support.files import EXAMPLES, documents, run
from tests.support.judge import UNLIMITED
from tests.support.manifests import canary

WORKFLOW = EXAMPLES / "ci" / "deploy.yaml"


class Checkout:
    """A copy of an example's manifests, and the namespace that they go to."""

    def __init__(self, sandbox, namespace, example, tmp_path):
        self.sandbox, self.namespace = sandbox, namespace
        self.folder = shutil.copytree(EXAMPLES / example, tmp_path / "app")

    def edit(self, old, new):
        path = self.folder / "rollout.yaml"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    async def report(self):
        status = (await self.sandbox.client.find(ROLLOUT_PINS, self.namespace, "web") or {})[
            "status"
        ]
        return status["images"][0], status["conditions"][-1]["reason"], status.get("traffic")

    async def sync_until(self, *report):
        await self.sandbox.apply(*documents(self.folder), namespace=self.namespace)
        await eventually(self.report, report.__eq__, what=str(report))


@pytest.fixture
def checkout(sandbox, steppin, namespace, tmp_path):
    return lambda example: Checkout(sandbox, namespace, example, tmp_path)


def test_the_workflow_is_well_formed():
    assert run("actionlint", WORKFLOW) == ""


async def test_the_ci_job_ends_at_the_pin_and_fails_on_an_abort(checkout, sandbox, namespace):
    repo = checkout("ci/app")
    (workflow,) = documents(WORKFLOW)
    environment = os.environ | {
        "NAMESPACE": namespace,
        "KUBECONFIG": str(sandbox.kubeconfig),
        "KUBECACHEDIR": str(sandbox.folder / "kubectl"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }

    async def job():
        script = workflow["jobs"]["deploy"]["steps"][-1]["run"]
        shell = await asyncio.create_subprocess_exec(
            "bash", "-ec", script, cwd=repo.folder.parent, env=environment
        )
        return await shell.wait()

    async def step():
        status = (await sandbox.client.get(ROLLOUTS, namespace, "web"))["status"]
        return status["currentStepIndex"]

    assert await job() == 0
    repo.edit("web:1.2.0", "web:1.3.0")
    assert await job() == 0
    assert await step() == 0
    repo.edit("10%", "50%")
    assert await job() == 0
    assert await step() == 1
    abort = {"status": {"abort": True}}
    await sandbox.client.patch(ROLLOUTS, namespace, "web", abort, subresource="status")
    assert await job() == 3


async def test_a_standing_pin_stops_each_image_of_a_bot(checkout):
    repo = checkout("image-bot/standing-pin")
    await repo.sync_until("web:1.2.0", "FirstDeploy", "100%")
    for old, new in (("web:1.2.0", "web:1.3.0"), ("web:1.3.0", "web:1.4.0")):
        repo.edit(old, new)
        await repo.sync_until(new, "Held", "10%")


async def test_a_bots_image_goes_further_only_when_it_is_promoted(checkout):
    repo = checkout("image-bot/approval")
    await repo.sync_until("web:1.2.0", "FirstDeploy", "100%")
    repo.edit("image: web:1.2.0", "image: web:1.3.0")
    await repo.sync_until("web:1.3.0", "Held", "10%")
    (rollout,) = documents(repo.folder)
    # The cluster now edits the template, so only it knows the id.
    edit = {"spec": {"template": {"metadata": {"labels": {"injected": "true"}}}}}
    await repo.sandbox.client.patch(ROLLOUTS, repo.namespace, "web", edit)
    cluster = "--live", "--kubeconfig", repo.sandbox.kubeconfig, "-n", repo.namespace
    promoted = await steppin_in_thread("promote", repo.folder, *cluster)
    assert "Approved: 50% web:1.3.0 template=t1-" in promoted.stdout
    assert template_id(rollout["spec"]["template"]) not in promoted.stdout
    await repo.sync_until("web:1.3.0", "Held", "50%")
    repo.edit("image: web:1.3.0", "image: web:1.4.0")
    refused = await steppin_in_thread("promote", repo.folder, *cluster, code=1)
    assert "the cluster runs web:1.3.0, and Git has web:1.4.0" in refused.output


async def test_one_message_for_each_hold_stall_and_override(sandbox, steppin, tmp_path):
    sent = tmp_path / "sent"
    sent.touch()
    notifier = await asyncio.create_subprocess_exec(
        *(EXAMPLES / "notifications" / "notify.sh", "tee", "-a", sent),
        env=os.environ | {"KUBECONFIG": str(sandbox.kubeconfig), "KUBECACHEDIR": str(tmp_path)},
        stdout=asyncio.subprocess.DEVNULL,
        start_new_session=True,
    )

    def reasons(app):
        words = (json.loads(line)["text"].split() for line in sent.read_text().splitlines())
        return [each[1].rstrip(":") for each in words if each[0] == f"{app.namespace}/web"]

    async def listens(app):
        about = reference(ROLLOUTS, app.namespace, "web", "")
        event = {"metadata": {"generateName": "test-"}, "involvedObject": about, "reason": "Test"}
        event |= {"type": "Warning", "message": '"a" \\ é', "source": {"component": "steppin"}}
        await app.client.create(EVENTS, app.namespace, event)
        return reasons(app)

    try:
        async with App.judged(sandbox, canary(20, 60)) as app:
            await eventually(lambda: listens(app), interval=0.5)
            await app.deploy("20%")
            for pin in ("20%", "60%"):
                await app.commit("green", pin)
                await app.holds()
            app.replicas = 10
            await app.commit("green", "60%")
            await app.holds(pods={"green": 6, "blue": 4})
            await app.commit("green", "60%", suspend="true", limit=UNLIMITED)
            await app.serves_only("green", reason="Suspended")
            await app.client.request("DELETE", EVENTS.path(app.namespace))
            await app.commit("green", "60%")
            await eventually(lambda: "PinOverridden" in reasons(app))
            told = [each for each in reasons(app) if each != "Test"]
            assert told == ["Held", "Held", "Suspended", "PinOverridden"]
    finally:
        os.killpg(notifier.pid, signal.SIGTERM)
        await notifier.wait()


async def test_for_images_counts_for_one_image(checkout):
    repo = checkout("image-bot/for-images")
    await repo.sync_until("web:1.2.0", "Finished", "100%")
    repo.edit("image: web:1.2.0", "image: web:1.3.0")
    await repo.sync_until("web:1.3.0", "ImagesNotApproved", "0%")
    repo.edit("forImages: web:1.2.0", "forImages: web:1.3.0")
    await repo.sync_until("web:1.3.0", "Finished", "100%")
