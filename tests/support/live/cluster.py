"""Starts a sandbox whose pods answer requests, with Traefik in front of them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Self

from steppin.sandbox import crds
from steppin.sandbox.cluster import Sandbox, own_process
from steppin.sandbox.control_plane import ControlPlane
from steppin.sandbox.ports import LOOPBACK, reserved_port
from steppin.sandbox.process import Process
from steppin.sandbox.readiness import answers_ok
from tests.support.files import ROOT
from tests.support.live import node, programs
from tests.support.live.gateway import PLUGIN_NAME, GatewayApi, gateway_objects
from tests.support.live.network import pod_network
from tests.support.live.traefik import ARGO_FLAGS, Traefik


class LiveCluster:
    """Use `async with LiveCluster.start() as live`.

    `sandbox.make_pods_unavailable` is for pretend pods. Here, `evict` one while `cordoned`.
    """

    def __init__(self, sandbox: Sandbox, traefik: Traefik) -> None:
        self.sandbox = sandbox
        self.traefik = traefik

    @classmethod
    @asynccontextmanager
    async def start(cls) -> AsyncIterator[Self]:
        """Starts everything but steppin. Refuses on a network that has more than loopback."""
        async with AsyncExitStack() as stack:
            network = stack.enter_context(pod_network())
            gateway = GatewayApi.from_environment()
            plugins = {PLUGIN_NAME: gateway.plugin} if gateway else {}
            installed = await asyncio.to_thread(programs.ensure)
            sandbox = await stack.enter_async_context(
                Sandbox.start(pretend_pods=False, argo_flags=ARGO_FLAGS, argo_plugins=plugins)
            )
            await sandbox.apply(*crds.other_traefik_crds())
            machine = {"metadata": {"name": node.NAME}, "spec": {"podCIDR": str(network)}}
            await sandbox.client.create(node.NODES, None, machine)

            plane = sandbox.control_plane
            health, web, admin = (stack.enter_context(reserved_port()) for _ in range(3))
            if gateway:
                await sandbox.apply(*gateway.crds)
                await sandbox.apply(*gateway_objects(web))
            traefik = Traefik(
                installed.traefik, plane.pods_kubeconfig, web, admin, gateway_api=bool(gateway)
            )
            for process in (
                _controller_manager(installed.controller_manager, plane, health),
                own_process(node.__name__, plane.pods_kubeconfig, PYTHONPATH=str(ROOT)),
                traefik,
            ):
                await stack.enter_async_context(process)
            yield cls(sandbox, traefik)

    @asynccontextmanager
    async def cordoned(self) -> AsyncIterator[None]:
        """New pods, in any namespace, stay Pending until the block ends."""
        await self._set_unschedulable(True)
        try:
            yield
        finally:
            await self._set_unschedulable(False)

    async def evict(self, namespace: str, pod: str) -> None:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = node.PODS.path(namespace, pod, "eviction")
        await self.sandbox.client.request("POST", path, body=eviction)

    async def _set_unschedulable(self, value: bool) -> None:
        patch = {"spec": {"unschedulable": value}}
        await self.sandbox.client.patch(node.NODES, None, node.NAME, patch)


def _controller_manager(program: Path, plane: ControlPlane, port: int) -> Process:
    certificates = plane.folder / "certificates"
    return Process(
        [
            program,
            f"--kubeconfig={plane.pods_kubeconfig}",
            "--controllers=replicaset,endpointslice,garbagecollector",
            "--leader-elect=false",
            f"--bind-address={LOOPBACK}",
            f"--secure-port={port}",
            f"--cert-dir={certificates}",
            "--kube-api-qps=1000",
            "--kube-api-burst=2000",
        ],
        plane.folder / "kube-controller-manager.log",
        is_ready=lambda: answers_ok(
            f"https://{LOOPBACK}:{port}/healthz",
            authority=certificates / "kube-controller-manager.crt",
        ),
    )
