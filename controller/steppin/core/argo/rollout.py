"""The fields of an Argo Rollout that steppin reads."""

import json
from datetime import datetime
from typing import Annotated, Any, NamedTuple

from pydantic import Field, PlainValidator, field_validator, model_validator

from steppin.core import keys
from steppin.core.argo.steps import Step, exact_digest, parks_after
from steppin.core.argo.template import MetadataKey, Template, metadata_of
from steppin.core.model import Json, Model

_NEVER = datetime.fromisoformat(keys.NEVER)
_PIN_FIELDS = frozenset(
    f"f:{name}" for key in keys.PIN_ANNOTATIONS for name in (key, keys.name_of(key))
)


def _pin_manager(entries: Any) -> str | None:
    def owns_a_pin(entry: Json) -> bool:
        owned = entry.get("fieldsV1") or {}
        annotations = owned.get("f:metadata", {}).get("f:annotations", ())
        return not _PIN_FIELDS.isdisjoint((*annotations, *owned.get("f:spec", ())))

    owners = filter(owns_a_pin, entries) if isinstance(entries, list) else ()
    latest: Json = max(owners, key=lambda entry: entry.get("time", ""), default={})
    return latest.get("manager")


class Metadata(Model):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    deletion_timestamp: str | None = None
    annotations: dict[str, str] = Field(default_factory=dict)
    pin_manager: Annotated[str | None, PlainValidator(_pin_manager)] = Field(
        None, validation_alias="managedFields"
    )
    """The field manager that last wrote a pin in this object."""

    @field_validator("annotations", mode="before")
    @classmethod
    def _only_those_we_read(cls, annotations: Any) -> Any:
        """kubectl keeps a copy of the whole object in an annotation."""
        if not isinstance(annotations, dict):
            return annotations
        return {
            key: "" if value is None else value
            for key, value in annotations.items()
            if str(key).startswith(keys.PREFIX) or key == keys.REVISION
        }


class TrafficRouting(Model):
    max_traffic_weight: int = Field(100, gt=0)
    routers: str = "{}"
    """The settings of each router and plugin, as JSON, so that a Canary stays hashable."""

    @model_validator(mode="before")
    @classmethod
    def _gather_the_routers(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "routers" in data:
            return data
        plugins = data["plugins"] if isinstance(data.get("plugins"), dict) else {}
        others = {"maxTrafficWeight", "max_traffic_weight", "managedRoutes", "plugins"}
        given = {k: v for k, v in (data | plugins).items() if v is not None and k not in others}
        return data | {"routers": json.dumps(given, default=str, skipkeys=True)}

    @property
    def has_router(self) -> bool:
        """False for `trafficRouting: {}`, which scales pods as for a router and sets no weight."""
        return self.routers != "{}"


class PingPong(Model):
    ping_service: str = ""
    pong_service: str = ""


class Services(NamedTuple):
    """For blue/green, the active Service is the stable one."""

    stable: str
    canary: str = ""


class Threshold(Model):
    type: str = ""
    value: int = 0


RoleKeys = Annotated[
    frozenset[MetadataKey], PlainValidator(lambda given: frozenset(metadata_of(given)))
]


class BackgroundAnalysis(Model):
    starting_step: int = 0
    templates: Annotated[bool, PlainValidator(bool)] = False
    """Argo runs none without."""


class Canary(Model):
    steps: tuple[Annotated[Step, PlainValidator(Step.of)], ...] = ()
    exact_steps: Annotated[str, PlainValidator(exact_digest)] = Field("", validation_alias="steps")
    traffic_routing: TrafficRouting | None = None
    dynamic_stable_scale: bool = False
    max_surge: int | Annotated[str, Field(pattern=r"^[0-9]{1,9}%?$")] = "25%"
    min_pods_per_replica_set: int = 0
    replica_progress_threshold: Threshold | None = None
    canary_service: str = ""
    stable_service: str = ""
    ping_pong: PingPong | None = None
    canary_metadata: RoleKeys = frozenset()
    stable_metadata: RoleKeys = frozenset()
    analysis: BackgroundAnalysis | None = None

    @property
    def has_router(self) -> bool:
        return self.traffic_routing is not None and self.traffic_routing.has_router

    @property
    def lacks_its_router(self) -> bool:
        """It has two Services to split between, and nothing to split with."""
        sides = self.ping_pong or (self.stable_service and self.canary_service)
        return self.traffic_routing is not None and bool(sides) and not self.has_router

    @property
    def max_weight(self) -> int:
        return self.traffic_routing.max_traffic_weight if self.traffic_routing else 100


class Analysis(Model):
    """Only its presence matters."""


class BlueGreen(Model):
    active_service: str = ""
    auto_promotion_enabled: bool = True
    auto_promotion_seconds: int = 0
    preview_replica_count: int | None = None
    scale_down_delay_seconds: int = 30
    scale_down_delay_revision_limit: int | None = None
    pre_promotion_analysis: Analysis | None = None
    post_promotion_analysis: Analysis | None = None
    preview_metadata: RoleKeys = frozenset()
    active_metadata: RoleKeys = frozenset()


class Strategy(Model):
    canary: Canary | None = None
    blue_green: BlueGreen | None = None


class WorkloadRef(Model):
    kind: str = ""
    name: str = ""


class RollbackWindow(Model):
    revisions: int = 0


class Spec(Model):
    replicas: int = 1
    paused: bool = False
    strategy: Strategy = Field(default_factory=Strategy)
    template: Annotated[Template, PlainValidator(Template.of)] = Template()
    workload_ref: WorkloadRef | None = None
    rollback_window: RollbackWindow | None = None
    progress_deadline_seconds: int = 600
    revision_history_limit: int = 10


class PauseCondition(Model):
    reason: str
    start_time: datetime

    @property
    def parks(self) -> bool:
        return self.start_time == _NEVER


class Condition(Model):
    type: str
    reason: str = ""
    message: str = ""


class RunStatus(Model):
    status: str = ""


class Destination(Model):
    weight: int = 0
    pod_template_hash: str = ""


class Weights(Model):
    canary: Destination = Field(default_factory=Destination)
    stable: Destination = Field(default_factory=Destination)
    verified: bool | None = None


class CanaryStatus(Model):
    weights: Weights | None = None
    current_step_analysis_run_status: RunStatus | None = None
    current_experiment: str = ""
    stable_ping_pong: str = ""


class BlueGreenStatus(Model):
    active_selector: str = ""
    scale_up_preview_check_point: bool = False
    pre_promotion_analysis_run_status: RunStatus | None = None
    post_promotion_analysis_run_status: RunStatus | None = None


class Status(Model):
    observed_generation: int | str = ""
    workload_observed_generation: int | str = ""
    current_pod_hash: str = ""
    stable_rs: str = Field("", alias="stableRS")
    current_step_index: int = Field(0, ge=0)
    pause_conditions: tuple[PauseCondition, ...] = ()
    controller_pause: bool = False
    phase: str = ""
    abort: bool = False
    aborted_at: str = ""
    kept_down: bool = False
    """It has steppin's own abort, which is a hold and no failure. `abort` is then false."""
    promote_full: bool = False
    canary: CanaryStatus = Field(default_factory=CanaryStatus)
    blue_green: BlueGreenStatus = Field(default_factory=BlueGreenStatus)
    faults: tuple[Condition, ...] = Field((), alias="conditions")
    replicas: int = 0
    updated_replicas: int = 0
    available_replicas: int = 0

    @model_validator(mode="before")
    @classmethod
    def _tell_whose_abort(cls, data: Any) -> Any:
        ours = isinstance(data, dict) and data.get("abort") and data.get("abortedAt") == keys.NEVER
        return data | {"abort": False, "abortedAt": "", "keptDown": True} if ours else data

    @field_validator("faults", mode="before")
    @classmethod
    def _only_faults(cls, conditions: Any) -> Any:
        if not isinstance(conditions, list):
            return conditions
        reasons = ("InvalidSpec", "RolloutAborted", "ProgressDeadlineExceeded")
        return [each for each in conditions if type(each) is dict and each.get("reason") in reasons]

    def fault(self, reason: str) -> Condition | None:
        return next((each for each in self.faults if each.reason == reason), None)

    def pause(self, reason: str) -> PauseCondition | None:
        return next((each for each in self.pause_conditions if each.reason == reason), None)

    @property
    def inconclusive(self) -> bool:
        return any(each.reason in keys.INCONCLUSIVE_PAUSES for each in self.pause_conditions)

    @property
    def has_parking_pause(self) -> bool:
        pause = self.pause(keys.CANARY_PAUSE)
        return pause is not None and pause.parks

    @property
    def router_weight(self) -> int:
        """The last that Argo gave the router for the canary Service."""
        return self.canary.weights.canary.weight if self.canary.weights else 0

    @property
    def switched(self) -> bool:
        """Blue/green's active Service selects the current version."""
        return self.blue_green.active_selector == self.current_pod_hash

    @property
    def in_flight(self) -> bool:
        """A new version is replacing a stable one. A first deploy replaces none."""
        return bool(self.stable_rs) and self.current_pod_hash != self.stable_rs


class Rollout(Model):
    metadata: Metadata = Field(default_factory=Metadata)
    spec: Spec = Field(default_factory=Spec)
    status: Status = Field(default_factory=Status)

    @property
    def full_name(self) -> str:
        """NAMESPACE/NAME, which every command takes."""
        namespace, name = self.metadata.namespace, self.metadata.name
        return f"{namespace}/{name}" if namespace else name

    @property
    def title(self) -> str:
        return f"Rollout {self.full_name}"

    @property
    def blue_green(self) -> BlueGreen | None:
        return self.spec.strategy.blue_green

    @property
    def canary(self) -> Canary | None:
        """Argo follows blue/green when a Rollout has both."""
        return None if self.blue_green else self.spec.strategy.canary

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.canary.steps if self.canary else ()

    @property
    def parked(self) -> bool:
        """Whether Argo's index is on a step that steppin keeps from starting."""
        return self.status.has_parking_pause and parks_after(
            self.steps, self.status.current_step_index - 1
        )

    @property
    def reached_index(self) -> int:
        """The last step that has started."""
        return self.status.current_step_index - self.parked

    @property
    def services(self) -> tuple[Services, ...]:
        """Ping and pong change sides at each release. A canary that has both pairs ends on them."""
        canary = self.canary
        if canary is None:
            return (Services(self.blue_green.active_service if self.blue_green else ""),)
        fixed = Services(canary.stable_service, canary.canary_service)
        if canary.ping_pong is None:
            return (fixed,)
        ping, pong = canary.ping_pong.ping_service, canary.ping_pong.pong_service
        on_ping = self.status.canary.stable_ping_pong == "ping"
        swapping = Services(ping, pong) if on_ping else Services(pong, ping)
        return (fixed, swapping) if any(fixed) else (swapping,)

    def routes_through(self, service: str) -> bool:
        return any(service in pair for pair in self.services)

    def is_canary_service(self, service: str) -> bool:
        return any(service == pair.canary for pair in self.services)

    @property
    def role_keys(self) -> frozenset[MetadataKey]:
        """The labels and annotations that Argo sets and removes on the pods by itself."""
        if self.blue_green:
            return self.blue_green.preview_metadata | self.blue_green.active_metadata
        return (
            self.canary.canary_metadata | self.canary.stable_metadata
            if self.canary
            else frozenset()
        )

    def in_rollback_window(self, revisions_behind: int) -> bool:
        """Whether Argo runs no step for a version made this many before the stable one."""
        window = self.spec.rollback_window
        return window is not None and 0 < revisions_behind <= window.revisions

    @property
    def revision(self) -> int | None:
        """A sync with Replace=true erases it, and Argo puts it back in its own time."""
        revision = self.metadata.annotations.get(keys.REVISION, "")
        return int(revision) if revision.isdecimal() else None

    @property
    def suspended(self) -> bool:
        return self.metadata.annotations.get(keys.SUSPEND) == "true"

    @property
    def generation_observed(self) -> bool:
        return str(self.status.observed_generation) == str(self.metadata.generation)
