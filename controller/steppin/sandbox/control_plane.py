"""A private etcd and kube-apiserver on loopback.

No kubelet, scheduler or controller manager runs. So no pod starts and nothing is
garbage-collected: a deleted owner leaves its dependents, and a deleted namespace stays. `live`
adds pods and garbage collection.
"""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from steppin.kube.client import connect
from steppin.kube.resources import SERVICE_ACCOUNTS
from steppin.sandbox import binaries
from steppin.sandbox.ports import LOOPBACK, reserved_port
from steppin.sandbox.process import Process, private_folder
from steppin.sandbox.readiness import answers_ok

ADMIN = "admin"
ARGO = "system:serviceaccount:argo-rollouts:argo-rollouts"
STEPPIN = "system:serviceaccount:steppin:steppin"
PODS = "system:serviceaccount:kube-system:replicaset-controller"

_TOKEN_SECONDS = 24 * 60 * 60


class ControlPlane:
    """Use `async with ControlPlane.start() as control_plane`.

    `kubeconfig` is a person's. The other three tell the controllers apart. All have full rights.
    """

    def __init__(self, folder: Path, programs: Path, ports: tuple[int, int, int]) -> None:
        api_port, etcd_port, peer_port = ports
        self.folder = folder
        self.url = f"https://{LOOPBACK}:{api_port}"
        self._authority = folder / "certificates" / "apiserver.crt"

        tokens = {user: secrets.token_hex() for user in (ADMIN, ARGO, STEPPIN, PODS)}
        (folder / "tokens.csv").write_text(
            "".join(f"{token},{user},{user},system:masters\n" for user, token in tokens.items())
        )
        (folder / "service-accounts.key").write_bytes(_signing_key())
        self.kubeconfig = self._write_kubeconfig("admin", tokens[ADMIN])
        self.argo_kubeconfig = self._write_kubeconfig("argo", tokens[ARGO])
        self.steppin_kubeconfig = self._write_kubeconfig("steppin", tokens[STEPPIN])
        self.pods_kubeconfig = self._write_kubeconfig("pods", tokens[PODS])

        etcd_url = f"http://{LOOPBACK}:{etcd_port}"
        self.etcd = Process(
            [programs / "etcd", *_etcd_flags(folder, etcd_url, f"http://{LOOPBACK}:{peer_port}")],
            folder / "etcd.log",
            is_ready=lambda: answers_ok(f"{etcd_url}/health"),
        )
        self.api_server = Process(
            [programs / "kube-apiserver", *_api_server_flags(folder, etcd_url, api_port)],
            folder / "kube-apiserver.log",
            is_ready=lambda: answers_ok(f"{self.url}/readyz", authority=self._authority),
        )

    @classmethod
    @asynccontextmanager
    async def start(cls) -> AsyncIterator[Self]:
        programs = await asyncio.to_thread(binaries.control_plane_folder)
        async with AsyncExitStack() as stack:
            folder = stack.enter_context(private_folder())
            api, etcd, peer = (stack.enter_context(reserved_port()) for _ in range(3))
            control_plane = cls(folder, programs, (api, etcd, peer))
            await stack.enter_async_context(control_plane.etcd)
            await stack.enter_async_context(control_plane.api_server)
            yield control_plane

    async def restart_api_server(self) -> None:
        """Cuts every connection. The data, the address and the credentials stay."""
        await self.api_server.restart()

    async def kubeconfig_for(self, namespace: str, service_account: str) -> Path:
        """Credentials of an existing ServiceAccount, with only the rights that RBAC gives it."""
        async with connect(self.kubeconfig) as client:
            answer = await client.request(
                "POST",
                SERVICE_ACCOUNTS.path(namespace, service_account, "token"),
                body={"spec": {"expirationSeconds": _TOKEN_SECONDS}},
            )
        name = f"{namespace}.{service_account}"
        return self._write_kubeconfig(name, answer["status"]["token"], namespace)

    def _write_kubeconfig(self, user: str, token: str, namespace: str = "default") -> Path:
        cluster = {"server": self.url, "certificate-authority": str(self._authority)}
        context = {"cluster": "sandbox", "user": user, "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": context}],
            "current-context": "sandbox",
        }
        path = self.folder / f"{user}.kubeconfig"
        path.touch(mode=0o600)
        path.write_text(json.dumps(config, indent=2))
        return path


def _signing_key() -> bytes:
    return ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )


def _etcd_flags(folder: Path, url: str, peer_url: str) -> list[str]:
    return [
        f"--data-dir={folder / 'etcd'}",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        f"--listen-peer-urls={peer_url}",
        f"--initial-advertise-peer-urls={peer_url}",
        f"--initial-cluster=default={peer_url}",
        "--unsafe-no-fsync",
        # A lone member still waits out one election before it serves.
        "--heartbeat-interval=50",
        "--election-timeout=250",
    ]


def _api_server_flags(folder: Path, etcd_url: str, port: int) -> list[str]:
    return [
        f"--etcd-servers={etcd_url}",
        f"--bind-address={LOOPBACK}",
        f"--secure-port={port}",
        f"--cert-dir={folder / 'certificates'}",
        # The default reconciler refuses to advertise a loopback address.
        f"--advertise-address={LOOPBACK}",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--authorization-mode=RBAC",
        f"--token-auth-file={folder / 'tokens.csv'}",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={folder / 'service-accounts.key'}",
        f"--service-account-signing-key-file={folder / 'service-accounts.key'}",
        # No controller makes the default ServiceAccount that this plugin demands of a Pod.
        "--disable-admission-plugins=ServiceAccount",
        # As on OpenShift, so that the shipped roles are tested where they are asked the most.
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
    ]
