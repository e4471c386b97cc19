"""An app whose commits go to a Git repository, and reach the cluster only through Argo CD."""

import asyncio
from contextlib import asynccontextmanager

import git

from steppin.cluster.resources import APPLICATIONS
from steppin.sandbox.waiting import eventually
from tests.integrations.support.argocd import NAMESPACE
from tests.support.app import App
from tests.support.files import EXAMPLES, documents, write
from tests.support.manifests import COMPANION, WORKLOAD, companion, deployment, pin_fields
from tests.support.recording import Recording, version_of

_AUTHOR = git.Actor("test", "test@example.com")


class SyncedApp(App):
    """`annotations` go on the Rollout, and `others` beside it, from the next commit on."""

    @classmethod
    @asynccontextmanager
    async def watched(cls, sandbox, strategy, *, example="argocd", options=(), diff=None, **app):
        """Its Application is that of an example, with these sync options and compare options."""
        async with cls.judged(sandbox, strategy, **app) as self:
            self.annotations, self.others = {}, []
            self._folder = sandbox.folder / "repositories" / self.namespace
            with git.Repo.init(self._folder, initial_branch="main", mkdir=True) as self._repo:
                (self._application,) = documents(EXAMPLES / example / "application.yaml")
                self._adapt_application(options, diff)
                self._applications = _ApplicationRecording(self.client, NAMESPACE)
                await self._applications.start()
                try:
                    yield self
                finally:
                    await self._applications.stop()
                    await self.client.delete(APPLICATIONS, NAMESPACE, self.namespace)

    @property
    def application(self):
        """The spec of its Application, which may be edited until the first commit."""
        return self._application["spec"]

    @property
    def reports(self):
        """What each version of the Application has said, oldest first."""
        return [_report(each) for each in self._applications.of(self.namespace)]

    async def commit(self, colour, pin=None, *, limit=None, **options):
        await self.prepare(colour, pin, limit=limit, **options)
        fields = pin_fields(self.strategy, pin, **options)
        rollout = self.rollout_manifest(colour, {} if self.via == COMPANION else fields)
        rollout["metadata"].setdefault("annotations", {}).update(self.annotations)
        manifests = [rollout, *self.others, *([companion(fields)] if self.via == COMPANION else [])]
        if self.via == WORKLOAD:
            manifests.append(deployment(self._template(colour)))
        self._repo.index.add([write(self._folder / "app" / "web.yaml", *manifests)])
        made = self._repo.index.commit(f"{colour} at {pin}", author=_AUTHOR, committer=_AUTHOR)
        self.revision = made.hexsha
        if len(self.commits) == 1:
            await self.client.create(APPLICATIONS, NAMESPACE, self._application)

    async def deploy(self, pin):
        await self.commit("blue", pin)
        await self.shows(sync="Synced", health="Healthy", operation="Succeeded")

    async def shows(self, **wanted):
        """Waits for Argo CD to report this about the last commit."""
        wanted["revision"] = self.revision
        await eventually(
            lambda: self.reports[-1],
            lambda report: wanted.items() <= report.items(),
            what=f"{wanted} of {self.namespace}",
            timeout=90,
            interval=0.2,
        )

    def _adapt_application(self, options, diff):
        metadata, spec = self._application["metadata"], self._application["spec"]
        metadata["name"] = spec["destination"]["namespace"] = self.namespace
        if diff:
            metadata["annotations"] = {"argocd.argoproj.io/compare-options": diff}
        spec["source"]["repoURL"] = self._folder.as_uri()
        # The sandbox has no garbage collector, so a hook deleted in the foreground would stay.
        options = [*options, "PrunePropagationPolicy=background"]
        spec["syncPolicy"].setdefault("syncOptions", []).extend(options)


class _ApplicationRecording(Recording):
    async def start(self):
        listed = await self._client.request("GET", APPLICATIONS.path(NAMESPACE))
        self._tasks.append(asyncio.create_task(self._follow(APPLICATIONS, version_of(listed))))

    def of(self, name):
        return [obj for _, obj in self._events.values() if obj["metadata"]["name"] == name]


def _revision(holder):
    return holder.get("revisions", [holder.get("revision")])[-1]


def _report(application):
    status = application.get("status", {})
    operation = status.get("operationState", {})
    return {
        "version": version_of(application),
        "revision": _revision(status.get("sync", {})),
        "sync": status.get("sync", {}).get("status"),
        "health": status.get("health", {}).get("status"),
        "operation": operation.get("phase"),
        "syncing": _revision(operation.get("syncResult", {})),
        "message": operation.get("message"),
        "conditions": status.get("conditions"),
    }
