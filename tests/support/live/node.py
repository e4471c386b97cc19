"""The scheduler and kubelet of one node, on which a Pod is a listener that names its image's tag.

No container runs. A deleted Pod goes on answering for its grace period, as under a preStop hook.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

from steppin.kube.client import Client
from steppin.kube.errors import NotFound
from steppin.kube.queue import WorkQueue
from steppin.kube.resources import Json, Key, Resource, key_of
from steppin.kube.watch import Informer
from steppin.sandbox import daemon
from steppin.sandbox.pods import CRASH, STARTUP_SECONDS

NODES = Resource("", "v1", "nodes", "Node", namespaced=False)
PODS = Resource("", "v1", "pods", "Pod")
NAME = "sandbox"
PORT = 80

_CORDON_POLL_SECONDS = 0.1


@dataclass(slots=True)
class _Container:
    ready_at: float
    listener: asyncio.Server | None = None
    stops_at: float | None = None


class Node:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._queue: WorkQueue[Key] = WorkQueue()
        self._pods: Informer[Json] = Informer(client, PODS, lambda pod: pod, self._changed)
        self._containers: dict[str, _Container] = {}
        self.informers = [self._pods]

    async def work(self, ready: Path) -> None:
        node = await self._client.get(NODES, None, NAME)
        # None is used twice, so a stale route can only fail, and never reach another version.
        addresses = iter(IPv4Network(node["spec"]["podCIDR"]).hosts())
        ready.touch()
        await self._queue.run(partial(self._tend, addresses), workers=8)

    def _changed(self, key: Key, old: Json | None, new: Json | None) -> None:
        if old and (not new or _uid(new) != _uid(old)):
            container = self._containers.pop(_uid(old), None)
            if container and container.listener:
                container.listener.close()
        if new:
            self._queue.add(key)

    async def _tend(self, addresses: Iterator[IPv4Address], key: Key) -> float | None:
        pod = self._pods.get(key)
        if pod is None:
            return None
        with suppress(NotFound):
            if not pod["spec"].get("nodeName"):
                return await self._schedule(pod)
            startup = float(pod["metadata"].get("annotations", {}).get(STARTUP_SECONDS, 0))
            born = _Container(ready_at=time.monotonic() + startup)
            container = self._containers.setdefault(_uid(pod), born)
            if "deletionTimestamp" in pod["metadata"]:
                return await self._stop(pod, container)
            return await self._start(pod, container, addresses)
        return None

    async def _schedule(self, pod: Json) -> float | None:
        # Not from a cache, so that a cordon applies to the very next Pod.
        if (await self._client.get(NODES, None, NAME))["spec"].get("unschedulable"):
            return _CORDON_POLL_SECONDS
        namespace, name = key_of(pod)
        binding = {"metadata": {"name": name}, "target": {"name": NAME}}
        await self._client.request("POST", PODS.path(namespace, name, "binding"), body=binding)
        return None

    async def _start(
        self, pod: Json, container: _Container, addresses: Iterator[IPv4Address]
    ) -> float | None:
        image = pod["spec"]["containers"][0]["image"]
        if CRASH in image or pod["status"].get("podIP"):
            return None
        if (wait := container.ready_at - time.monotonic()) > 0:
            return wait
        if container.listener is None:
            answer = partial(_answer, image.rpartition(":")[2].encode())
            container.listener = await asyncio.start_server(answer, str(next(addresses)), PORT)
        address = container.listener.sockets[0].getsockname()[0]
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        status = {
            "phase": "Running",
            "podIP": address,
            "podIPs": [{"ip": address}],
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now}],
        }
        self._pods.remember(
            await self._client.patch(PODS, *key_of(pod), {"status": status}, subresource="status")
        )
        return None

    async def _stop(self, pod: Json, container: _Container) -> float | None:
        if container.stops_at is None:
            container.stops_at = time.monotonic() + pod["metadata"]["deletionGracePeriodSeconds"]
        if (wait := container.stops_at - time.monotonic()) > 0:
            return wait
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": _uid(pod)}}
        await self._client.request("DELETE", PODS.path(*key_of(pod)), body=options)
        return None


def _uid(pod: Json) -> str:
    return str(pod["metadata"]["uid"])


async def _answer(tag: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    # One request to a connection: a proxy silently repeats a request that a reused one drops.
    head = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(tag)
    with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(head + tag)


if __name__ == "__main__":
    daemon.main(Node, field_manager="sandbox-node")
