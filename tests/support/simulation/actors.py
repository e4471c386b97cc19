"""Argo and steppin, one small step at a time, so that a test can interleave them any way."""

import math
from dataclasses import replace
from datetime import timedelta

from steppin.core import keys
from steppin.core.admission import guards
from steppin.core.admission.gate import gate
from steppin.core.admission.start import keep_down
from steppin.core.admission.switch import judge_switch
from steppin.core.argo.replicaset import ReplicaSet, Workload
from steppin.core.argo.rollout import Rollout, Status
from steppin.core.decide.actions import PatchStatus, SetClearance, SetMarker
from steppin.core.decide.misrouting import follows_routers
from steppin.core.decide.observed import Observed
from steppin.core.decide.phases import decide
from steppin.core.decide.status import with_conditions
from steppin.core.decide.wake_backoff import waiting, wake_patch
from steppin.core.pin.rolloutpin import RolloutPin, RolloutPinStatus
from steppin.core.routers.reading import Routing
from steppin.core.routers.table import parts_of
from steppin.kube.resources import DEPLOYMENTS, REPLICA_SETS, SERVICES
from steppin.sandbox.kinds import ANALYSIS_RUNS, ANALYSIS_TEMPLATES, EXPERIMENTS
from steppin.sandbox.standin.attention import notices
from steppin.sandbox.standin.reconcile import reconcile
from steppin.sandbox.standin.writes import Create, Patch, merge
from tests.support.recording import ROUTERS, ROUTING_KINDS
from tests.support.simulation import matching
from tests.support.simulation.store import LaggingCache, Refused

SETTLE_SECONDS = 10
_STEPPIN_READS = ("Rollout", "RolloutPin", "Deployment", "ReplicaSet")
_ARGO_READS = (REPLICA_SETS, SERVICES, DEPLOYMENTS, ANALYSIS_RUNS, ANALYSIS_TEMPLATES, EXPERIMENTS)


class Rest:
    """A controller with nothing to write does not look again until an event or its own timer."""

    def __init__(self, clock):
        self._clock, self._versions, self._until = clock, None, None

    def is_over(self, *views):
        versions = [each["metadata"]["resourceVersion"] for v in views for each in v.values()]
        if versions == self._versions and (self._until is None or self._clock() < self._until):
            return False
        self._versions, self._until = versions, self._clock()
        return True

    def begin(self, until):
        self._until = until


class Argo:
    """The stand-in's pass, on a cache that its own writes put ahead and its watch puts back."""

    def __init__(self, store, random, clock):
        self._store, self._random, self._clock = store, random, clock
        self._cache = LaggingCache(store, random)
        self._written, self._noticed = {}, {}
        self._rest = Rest(clock)
        self.unsent = []

    def step(self, lag):
        if not self.unsent:
            if self._random.random() < 0.3:
                self._written = {}
            rollout = self._cache.view_with(self._written, "Rollout", lag).get("web")
            routers = [each for each in ROUTERS if self._store.objects[each.kind]]
            objects = {each: self._cache.view(each.kind, lag) for each in (*_ARGO_READS, *routers)}
            if rollout and self._rest.is_over({"web": rollout}, self._notice(objects)):
                effects = reconcile(rollout, objects, self._clock())
                self.unsent = effects.writes
                if not effects.writes:
                    self._rest.begin(effects.requeue_at)
            return
        try:
            self._send(self.unsent.pop(0))
        except Refused:
            self.unsent = []

    def _notice(self, objects):
        """Each object as it was when it last made Argo look."""
        self._noticed = {
            key: each for key, each in self._noticed.items() if not notices(key[0], None)
        } | {
            (resource, name): each
            for resource, view in objects.items()
            for name, each in view.items()
            if notices(resource, each)
        }
        return self._noticed

    def _send(self, write):
        kind = write.resource.kind
        if isinstance(write, Create):
            self._store.create(write.body)
        elif isinstance(write, Patch):
            stored = self._store.patch(kind, write.name, write.body, write.subresource)
            self._written[kind, write.name] = stored
        else:
            self._store.delete(kind, write.name)


class Steppin:
    def __init__(self, store, random, clock):
        self._store, self._random, self._clock = store, random, clock
        self.up, self.by_hand, self.outages = True, False, []
        self._parsed = {}
        self.start()

    def stop(self):
        if self.up:
            self.outages.append((self._store.version, math.inf))
        self.up = False

    def start(self):
        self.up = True
        self.outages = [(start, min(end, self._store.version)) for start, end in self.outages]
        self._cache = LaggingCache(self._store, self._random)
        for kind in (*_STEPPIN_READS, *self._routing_kinds()):
            self._cache.view(kind, lag=0)
        self._written, self._wait = {}, None
        self._commit, self._rest = None, Rest(self._clock)
        self._last_status = RolloutPinStatus()
        self.unsent = None

    def step(self, lag):
        if not self.up:
            return
        if self.unsent is None:
            self.unsent = self._next_write(lag)
            return
        write, self.unsent = self.unsent, None
        try:
            stored = write()
        except Refused:
            return
        self._written[stored["kind"], stored["metadata"]["name"]] = stored

    def admit(self, kind, old, new, subresource):
        """The webhooks. Down, the gate refuses whatever it would have been asked about."""
        if (kind, subresource) == ("Rollout", "status"):
            return self._admit_person(old, new) if self.by_hand else self._admit_argo(old, new)
        if kind == "Service" and self.up and self._store.get("Rollout"):
            return self._switch(old, new)
        return new

    def _admit_argo(self, old, new):
        before, now = old.get("status", {}), self._clock()
        if self.up and matching.start_is_asked(old, new):
            status = keep_down(Rollout.model_validate(new), before, new["status"], now)
            new = new | {"status": status}
        if self._meets_the_gate(old, new):
            gated = gate(Rollout.model_validate(new), before, new["status"], now)
            new = new | {"status": gated.status}
        if self.up and matching.window_is_asked(old, new):
            observed, _, _ = self._observe(lambda kind: self._store.objects[kind])
            if guards.refuse_jump(observed):
                raise Refused
        return new

    def _admit_person(self, old, new):
        asked = self._meets_the_gate(old, new) or (self.up and matching.people_is_asked(old, new))
        before = Status.model_validate(old["status"])
        if asked and guards.refuse_person(Rollout.model_validate(new), before):
            raise Refused
        return new

    def _meets_the_gate(self, old, new):
        asked = matching.gate_is_asked(old, new)
        if asked and not self.up:
            raise Refused
        return asked

    def _switch(self, old, new):
        before, after = (
            each["spec"]["selector"].get(keys.POD_HASH_LABEL, "") if each else ""
            for each in (old, new)
        )
        if old and before == after:
            return new
        observed, stored, _ = self._observe(lambda kind: self._store.objects[kind])
        name = new["metadata"]["name"]
        switch = judge_switch(observed, stored, name, before, after, self._clock())
        if switch.refusal:
            raise Refused
        selected = {"spec": {"selector": {keys.POD_HASH_LABEL: switch.instead}}}
        return merge(new, selected) if switch.instead else new

    def _parse(self, parser, obj):
        version = obj["metadata"]["resourceVersion"]
        if version not in self._parsed:
            self._parsed[version] = parser(obj)
        return self._parsed[version]

    def _observe(self, view):
        rollout = self._parse(Rollout.model_validate, view("Rollout")["web"])
        raw_pin, deployment = view("RolloutPin").get("web"), view("Deployment").get("web")
        pin = raw_pin and self._parse(RolloutPin.model_validate, raw_pin)
        observed = Observed(
            rollout,
            pin and pin.spec,
            tuple(self._parse(ReplicaSet.of, each) for each in view("ReplicaSet").values()),
            deployment and self._parse(Workload.of, deployment),
            settle_seconds=SETTLE_SECONDS,
            companion_metadata=pin and pin.metadata,
        )
        if pin and pin.status.rollout_uid:
            self._last_status = pin.status
        return observed, self._last_status, pin

    def _routing_kinds(self):
        return [kind for kind in sorted(ROUTING_KINDS) if self._store.objects[kind]]

    def _next_write(self, lag):
        now = self._clock()
        views = {kind: self._cache.view_with(self._written, kind, lag) for kind in _STEPPIN_READS}
        routers = {kind: self._cache.view(kind, lag) for kind in self._routing_kinds()}
        if self._wait and now.timestamp() >= self._wait.due:
            self._wait = self._wait.woken(now.timestamp())
            judged = views["Rollout"]["web"]["metadata"]["resourceVersion"]
            return self._guarded("Rollout", "web", judged, {"status": wake_patch(judged)})
        if not self._rest.is_over(*views.values(), *routers.values()):
            return None
        observed, stored, pin = self._observe(views.get)
        if follows_routers(observed):
            observed = replace(observed, routing=_read_routers(observed.rollout, routers))
        if self._commit is None or self._commit[0] != observed.commit:
            self._commit = observed.commit, now
        observed = replace(observed, quiet_seconds=(now - self._commit[1]).total_seconds())
        decision = decide(observed, stored, now)
        verdict = decision.verdict
        # This Argo misses no write to a Rollout, so only a router calls for a wake.
        wait = waiting(self._wait, observed, verdict, now.timestamp())
        self._wait = wait if verdict.overwritten else None
        if verdict.action and (pin or not decision.needs_record) and not decision.record_first:
            return self._write_for(observed, verdict.action)
        if pin is None:
            body = {"kind": "RolloutPin", "metadata": {"name": "web"}, "spec": {}}
            return (lambda: self._store.create(body)) if decision.needs_record else None
        record = with_conditions(
            decision.record, verdict.reason, verdict.message, pin.metadata.generation, now
        )
        if record == pin.status:
            wait = verdict.recheck_in
            self._rest.begin(None if wait is None else now + timedelta(seconds=wait))
            return None
        status = dict.fromkeys(record.model_dump()) | record.model_dump(
            mode="json", exclude_none=True
        )
        return self._guarded("RolloutPin", "web", pin.metadata.resource_version, {"status": status})

    def _write_for(self, observed, action):
        judged = observed.rollout.metadata.resource_version
        if isinstance(action, PatchStatus):
            return self._guarded("Rollout", "web", judged, {"status": action.patch})
        if isinstance(action, SetMarker):
            live, _, _ = self._observe(lambda kind: self._store.objects[kind])
            seen = {(each.companion_generation, each.workload) for each in (live, observed)}
            if action.loosens and len(seen) > 1:
                return None
            return self._guarded("Rollout", "web", judged, {}, {keys.MARKER: action.text})
        if isinstance(action, SetClearance):
            return self._guarded("Rollout", "web", judged, {}, {keys.CLEARANCE: action.text})
        old, deadline = action.replica_set, {keys.SCALE_DOWN_DEADLINE: action.deadline}
        return self._guarded("ReplicaSet", old.name, old.resource_version, {}, deadline)

    def _guarded(self, kind, name, judged, patch, annotations=None):
        metadata = {"resourceVersion": judged} | (
            {"annotations": annotations} if annotations else {}
        )
        return lambda: self._store.patch(kind, name, patch | {"metadata": metadata})


def _read_routers(rollout, views):
    def read(address):
        found = views.get(address.kind.name, {}).get(address.name)
        return tuple(filter(None, [found and address.kind.read(found)]))

    parts = tuple(parts_of(rollout))
    return Routing(parts, {each.address: read(each.address) for each in parts})
