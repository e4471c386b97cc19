"""The real Argo Rollouts controller, when the environment names one."""

import fcntl
import json
import os
import socket
import struct
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from steppin.kube.resources import Json
from steppin.sandbox.crds import crds_in
from steppin.sandbox.errors import SandboxError

NAMESPACE = "argo-rollouts"
_GET_INTERFACE_FLAGS = 0x8913  # SIOCGIFFLAGS
_UP = 0x1
_LOOPBACK = 0x8


@dataclass(frozen=True)
class RealArgo:
    binary: Path
    crd_folder: Path

    @classmethod
    def from_environment(cls) -> Self | None:
        binary, crd_folder = os.environ.get("ROLLOUTS_CONTROLLER"), os.environ.get("ROLLOUTS_CRDS")
        if not binary and not crd_folder:
            return None
        if not binary or not crd_folder:
            raise SandboxError(
                "Set both ROLLOUTS_CONTROLLER (Argo's controller binary) and ROLLOUTS_CRDS "
                "(the folder of its CRDs) to use the real Argo Rollouts, or neither."
            )
        if not Path(binary).is_file() or not os.access(binary, os.X_OK):
            raise SandboxError(f"ROLLOUTS_CONTROLLER is {binary}, which is not an executable file.")
        return cls(Path(binary).resolve(), Path(crd_folder).resolve())

    def crds(self) -> list[Json]:
        crds = crds_in(self.crd_folder)
        if not any(crd["metadata"]["name"] == "rollouts.argoproj.io" for crd in crds):
            raise SandboxError(
                f"ROLLOUTS_CRDS is {self.crd_folder}, which has no Rollout CRD. "
                "It should be manifests/crds of an Argo Rollouts checkout."
            )
        return crds

    def command(self, kubeconfig: Path, metrics_port: int, health_port: int) -> list[str]:
        return [
            str(self.binary),
            f"--kubeconfig={kubeconfig}",
            "--leader-elect=false",
            f"--metricsport={metrics_port}",  # The one spelling that 1.8 and later all take.
            f"--healthzPort={health_port}",
            "--qps=1000",
            "--burst=2000",
        ]


def plugin_settings(routers: Mapping[str, Path]) -> Json:
    """The ConfigMap from which Argo learns of its plugins as it starts."""
    plugins = [
        {"name": name, "location": path.resolve().as_uri()} for name, path in routers.items()
    ]
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "argo-rollouts-config", "namespace": NAMESPACE},
        "data": {"trafficRouterPlugins": json.dumps(plugins)},
    }


def require_loopback_only() -> None:
    """Argo has no flag for its listening address, so only the network can confine it."""
    if exposed := [name for _, name in socket.if_nameindex() if _is_exposed(name)]:
        raise SandboxError(
            "The real Argo controller listens on every interface, and this network has "
            f"{', '.join(exposed)}. Run the command under scripts/loopback-only (Linux)."
        )


def _is_exposed(interface: str) -> bool:
    if sys.platform != "linux":
        return True
    with socket.socket(type=socket.SOCK_DGRAM) as handle:
        answer = fcntl.ioctl(handle, _GET_INTERFACE_FLAGS, struct.pack("40s", interface.encode()))
    (flags,) = struct.unpack_from("H", answer, 16)
    return bool(flags & _UP and not flags & _LOOPBACK)
