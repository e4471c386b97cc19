"""Addresses for pods. An EndpointSlice may not name a loopback address, so they need their own."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import IPv4Network

from steppin.sandbox.errors import SandboxError
from steppin.sandbox.real_argo import require_loopback_only

_CANDIDATES = list(IPv4Network("10.224.0.0/11").subnets(new_prefix=16))
_REMEDY = (
    "Run the command under scripts/loopback-only. That takes Linux, `unshare`, `ip`, and either "
    "root or unprivileged user namespaces."
)


@contextmanager
def pod_network() -> Iterator[IPv4Network]:
    """A range that leads to this machine, and that no other sandbox has.

    Raises `SandboxError` on a network with more than loopback, where the range may be someone's.
    """
    try:
        require_loopback_only()
    except SandboxError:
        raise SandboxError(
            f"Real traffic needs a network namespace that has only loopback. {_REMEDY}"
        ) from None
    for network in _CANDIDATES:
        # The route is the claim: adding it a second time fails.
        if not (problem := _route("add", network)):
            try:
                yield network
            finally:
                _route("delete", network)
            return
    raise SandboxError(f"Cannot give the pods addresses: {problem}. {_REMEDY}")


def _route(verb: str, network: IPv4Network) -> str | None:
    """Returns what went wrong."""
    command = ["ip", "route", verb, "local", str(network), "dev", "lo"]
    try:
        done = subprocess.run(command, capture_output=True, text=True)
    except OSError as error:
        return f"cannot run ip: {error.strerror}"
    return f"ip said {done.stderr.strip()!r}" if done.returncode else None
