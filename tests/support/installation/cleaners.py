"""Kubernetes' own garbage collector and namespace controller, under their own accounts."""

from contextlib import asynccontextmanager

from steppin.sandbox import binaries
from steppin.sandbox.ports import LOOPBACK, reserved_port
from steppin.sandbox.process import Process
from steppin.sandbox.readiness import answers_ok


@asynccontextmanager
async def cleaners(plane):
    """The policies' type checker runs too."""
    program = binaries.control_plane_folder() / "kube-controller-manager"
    if not program.exists():  # envtest's archives have none.
        program = binaries.ensure(binaries.CONTROL_PLANE) / program.name
    certificates = plane.folder / "certificates"
    with reserved_port() as port:
        async with Process(
            [
                program,
                f"--kubeconfig={plane.pods_kubeconfig}",
                "--controllers=garbagecollector,namespace,validatingadmissionpolicy-status-controller",
                "--use-service-account-credentials",
                "--leader-elect=false",
                f"--bind-address={LOOPBACK}",
                f"--secure-port={port}",
                f"--cert-dir={certificates}",
            ],
            plane.folder / "kube-controller-manager.log",
            is_ready=lambda: answers_ok(
                f"https://{LOOPBACK}:{port}/healthz",
                authority=certificates / "kube-controller-manager.crt",
            ),
        ):
            yield
