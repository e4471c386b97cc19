"""Loopback ports that stay ours while the process that listens on them restarts."""

import random
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from aiohttp import web

from steppin.runtime.server import listening
from steppin.sandbox.errors import SandboxError

LOOPBACK = "127.0.0.1"
# Below the kernel's own range, so that no outgoing connection takes a port between two starts.
_CANDIDATES = range(20000, 32000)


@contextmanager
def reserved_port() -> Iterator[int]:
    """A free TCP port that no other sandbox will choose.

    The UDP port of the same number is the claim: binding it is atomic, and it ends with us.
    """
    # Not the shared generator, which tests may seed alike in several processes.
    for port in random.SystemRandom().sample(_CANDIDATES, 200):
        with socket.socket(type=socket.SOCK_DGRAM) as claim:
            try:
                claim.bind((LOOPBACK, port))
                with socket.socket() as trial:
                    trial.bind((LOOPBACK, port))
            except OSError:
                continue
            yield port
            return
    raise SandboxError(f"Found no free port on {LOOPBACK}. Is the loopback interface up?")


@asynccontextmanager
async def serving(*routes: web.RouteDef) -> AsyncIterator[str]:
    """Answers these routes on a port of its own, and gives their URL."""
    application = web.Application()
    application.add_routes(routes)
    with reserved_port() as port:
        async with listening(application, LOOPBACK, port):
            yield f"http://{LOOPBACK}:{port}"
