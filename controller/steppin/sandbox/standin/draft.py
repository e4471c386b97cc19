"""The working state of one pass: what it has seen, and what it has decided so far."""

from datetime import datetime

from steppin.kube.resources import SERVICES, Json, Resource
from steppin.sandbox.standin.objects import POD_HASH, Objects, dig, find, timestamp
from steppin.sandbox.standin.rollout import ReplicaSet, Rollout
from steppin.sandbox.standin.writes import Effects, Patch, Write

MANAGED_BY = "argo-rollouts.argoproj.io/managed-by-rollouts"


class Draft:
    new: ReplicaSet
    stable: ReplicaSet | None  # The same object as `new` when no release is in flight.
    old: list[ReplicaSet]  # Neither new nor stable; the latest revision first.
    replica_sets: list[ReplicaSet]

    def __init__(self, rollout: Rollout, objects: Objects, now: datetime) -> None:
        self.rollout = rollout
        self.objects = objects
        self.now = now
        self.outcome = Effects()
        self.revision = 0

        # The next status starts almost empty: what a pass does not put back is removed.
        kept = ("stableRS", "promoteFull", "collisionCount", "restartedAt")
        self.status: Json = {key: rollout.status.get(key) for key in kept}
        self.status["canary"] = {
            key: rollout.status["canary"].get(key) for key in ("weights", "stablePingPong")
        }
        self.status["blueGreen"] = {}

        self.pauses = dict(rollout.pauses)
        self.wants_pause = False
        self.abort_cause = ""
        self.abort_lifted = rollout.abort and rollout.finished
        self.pauses_lifted = False
        self._selected: dict[str, str] = {}
        self._claimed: set[tuple[Resource, str]] = set()

    def sort(self, new: ReplicaSet, others: list[ReplicaSet]) -> None:
        self.new = new
        self.replica_sets = [*others, new]
        self.stable = self.with_hash(self.rollout.stable_hash)
        self.old = [other for other in others if other is not self.stable]
        self.old.sort(key=lambda other: -other.revision)

    def with_hash(self, pod_hash: str | None) -> ReplicaSet | None:
        return next((each for each in self.replica_sets if each.hash == pod_hash), None)

    @property
    def aborted(self) -> bool:
        return not self.abort_lifted and (self.rollout.abort or bool(self.abort_cause))

    @property
    def reports_abort(self) -> bool:
        """A fresh cause wins over lifting here alone, so a Healthy Rollout can say `abort`."""
        return self.aborted or bool(self.abort_cause)

    @property
    def template_changed(self) -> bool:
        return self.rollout.current_hash not in ("", self.new.hash)

    @property
    def within_rollback_window(self) -> bool:
        """Goes by age, in whole seconds, and not by revision."""
        window = dig(self.rollout.spec, "rollbackWindow", "revisions")
        if not window or self.stable is None or self.new.created >= self.stable.created:
            return False
        between = [old for old in self.old if self.new.created < old.created < self.stable.created]
        return len(between) < int(window)

    def reached(self, moment: datetime) -> bool:
        return self.outcome.reached(moment, self.now)

    def send(self, write: Write) -> None:
        self.outcome.writes.append(write)

    def update(self, resource: Resource, seen: Json, patch: Json) -> None:
        """A patch that fails if the object has moved on from `seen`."""
        name, version = seen["metadata"]["name"], seen["metadata"].get("resourceVersion")
        # The version after this pass's own update is not known yet.
        if version and (resource, name) not in self._claimed:
            patch = {**patch, "metadata": {**patch.get("metadata", {}), "resourceVersion": version}}
        self._claimed.add((resource, name))
        self.send(Patch(resource, name, patch))

    def pause(self, reason: str) -> None:
        self.wants_pause = True
        self.pauses.setdefault(reason, {"reason": reason, "startTime": timestamp(self.now)})

    def lift_pauses_and_abort(self) -> None:
        self.pauses_lifted = True
        self.abort_lifted = True

    def selected_by(self, service: str | None) -> str:
        """The pod hash in a Service's selector, this pass's own changes included."""
        if not service:
            return ""
        seen = dig(find(self.objects, SERVICES, service), "spec", "selector", POD_HASH)
        return self._selected.get(service, seen or "")

    def manages(self, service: str) -> bool:
        seen = find(self.objects, SERVICES, service)
        return service in self._selected or bool(dig(seen, "metadata", "annotations", MANAGED_BY))

    def select(self, service: str | None, pod_hash: str) -> None:
        if not service or (self.selected_by(service) == pod_hash and self.manages(service)):
            return
        self._selected[service] = pod_hash
        patch = {
            "metadata": {"annotations": {MANAGED_BY: self.rollout.name}},
            "spec": {"selector": {POD_HASH: pod_hash}},
        }
        self.send(Patch(SERVICES, service, patch))
