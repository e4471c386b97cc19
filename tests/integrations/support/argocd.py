"""A real Argo CD on the sandbox: Redis, the repo server and the application controller."""

import asyncio
import os
import shutil
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from steppin.sandbox.ports import LOOPBACK, reserved_port
from steppin.sandbox.process import Process
from steppin.sandbox.readiness import answers_ok
from steppin.sandbox.real_argo import require_loopback_only
from tests.support.files import MANIFESTS, documents, outside
from tests.support.manifests import manifest

NAMESPACE = "argocd"
_SETS = "applicationset-controller"
_HEALTHY = "return {status = 'Healthy'}"
_PART_OF = {"app.kubernetes.io/part-of": "argocd"}


def config_map(stock_health=False):
    """Argo CD's default settings, with the shipped health checks or without."""
    (stock,) = documents(outside("ARGOCD_SOURCE") / "manifests/base/config/argocd-cm.yaml")
    (ours,) = documents(MANIFESTS / "argocd" / "argocd-cm.yaml")
    return stock if stock_health else stock | {"data": stock["data"] | ours["data"]}


@asynccontextmanager
async def running(sandbox, *, application_sets=False, stock_health=False):
    binary, redis_server = outside("ARGOCD_BINARY"), outside("REDIS_BINARY")
    require_loopback_only()  # The controller's metrics listen on every interface.
    await _install(sandbox, stock_health)
    folder = sandbox.folder / "argocd"
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    # The repo server runs this for each commit. Argo CD's image has it on the PATH.
    helper = shutil.copy(outside("ARGOCD_SOURCE") / "hack/git-verify-wrapper.sh", folder / "bin")
    Path(helper).chmod(0o755)

    def component(name, flags, is_ready):
        environment = {
            "ARGOCD_BINARY_NAME": f"argocd-{name}",
            "ARGOCD_FAKE_IN_CLUSTER": "true",
            "KUBECONFIG": str(sandbox.kubeconfig),
            "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "ARGOCD_GPG_ENABLED": "false",
            # Each of these has a default outside the sandbox's folder.
            "ARGOCD_ASK_PASS_SOCK": str(folder / "bin" / "askpass.sock"),
            **dict.fromkeys(_FOLDER_VARIABLES, str(folder)),
        }
        command = [binary, *[f"--redis={LOOPBACK}:{redis}"] * (name != _SETS), *flags]
        return Process(command, folder / f"{name}.log", is_ready=is_ready, environment=environment)

    async with AsyncExitStack() as stack:
        redis, repo, repo_metrics, metrics = (
            stack.enter_context(reserved_port()) for _ in range(4)
        )
        redis_flags = ["--bind", LOOPBACK, "--port", str(redis), "--save", "", "--dir", folder]
        repo_flags = [
            *(f"--address={LOOPBACK}", f"--port={repo}", "--disable-tls"),
            *(f"--metrics-address={LOOPBACK}", f"--metrics-port={repo_metrics}"),
            *("--client-ca-path=", "--revision-cache-expiration=1s"),
        ]
        flags = [
            *(f"--namespace={NAMESPACE}", f"--metrics-port={metrics}"),
            *(f"--repo-server={LOOPBACK}:{repo}", "--repo-server-plaintext"),
            f"--commit-server={LOOPBACK}:{stack.enter_context(reserved_port())}",
            # Polling finds each commit: no test asks for a refresh or a sync.
            *("--app-resync=3", "--app-resync-jitter=0", "--persist-resource-health"),
        ]
        for process in (
            Process([redis_server, *redis_flags], folder / "redis.log", is_ready=_accepts(redis)),
            component("repo-server", repo_flags, _accepts(repo)),
            component(
                "application-controller",
                flags,
                lambda: answers_ok(f"http://{LOOPBACK}:{metrics}/healthz"),
            ),
        ):
            await stack.enter_async_context(process)
        if application_sets:
            ports = {
                e: stack.enter_context(reserved_port()) for e in ("metrics", "probe", "webhook")
            }
            flags = [f"--{name}-addr={LOOPBACK}:{port}" for name, port in ports.items()]
            flags += [f"--namespace={NAMESPACE}", f"--argocd-repo-server={LOOPBACK}:{repo}"]
            flags += ["--repo-server-plaintext"]
            await stack.enter_async_context(component(_SETS, flags, _accepts(ports["metrics"])))
        yield


_FOLDER_VARIABLES = (
    *("HOME", "TMPDIR", "ARGOCD_APP_CONF_PATH", "ARGOCD_PLUGINSOCKFILEPATH"),
    *("ARGOCD_GNUPGHOME", "ARGOCD_SSH_DATA_PATH", "ARGOCD_TLS_DATA_PATH", "ARGOCD_GPG_DATA_PATH"),
)


async def _install(sandbox, stock_health):
    crds = outside("ARGOCD_SOURCE") / "manifests" / "crds"
    await sandbox.create_namespace(NAMESPACE)
    kinds = ("application", "applicationset", "appproject")
    await sandbox.apply(*documents(*(crds / f"{each}-crd.yaml" for each in kinds)))
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "argocd-secret", "labels": _PART_OF},
        "stringData": {"server.secretkey": "sandbox"},
    }
    anywhere = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    project = manifest("argoproj.io/v1alpha1", "AppProject", "default", anywhere)
    settings = config_map(stock_health)
    # The sandbox has nothing that gives a Deployment its status.
    settings["data"]["resource.customizations.health.apps_Deployment"] = _HEALTHY
    await sandbox.apply(settings, secret, project, namespace=NAMESPACE)


def _accepts(port):
    async def accepts():
        try:
            _, writer = await asyncio.open_connection(LOOPBACK, port)
        except OSError:
            return False
        writer.close()
        await writer.wait_closed()
        return True

    return accepts
