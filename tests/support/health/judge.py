"""Holds what Argo CD and Flux would say of each recorded state against what `core` says."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

from steppin.cluster.live import companion_spec, read_pin, read_rollout
from steppin.core import keys
from steppin.core.argo.replicaset import ReplicaSet, Workload
from steppin.core.argo.rollout import Rollout
from steppin.core.decide.actions import SetClearance, SetMarker
from steppin.core.decide.observed import Observed
from steppin.core.decide.phases import decide
from steppin.core.pin.annotations import Pin
from steppin.core.pin.ceiling import ceiling
from steppin.core.pin.clearance import echo_of
from steppin.core.pin.limit import START
from steppin.core.pin.reasons import Reason, State
from steppin.core.pin.rolloutpin import PinSpec, RolloutPinStatus
from tests.support.health import flux, lua

_BY_STATE = {
    State.READY: flux.CURRENT,
    State.RECONCILING: flux.IN_PROGRESS,
    State.STALLED: flux.FAILED,
}
_BARRED = (Reason.ABORTED_BEFORE, Reason.INSIDE_ROLLBACK_WINDOW)
_ARRIVED = ("Suspended", "Healthy")


def judge_health(moments):
    for moment in moments:
        kind = moment.written["kind"]
        if kind == "RolloutPin" and moment.pin:
            _judge_rollout_pin(moment.pin)
        if kind in ("Rollout", "RolloutPin") and moment.rollout:
            rollout = read_rollout(moment.rollout)
            if isinstance(rollout, Rollout):
                _judge_rollout(CoreView(moment, rollout))


def _judge_rollout_pin(pin):
    reported = read_pin(pin).status
    seen = reported.observed_generation == pin["metadata"]["generation"]
    reason = Reason(reported.ready.reason) if seen else None
    assert flux.kstatus(pin) == (_BY_STATE[reason.state] if reason else flux.IN_PROGRESS), pin
    # Anything else could stop a sync that has yet to apply the Rollout.
    waits = reason in (None, Reason.SETTLING, Reason.WAITING_FOR_ARGO)
    assert lua.health(pin) == ("Progressing" if waits else "Healthy"), pin


def _judge_rollout(core):
    obj, companion = core.moment.rollout, core.companion
    argo_cd, cel = lua.health(obj), flux.by_cel(obj)
    if not core.carries_a_pin:
        return
    if companion:
        argo_cd = lua.worst(argo_cd, lua.health(companion))
    reported = not companion or flux.kstatus(companion) == flux.CURRENT
    where = f"at version {core.moment.version}, where core says {core.verdict}: {obj}"

    if argo_cd in _ARRIVED:
        assert core.may_look_arrived(counts_pods=True), f"Argo CD says {argo_cd} {where}"
    if cel == flux.CURRENT and reported:
        assert core.may_look_arrived(counts_pods=False), f"Flux says Current {where}"
    if core.outgrew_its_marker:
        assert argo_cd not in _ARRIVED, f"Argo CD says {argo_cd} of the last hold {where}"
        assert cel != flux.CURRENT, f"Flux says Current of the last hold {where}"
    # Flux decides on one poll, so it gets no time to put these right.
    if cel == flux.CURRENT:
        assert not core.shows_a_newer_version, f"Flux says Current of the last version {where}"
    if cel == flux.FAILED:
        assert not core.abort_is_ending, f"Flux says Failed of an abort that is ending {where}"
    if core.all_written_down:
        _judge_at_rest(core, argo_cd, cel, reported, where)


def _judge_at_rest(core, argo_cd, cel, reported, where):
    obj = core.moment.rollout
    # core does not follow a restart of the stable version's pods, and Argo's phase does.
    restarting = obj["status"].get("message") == "rollout is restarting"
    if core.reason.state is State.READY and reported and not restarting:
        assert (argo_cd, cel) == (core.health_at_rest, flux.CURRENT), f"{argo_cd}, {cel} {where}"
    if core.reason in (Reason.ABORTED, Reason.INCONCLUSIVE, Reason.INVALID_ROLLOUT):
        assert argo_cd == "Degraded", f"{argo_cd} {where}"
        assert cel == flux.FAILED or core.abort_is_reported_later, f"{cel} {where}"
    if core.reason in (Reason.INVALID_PIN, Reason.TEMPLATE_NOT_APPROVED, *_BARRED):
        assert argo_cd == "Degraded", f"{argo_cd} {where}"
    kept_down = core.rollout.status.kept_down and core.observed.marker is None
    if kept_down and core.reason in (Reason.IMAGES_NOT_APPROVED, *_BARRED):
        assert argo_cd == "Degraded", f"{argo_cd} {where}"
        assert cel == flux.FAILED or core.observed.intent.pin.label.lower() == "now", (
            f"{cel} {where}"
        )
    if core.reason.state is State.RECONCILING and obj["status"].get("phase") != "Degraded":
        assert argo_cd != "Degraded", f"{argo_cd} {where}"


@dataclass
class CoreView:
    """`core`'s verdict on a moment, with no time to settle. Only a clearance needs the history."""

    moment: object
    rollout: Rollout

    @cached_property
    def companion(self):
        pin = self.moment.pin
        return pin if pin and pin.get("spec") else None

    @cached_property
    def observed(self):
        objects, reference = self.moment.objects, self.rollout.spec.workload_ref
        replica_sets = map(ReplicaSet.of, objects["ReplicaSet"].values())
        workload = reference and objects["Deployment"].get(reference.name)
        return Observed(
            self.rollout,
            companion_spec(read_pin(self.companion)) if self.companion else self._left_in_marker(),
            tuple(r for r in replica_sets if r and r.rollout_uid == self.rollout.metadata.uid),
            # Its own pods are a fault that no Rollout shows.
            replace(Workload.of(workload), replicas=0) if workload else None,
            settle_seconds=0,
        )

    def _left_in_marker(self):
        """Once a pin has been removed, the Rollout carries it until the removal has settled."""
        marker = Observed(self.rollout).marker
        if marker is None or Pin.from_annotations(self.rollout.metadata.annotations).is_set:
            return None
        field = "pause_at" if self.rollout.blue_green else "pause_at_step"
        images = marker.only_images or marker.for_images
        return PinSpec(**{field: marker.pin or "invalid"}, for_images=images)

    @cached_property
    def decision(self):
        judged = self.moment.pin and (self.observed.clearance or self.observed.intent.approval)
        record = read_pin(self.moment.pin).status if judged else RolloutPinStatus()
        # Nor does a Rollout show for how long steppin has waited, so no deadline passes here.
        record = record.model_copy(update={"waiting_for": None})
        decision = decide(self.observed, record, datetime.now(UTC))
        if decision.record_first:
            decision = decide(self.observed, decision.record, datetime.now(UTC))
        return decision

    @property
    def verdict(self):
        return self.decision.verdict

    @property
    def reason(self):
        return self.verdict.reason

    @property
    def carries_a_pin(self):
        annotations = self.rollout.metadata.annotations
        pinned = any(key in annotations for key in (*keys.PIN_ANNOTATIONS, keys.MARKER))
        return pinned and not self.rollout.suspended

    @property
    def health_at_rest(self):
        annotations = self.moment.rollout["metadata"]["annotations"]
        opted_in = annotations.get("argocd.steppin.dev/held") == "Healthy"
        return "Suspended" if self.rollout.status.in_flight and not opted_in else "Healthy"

    @property
    def counts_are_current(self):
        """The Rollout's pod counts follow its ReplicaSets, one of Argo's passes later."""
        observed, status = self.observed, self.moment.rollout.get("status", {})
        if observed.new is None or any(each.wanted != each.pods for each in observed.replica_sets):
            return False
        pods = sum(each.pods for each in observed.replica_sets)
        if self.rollout.blue_green:
            active = observed.replica_set(self.rollout.status.blue_green.active_selector)
            available = (
                active.available
                if active and all(each.steady for each in observed.replica_sets)
                else None
            )
        else:
            available = sum(each.available for each in observed.replica_sets)
        counts = (status.get(f, 0) for f in ("replicas", "updatedReplicas", "availableReplicas"))
        return tuple(counts) == (pods, observed.new.pods, available)

    @property
    def all_written_down(self):
        """Neither Argo nor steppin owes the Rollout a write about what has already happened."""
        return (
            self.counts_are_current
            and self.observed.on_template(RolloutPinStatus())
            and self.verdict.action is None
        )

    @property
    def shows_a_newer_version(self):
        """Whether what steppin wrote on the Rollout gives away that its status is out of date."""
        rollout, clearance, marker = self.rollout, self.observed.clearance, self.observed.marker
        if not rollout.status.in_flight:
            return False
        marked = marker.for_images if marker and not rollout.spec.workload_ref else None
        renumbered = clearance is not None and clearance.revision != rollout.revision
        return renumbered or not set(marked or ()) <= set(rollout.spec.template.images)

    @property
    def outgrew_its_marker(self):
        """The spec or the template have changed since. Older markers cannot show that."""
        rollout, marker = self.rollout, self.observed.marker
        if marker is None or not rollout.status.in_flight:
            return False
        edited = marker.generation and int(marker.generation) != rollout.metadata.generation
        return edited or (marker.revision and int(marker.revision) < (rollout.revision or 0))

    @property
    def abort_is_ending(self):
        """A retry, a revert or a fix has come, and nothing else is wrong."""
        status, observed = self.rollout.status, self.observed
        other_faults = any(each.reason != "RolloutAborted" for each in status.faults)
        if other_faults or status.inconclusive or self.rollout.spec.paused:
            return False
        if status.kept_down:
            return observed.on_template(RolloutPinStatus()) and observed.intent.limit >= START
        if not status.abort:
            return status.fault("RolloutAborted") is not None
        if not observed.on_template(RolloutPinStatus()):
            return bool(status.aborted_at) and status.phase != "Degraded"
        # A clearance that repeats the token looks the same before a retry and after its failure.
        unanswered = observed.clearance and observed.clearance.echo != echo_of(self.rollout)
        unseen = not Pin.from_annotations(self.rollout.metadata.annotations).is_set
        return bool(self.decision.record.retrying and (unanswered or unseen))

    @property
    def abort_is_reported_later(self):
        """By the RolloutPin of a companion, or once Argo has answered a second abort."""
        status = self.rollout.status
        annotated = Pin.from_annotations(self.rollout.metadata.annotations).is_set
        unanswered = bool(status.aborted_at) and status.phase != "Degraded"
        return status.abort and (unanswered or not annotated)

    def may_look_arrived(self, *, counts_pods):
        """Whether the release is at its pin, or differs only in what no Rollout shows."""
        observed, status = self.observed, self.rollout.status
        if not observed.on_template(RolloutPinStatus()):
            # Argo raises observedGeneration a write ahead of the rest of its status.
            return self.rollout.generation_observed
        if status.in_flight and observed.in_rollback_window(observed.new) and self.verdict.action:
            # Held by the gate until steppin acts. Only the ReplicaSets show that this is a return.
            spec = self.rollout.spec.model_copy(update={"rollback_window": None})
            ordinary = CoreView(self.moment, self.rollout.model_copy(update={"spec": spec}))
            return ordinary.may_look_arrived(counts_pods=counts_pods)
        if self.reason in (Reason.WAITING_FOR_PODS, Reason.SCALING_DOWN):
            hidden = self._keeping_old_pods or self._old_pods_fill_the_count
            return not (counts_pods and self.counts_are_current) or hidden
        if status.in_flight and not observed.intent.approved:
            # The companion's new forImages are not on the Rollout until the marker has them.
            return self.companion is not None and not status.kept_down
        if not status.in_flight:
            # A pin that came too late for this release looks like one that stands for the next.
            late = self.reason is Reason.CANNOT_STEP_BACK
            return self.reason.state is State.READY or late
        held_short = isinstance(self.verdict.action, SetMarker | SetClearance) and (
            ceiling(self.rollout) < observed.intent.limit
        )
        return self.reason is Reason.HELD and not held_short

    @property
    def _keeping_old_pods(self):
        return self.rollout.blue_green is not None and self.verdict.action is not None

    @property
    def _old_pods_fill_the_count(self):
        """Behind a router they linger after a release, and no count says whose pods are up."""
        canary, lingering = self.rollout.canary, self.observed.leftovers
        routed = canary and canary.traffic_routing and not self.rollout.status.in_flight
        return bool(routed) and any(each.available for each in lingering)
