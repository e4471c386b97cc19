"""An app whose commits go to a Git repository, and reach the cluster only through Flux."""

import asyncio
import copy
from contextlib import asynccontextmanager
from functools import cache

import git

from steppin.kube.resources import Resource
from steppin.sandbox.waiting import eventually
from tests.integrations.support.flux import KUSTOMIZATIONS, git_repository
from tests.support.app import App
from tests.support.files import EXAMPLES, documents, only, parse, run, write
from tests.support.manifests import COMPANION, companion, pin_fields
from tests.support.recording import Recording, version_of

CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")
_AUTHOR = git.Actor("test", "test@example.com")


@cache
def _with_cel():
    return only(parse(run("kustomize", "build", EXAMPLES / "flux" / "cluster")), "Kustomization")


def example_kustomization(namespace, *, cel=True):
    (found,) = [_with_cel()] if cel else documents(EXAMPLES / "flux" / "sync-companion.yaml")
    found = copy.deepcopy(found)
    spec = found["spec"]
    found["metadata"]["namespace"] = spec["targetNamespace"] = namespace
    spec["path"] = "./app"
    for check in spec.get("healthChecks", ()):
        check["namespace"] = namespace
    return found


class FluxApp(App):
    """The Kustomization `web` has the app. `after` depends on it, and changes in every commit."""

    @classmethod
    @asynccontextmanager
    async def watched(cls, sandbox, url_of, strategy, *, cel=True, timeout=None, **app):
        async with cls.judged(sandbox, strategy, **app) as self:
            self._folder = sandbox.folder / "repositories" / self.namespace
            web = example_kustomization(self.namespace, cel=cel)
            web["spec"] |= {"timeout": timeout} if timeout else {}
            self._flux_objects = [git_repository(url_of(self._folder)), web, _dependant(web)]
            self._flux = _FluxRecording(self.client, self.namespace)
            with git.Repo.init(self._folder, initial_branch="main", mkdir=True) as self._repo:
                await self._flux.start()
                try:
                    yield self
                finally:
                    await self._flux.stop()
                    await self._suspend()

    async def commit(self, colour, pin=None, *, limit=None, **options):
        await self.prepare(colour, pin, limit=limit, **options)
        fields, apart = pin_fields(self.strategy, pin, **options), self.via == COMPANION
        manifests = [self.rollout_manifest(colour, {} if apart else fields), *self._surroundings()]
        manifests += [companion(fields)] if apart else []
        counter = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "after"}}
        counter["data"] = {"commit": str(len(self.commits))}
        self._repo.index.add(
            [
                write(self._folder / "app" / "web.yaml", *manifests),
                write(self._folder / "after" / "counter.yaml", counter),
            ]
        )
        made = self._repo.index.commit(f"{colour} at {pin}", author=_AUTHOR, committer=_AUTHOR)
        self.revision = f"main@sha1:{made.hexsha}"
        if len(self.commits) == 1:
            await self.apply(*self._flux_objects)

    async def verdict(self):
        """The Ready condition with which Flux first ends a wait for the last commit."""
        return await eventually(
            lambda: self.verdicts[0], what=f"Flux's verdict in {self.namespace}", timeout=120
        )

    @property
    def verdicts(self):
        found = []
        for each in self._flux.of("Kustomization", "web"):
            status = each.get("status", {})
            ready = next((c for c in status.get("conditions", ()) if c["type"] == "Ready"), {})
            ended = ready.get("status") == "False" or status.get("lastAppliedRevision") == (
                self.revision
            )
            if status.get("lastAttemptedRevision") == self.revision and ended:
                found += [ready | {"version": version_of(each)}] * (ready["status"] != "Unknown")
        return found

    @property
    def followers(self):
        """What the dependant has applied of the last commit."""
        written = self._flux.of("ConfigMap", "after")
        return [each for each in written if each["data"]["commit"] == str(len(self.commits))]

    async def reconcile_again(self):
        """As `flux reconcile` does, and as Flux does by itself after `retryInterval`."""
        stamp = str(await self._present_version())
        patch = {"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": stamp}}}
        await self.client.patch(KUSTOMIZATIONS, self.namespace, "web", patch)

    async def _suspend(self):
        """Or Flux would bring back what the end of a test deletes."""
        for each in await self.client.list(KUSTOMIZATIONS, self.namespace):
            name = each["metadata"]["name"]
            await self.client.patch(
                KUSTOMIZATIONS, self.namespace, name, {"spec": {"suspend": True}}
            )


def _dependant(web):
    spec = {key: web["spec"][key] for key in ("sourceRef", "targetNamespace", "prune", "interval")}
    spec |= {"path": "./after", "dependsOn": [{"name": "web"}]}
    return web | {"metadata": web["metadata"] | {"name": "after"}, "spec": spec}


class _FluxRecording(Recording):
    async def start(self):
        for resource in (KUSTOMIZATIONS, CONFIG_MAPS):
            listed = await self._client.request("GET", resource.path(self._namespace))
            self._tasks.append(asyncio.create_task(self._follow(resource, version_of(listed))))

    def of(self, kind, name):
        written = (obj for _, obj in self._events.values())
        return [obj for obj in written if (obj["kind"], obj["metadata"]["name"]) == (kind, name)]
