"""Every example passes `steppin check`, and does in the sandbox what its pin says."""

import json
import shutil
import subprocess
import sys

from ruamel.yaml import YAML

from steppin.cluster.resources import ROLLOUT_PINS
from steppin.sandbox.waiting import eventually
from tests.support.files import EXAMPLES, MANIFESTS, ROOT
from tests.support.pace import together

SERVED_KINDS = {
    "Rollout",
    "RolloutPin",
    "Service",
    "Deployment",
    "VirtualService",
    "DestinationRule",
}


def manifests_in(folder):
    if (folder / "Chart.yaml").exists():
        text = subprocess.check_output(["helm", "template", "web", folder], text=True)
    else:
        text = "\n---\n".join(path.read_text() for path in sorted(folder.glob("*.yaml")))
    documents = YAML(typ="safe").load_all(text)
    return [each for each in documents if each and each.get("kind") in SERVED_KINDS]


def folders_with_a_rollout():
    files = (p for p in EXAMPLES.rglob("*.yaml") if "\nkind: Rollout\n" in p.read_text())
    return sorted({p.parent.parent if p.parent.name == "templates" else p.parent for p in files})


def test_check_finds_nothing_but_that_the_deployers_name_another_repository(tmp_path):
    for folder in (EXAMPLES, MANIFESTS / "flux"):
        shutil.copytree(folder, tmp_path / folder.relative_to(ROOT))
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    command = [sys.executable, "-m", "steppin", "check", "--output=json", "."]
    report = json.loads(subprocess.check_output(command, cwd=tmp_path / "examples"))
    others = [(e["code"], e["file"]) for e in report["findings"] if e["code"] != "not-read"]
    # With no Application of its own, nothing shows that steppin can end its sync.
    assert others == [("blocks-sync", "argocd/post-sync/smoke-test.yaml")]
    assert report["rollouts"] >= len(folders_with_a_rollout())


async def test_each_example_releases_to_its_pin(sandbox, steppin):
    async def release(folder):
        namespace = "example-" + "-".join(folder.relative_to(EXAMPLES).parts)
        await sandbox.create_namespace(namespace)
        manifests = manifests_in(folder)
        for each in manifests:
            each["metadata"].pop("namespace", None)
        (rollout,) = (each for each in manifests if each["kind"] == "Rollout")
        (holder,) = (each for each in manifests if "template" in each.get("spec", {}))
        container = holder["spec"]["template"]["spec"]["containers"][0]

        async def reason_with(image):
            container["image"] = image
            await sandbox.apply(*manifests, namespace=namespace)
            pin = await eventually(
                lambda: sandbox.client.find(ROLLOUT_PINS, namespace, rollout["metadata"]["name"]),
                lambda pin: (
                    pin
                    and pin["status"]["images"][0] == image
                    and pin["status"]["conditions"][-1]["status"] == "True"
                ),
                what=namespace,
            )
            return pin["status"]["conditions"][-1]["reason"], pin["status"]["pin"]

        image = container["image"]
        await reason_with("web:earlier")
        reason, pin = await reason_with(image)
        assert reason == ("Finished" if pin in ("end", "now") else "Held"), folder

    # The tutorial's starts with no pin, and has a test of its own.
    folders = [each for each in folders_with_a_rollout() if each.name != "tutorial"]
    assert len(folders) > 10
    await together(*map(release, folders))
