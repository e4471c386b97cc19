"""A cache of one kind of object, kept current by listing and watching."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Mapping
from contextlib import aclosing
from typing import Generic, NamedTuple, TypeVar

from steppin.kube.backoff import Backoff
from steppin.kube.client import Client
from steppin.kube.errors import ApiError, Denied, Gone, KubeError, NotFound
from steppin.kube.resources import Json, Key, Resource, key_of

log = logging.getLogger(__name__)

T = TypeVar("T")

_BACKOFF = Backoff(first=0.2, longest=8.0)
# A watch that ends sooner than this has failed, however politely it was closed.
_HEALTHY_WATCH_SECONDS = 0.9
_ABSENT_SECONDS = 5.0
_DENIED_SECONDS = 30.0


class _OwnWrite(NamedTuple, Generic[T]):
    """A write that is in the cache, and that the watch has yet to reach."""

    version: int
    announced: T | None  # What on_change last heard of this object.


class Informer(Generic[T]):
    """Caches what `parse` makes of each object, and calls `on_change(key, old, new)`.

    An object for which `parse` returns None, or raises, counts as absent. `old` is always the
    `new` of the previous call for that key. `on_error` hears of each failed list or watch; if it
    raises, so does `run`. A silent connection is noticed within 1.25 times `watch_seconds`.

    An `optional` kind may be installed later, be removed, or be closed to this client. Meanwhile
    the cache is synced and empty, but not `available`. `on_availability` hears when that changes.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        parse: Callable[[Json], T | None],
        on_change: Callable[[Key, T | None, T | None], None],
        *,
        namespace: str | None = None,
        label_selector: str | None = None,
        field_selector: str | None = None,
        on_error: Callable[[KubeError], None] | None = None,
        watch_seconds: int = 40,
        optional: bool = False,
        on_availability: Callable[[], None] = lambda: None,
    ) -> None:
        self.synced = asyncio.Event()
        self.available = False
        self._optional = optional
        self._on_availability = on_availability
        self._client = client
        self._resource = resource
        self._parse = parse
        self._on_change = on_change
        self._namespace = namespace
        self._label_selector = label_selector
        self._field_selector = field_selector
        self._on_error = on_error
        self._watch_seconds = watch_seconds
        self._items: dict[Key, T] = {}
        self._own_writes: dict[Key, _OwnWrite[T]] = {}
        # Every change up to this resourceVersion is in the cache. Versions of one resource are
        # ordered integers, which Kubernetes guarantees for built-in and custom resources.
        self._position = 0

    @property
    def items(self) -> Mapping[Key, T]:
        return self._items

    def get(self, key: Key) -> T | None:
        return self._items.get(key)

    def remember(self, obj: Json) -> None:
        """Cache the response to our own write now. on_change waits for the watch to report it."""
        key, version = key_of(obj), _version(obj)
        earlier = self._own_writes.get(key)
        if version <= self._position or (earlier and version <= earlier.version):
            return
        self._own_writes[key] = _OwnWrite(version, earlier.announced if earlier else self.get(key))
        self._store(key, self._parsed(obj))

    async def run(self) -> None:
        must_list = True
        failures = 0
        while True:
            failure: KubeError | None = None
            watching_since: float | None = None
            try:
                if must_list:
                    await (self._list_once_possible() if self._optional else self._list())
                    must_list = False
                    self._set_available(True)
                watching_since = time.monotonic()
                await self._watch()
            except KubeError as error:
                failure = error
                closed = self._optional and isinstance(error, Denied)
                must_list = must_list or closed or _cannot_resume(error)
                self._report(error)

            lasted = 0.0 if watching_since is None else time.monotonic() - watching_since
            healthy = lasted >= _HEALTHY_WATCH_SECONDS
            failures = 1 if healthy else failures + 1
            if failure or not healthy:
                await asyncio.sleep(_BACKOFF.delay(failures, failure))

    async def _list_once_possible(self) -> None:
        denied = False
        while True:
            try:
                # Discovery first: without the right, a list is denied even for an absent kind.
                if await self._client.serves(self._resource):
                    return await self._list()
                denied = False
            except Denied as error:
                if not denied:
                    fields = {"kind": self._resource.kind, "error": str(error)}
                    log.warning("May not watch a kind, so working without it", extra=fields)
                denied = True
            self._set_available(False)
            self._own_writes.clear()
            self._swap({}, self._position)
            self.synced.set()
            await asyncio.sleep(_DENIED_SECONDS if denied else _ABSENT_SECONDS)

    def _set_available(self, available: bool) -> None:
        if self.available != available:
            self.available = available
            self._on_availability()

    async def _list(self) -> None:
        listed: dict[Key, T] = {}

        def keep(obj: Json) -> None:
            key, item = key_of(obj), self._parsed(obj)
            if item is not None:
                # Keeping the cached twin spares memory, and lets the swap compare by identity.
                cached = self._items.get(key)
                listed[key] = cached if cached is not None and cached == item else item

        version = await self._client.scan(
            self._resource,
            self._namespace,
            keep,
            label_selector=self._label_selector,
            field_selector=self._field_selector,
        )
        self._swap(listed, int(version))
        self.synced.set()

    def _swap(self, listed: dict[Key, T], version: int) -> None:
        """Never suspends, so that no other task sees half of a list."""
        changes = []
        for key in self._items | listed | self._own_writes:
            new = listed.get(key)
            if key in self._own_writes or new is not self._items.get(key):
                changes.append(self._accept(key, new, version))
        self._position = version
        for change in changes:
            self._announce(*change)

    async def _watch(self) -> None:
        events = self._client.watch(
            self._resource,
            self._namespace,
            resource_version=str(self._position),
            label_selector=self._label_selector,
            field_selector=self._field_selector,
            seconds=max(1, round(self._watch_seconds * random.uniform(0.75, 1.0))),
        )
        async with aclosing(events):
            async for event_type, obj in events:
                self._position = _version(obj)
                if event_type == "BOOKMARK":
                    # A write that the watch has passed without reporting is outside its selectors.
                    for key in list(self._own_writes):
                        self._announce(*self._accept(key, None, self._position))
                else:
                    new = None if event_type == "DELETED" else self._parsed(obj)
                    self._announce(*self._accept(key_of(obj), new, self._position))

    def _accept(self, key: Key, new: T | None, version: int) -> tuple[Key, T | None, T | None]:
        """Cache the state as of `version`, unless our own write is newer. Returns the change."""
        own_write = self._own_writes.get(key)
        if own_write and version < own_write.version:
            return key, None, None
        old = self._own_writes.pop(key).announced if own_write else self.get(key)
        self._store(key, new)
        return key, old, new

    def _store(self, key: Key, item: T | None) -> None:
        if item is None:
            self._items.pop(key, None)
        else:
            self._items[key] = item

    def _parsed(self, obj: Json) -> T | None:
        try:
            return self._parse(obj)
        except Exception:
            log.exception("Ignoring an object that cannot be read", extra=self._fields(key_of(obj)))
            return None

    def _announce(self, key: Key, old: T | None, new: T | None) -> None:
        if old is None and new is None:
            return
        try:
            self._on_change(key, old, new)
        except Exception:
            log.exception("A change handler failed", extra=self._fields(key))

    def _report(self, error: KubeError) -> None:
        fields = {"kind": self._resource.kind, "error": str(error)}
        if isinstance(error, Gone):
            log.info("The watch has expired; listing again", extra=fields)
            return
        log.warning("Cannot list or watch; will try again", extra=fields)
        if self._on_error is not None:
            self._on_error(error)

    def _fields(self, key: Key) -> dict[str, str]:
        return {"kind": self._resource.kind, "object": "/".join(filter(None, key))}


def _version(obj: Json) -> int:
    return int(obj["metadata"]["resourceVersion"])


def _cannot_resume(error: KubeError) -> bool:
    """The version has expired, the CRD was removed, or etcd was restored from a backup."""
    return isinstance(error, Gone | NotFound) or (
        isinstance(error, ApiError) and "Too large resource version" in error.message
    )
