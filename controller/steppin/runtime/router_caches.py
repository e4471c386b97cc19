"""Narrow copies of the objects that route releases. Each kind is watched from its first use."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial

from steppin.cluster.resources import ROUTER_RESOURCES
from steppin.core.routers.kinds import Kind, RouterObject
from steppin.core.routers.reading import Routing
from steppin.core.routers.table import Address, Part, Plugin
from steppin.kube.client import Client
from steppin.kube.resources import Key
from steppin.runtime.caches import Cache

_FIRST_LIST_SECONDS = 10.0


class RouterCaches:
    """Calls `changed` with a Rollout's key when an object that it last looked at changes."""

    def __init__(
        self, client: Client, namespaces: Sequence[str], changed: Callable[[Key], None]
    ) -> None:
        self._changed = changed
        self._caches = {
            kind: [
                Cache(
                    client,
                    each,
                    namespaces,
                    kind.read,
                    partial(self._object_changed, kind),
                    optional=True,
                    on_availability=partial(self._kind_changed, kind),
                )
                for each in resources
            ]
            for kind, resources in ROUTER_RESOURCES.items()
        }
        self._first_used: dict[Kind, float] = {}
        self._to_start: asyncio.Queue[Kind] = asyncio.Queue()
        self._used: dict[Key, tuple[Address, ...]] = {}
        self._users: dict[Address, tuple[Key, ...]] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                for cache in self._caches[await self._to_start.get()]:
                    tasks.create_task(cache.run())

    def look(self, key: Key, parts: Sequence[Part]) -> Routing | None:
        """None while a first list is due. With no parts, the Rollout is forgotten."""
        addresses = tuple(dict.fromkeys(e.address for e in parts if not isinstance(e, Plugin)))
        self._note_use(key, addresses)
        if any([self._is_loading(each.kind) for each in addresses]):  # noqa: C419 (starts them all)
            return None
        found = ((each, self._read(each)) for each in addresses)
        return Routing(tuple(parts), {each: seen for each, seen in found if seen is not None})

    def _note_use(self, key: Key, addresses: tuple[Address, ...]) -> None:
        if self._used.get(key, ()) == addresses:
            return
        for each in self._used.pop(key, ()):
            if others := tuple(user for user in self._users.pop(each) if user != key):
                self._users[each] = others
        for each in addresses:
            self._users[each] = (*self._users.get(each, ()), key)
            self._used[key] = addresses

    def _is_loading(self, kind: Kind) -> bool:
        if kind not in self._first_used:
            self._first_used[kind] = time.monotonic()
            self._to_start.put_nowait(kind)
        patient = time.monotonic() < self._first_used[kind] + _FIRST_LIST_SECONDS
        return patient and not all(cache.synced for cache in self._caches[kind])

    def _read(self, address: Address) -> tuple[RouterObject, ...] | None:
        kind, namespace, name = address
        caches = [cache for cache in self._caches[kind] if cache.is_available(namespace)]
        for cache in caches:
            if name:
                found = tuple(filter(None, [cache.get((namespace, name))]))
            else:
                found = tuple(each for key, each in cache.items() if key[0] == namespace)
            if found:
                return found
        return () if caches else None

    def _object_changed(
        self, kind: Kind, key: Key, old: RouterObject | None, new: RouterObject | None
    ) -> None:
        for name in (key[1], "") if old != new else ():
            for user in self._users.get(Address(kind, key[0], name), ()):
                self._changed(user)

    def _kind_changed(self, kind: Kind) -> None:
        for address, users in self._users.items():
            for user in users if address.kind is kind else ():
                self._changed(user)
