"""Everything known about one Rollout at one moment."""

from dataclasses import dataclass, replace
from functools import cached_property

from steppin.core import keys
from steppin.core.argo.replicaset import ReplicaSet, Workload
from steppin.core.argo.rollout import Metadata, Rollout
from steppin.core.argo.template import Template
from steppin.core.pin.ceiling import ceiling
from steppin.core.pin.clearance import Clearance
from steppin.core.pin.intent import Intent, intent_of
from steppin.core.pin.limit import Limit
from steppin.core.pin.marker import Marker
from steppin.core.pin.rolloutpin import PinSpec, RolloutPinStatus
from steppin.core.routers.reading import Routing

DEFAULT_SETTLE_SECONDS = 10.0
# Far longer than the part of one of Argo's passes in which its status contradicts itself.
TRUST_SECONDS = 5.0


@dataclass(frozen=True)
class Observed:
    rollout: Rollout
    companion: PinSpec | None = None
    replica_sets: tuple[ReplicaSet, ...] = ()
    workload: Workload | None = None
    quiet_seconds: float = 0.0
    """How long `commit` has been the same. A restart counts from zero, which is the safe side."""
    settle_seconds: float = DEFAULT_SETTLE_SECONDS
    gate_problem: str | None = None
    emptied: str | None = None
    """The version that has lost its last available pod since the last decision, if only briefly."""
    companion_metadata: Metadata | None = None
    routing: Routing = Routing()  # noqa: RUF009 (it is frozen)
    """Empty unless the routers were looked at, which only the controller does."""

    @property
    def companion_generation(self) -> int:
        """A pin that has changed and changed back is still part of a new commit."""
        return self.companion_metadata.generation if self.companion_metadata else 0

    @property
    def pin_manager(self) -> str | None:
        holder = self.companion_metadata if self.intent.pin.companion else self.rollout.metadata
        return holder.pin_manager if holder else None

    @property
    def template(self) -> Template:
        return self.workload.template if self.workload else self.rollout.spec.template

    @cached_property
    def marker(self) -> Marker | None:
        return Marker.of(self.rollout)

    @cached_property
    def clearance(self) -> Clearance | None:
        return Clearance.of(self.rollout)

    def with_clearance(self, clearance: Clearance | None) -> "Observed":
        if clearance == self.clearance:
            return self
        metadata = self.rollout.metadata
        annotations = {k: v for k, v in metadata.annotations.items() if k != keys.CLEARANCE}
        annotations |= {keys.CLEARANCE: clearance.text} if clearance else {}
        metadata = metadata.model_copy(update={"annotations": annotations})
        return replace(self, rollout=self.rollout.model_copy(update={"metadata": metadata}))

    @cached_property
    def intent(self) -> Intent:
        return intent_of(self.rollout, self.companion, self.template.images, self.template.id)

    @property
    def pinned(self) -> bool:
        """A marker outlasts its pin for a while, and a version that is down stays so with none."""
        return self.intent.pin.is_set or self.marker is not None or self.rollout.status.kept_down

    @property
    def limit(self) -> Limit:
        """What is in effect: what Git asks for, as far as the marker has followed it."""
        return min(
            self.intent.limit, ceiling(self.rollout, self.new.revision if self.new else None)
        )

    @property
    def arrives_apart(self) -> bool:
        """The pin and the template are in two objects, which a sync writes in any order."""
        pin = self.intent.pin
        return pin.is_set and (pin.companion or self.rollout.spec.workload_ref is not None)

    @property
    def commit(self) -> tuple[object, ...]:
        """The parts of a commit that may reach the cluster one by one."""
        rollout = self.rollout
        return (
            rollout.metadata.uid,
            self.intent.written,
            self.intent.pin.companion and self.companion_generation,
            self.template.digest,
            self.template.id,
            self.workload and self.workload.generation,
            rollout.status.current_pod_hash,
            rollout.canary
            and (rollout.canary.max_weight, rollout.steps, rollout.canary.exact_steps),
        )

    @property
    def settled(self) -> bool:
        return self.quiet_seconds >= self.settle_seconds

    def replica_set(self, pod_hash: str | None) -> ReplicaSet | None:
        return next((each for each in self.replica_sets if each.pod_hash == pod_hash), None)

    @cached_property
    def new(self) -> ReplicaSet | None:
        return self.replica_set(self.rollout.status.current_pod_hash)

    @cached_property
    def stable(self) -> ReplicaSet | None:
        return self.replica_set(self.rollout.status.stable_rs)

    @property
    def leftovers(self) -> list[ReplicaSet]:
        """Versions that are neither new nor stable, and still have pods."""
        others = (each for each in self.replica_sets if each not in (self.new, self.stable))
        return [each for each in others if each.wanted or each.pods]

    @property
    def new_pods_steady(self) -> bool:
        """Argo has none to wait for."""
        return self.new is None or self.new.steady

    def on_template(self, record: RolloutPinStatus) -> bool:
        """Whether the Rollout's status is about its present template.

        `observedGeneration` alone does not say so: Argo raises it before `currentPodHash` follows.
        """
        rollout, new = self.rollout, self.new
        if new is None or not rollout.generation_observed:
            return False
        if rollout.spec.workload_ref and (
            self.workload is None
            or str(rollout.status.workload_observed_generation or 0)
            != str(self.workload.generation)
        ):
            return False
        if (rollout.revision or 0) > new.revision:
            return False
        return self.is_for_template(new, record)

    def is_for_template(self, replica_set: ReplicaSet, record: RolloutPinStatus) -> bool:
        if any(each.revision > replica_set.revision for each in self.replica_sets):
            return False
        template, roles = self.template, self.rollout.role_keys
        if template.matches(replica_set.template, roles):
            return True
        if any(template.matches(each.template, roles) for each in self.replica_sets):
            return False
        # Either the template is so new that it has no ReplicaSet yet, or something in the cluster
        # edits ReplicaSets. Time tells which, and the record remembers the answer.
        remembered = (record.pod_template_hash, record.template_digest)
        known = remembered == (replica_set.pod_hash, template.digest)
        return known or self.quiet_seconds >= TRUST_SECONDS

    def revisions_behind(self, replica_set: ReplicaSet | None) -> int:
        """How many versions before the stable one it was made. Argo goes by the time."""
        stable = self.stable
        if not (replica_set and stable and replica_set.created < stable.created):
            return 0
        made = (each.created for each in self.replica_sets)
        return 1 + sum(replica_set.created < each < stable.created for each in made)

    def in_rollback_window(self, replica_set: ReplicaSet | None) -> bool:
        return self.rollout.in_rollback_window(self.revisions_behind(replica_set))
