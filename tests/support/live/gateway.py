"""Gateway API's CRDs and Argo's plugin for it, when the environment names them."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from steppin.kube.resources import Json
from steppin.sandbox.crds import crds_in
from steppin.sandbox.errors import SandboxError
from steppin.sandbox.real_argo import RealArgo

PLUGIN_NAME = "argoproj-labs/gatewayAPI"
API_VERSION = "gateway.networking.k8s.io/v1"
GATEWAY = {"namespace": "default", "name": "traefik"}


@dataclass(frozen=True)
class GatewayApi:
    plugin: Path
    crds: list[Json]

    @classmethod
    def from_environment(cls) -> Self | None:
        plugin, folder = os.environ.get("GATEWAY_API_PLUGIN"), os.environ.get("GATEWAY_API_CRDS")
        if not folder:
            return None
        if not (plugin and Path(plugin).is_file() and RealArgo.from_environment()):
            raise SandboxError(
                "GATEWAY_API_CRDS needs the real Argo, and GATEWAY_API_PLUGIN set to the path of "
                "its Gateway API plugin."
            )
        crds = crds_in(Path(folder))
        if not any(each["spec"]["names"]["kind"] == "HTTPRoute" for each in crds):
            raise SandboxError(
                f"GATEWAY_API_CRDS is {folder}, which has no HTTPRoute CRD. "
                "It should be config/crd/standard of a Gateway API checkout."
            )
        return cls(Path(plugin), crds)


def gateway_objects(port: int) -> list[Json]:
    """Traefik matches a listener to its entry point by the port."""
    anywhere = {"namespaces": {"from": "All"}}
    listener = {"name": "web", "protocol": "HTTP", "port": port, "allowedRoutes": anywhere}
    return [
        {
            "apiVersion": API_VERSION,
            "kind": "GatewayClass",
            "metadata": {"name": "traefik"},
            "spec": {"controllerName": "traefik.io/gateway-controller"},
        },
        {
            "apiVersion": API_VERSION,
            "kind": "Gateway",
            "metadata": GATEWAY,
            "spec": {"gatewayClassName": "traefik", "listeners": [listener]},
        },
    ]
