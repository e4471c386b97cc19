"""Objects as a cluster has them, for tables. Versions and their hashes are named by colour."""

from datetime import UTC, datetime

from steppin.core.argo.replicaset import ReplicaSet
from steppin.core.argo.rollout import Rollout
from steppin.core.argo.template import Template
from steppin.core.decide.approvals import due_clearance
from steppin.core.decide.observed import Observed
from steppin.core.decide.phases import decide
from steppin.core.model import timestamp
from steppin.core.pin.marker import Marker, steps_digest
from steppin.core.pin.rolloutpin import RolloutPinStatus
from tests.support.manifests import canary, pin_fields, rollout_manifest, template

NOW = datetime(2030, 1, 1, 12, tzinfo=UTC)
WEIGHTS = canary(20, 40, 60, 80)


def pauses(*reasons):
    return [{"reason": reason, "startTime": timestamp(NOW)} for reason in reasons]


def parked(index, **fields):
    """On the step at `index`, which has not started."""
    timer = {"reason": "CanaryPauseStep", "startTime": "2999-01-01T00:00:00Z"}
    return status(index, phase="Paused", pauseConditions=[*pauses("StepPinned"), timer]) | fields


def status(index=None, *paused, **fields):
    """Green is replacing blue."""
    base = {"observedGeneration": "2", "currentPodHash": "green", "stableRS": "blue"}
    if index is not None:
        base["currentStepIndex"] = index
    if paused:
        base["pauseConditions"] = pauses(*paused)
    return base | fields


def traffic(weight, **fields):
    """For `status.canary`."""
    return {"weights": {"canary": {"weight": weight, "podTemplateHash": "green"}, **fields}}


def marker(pin, pod_hash="green", strategy=WEIGHTS, **fields):
    subject = rollout(strategy)
    bound = {"steps": steps_digest(subject), "generation": "2", "revision": "2"}
    bound["exact_steps"] = subject.canary and subject.canary.exact_steps
    return Marker(pin=pin, hash=pod_hash, **bound | fields).text


def stored(strategy, fields, state, colour="green", spec=None):
    """A Rollout as the API server returns it."""
    obj = rollout_manifest(strategy, colour, fields, **{"replicas": 5} | (spec or {}))
    obj["metadata"] |= {"namespace": "shop", "uid": "uid", "generation": 2}
    obj["metadata"].setdefault("annotations", {})
    return obj | {"status": state}


def rollout(strategy=WEIGHTS, pin=None, state=None, colour="green", spec=None, **fields):
    """A Rollout as `core` reads it."""
    fields = pin_fields(strategy, pin, **fields)
    return Rollout.model_validate(stored(strategy, fields, state, colour, spec))


def in_flight(strategy, fields=None, *, paused=(), annotations=None, spec=None, **state):
    """Stored with ten replicas, and with the phase and counts that only health checks read."""
    phase = "Paused" if paused else "Progressing"
    state = {"phase": phase, "replicas": 10, "availableReplicas": 10} | state
    obj = stored(
        strategy, fields, status(None, *paused, **state), spec={"replicas": 10} | (spec or {})
    )
    obj["metadata"]["annotations"] |= annotations or {}
    return obj


def held(strategy, fields, index, new_pods, pause="StepPinned", **more):
    return in_flight(
        strategy, fields, currentStepIndex=index, updatedReplicas=new_pods, paused=[pause], **more
    )


def finished(strategy, fields, **more):
    return in_flight(
        strategy, fields, stableRS="green", updatedReplicas=10, **{"phase": "Healthy"} | more
    )


def replica_set(colour, pods, revision, **fields):
    counts = {"wanted": pods, "pods": pods, "available": pods}
    fields = {"template": Template.of(template(colour))} | counts | fields
    return ReplicaSet(f"web-{colour}", colour, revision=revision, **fields)


def observed(of, green=2, blue=3, **fields):
    fields.setdefault(
        "replica_sets", (replica_set("blue", blue, 1), replica_set("green", green, 2))
    )
    return Observed(of, **fields)


def cleared(observed, record=None):
    """Once steppin has written the clearance."""
    record = decide(observed, record or RolloutPinStatus(), NOW).record
    return observed.with_clearance(due_clearance(observed, record))
