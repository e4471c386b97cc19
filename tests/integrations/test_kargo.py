"""Kargo is not run here. test_foreign_schemas.py checks the same files against its schemas."""

import shutil

import pytest

from steppin.core.argo.rollout import Rollout
from steppin.core.pin.ceiling import chosen_pin
from steppin.core.pin.intent import intent_of
from steppin.core.pin.limit import END, Limit
from steppin.core.pin.resolve import resolve
from steppin.core.pin.rolloutpin import PinSpec
from tests.integrations.support import kargo
from tests.support.commands import steppin
from tests.support.files import EXAMPLES, documents

FOLDER = EXAMPLES / "kargo"
TASKS = {
    "app": {},
    "companion-app": {"task": "pin-by-rolloutpin", "pinFile": "app/pin.yaml"},
}


@pytest.mark.parametrize("app", TASKS)
def test_each_stage_commits_its_image_and_pin(app, tmp_path):
    checkout = shutil.copytree(FOLDER / app, tmp_path / "repo" / "app")
    limits = []
    for stage in kargo.stages():
        for step in kargo.steps_of(stage, "1.3.0", **TASKS[app]):
            if step["uses"] == "yaml-update":
                kargo.update_yaml(tmp_path, step["config"])
        edited = {each["kind"]: each for each in documents(checkout)}
        rollout = Rollout.model_validate(edited["Rollout"])
        companion = edited.get("RolloutPin")
        pin = chosen_pin(rollout, companion and PinSpec.model_validate(companion["spec"]))
        assert rollout.spec.template.images == ("web:1.3.0",)
        assert pin.for_images == (("web:1.3.0",) if companion else None)
        limits.append(resolve(rollout, pin))
    assert limits == [Limit(step=0), Limit(step=1), END]


@pytest.mark.parametrize("app", TASKS)
def test_the_wait_begins_only_once_the_pushed_commit_is_synced(app):
    steps = kargo.steps_of(kargo.stages()[0], "1.3.0", **TASKS[app])
    sync, wait = (step for step in steps if step["uses"].startswith("argocd-"))
    assert (sync["uses"], wait["uses"]) == ("argocd-update", "argocd-wait")
    assert sync["config"]["apps"][0]["sources"][0]["desiredRevision"] == kargo.COMMIT
    assert set(wait["config"]["apps"][0]["waitFor"]) == {"operation", "sync", "suspended", "health"}


def test_every_stage_may_sync_the_application():
    (application,) = documents(FOLDER / "application.yaml")
    allowed = application["metadata"]["annotations"]["kargo.akuity.io/authorized-stage"]
    names = ["{namespace}:{name}".format(**stage["metadata"]) for stage in kargo.stages()]
    assert allowed.split(",") == names


APPROVING = {
    "app": {"pinField": "approved", "pin": '50% web:${{ imageFrom("web").Tag }}'},
    "companion-app": {"pinField": "approved.pin", "imagesField": "approved.images", "pin": "50%"},
}


@pytest.mark.parametrize("app", TASKS)
def test_a_stage_can_write_an_approval_and_leave_the_pin(app, repo):
    checkout = shutil.copytree(FOLDER / app, repo.root / "app")
    repo.write({"steppin.yaml": "bind: images\n"})
    for arguments in (["unset"], ["set", "10%"], ["promote", "end"]):
        steppin(arguments[0], "app", *arguments[1:])
    for step in kargo.steps_of(kargo.stages()[1], "1.3.0", **TASKS[app], **APPROVING[app]):
        if step["uses"] == "yaml-update":
            kargo.update_yaml(repo.root.parent, step["config"])
    edited = {each["kind"]: each for each in documents(checkout)}
    rollout, companion = Rollout.model_validate(edited["Rollout"]), edited.get("RolloutPin")
    intent = intent_of(
        rollout, companion and PinSpec.model_validate(companion["spec"]), ["web:1.3.0"]
    )
    assert (intent.written.label, intent.pin.label) == ("10%", "50%")
