"""A Rollout and its ReplicaSets as a pass found them, with Argo's defaults filled in."""

from steppin.kube.resources import Json
from steppin.sandbox.standin.objects import POD_HASH, REVISION, dig

DESIRED_REPLICAS = "rollout.argoproj.io/desired-replicas"
SCALE_DOWN_DEADLINE = "scale-down-deadline"

STEP_PAUSE = "CanaryPauseStep"
BLUE_GREEN_PAUSE = "BlueGreenPause"
INCONCLUSIVE_ANALYSIS = "InconclusiveAnalysisRun"
INCONCLUSIVE_EXPERIMENT = "InconclusiveExperiment"

# Argo never patches a field that is missing from its own types.
_STATUS_FIELDS = frozenset(
    {
        *("replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "HPAReplicas"),
        *("currentPodHash", "currentStepHash", "stableRS", "collisionCount", "selector"),
        *("abort", "abortedAt", "pauseConditions", "controllerPause", "promoteFull"),
        *("observedGeneration", "workloadObservedGeneration", "restartedAt"),
        *("conditions", "phase", "message"),
    }
)


def normal_status(status: Json) -> Json:
    """The status in the form that Argo compares: known fields only, and no zero values."""
    normal = {key: value for key, value in status.items() if value and key in _STATUS_FIELDS}
    for section in ("canary", "blueGreen"):
        normal[section] = {key: item for key, item in (status.get(section) or {}).items() if item}
    if status.get("currentStepIndex") is not None:
        normal["currentStepIndex"] = status["currentStepIndex"]
    return normal


class Rollout:
    """`status` is the one that the pass started from. Its own writes do not show here."""

    def __init__(self, raw: Json, workload: Json | None = None) -> None:
        self.raw = raw
        self.name: str = raw["metadata"]["name"]
        self.annotations: dict[str, str] = raw["metadata"].get("annotations") or {}
        self.generation = str(raw["metadata"]["generation"])
        self.spec: Json = raw["spec"]
        self.status = normal_status(raw.get("status") or {})

        self.workload = workload
        source = workload["spec"] if workload else self.spec
        self.template: Json = source.get("template") or {}
        self.selector: Json = self.spec.get("selector") or source.get("selector") or {}
        self.replicas: int = self.spec.get("replicas", 1)
        self.deadline_seconds: int = self.spec.get("progressDeadlineSeconds", 600)

        strategy = self.spec.get("strategy") or {}
        self.is_blue_green = strategy.get("blueGreen") is not None
        self.strategy: Json = strategy.get("blueGreen" if self.is_blue_green else "canary") or {}
        self.steps: list[Json] = self.strategy.get("steps") or []
        self.index: int = self.status.get("currentStepIndex", 0)
        self.step: Json = self.steps[self.index] if self.index < len(self.steps) else {}
        self.routing: Json | None = self.strategy.get("trafficRouting")
        self.max_weight: int = dig(self.routing, "maxTrafficWeight") or 100
        self.ping_pong: Json = self.strategy.get("pingPong") or {}
        self.stable_side: str | None = self.status["canary"].get("stablePingPong")
        self.dynamic_stable_scale = bool(self.strategy.get("dynamicStableScale"))

        self.stable_hash: str = self.status.get("stableRS", "")
        self.current_hash: str = self.status.get("currentPodHash", "")
        self.finished = self.stable_hash == self.current_hash
        self.abort = "abort" in self.status
        self.promote_full = "promoteFull" in self.status
        self.controller_pause = "controllerPause" in self.status
        self.pauses: dict[str, Json] = {
            pause["reason"]: pause for pause in self.status.get("pauseConditions", ())
        }
        self.paused_by_person = bool(self.spec.get("paused"))
        self.paused = self.paused_by_person or bool(self.pauses)
        self.frozen = self.paused_by_person or INCONCLUSIVE_ANALYSIS in self.pauses

    def was_resumed(self, reason: str) -> bool:
        """Argo paused, and someone has since taken this condition away."""
        return self.controller_pause and reason not in self.pauses

    def latest_setting(self, kind: str, index: int) -> Json | int | None:
        """What the last step of this kind says, up to and including `index`."""
        settings = (step.get(kind) for step in reversed(self.steps[: index + 1]))
        return next((setting for setting in settings if setting is not None), None)

    def weight_at(self, index: int) -> int:
        if index >= len(self.steps):
            return self.max_weight
        weight = self.latest_setting("setWeight", index)
        return weight if isinstance(weight, int) else 0

    def service_names(self) -> list[str]:
        roles = ("activeService", "previewService", "stableService", "canaryService")
        fixed = [self.strategy[role] for role in roles if self.strategy.get(role)]
        return [*fixed, *self.ping_pong.values()]

    def sides(self) -> tuple[str | None, str | None]:
        """The stable and the canary Service. Ping and pong change places at each release."""
        if not self.ping_pong:
            return self.strategy.get("stableService"), self.strategy.get("canaryService")
        ping, pong = self.ping_pong["pingService"], self.ping_pong["pongService"]
        return (ping, pong) if self.stable_side == "ping" else (pong, ping)


class ReplicaSet:
    def __init__(self, raw: Json) -> None:
        metadata, status = raw["metadata"], raw.get("status") or {}
        self.raw = raw
        self.name: str = metadata["name"]
        self.hash: str = metadata["labels"][POD_HASH]
        self.created: str = metadata["creationTimestamp"]
        self.annotations: dict[str, str] = metadata.get("annotations") or {}
        self.revision = int(self.annotations.get(REVISION, 0))
        self.deadline = self.annotations.get(SCALE_DOWN_DEADLINE)
        self.size: int = raw["spec"]["replicas"]
        self.pods: int = status.get("replicas", 0)
        self.ready: int = status.get("readyReplicas", 0)
        self.available: int = status.get("availableReplicas", 0)

    def rests_at(self, count: int) -> bool:
        return self.size == self.available == count

    def was_sized_for(self, replicas: int) -> bool:
        return self.annotations.get(DESIRED_REPLICAS) == str(replicas)

    def carries(self, replicas: int) -> bool:
        return self.rests_at(replicas) and self.was_sized_for(replicas)
