"""One Rollout called `web`, driven commit by commit, recorded and judged."""

import math
import time
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress

from steppin.cluster.resources import ROLLOUT_PINS
from steppin.kube.errors import NotFound
from steppin.kube.resources import EVENTS, NAMESPACES, REPLICA_SETS, SERVICES
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.waiting import eventually
from tests.support.commands import steppin_in_thread
from tests.support.files import parse
from tests.support.health.judge import judge_health
from tests.support.judge import Commit, is_parked, judge, left_overwritten, started_index
from tests.support.manifests import (
    ANNOTATION,
    CLEARANCE,
    COMPANION,
    MARKER,
    POD_HASH,
    WORKLOAD,
    WORKLOAD_REF,
    as_text,
    colour_of,
    companion,
    deployment,
    pin_fields,
    rollout_manifest,
    template,
)
from tests.support.pace import killed
from tests.support.recording import ROUTING_KINDS, Recording, version_of
from tests.support.surroundings import surroundings

# The key in `App.state` of the colour that each Service selects.
_SERVICES = {
    "active": "active",
    "preview": "preview",
    "stable": "stable_service",
    "canary": "canary_service",
}


class App:
    """`strategy`, `replicas` and `spec` are what Git has: change them, then commit.

    `argo_alone` is for tests of Argo itself, where no status of steppin's says what is current.
    """

    def __init__(
        self,
        sandbox,
        namespace,
        strategy=None,
        *,
        via=ANNOTATION,
        replicas=5,
        argo_alone=False,
        **spec,
    ):
        self.sandbox, self.client, self.namespace = sandbox, sandbox.client, namespace
        self.strategy, self.via, self.replicas, self.spec = strategy, via, replicas, spec
        self.argo_alone = argo_alone
        self.pod_annotations = {}
        self.recording = Recording(self.client, namespace)
        self.commits, self.outages, self.by_hand = [], [], []
        self.overwrites = set()
        self.colour = self.pin = self.approved = None

    @classmethod
    async def recorded(cls, sandbox, strategy, **settings):
        """In a namespace of its own."""
        created = await sandbox.client.create(
            NAMESPACES, None, {"metadata": {"generateName": "app-"}}
        )
        app = cls(sandbox, created["metadata"]["name"], strategy, **settings)
        await app.recording.start()
        return app

    @classmethod
    @asynccontextmanager
    async def judged(cls, sandbox, strategy, **settings):
        """The recording is judged if the block ends well."""
        app = await cls.recorded(sandbox, strategy, **settings)
        try:
            yield app
            moments = await app.put_right()
            judge(moments, app.commits, app.outages, app.by_hand, app.overwrites)
            judge_health(moments)
        finally:
            await app.recording.stop()
            # Or every later restart of a controller would have to go through it again.
            for resource in (ROLLOUTS, ROLLOUT_PINS):
                with suppress(NotFound):
                    await app.client.delete(resource, app.namespace, "web")

    async def apply(self, *manifests):
        routes = self.commits and any(each["kind"] in ROUTING_KINDS for each in manifests)
        before = await self._present_version() if routes else math.inf
        stored = await self.sandbox.apply(*manifests, namespace=self.namespace)
        versions = (version_of(each) for each in stored if each["kind"] in ROUTING_KINDS)
        self.overwrites.update(each for each in versions if each > before)
        return stored

    async def overwrite(self, services=True):
        """Applies Git's routers and Services over what Argo has written in them."""
        await self.apply(*(e for e in self._surroundings() if services or e["kind"] != "Service"))

    async def put_right(self, timeout=60):
        """The recording, once no overwrite is left in it. If one stays, the judge says which."""
        deadline = time.monotonic() + timeout
        return await eventually(
            self.recording.moments,
            lambda moments: (
                not left_overwritten(moments, self.overwrites) or time.monotonic() > deadline
            ),
            timeout=2 * timeout,
            interval=0.2,
        )

    async def sync(self, text):
        """Applies YAML, as a GitOps tool would."""
        for each in parse(text):
            each["metadata"].pop("namespace", None)
            await self.apply(each)

    @property
    def flags(self):
        return "--kubeconfig", str(self.sandbox.kubeconfig), "-n", self.namespace

    async def steppin(self, *arguments, code=0):
        return await steppin_in_thread(*arguments, *self.flags, code=code)

    async def deploy(self, pin=None, **options):
        """The first deploy, of blue."""
        await self.apply(*self._surroundings())
        await self.commit("blue", pin, **options)
        await self.reaches(phase="Healthy", pods={"blue": self.replicas})
        if pin is not None:
            await self.reaches(ready="True")

    async def commit(self, colour, pin=None, **options):
        """`limit` overrides what the judge reads from the pin. Other options are the pin's."""
        for write in await self.prepare(colour, pin, **options):
            await write()

    async def prepare(self, colour, pin=None, *, limit=None, **options):
        """The writes of a commit, the template's first, for the caller to make."""
        since = await self._present_version()
        commit = Commit.of(colour, self.strategy, pin, since, limit, **options)
        self.commits.append(commit)
        self.colour, self.pin, self.approved = colour, pin, options.get("approved")
        fields = pin_fields(self.strategy, pin, **options)
        rollout = self.rollout_manifest(colour, {} if self.via == COMPANION else fields)

        async def write_rollout():
            (stored,) = await self.apply(rollout)
            if self.via == ANNOTATION:
                self._close_commits_before(commit, version_of(stored))

        async def write_deployment():
            await self.apply(deployment(self._template(colour)))

        async def write_companion():
            if fields:
                await self.apply(companion(fields))
            elif (await self.rollout_pin() or {}).get("spec"):
                await self.client.delete(ROLLOUT_PINS, self.namespace, "web")

        return {
            ANNOTATION: [write_rollout],
            COMPANION: [write_rollout, write_companion],
            WORKLOAD: [write_deployment, write_rollout],
        }[self.via]

    async def revert(self, colour, pin=None, **options):
        """Back to an earlier version. The judge works out whether that may pass the pin."""
        await self.commit(colour, pin, **options)

    @asynccontextmanager
    async def unguarded(self):
        """Tells the judge that steppin is down, and with it the webhooks that fail open."""
        start = await self._present_version()
        yield
        self.outages.append((start, await self._present_version()))

    @asynccontextmanager
    async def as_a_person(self):
        """Tells the judge of a retry or a promotion that does not go through `patch`."""
        start = await self._present_version()
        yield
        self.by_hand.append((start, await self._present_version()))

    def rollout_manifest(self, colour, fields):
        spec = dict(self.spec)
        if self.replicas is not None:
            spec["replicas"] = self.replicas
        if self.via == WORKLOAD:
            spec["workloadRef"] = WORKLOAD_REF
        else:
            spec["template"] = self._template(colour)
        return rollout_manifest(self.strategy, colour, fields, **spec)

    async def patch(self, patch, subresource=None):
        stored = await self.client.patch(
            ROLLOUTS, self.namespace, "web", patch, subresource=subresource
        )
        if patch.get("status", {}).keys() & {"abort", "pauseConditions", "promoteFull"}:
            self.by_hand.append((version_of(stored) - 1, version_of(stored)))
        return stored

    async def set_status(self, **status):
        """As `kubectl argo rollouts` does: a person's merge patch, with no resourceVersion."""
        return await self.patch({"status": status}, "status")

    async def promote(self):
        await self.set_status(pauseConditions=None)

    async def scale(self, replicas):
        await self.patch({"spec": {"replicas": replicas}}, "scale")

    async def next_second(self):
        """Argo orders versions by when they were made, in whole seconds."""

        async def server_time():
            probe = {"metadata": {"name": "clock"}}
            made = await self.client.create(ROLLOUT_PINS, self.namespace, probe, dry_run=True)
            return made["metadata"]["creationTimestamp"]

        start = await server_time()
        await eventually(server_time, lambda now: now > start)

    async def rollout(self):
        return await self.client.get(ROLLOUTS, self.namespace, "web")

    async def rollout_pin(self):
        return await self.client.find(ROLLOUT_PINS, self.namespace, "web")

    async def pin_status(self):
        return (await self.rollout_pin() or {})["status"]

    async def history(self):
        releases = (await self.pin_status())["history"]
        return [(each["images"][0].removeprefix("web:"), each["outcome"]) for each in releases]

    async def events(self):
        events = await self.client.list(EVENTS, self.namespace)
        ours = (each for each in events if each["source"].get("component") == "steppin")
        return [(each["type"], each["reason"]) for each in ours]

    async def replica_sets(self):
        uid = (await self.rollout())["metadata"]["uid"]
        listed = await self.client.list(REPLICA_SETS, self.namespace)
        return {
            colour_of(each): each
            for each in listed
            if each["metadata"]["ownerReferences"][0]["uid"] == uid
        }

    async def pods(self):
        return _pods(await self.replica_sets())

    async def versions(self, resource, since):
        """Every version of an object, from the one given to the present one."""
        name, first = since["metadata"]["name"], since["metadata"]["resourceVersion"]
        last = await self.client.get(resource, self.namespace, name)
        seen = [since]
        events = self.client.watch(
            resource, self.namespace, resource_version=first, field_selector=f"metadata.name={name}"
        )
        async with aclosing(events):
            while seen[-1]["metadata"]["resourceVersion"] != last["metadata"]["resourceVersion"]:
                event_type, version = await anext(events)
                if event_type != "BOOKMARK":
                    seen.append(version)
        return seen

    async def state(self):
        pin, rollout = await self.rollout_pin(), await self.rollout()
        replica_sets, status = await self.replica_sets(), rollout.get("status", {})
        colours = {each["metadata"]["labels"][POD_HASH]: key for key, each in replica_sets.items()}
        progress = [each for each in status.get("conditions", []) if each["type"] == "Progressing"]
        annotations = rollout["metadata"].get("annotations", {})
        selected = await self._selected()
        return {
            "caught_up": status.get("observedGeneration") == str(rollout["metadata"]["generation"]),
            "revision": annotations.get("rollout.argoproj.io/revision"),
            "progress": progress[0]["reason"] if progress else None,
            "phase": status.get("phase"),
            "index": started_index(status) if "currentStepIndex" in status else None,
            "parked": is_parked(status),
            "current": colours.get(status.get("currentPodHash")),
            "stable": colours.get(status.get("stableRS")),
            "pauses": [pause["reason"] for pause in status.get("pauseConditions", [])],
            "aborted": status.get("abort", False),
            "weight": status.get("canary", {}).get("weights", {}).get("canary", {}).get("weight"),
            "checkpoint": status.get("blueGreen", {}).get("scaleUpPreviewCheckPoint", False),
            "marked": MARKER in annotations,
            "stays_down": next(
                (c for h, c in colours.items() if f"{h}@" in annotations.get(CLEARANCE, "")), None
            ),
            "pods": _pods(replica_sets),
            "deadlines": sorted(
                colour
                for colour, each in replica_sets.items()
                if "scale-down-deadline" in each["metadata"].get("annotations", {})
            ),
            **{key: colours.get(selected.get(name)) for name, key in _SERVICES.items()},
            **self._reported(pin, rollout),
        }

    async def reaches(self, timeout=60, **wanted):
        """`reason` and `ready` count only once the status is about the last commit."""
        if self.argo_alone:
            wanted["caught_up"] = True
        woken = time.monotonic()

        async def look():
            nonlocal woken
            state = await self.state()
            if self._needs_waking(state, time.monotonic() - woken):
                woken = time.monotonic()
                await self.set_status(message=f"wake {woken}")
            return state

        state = await eventually(
            look,
            lambda state: wanted.items() <= state.items(),
            what=f"{wanted} in {self.namespace}",
            timeout=timeout,
            interval=0.1,
        )
        if state["ready"] == "True" and self.commits:
            self._close_commits_before(self.commits[-1], version_of(await self.rollout()))
        return state

    async def holds(self, **wanted):
        return await self.reaches(reason="Held", **wanted)

    async def serves_only(self, colour, **wanted):
        return await self.reaches(
            phase="Healthy", stable=colour, pods={colour: self.replicas}, aborted=False, **wanted
        )

    def _needs_waking(self, state, seconds):
        """The real Argo now and then misses a write, and steppin wakes it only under a pin."""
        if self.argo_alone:
            return self.sandbox.real_argo and seconds > 3
        return state["reason"] in ("Unpinned", "Suspended") and seconds > 5

    async def _selected(self):
        """The hash that each Service selects."""
        if not self._surroundings():
            return {}
        services = await self.client.list(SERVICES, self.namespace)
        return {
            each["metadata"]["name"]: each["spec"]["selector"].get(POD_HASH) for each in services
        }

    def _reported(self, pin, rollout):
        reported = (pin or {}).get("status", {})
        about = (reported.get("pin"), reported.get("images"), reported.get("rolloutGeneration"))
        label = None if self.pin is None else str(self.pin).strip()
        approved = self.approved and as_text(self.approved)
        current = reported.get("approved") == approved and about == (
            label,
            [f"web:{self.colour}"],
            rollout["metadata"]["generation"],
        )
        if not (current and reported["observedGeneration"] == pin["metadata"]["generation"]):
            return {"ready": None, "reason": None, "stale_status": reported.get("conditions")}
        ready = reported["conditions"][-1]
        return {"ready": ready["status"], "reason": ready["reason"], "message": ready["message"]}

    async def _present_version(self):
        return version_of(await self.client.request("GET", ROLLOUTS.path(self.namespace)))

    def _close_commits_before(self, commit, version):
        for earlier in self.commits:
            if earlier is commit:
                return
            earlier.until = min(earlier.until, max(version, commit.since))

    def _template(self, colour):
        pod = template(colour)
        if self.pod_annotations:
            pod["metadata"]["annotations"] = self.pod_annotations
        return pod

    def _surroundings(self):
        return surroundings(self.strategy) if self.strategy else []


@asynccontextmanager
async def outage(steppin, apps):
    """Kills steppin, and tells the judge of each app."""
    async with AsyncExitStack() as stack:
        for app in apps:
            await stack.enter_async_context(app.unguarded())
        await stack.enter_async_context(killed(steppin))
        yield


def _pods(replica_sets):
    counts = {colour: each["spec"]["replicas"] for colour, each in replica_sets.items()}
    return {colour: count for colour, count in counts.items() if count}
