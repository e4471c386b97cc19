"""What the tasks would edit. test_real_kargo.py has Kargo itself run them."""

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
        kargo.edit(tmp_path, kargo.steps_of(stage, "1.3.0", **TASKS[app]), "repo")
        edited = {each["kind"]: each for each in documents(checkout)}
        rollout = Rollout.model_validate(edited["Rollout"])
        companion = edited.get("RolloutPin")
        pin = chosen_pin(rollout, companion and PinSpec.model_validate(companion["spec"]))
        assert rollout.spec.template.images == ("web:1.3.0",)
        assert pin.for_images == (("web:1.3.0",) if companion else None)
        limits.append(resolve(rollout, pin))
    assert limits == [Limit(step=0), Limit(step=1), END]


@pytest.mark.parametrize("app", TASKS)
def test_the_wait_follows_a_sync_of_whatever_is_on_top_of_the_pushed_commit(app):
    steps = kargo.steps_of(kargo.stages()[0], "1.3.0", **TASKS[app])
    push = next(index for index, step in enumerate(steps) if step["uses"] == "git-push")
    sync, wait = steps[push + 1 : push + 3]
    assert (sync["uses"], wait["uses"]) == ("argocd-update", "argocd-wait")
    assert sync["config"]["apps"] == [{"name": "web", "namespace": "argocd"}]
    assert set(wait["config"]["apps"][0]["waitFor"]) == {"operation", "sync", "suspended", "health"}


@pytest.mark.parametrize("app", TASKS)
@pytest.mark.parametrize(
    ("old", "new", "replaced"),
    [("replicas: 10", "replicas: 12", False), ("1.3.0", "1.4.0", True), ("50%", "end", True)],
)
def test_the_second_edit_changes_only_a_replaced_image_or_pin(app, old, new, replaced, tmp_path):
    steps = kargo.steps_of(kargo.stages()[1], "1.3.0", **TASKS[app])
    pushed = shutil.copytree(FOLDER / app, tmp_path / "repo" / "app")
    kargo.edit(tmp_path, steps, "repo")
    head = shutil.copytree(pushed, tmp_path / "head" / "app")
    for path in head.iterdir():
        path.write_text(path.read_text().replace(old, new))
    landed = documents(head)
    assert landed != documents(pushed)
    kargo.edit(tmp_path, steps, "head")
    assert (documents(head) != landed) == replaced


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
    steps = kargo.steps_of(kargo.stages()[1], "1.3.0", **TASKS[app], **APPROVING[app])
    kargo.edit(repo.root.parent, steps, "repo")
    edited = {each["kind"]: each for each in documents(checkout)}
    rollout, companion = Rollout.model_validate(edited["Rollout"]), edited.get("RolloutPin")
    intent = intent_of(
        rollout, companion and PinSpec.model_validate(companion["spec"]), ["web:1.3.0"]
    )
    assert (intent.written.label, intent.pin.label) == ("10%", "50%")
