"""The programs that real traffic takes. Running this module installs them."""

import sys
from pathlib import Path
from typing import NamedTuple

from steppin.sandbox import binaries
from steppin.sandbox.errors import SandboxError

TRAEFIK = ("traefik==3.7.1",)


class Programs(NamedTuple):
    controller_manager: Path
    traefik: Path


def ensure() -> Programs:
    # KUBEBUILDER_ASSETS is no help here: envtest's archives have no controller manager.
    return Programs(
        binaries.ensure(binaries.CONTROL_PLANE) / "kube-controller-manager",
        binaries.ensure(TRAEFIK) / "traefik",
    )


if __name__ == "__main__":
    try:
        ensure()
    except SandboxError as error:
        sys.exit(str(error))
