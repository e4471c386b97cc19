"""Narrow copies of the objects that route releases. Each kind is watched from its first use."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from steppin.cluster.resources import ROUTER_RESOURCES
from steppin.core.routers.kinds import Kind, RouterObject
from steppin.core.routers.reading import Routing
from steppin.core.routers.table import Address, Part, Plugin
from steppin.kube.client import Client
from steppin.kube.resources import Key
from steppin.runtime.caches import Cache

_FIRST_LIST_SECONDS = 30.0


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
        self._loading: dict[Kind, bool] = {}
        self._to_start: asyncio.Queue[Kind] = asyncio.Queue()
        self._used: dict[Key, tuple[Address, ...]] = {}
        self._users: dict[Address, tuple[Key, ...]] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                kind = await self._to_start.get()
                for cache in self._caches[kind]:
                    tasks.create_task(cache.run())
                tasks.create_task(self._announce_once_listed(kind))

    def look(self, key: Key, parts: Sequence[Part]) -> Routing | None:
        """None while a first list is due, whose end is a change. No parts forget the Rollout."""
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
        if kind not in self._loading:
            self._loading[kind] = True
            self._to_start.put_nowait(kind)
        return self._loading[kind]

    async def _announce_once_listed(self, kind: Kind) -> None:
        """A list that keeps failing must not keep every report back."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_LIST_SECONDS):
                for cache in self._caches[kind]:
                    await cache.wait_until_synced()
        self._loading[kind] = False
        self._kind_changed(kind)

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
        return () if caches and not kind.may_be_remote else None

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
