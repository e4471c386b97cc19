"""Traefik on loopback, routing by the sandbox's IngressRoutes, and on request by its HTTPRoutes."""

import json
import re
from pathlib import Path

import aiohttp

from steppin.kube.resources import Json
from steppin.sandbox import kinds
from steppin.sandbox.ports import LOOPBACK
from steppin.sandbox.process import Process
from steppin.sandbox.readiness import answers_ok

# Before 1.10, Argo looks for a group that Traefik 3 no longer has.
ARGO_FLAGS = (
    f"--traefik-api-group={kinds.TRAEFIK_SERVICES.group}",
    f"--traefik-api-version={kinds.TRAEFIK_SERVICES.api_version}",
)


class Traefik(Process):
    """Requests go to `url`, with the Host header of a route."""

    def __init__(
        self, program: Path, kubeconfig: Path, port: int, admin_port: int, *, gateway_api: bool
    ) -> None:
        self.url = f"http://{LOOPBACK}:{port}"
        self._admin_url = f"http://{LOOPBACK}:{admin_port}"
        # Flags would not do: Traefik ignores them all if it finds a file of the user's.
        settings = kubeconfig.with_name("traefik.yaml")
        settings.write_text(json.dumps(_settings(port, admin_port, gateway_api)))
        super().__init__(
            [program, f"--configFile={settings}"],
            settings.with_suffix(".log"),
            is_ready=lambda: answers_ok(f"{self._admin_url}/ping"),
            environment={
                "KUBECONFIG": str(kubeconfig),
                # Inside a pod it would prefer that pod's cluster.
                "KUBERNETES_SERVICE_HOST": "",
                "NO_PROXY": "*",
            },
        )

    async def reloads(self) -> int:
        """How often it has loaded its routes. Each time, every round robin starts afresh."""
        async with (
            aiohttp.ClientSession(raise_for_status=True) as session,
            session.get(f"{self._admin_url}/metrics") as response,
        ):
            (count,) = re.findall(r"(?m)^traefik_config_reloads_total (\S+)", await response.text())
        return int(float(count))


def _settings(port: int, admin_port: int, gateway_api: bool) -> Json:
    return {
        "global": {"checkNewVersion": False, "sendAnonymousUsage": False},
        "log": {"level": "INFO", "noColor": True},
        "entryPoints": {
            "web": {"address": f"{LOOPBACK}:{port}", "asDefault": True},
            "traefik": {"address": f"{LOOPBACK}:{admin_port}"},
        },
        "ping": {},
        "metrics": {"prometheus": {"addEntryPointsLabels": False, "addServicesLabels": False}},
        "providers": {
            # The default of 2 s would hide a short overshoot, and swamp the time of a revert.
            "providersThrottleDuration": "1ms",
            # Or a canary Service with no pods would take its whole route away.
            "kubernetesCRD": {"allowEmptyServices": True},
            **({"kubernetesGateway": {}} if gateway_api else {}),
        },
    }
