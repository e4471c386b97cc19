"""Opt-in: builds the Dockerfile with buildah, and runs the image as its pod would. Needs root."""

import json
import os
import shutil
import signal
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from steppin.cluster.gate_probe import probe_gate
from steppin.kube.config import SERVICE_ACCOUNT_FOLDER
from steppin.sandbox.cluster import Sandbox
from steppin.sandbox.ports import LOOPBACK, reserved_port
from steppin.sandbox.process import Process
from steppin.sandbox.readiness import answers_ok
from steppin.sandbox.waiting import eventually
from tests.support.app import App
from tests.support.commands import printed
from tests.support.files import EXAMPLES, ROOT, only, run
from tests.support.manifests import canary
from tests.support.yaml_text import base, chart

# Nothing is writable, not even /tmp unless it is given a volume, and the program is process 1.
_ENTER = """
root=$1 volume=$2; shift 2
mount --bind "$root" "$root"
mount -o remount,bind,ro "$root"
mount -t proc proc "$root/proc"
[ -z "$volume" ] || mount --bind "$volume" "$root/tmp"
for device in null urandom; do mount --bind "/dev/$device" "$root/dev/$device"; done
exec "$@"
"""


class Image:
    def __init__(self, name, root, config):
        self.name, self.root, self.config = name, root, config

    def command(self, *words, tmp="", **environment):
        variables = [*self.config["Env"], *(f"{k}={v}" for k, v in environment.items())]
        return [
            *("unshare", "--mount", "--pid", "--fork", "sh", "-ec", _ENTER, "enter"),
            *(self.root, tmp),
            *("env", "-i", *variables, shutil.which("chroot")),
            *(f"--userspec={self.config['User']}", self.root, *words),
        ]

    def add(self, path, text):
        inside = self.root / Path(path).relative_to("/")
        inside.parent.mkdir(parents=True, exist_ok=True)
        inside.write_text(text)


@contextmanager
def built(dockerfile, **arguments):
    context = dockerfile.parent
    name = f"localhost/steppin-test-{uuid.uuid4()}"
    flags = (f"--build-arg={key}={value}" for key, value in arguments.items())
    run("buildah", "build", "--isolation=chroot", *flags, "-t", name, "-f", dockerfile, context)
    try:
        config = json.loads(run("buildah", "inspect", "--type=image", name))["OCIv1"]["config"]
        container = run("buildah", "from", name).strip()
        try:
            image = Image(name, Path(run("buildah", "mount", container).strip()), config)
            for device in ("/dev/null", "/dev/urandom"):
                if not (image.root / device[1:]).exists():
                    image.add(device, "")
            yield image
        finally:
            run("buildah", "rm", container)
    finally:
        # buildah may have kept the container of a stage that was only copied from.
        run("buildah", "rmi", "--force", name)


@pytest.fixture(scope="module")
def image():
    if not (base := os.environ.get("IMAGE_BASE")):
        pytest.skip("IMAGE_BASE is not set")
    with built(ROOT / "Dockerfile", BASE=base) as made:
        yield made


def test_it_has_a_user_that_can_write_nothing_and_all_the_bytecode_that_a_start_needs(image):
    probe = """
import json, os, sys
import steppin.cli.commands.run, steppin.runtime.manager
cached = (getattr(each, "__cached__", None) for each in list(sys.modules.values()))
print(json.dumps({
    "user": os.getuid(),
    "writable": [each for each in ("/", "/tmp", sys.prefix) if os.access(each, os.W_OK)],
    "uncompiled": [each for each in cached if each and not os.path.exists(each)],
}))
"""
    found = json.loads(run(*image.command("python", "-c", probe)))
    assert found == {"user": 65532, "writable": [], "uncompiled": []}


async def test_its_pod_holds_and_promotes_a_release_and_ends_on_sigterm(image):
    async with Sandbox.start() as sandbox:
        with reserved_port() as webhook_port, reserved_port() as probe_port:
            arguments = await install(sandbox, image, f"https://{LOOPBACK}:{webhook_port}")
            arguments += [f"--bind-address={LOOPBACK}", f"--cert-host={LOOPBACK}"]
            arguments += [f"--webhook-port={webhook_port}", f"--probe-port={probe_port}"]
            command = image.command(
                *image.config["Entrypoint"],
                *arguments,
                KUBERNETES_SERVICE_HOST=LOOPBACK,
                KUBERNETES_SERVICE_PORT=sandbox.control_plane.url.rpartition(":")[2],
            )
            ready = f"http://{LOOPBACK}:{probe_port}/readyz"
            log = sandbox.folder / "pod.log"
            async with Process(command, log, is_ready=lambda: answers_ok(ready)) as pod:
                await release(sandbox)
                (first,) = Path(f"/proc/{pod.pid}/task/{pod.pid}/children").read_text().split()
                os.kill(int(first), signal.SIGTERM)
                await eventually(lambda: not pod.running, what="the pod to end")
                assert await pod.stop() == 0, pod.log_tail()
            levels = {json.loads(line)["level"] for line in log.read_text().splitlines()}
            assert "error" not in levels, log.read_text()


def test_the_image_with_git_clones_and_renders(image, repo, tmp_path):
    """The tests' own helm and kustomize take the place of those in Argo CD's image."""
    renderers = tmp_path / "renderers"
    renderers.mkdir()
    for program in ("helm", "kustomize"):
        shutil.copy(shutil.which(program), renderers)
    (renderers / "Dockerfile").write_text("FROM scratch\nCOPY helm kustomize /usr/local/bin/\n")
    repo.commit(base(pin="20%") | chart())
    tmp_path.chmod(0o1777)
    script = "git clone -q /tmp/repo /tmp/clone; cd /tmp/clone; steppin list -o json base chart"

    with (
        built(renderers / "Dockerfile") as source,
        built(EXAMPLES / "propose/Dockerfile", STEPPIN=image.name, RENDERERS=source.name) as job,
    ):
        listed = json.loads(run(*job.command("sh", "-ec", script, tmp=tmp_path)))
    assert not job.config.get("Entrypoint")
    assert (len(listed["items"]), listed["unreadable"]) == (2, [])


async def install(sandbox, image, webhook_url):
    """The shipped install, and what a kubelet would mount. Returns the pod's arguments."""
    manifests = printed()
    for webhook in (hook for each in manifests for hook in each.get("webhooks", ())):
        webhook["clientConfig"] = {"url": webhook_url + webhook["clientConfig"]["service"]["path"]}
    await sandbox.apply(*manifests)
    deployment = only(manifests, "Deployment")
    namespace, pod = deployment["metadata"]["namespace"], deployment["spec"]["template"]["spec"]
    path = await sandbox.control_plane.kubeconfig_for(namespace, pod["serviceAccountName"])
    kubeconfig = json.loads(path.read_text())
    mounted = {
        "token": kubeconfig["users"][0]["user"]["token"],
        "ca.crt": Path(kubeconfig["clusters"][0]["cluster"]["certificate-authority"]).read_text(),
        "namespace": namespace,
    }
    # /var/run is an absolute link, which from out here would lead out of the image.
    folder = Path("/run", *SERVICE_ACCOUNT_FOLDER.parts[3:])
    for name, text in mounted.items():
        image.add(folder / name, text)
    return pod["containers"][0]["args"]


async def release(sandbox):
    async with App.judged(sandbox, canary(20, 40, 60)) as app:
        await app.deploy("20%")
        await eventually(
            lambda: probe_gate(sandbox.client, (app.namespace, "web")),
            lambda problem: problem is None,
        )
        for pin, index in (("20%", 0), ("40%", 1)):
            await app.commit("green", pin)
            await app.holds(index=index)
        await app.commit("green", "end")
        await app.serves_only("green", reason="Finished")
