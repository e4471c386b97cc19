"""A whole private cluster: control plane, CRDs, pretend pods, Argo and, on request, steppin."""

import itertools
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Self

from steppin.core.pin.crd import rollout_pin_crd
from steppin.kube.client import Client, connect
from steppin.kube.resources import CRDS, REPLICA_SETS, Json
from steppin.sandbox import crds, kinds
from steppin.sandbox.control_plane import ControlPlane
from steppin.sandbox.pods import UNAVAILABLE_PODS
from steppin.sandbox.ports import LOOPBACK, reserved_port
from steppin.sandbox.process import Process
from steppin.sandbox.readiness import answers_ok, take_signal_file
from steppin.sandbox.real_argo import NAMESPACE, RealArgo, plugin_settings, require_loopback_only
from steppin.sandbox.standin import faults
from steppin.sandbox.waiting import eventually


class Steppin(Process):
    """`steppin run`, ready once its webhooks are live. A restart uses the same ports."""

    def __init__(
        self, command: Sequence[str | Path], log: Path, webhook_port: int, probe_port: int
    ) -> None:
        self.webhook_url = f"https://{LOOPBACK}:{webhook_port}"
        self.probe_url = f"http://{LOOPBACK}:{probe_port}"
        super().__init__(
            [*command, "--webhook-url", self.webhook_url, "--probe-port", str(probe_port)],
            log,
            is_ready=lambda: answers_ok(f"{self.probe_url}/readyz"),
        )


class Sandbox:
    """Use `async with Sandbox.start() as sandbox`. Every process's log is in `folder`."""

    def __init__(
        self,
        control_plane: ControlPlane,
        client: Client,
        stack: AsyncExitStack,
        argo: Process,
        real_argo: bool,
    ) -> None:
        self.control_plane = control_plane
        self.kubeconfig = control_plane.kubeconfig
        self.folder = control_plane.folder
        self.client = client
        self.argo = argo
        self.real_argo = real_argo
        self.pods = own_process("steppin.sandbox.pods", control_plane.pods_kubeconfig)
        self._stack = stack
        self._steppin_numbers = itertools.count(1)

    @classmethod
    @asynccontextmanager
    async def start(
        cls,
        *,
        argo: bool = True,
        argo_flags: Sequence[str] = (),
        argo_plugins: Mapping[str, Path] | None = None,
        control_plane: ControlPlane | None = None,
        pretend_pods: bool = True,
    ) -> AsyncIterator[Self]:
        """Starts everything but steppin, on a new control plane unless it is given one.

        With `argo=False`, Argo's CRDs are installed but nothing acts on them. `argo_flags` go to
        the real controller only, as do `argo_plugins`, which are routers by name. With
        `pretend_pods=False`, ReplicaSets are left to the caller.
        """
        real = RealArgo.from_environment()
        if real and argo:
            require_loopback_only()
        argo_crds = real.crds() if real else crds.argo_crds()
        async with AsyncExitStack() as stack:
            plane = control_plane or await stack.enter_async_context(ControlPlane.start())
            client = await stack.enter_async_context(
                connect(plane.kubeconfig, field_manager="person")
            )
            argo_process = (
                _RealArgoProcess(real, plane, argo_flags, stack)
                if real
                else own_process("steppin.sandbox.standin", plane.argo_kubeconfig)
            )
            stack.push_async_callback(argo_process.kill)
            sandbox = cls(plane, client, stack, argo_process, real is not None)
            routers = (*crds.istio_crds(), crds.traefik_service_crd())
            await sandbox.apply(*argo_crds, *routers, rollout_pin_crd())
            if real and argo_plugins:
                await sandbox.create_namespace(NAMESPACE)
                await sandbox.apply(plugin_settings(argo_plugins))
            if pretend_pods:
                await stack.enter_async_context(sandbox.pods)
            if argo:
                await argo_process.start()
            yield sandbox

    async def start_steppin(
        self,
        *flags: str,
        command: Sequence[str | Path] | None = None,
        kubeconfig: Path | None = None,
    ) -> Steppin:
        """Runs `COMMAND run FLAGS` until the sandbox ends, and waits for it to be ready."""
        command = command or [sys.executable, "-m", "steppin"]
        kubeconfig = kubeconfig or self.control_plane.steppin_kubeconfig
        steppin = Steppin(
            [*command, "run", "--kubeconfig", kubeconfig, *flags],
            self.folder / f"steppin-{next(self._steppin_numbers)}.log",
            webhook_port=self._stack.enter_context(reserved_port()),
            probe_port=self._stack.enter_context(reserved_port()),
        )
        return await self._stack.enter_async_context(steppin)

    async def create_namespace(self, name: str) -> None:
        await self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})

    async def apply(self, *manifests: Json, namespace: str = "default") -> list[Json]:
        """Applies in order, server-side as a GitOps tool would, and returns what was stored.

        A field that an earlier call set and this one omits is removed. `namespace` is for
        manifests that name none. CRDs are usable on return.
        """
        stored = [await self._apply(manifest, namespace) for manifest in manifests]
        for manifest in manifests:
            if manifest["kind"] == CRDS.kind:
                await self._wait_until_established(manifest["metadata"]["name"])
        return stored

    async def make_pods_unavailable(self, namespace: str, replica_set: str, count: int = 1) -> None:
        await self._annotate_unavailable(namespace, replica_set, str(count))

    async def make_pods_available(self, namespace: str, replica_set: str) -> None:
        await self._annotate_unavailable(namespace, replica_set, None)

    async def miss_next_event(self, namespace: str, rollout: str) -> None:
        """The stand-in overlooks the next change to a Rollout at rest, until another follows."""
        present = await self.client.get(kinds.ROLLOUTS, namespace, rollout)
        await faults.request(self.folder, faults.MISS_EVENT, present)

    async def send_stale_write(self, earlier_rollout: Json) -> None:
        """The stand-in runs one pass as if its cache still held this version of a Rollout."""
        await faults.request(self.folder, faults.STALE_PASS, earlier_rollout)

    async def _annotate_unavailable(self, namespace: str, name: str, count: str | None) -> None:
        patch = {"metadata": {"annotations": {UNAVAILABLE_PODS: count}}}
        await self.client.patch(REPLICA_SETS, namespace, name, patch)

    async def _apply(self, manifest: Json, default_namespace: str) -> Json:
        resource = kinds.resource_of(manifest)
        metadata = manifest["metadata"]
        namespace = metadata.get("namespace", default_namespace) if resource.namespaced else None
        return await self.client.apply(resource, namespace, manifest)

    async def _wait_until_established(self, name: str) -> None:
        await eventually(
            lambda: self.client.get(CRDS, None, name),
            lambda crd: any(
                condition["type"] == "Established" and condition["status"] == "True"
                for condition in crd["status"]["conditions"] or ()
            ),
            what=f"the CRD {name} to be established",
        )


def own_process(module: str, kubeconfig: Path, **environment: str) -> Process:
    """Runs a module that calls `daemon.main`."""
    ready = kubeconfig.with_name(f"{module.rpartition('.')[2]}.ready")
    return Process(
        [sys.executable, "-m", module, kubeconfig, ready],
        ready.with_suffix(".log"),
        is_ready=lambda: take_signal_file(ready),
        environment=environment,
    )


class _RealArgoProcess(Process):
    def __init__(
        self, real: RealArgo, plane: ControlPlane, flags: Sequence[str], stack: AsyncExitStack
    ) -> None:
        metrics_port, health_port = (stack.enter_context(reserved_port()) for _ in range(2))
        super().__init__(
            [*real.command(plane.argo_kubeconfig, metrics_port, health_port), *flags],
            plane.folder / "argo.log",
            is_ready=lambda: answers_ok(f"http://{LOOPBACK}:{health_port}/healthz"),
            # A plugin finds the cluster by itself. Its copy and its socket stay in the sandbox.
            environment={
                "POD_NAMESPACE": NAMESPACE,
                "KUBECONFIG": str(plane.argo_kubeconfig),
                "TMPDIR": str(plane.folder),
            },
            folder=plane.folder,
        )

    async def start(self) -> None:
        require_loopback_only()
        await super().start()
