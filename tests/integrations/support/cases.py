"""The states of a release, each with what Argo CD and Flux must say of it.

The forms of a pin are in tests/support/pins.py.
"""

from datetime import timedelta

from steppin.core.argo.traffic import pods_at, weight_at
from steppin.core.keys import NEVER, REVISION
from steppin.core.model import timestamp
from tests.support.health.flux import CURRENT, FAILED, IN_PROGRESS
from tests.support.manifests import NGINX, blue_green, canary, template, timed_pause
from tests.support.pins import PER_MILLE, STEPS, WORKLOAD, at, marked
from tests.support.states import NOW, finished, held, in_flight, parked, rollout, traffic

DYNAMIC = canary(10, 80, trafficRouting=NGINX, dynamicStableScale=True)
OPEN = "CanaryPauseStep"
OLD_LIVE, NEW_LIVE = {"activeSelector": "blue"}, {"activeSelector": "green"}


def at_ten(pin, **more):
    return held(STEPS, pin, 0, 1, **more)


def kept_down(pin, aborted=None):
    """With no `aborted`, steppin has yet to judge it."""
    clearance = f"hash=green revision=2 approval= digest= aborted={aborted} for=|"
    fields = pin if aborted is None else pin | {"clearance": clearance}
    ours = {"abort": True, "abortedAt": NEVER, "phase": "Paused"}
    return in_flight(STEPS, fields, annotations={REVISION: "2"}, currentStepIndex=0, **ours)


def parked_at_ten(pin):
    return held(STEPS, pin, 1, 1, pauseConditions=parked(1)["pauseConditions"])


def at_forty(pin, **more):
    return held(STEPS, pin, 3, 4, OPEN, **more)


def routed(pin, canary_status):
    return held(PER_MILLE, at(pin), 0, 1, replicas=11, availableReplicas=11, canary=canary_status)


def resting(strategy, pin, index, replicas=10, spec=None):
    """Held by the gate, with the pods and traffic that core expects there."""
    steps = rollout(strategy).canary
    pods = pods_at(steps, replicas, index)
    return held(
        strategy,
        pin,
        index,
        pods.new,
        spec={"replicas": replicas} | (spec or {}),
        replicas=pods.new + pods.old,
        availableReplicas=pods.new + pods.old,
        canary=traffic(weight_at(steps, index) if pods.new else 0),
    )


def short_by(pods):
    threshold = {"type": "Percent", "value": 80}
    strategy = canary(80, trafficRouting=NGINX, replicaProgressThreshold=threshold)
    obj = resting(strategy, at("80%"), 0)
    obj["status"]["availableReplicas"] -= pods
    return obj


def previewing(point, strategy=None, **status):
    status = {"updatedReplicas": 10, "blueGreen": OLD_LIVE, "paused": ["BlueGreenPause"]} | status
    return in_flight(strategy or blue_green(), {"pauseAt": point}, **status)


def switched(point):
    return finished(blue_green(), {"pauseAt": point}, replicas=20, blueGreen=NEW_LIVE)


SIDES = {"stableService": "stable", "canaryService": "canary"}


def routerless(weight, routing, **settings):
    strategy = {"canary": canary(weight)["canary"] | {"trafficRouting": routing} | settings}
    pods = 10 + weight // 10
    return held(strategy, at("0"), 0, pods - 10, replicas=pods, availableReplicas=pods)


_HELD = {
    "by a marker of steppin 0.2.0": at_ten(marked("0", generation=None, revision=None)),
    "by a marker of this revision": at_ten(marked("0"), annotations={REVISION: "2"}),
    "with two Services and no router, at no weight": routerless(0, {}, **SIDES),
    "with enough pods for the threshold": short_by(1),
    "with routing but no router": routerless(10, {}),
    "with no plugin under plugins": routerless(10, {"plugins": {}}),
    "by the gate": at_ten(at("0")),
    "parked on the step after the pin": parked_at_ten(at("10%")),
    "on the pause after the pin": at_forty(at("40%")),
    "on a pinned pause": at_forty(at("3")),
    "on the last step": held(STEPS, at("4"), 4, 8),
    "after a pinned timed pause": held(STEPS, at("1"), 1, 1),
    "with spaces and decimals": at_forty(at(" 40.0 % ")),
    "by name": at_forty(at("most", stepNames="smoke=0, most = 40%")),
    "for these images": at_ten(at("10%", forImages=" web:green, ")),
    "at a share of maxTrafficWeight": routed("0.5%", traffic(5)),
    "with fewer replicas than minPodsPerReplicaSet": held(
        canary(10, trafficRouting=NGINX, minPodsPerReplicaSet=20),
        at("10%"),
        0,
        10,
        replicas=20,
        availableReplicas=20,
        canary=traffic(10),
    ),
    "by a companion": at_forty(marked("40%", for_images=["web:green"], stable="blue")),
    "with workloadRef": at_ten(at("0") | marked("10%"), spec=WORKLOAD),
    "at preview": previewing("Preview"),
}
_ON_THE_WAY = {
    "just after any edit of a companion's Rollout": at_ten(marked("0", generation="1")),
    "just after a companion's second template": at_ten(marked("0"), annotations={REVISION: "3"}),
    "kept down, and perhaps a rollback": kept_down(at("0", forImages="web:blue")),
    "kept down, and now named": kept_down(at("0", forImages="web:green"), ""),
    "kept down, with a new token": kept_down(at("40%", retry="1"), "green@0,"),
    "kept down, and now a hotfix": kept_down(at("now", forImages="web:green"), " tried=green@0,"),
    "while the stable Service is on the last version": finished(
        PER_MILLE, at("end"), canary=traffic(0, stable={"podTemplateHash": "blue"})
    ),
    "with too few pods for the threshold": short_by(2),
    "at the previous hold": at_ten(at("40%")),
    "at the previous pause": at_forty(at("80%")),
    "past a lowered pin": at_forty(at("10%")),
    "told to finish": at_forty(at("END")),
    "by a hotfix": at_ten(at("now", forImages="web:green")),
    "from a parked step": parked_at_ten(at("40%")),
    "to the step that it is parked on": parked_at_ten(at("1")),
    "out of a timed pause that is past the pin": held(STEPS, at("10%"), 1, 1, OPEN),
    "back to a parked step after a higher weight": resting(
        canary(60, 5, timed_pause(60), 30, trafficRouting=NGINX), at("5%"), 3
    ),
    "in a timed pause": held(STEPS, at("40%"), 1, 1, OPEN),
    "in a pinned timed pause": held(STEPS, at("1"), 1, 1, OPEN),
    "on the step, with no pause": in_flight(STEPS, at("0"), updatedReplicas=1),
    "with the pods of a later step": held(STEPS, at("0"), 0, 4),
    "with a pod unavailable": at_ten(at("0"), availableReplicas=9),
    "with the traffic of a later step": routed("0.5%", traffic(400)),
    "with traffic unverified": routed("0.5%", traffic(5, verified=False)),
    "before Argo has seen the spec": at_ten(at("0"), observedGeneration="1"),
    "before Argo has seen the workload": at_ten(
        at("0") | marked("10%"),
        spec=WORKLOAD,
        annotations={"rollout.argoproj.io/workload-generation": "2"},
        workloadObservedGeneration="1",
    ),
    "in a full promotion": at_ten(at("0"), promoteFull=True),
    "under another version's marker": at_ten(marked("10%", "older")),
    "while a looser pin settles": at_ten(at("40%") | marked("10%"), spec=WORKLOAD),
    "once the pin is removed": at_ten(None),
    "from preview": previewing("promote"),
    "through the pre-promotion analysis": previewing(
        "preview", blueGreen=OLD_LIVE | {"prePromotionAnalysisRunStatus": {"status": "Running"}}
    ),
    "while the old pods drain": switched("scaleDown"),
}
_DONE = {
    "under a standing pin": finished(STEPS, at("10%")),
    "and paused by hand": finished(STEPS, at("10%"), spec={"paused": True}, phase="Paused"),
    "as far as promote": switched("promote"),
}
_FAILED = {
    "for other images": kept_down(at("0", forImages="web:blue"), ""),
    "aborted before": kept_down(at("40%"), "green@0,"),
    "inside rollbackWindow": kept_down(at("end"), " tried=green@0,"),
    "aborted before, and its pin removed": kept_down({}, "green@0,"),
    "aborted": at_ten(at("0"), abort=True),
    "past its deadline": in_flight(STEPS, at("0"), phase="Degraded", message="timed out"),
    "inconclusive": at_ten(at("0"), pause="InconclusiveAnalysisRun"),
    "paused by hand": at_ten(at("0"), spec={"paused": True}),
}
# The CEL leaves these to the RolloutPin, and goes on waiting.
_STUCK = {
    "with two Services and no router": routerless(10, {}, **SIDES),
    "with ping-pong and no router": routerless(10, {}, pingPong={"pingService": "ping"}),
    "out of range": at_ten(at("9")),
    "with no such weight": at_ten(at("15%")),
    "ambiguous": held(canary(10, 10), at("10%"), 0, 1),
    "with an invalid companion": at_ten(marked(None)),
    "unable to step back": held(DYNAMIC, at("10%"), 1, 8, canary=traffic(80)),
    "unable to undo a route": held(
        canary(10, {"setHeaderRoute": {"name": "testers"}}, trafficRouting=NGINX), at("0"), 1, 1
    ),
    "unable to lower the weight": resting(canary(60, 5, 30, trafficRouting=NGINX), at("5%"), 2),
    "unable to switch back": previewing("preview", blueGreen=NEW_LIVE),
}


def aborted(fields, *, token="", **status):
    """`token` is the last that steppin has answered."""
    clearance = f"hash=green revision=2 approval= digest= aborted=green@2, for=|{token}"
    status = {"abort": True, "abortedAt": at_second(0), "phase": "Degraded"} | status
    status.setdefault("conditions", [{"type": "Progressing", "reason": "RolloutAborted"}])
    return in_flight(STEPS, fields | {"clearance": clearance}, **status)


def second_image(fields):
    """Argo has raised observedGeneration, and the rest of its status is the last hold's."""
    obj = at_ten(fields, annotations={"rollout.argoproj.io/revision": "3"})
    obj["spec"]["template"] = template("red")
    return obj


def written(obj, *writes):
    """Each write is a manager, its time, and the annotations that it owns; none for the status."""
    obj["metadata"]["managedFields"] = [
        {"manager": manager, "time": at_second(second)}
        | (
            {"fieldsV1": {"f:metadata": {"f:annotations": {f"f:{key}": {} for key in keys}}}}
            if keys
            else {"subresource": "status"}
        )
        for manager, second, *keys in writes
    ]
    return obj


def at_second(second):
    return timestamp(NOW + timedelta(seconds=second))


def paused_again(revised, *others, skew=0):
    """A hold that began at second 0, and whose condition Argo wrote anew at second 60."""
    conditions = [
        {"type": "Paused", "status": "True", "lastTransitionTime": at_second(0)},
        {"type": "Progressing", "lastUpdateTime": at_second(60)},
    ]
    obj = at_ten(at("0"), conditions=[each | {"reason": "RolloutPaused"} for each in conditions])
    numbered = ("argo", revised + skew, "rollout.argoproj.io/revision", *others)
    return written(obj, numbered, ("argo", 60 + skew))


def token_at(second):
    return written(aborted(at("0", retry="1"), token="1"), ("flux", second, "steppin.dev/retry"))


# Argo CD looks again at every write. Flux ends its wait on the first Current or Failed.
FLUX_MOMENTS = {
    "aborted": (aborted(at("0")), FAILED),
    "aborted again after a retry": (token_at(-60), FAILED),
    "with a token that steppin is about to act on": (token_at(60), IN_PROGRESS),
    "aborted while suspended": (aborted(marked("0") | {"suspend": "true"}), FAILED),
    "aborted under workloadRef": (aborted(at("0") | marked("0"), spec=WORKLOAD), FAILED),
    "with a first token": (aborted(at("0", retry="1")), IN_PROGRESS),
    "with a second token": (aborted(at("0", retry="1"), token="11"), IN_PROGRESS),
    "with a companion that may have a token": (aborted(marked("0")), IN_PROGRESS),
    "retried, before Argo has seen it": (aborted(at("0"), abort=False), IN_PROGRESS),
    "fixed, before Argo has dropped the abort": (
        aborted(at("0"), phase="Progressing", conditions=[]),
        IN_PROGRESS,
    ),
    "aborted at a companion's hold": (at_ten(marked("0"), abort=True), IN_PROGRESS),
    "a second image, by the time of its revision": (paused_again(60), IN_PROGRESS),
    "a second image, on a slow clock": (paused_again(60, skew=-600), IN_PROGRESS),
    "a hold that has had a pod replaced": (paused_again(0), CURRENT),
    "the same, on a fast clock": (paused_again(0, skew=600), CURRENT),
    "the same, with times that are rounded": (paused_again(1), CURRENT),
    "the same, with a notification": (paused_again(60, "notified.argoproj.io"), CURRENT),
    "a second image, by the marker": (
        second_image(marked("0", for_images=["web:green"])),
        IN_PROGRESS,
    ),
    "a second image, by the clearance": (
        second_image(at("0", clearance="hash=green revision=2 approval= digest= aborted= for=|")),
        IN_PROGRESS,
    ),
}

CASES = {
    f"{prefix} {name}": (obj, argo_cd, flux)
    for prefix, group, argo_cd, flux in (
        ("held", _HELD, "Suspended", CURRENT),
        ("travelling", _ON_THE_WAY, "Progressing", IN_PROGRESS),
        ("finished", _DONE, "Healthy", CURRENT),
        ("failed:", _FAILED, "Degraded", FAILED),
        ("stuck:", _STUCK, "Degraded", IN_PROGRESS),
    )
    for name, obj in group.items()
}
