"""One Rollout, its pods, Argo, steppin and Git, taking turns in a seeded order."""

import random
from datetime import UTC, datetime, timedelta

from steppin.sandbox.standin.writes import difference
from tests.support.judge import Commit, judge
from tests.support.judge.overwrites import judge_rest
from tests.support.manifests import (
    ANNOTATION,
    COMPANION,
    WORKLOAD,
    WORKLOAD_REF,
    analysis_template,
    companion,
    deployment,
    pin_fields,
    rollout_manifest,
    service,
    template,
)
from tests.support.simulation.actors import SETTLE_SECONDS, Argo, Steppin
from tests.support.simulation.store import Store
from tests.support.surroundings import surroundings

LAG = 6
POD_PACE = 0.5


class World:
    def __init__(self, seed, via, **spec):
        self.random, self.via, self.spec = random.Random(seed), via, spec
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.store = Store(lambda: self.now)
        for each in (service("active"), service("preview"), analysis_template("good", "")):
            self.store.create(each)
        self.argo = Argo(self.store, self.random, lambda: self.now)
        self.steppin = Steppin(self.store, self.random, lambda: self.now)
        self.store.admit = self.steppin.admit
        self.commits, self.by_hand, self.overwrites = [], [], set()
        self.replicas, self.most_replicas, self.sync_chance = 5, 9, 0
        self.applied = {}
        self.pod_pace, self.unready = POD_PACE, {}

    @property
    def status(self):
        return self.store.get("Rollout").get("status", {})

    @property
    def reason(self):
        conditions = (self.store.get("RolloutPin") or {}).get("status", {}).get("conditions")
        return conditions and conditions[-1]["reason"]

    def colour(self, field):
        return self.store.moments[-1].colour(self.status.get(field))

    def commit(self, colour, strategy, pin, replicas=None, *, limit=None, **options):
        """Two writes come in either order, with anything between them but a whole settling."""
        self._route(strategy)
        replicas = replicas or self.replicas
        self.commits.append(Commit.of(colour, strategy, pin, self.store.version, limit, **options))
        fields, spec = pin_fields(strategy, pin, **options), {"replicas": replicas, **self.spec}
        if self.via == WORKLOAD:
            spec["workloadRef"] = WORKLOAD_REF
        rollout = rollout_manifest(
            strategy, colour, {} if self.via == COMPANION else fields, **spec
        )
        writes = [rollout]
        if self.via == WORKLOAD:
            writes.append(deployment(template(colour)))
        if self.via == COMPANION:
            writes.append(companion(fields))
        else:
            # Or removing the pin would remove Argo's annotations with it.
            rollout["metadata"].setdefault("annotations", {})

        self.random.shuffle(writes)
        for each in writes:
            self._apply(each)
            if each is not writes[-1] and len(self.commits) > 1:
                self.run(self.random.randint(0, 60), seconds=SETTLE_SECONDS * 0.9)
        if self.via == ANNOTATION:
            self._close_earlier_commits()
        self.may_sync()

    def may_sync(self):
        if self.sync_chance and self.status and self.random.random() < self.sync_chance:
            self.sync()

    def sync(self):
        """Replaces routers and Services with Git's, and prunes the Ingress that Argo made."""
        # Only the switch webhook guards a Service, and only under a pin.
        pinned = all(each.pinned for each in self.commits if each.until > self.store.version)
        start, strategy = self.store.version, self.commits[-1].strategy
        # Argo never puts the stable one of ping and pong right.
        mended = self.steppin.up or "pingPong" not in strategy["canary"]
        for each in surroundings(strategy):
            if each["kind"] != "Service" or (pinned and mended):
                self.store.replace(each)
        self.store.delete("Ingress", "web-web-canary")
        self.overwrites.update(range(start + 1, self.store.version + 1))

    def set_status(self, **status):
        """A person's write, which the webhooks may refuse."""
        start, self.steppin.by_hand = self.store.version, True
        try:
            self.store.patch("Rollout", "web", {"status": status}, "status")
        finally:
            self.steppin.by_hand = False
        self.by_hand.append((start, self.store.version))

    def run(self, steps, seconds):
        for _ in range(steps):
            self.now += timedelta(seconds=seconds / steps)
            actor = self.random.choices((self.argo, self.steppin, None), weights=(5, 3, 2))[0]
            if actor:
                actor.step(LAG)
            else:
                self._run_pods_and_runs(chance=self.pod_pace)

    def come_to_rest(self):
        """Pods recover and caches are fresh, until a long while goes by with no write."""
        self.pod_pace, self.unready = POD_PACE, {}
        if not self.steppin.up:
            self.steppin.start()
        quiet = 0
        for _ in range(400):
            before = self.store.version
            for actor in (self.argo, self.steppin):
                actor.step(lag=0)
                while actor.unsent:
                    actor.step(lag=0)
            self._run_pods_and_runs(chance=1)
            quiet = quiet + 1 if self.store.version == before else 0
            if quiet == 4:
                self._close_earlier_commits()
                judge_rest(self.store.moments, self.overwrites)
                return
            self.now += timedelta(seconds=SETTLE_SECONDS if quiet else 0.05)
        raise AssertionError(f"it never came to rest: {self.store.moments[-1].written}")

    def judge(self):
        judge(self.store.moments, self.commits, self.steppin.outages, self.by_hand, self.overwrites)

    def _close_earlier_commits(self):
        for earlier in self.commits[:-1]:
            earlier.until = min(earlier.until, self.store.version)

    def _route(self, strategy):
        for each in surroundings(strategy):
            if not self.store.get(each["kind"], each["metadata"]["name"]):
                self.store.create(each)

    def _apply(self, wanted):
        kind = wanted["kind"]
        if not wanted["spec"]:
            self.store.delete(kind, "web")  # A companion with nothing to say is pruned.
        elif self.store.get(kind):
            self.store.patch(kind, "web", difference(self.applied.get(kind, {}), wanted))
        else:
            self.store.create(wanted)
        self.applied[kind] = wanted

    def _run_pods_and_runs(self, chance):
        for kind in ("ReplicaSet", "AnalysisRun", "Experiment"):
            for name, each in self.store.objects[kind].items():
                count = each["spec"].get("replicas", 0)
                up = max(0, count - self.unready.get(name, 0))
                pods = {"replicas": count, "readyReplicas": up, "availableReplicas": up}
                status = pods if kind == "ReplicaSet" else {"phase": "Successful"}
                if each.get("status") != status and self.random.random() < chance:
                    self.store.patch(kind, name, {"status": status})
