"""The tests' own client and recording, made to outlast a restart of the API server."""

import asyncio
import time
from collections import defaultdict

from steppin.kube.client import Client
from steppin.kube.errors import Gone, KubeError, is_transient
from tests.support.recording import Moment, Recording, version_of

_PATIENCE_SECONDS = 180


class PatientClient(Client):
    async def request(self, *arguments, **options):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return await super().request(*arguments, **options)
            except KubeError as error:
                if not is_transient(error) or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(0.5)


class GaplessRecording(Recording):
    """A new API server cannot replay what came before it, but etcd can still list the past."""

    def latest(self, kind):
        return next((obj for _, obj in reversed(self._events.values()) if obj["kind"] == kind), {})

    async def present(self):
        """The last moment alone, which is far less work than them all."""
        await self.catch_up()
        objects = defaultdict(dict)
        for _, (event, obj) in sorted(self._events.items()):
            objects[obj["kind"]][obj["metadata"]["name"]] = obj
            if event == "DELETED":
                del objects[obj["kind"]][obj["metadata"]["name"]]
        return Moment(obj, None, objects)

    async def _follow(self, resource, version):
        while True:
            try:
                await super()._follow(resource, version)
            except Gone:
                version = await self._fill_gap(resource)

    async def _fill_gap(self, resource):
        """Steps back one write at a time. It misses only deletions, which nothing is judged by."""
        path, gap = resource.path(self._namespace), {}
        present = listed = await self._client.request("GET", path)
        while missed := [each for each in listed["items"] if version_of(each) not in self._events]:
            newest = max(missed, key=version_of)
            typed = {"apiVersion": resource.api_version, "kind": resource.kind} | newest
            gap[version_of(newest)] = "MODIFIED", typed
            before = {"resourceVersion": version_of(newest) - 1, "resourceVersionMatch": "Exact"}
            listed = await self._client.request("GET", path, query=before)
        self._events.update(reversed(gap.items()))
        return version_of(present)
