"""One release as `steppin status` knows it, and its JSON, which `plan --state` reads back."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from itertools import takewhile

from pydantic.alias_generators import to_camel

from steppin.core import keys
from steppin.core.argo.analysis_run import Metric
from steppin.core.argo.template import identity, settings_in
from steppin.core.argo.traffic import NO_TRAFFIC, spell_percent
from steppin.core.decide.observed import Observed
from steppin.core.decide.readiness import STALE, Liveness, Readiness
from steppin.core.model import Json
from steppin.core.pin.approval import ApprovalState
from steppin.core.pin.limit import FROZEN, START
from steppin.core.pin.positions import (
    NOT_STARTED,
    all_positions,
    current_index,
    current_pod_share,
    current_share,
    held_index,
    next_pin,
    pinned_index,
    position_at,
    stall_on_the_way,
)
from steppin.core.pin.reasons import Reason
from steppin.core.pin.rolloutpin import Outcome, Release, RolloutPinStatus

_ROLL_BACK = "steppin rollback {target} {live} --commit"
_HISTORY = "steppin history {target} {flags}"
_CHECK, _DOCTOR = "steppin check {files}", "steppin doctor {context}"
RETRY = "steppin retry {target} --commit"
_NEXT = {
    Reason.ABORTED: _ROLL_BACK,
    Reason.ABORTED_BEFORE: _ROLL_BACK,
    Reason.INSIDE_ROLLBACK_WINDOW: _ROLL_BACK,
    Reason.TEMPLATE_NOT_APPROVED: "steppin promote {target} {approved} {live} --commit",
    Reason.DEADLINE_EXCEEDED: _ROLL_BACK,
    Reason.CANNOT_STEP_BACK: _ROLL_BACK,
    Reason.PIN_OVERRIDDEN: _HISTORY,
    Reason.INVALID_PIN: _CHECK,
    Reason.INVALID_ROLLOUT: _CHECK,
    Reason.IMAGES_NOT_APPROVED: "steppin promote {target} --commit",
    Reason.INCONCLUSIVE: "kubectl argo rollouts get rollout {name} {kubectl}",
    Reason.PAUSED_BY_HAND: "kubectl edit rollout {name} {kubectl}",
    Reason.STABLE_PODS_UNAVAILABLE: "kubectl get pods {kubectl} -l {stable}",
    Reason.SUSPENDED: f"kubectl annotate rollout {{name}} {{kubectl}} {keys.SUSPEND}-",
    Reason.GATE_UNAVAILABLE: _DOCTOR,
    STALE: _DOCTOR,
}


@dataclass(frozen=True, slots=True)
class Naming:
    """How the reader's next command names a release. The default needs no checkout."""

    target: Sequence[str] = ()
    """Its words in the checkout. Without them it goes by NAMESPACE/NAME."""
    flags: Sequence[str] = ()
    """What a command that takes the target needs besides, to read the same Rollout."""
    context: Sequence[str] = ()
    """What any other command needs, to reach the same cluster."""

    def command(self, template: str, observed: Observed) -> str:
        rollout, approval = observed.rollout, observed.intent.written.approved
        target = self.target or [rollout.full_name]
        words = {
            "{target}": target,
            "{files}": list(takewhile("--name".__ne__, target)),
            "{flags}": self.flags,
            "{live}": ["--live", *self.flags],
            "{context}": self.context,
            "{kubectl}": ["-n", rollout.metadata.namespace, *self.context],
            "{name}": [rollout.metadata.name],
            "{approved}": [approval.pin] if approval else [],
            "{stable}": [f"{keys.POD_HASH_LABEL}={rollout.status.stable_rs}"],
        }
        return shlex.join(word for each in template.split() for word in words.get(each, [each]))


def earlier_failure(observed: Observed, record: RolloutPinStatus) -> Release | None:
    """The last release of the version in flight, if that was aborted or reverted."""
    status = observed.rollout.status
    own = [each for each in record.history if each.pod_template_hash == status.current_pod_hash]
    failed = status.in_flight and own[1:] and own[-2].outcome in (Outcome.ABORTED, Outcome.REVERTED)
    return own[-2] if failed else None


def next_command(
    observed: Observed, reason: str, naming: Naming, *, failed_before: bool = False
) -> str | None:
    """What to do about a release, ready to be pasted in its checkout."""
    rollout, intent, command = observed.rollout, observed.intent, _NEXT.get(reason)
    if reason == Reason.HELD and failed_before and not intent.pin.replaces:
        # An undo may have brought it back, so that Git has another version than this.
        command = _HISTORY
    elif reason == Reason.HELD and not intent.limit.finishes:
        live = "{live}" * (intent.approval is ApprovalState.USED)  # Git may not know that.
        # It names no pin, since the policy's stops are in Git.
        command = f"steppin promote {{target}} {live} --commit"
        if rollout.blue_green and rollout.blue_green.auto_promotion_enabled:
            pin = next_pin(rollout, intent.pin, intent.limit)
            command = f"steppin set {{target}} {pin} --commit"  # It can have no approval.
    return command and naming.command(command, observed)


def seconds_since(moment: str, now: datetime | None = None) -> float:
    return max(((now or datetime.now(UTC)) - datetime.fromisoformat(moment)).total_seconds(), 0)


def spell_share(share: Decimal | None) -> str | None:
    return None if share is None else spell_percent(share)


@dataclass(frozen=True, slots=True)
class View:
    observed: Observed
    record: RolloutPinStatus
    readiness: Readiness
    metrics: Sequence[Metric] | None = ()
    """None if they may not be read."""
    liveness: Liveness | None = None
    templates: Mapping[str, Json] = field(default_factory=dict)
    """Those of its ReplicaSets in full, by name, where a whole list was read."""
    naming: Naming = field(default_factory=Naming)

    @property
    def is_current(self) -> bool:
        """Whether the record is about these objects, and steppin is there to keep it so."""
        return self.readiness.reason != STALE and not (self.liveness and self.liveness.problem)

    @property
    def held_since(self) -> str | None:
        return self.record.held_since if self.is_current else None

    @property
    def since(self) -> str | None:
        ready = self.record.ready
        return (
            ready.last_transition_time if ready and ready.reason == self.readiness.reason else None
        )

    @property
    def stable_images(self) -> tuple[str, ...] | None:
        if self.observed.stable:
            return self.observed.stable.template.images
        release = self.record.latest(self.observed.rollout.status.stable_rs)
        return release.images if release else None

    @property
    def at(self) -> int:
        kept = self.record.kept_version is not None or self.readiness.reason == Reason.SCALING_DOWN
        return current_index(self.observed.rollout, old_pods_kept=kept)

    @property
    def next(self) -> str | None:
        failed = earlier_failure(self.observed, self.record) is not None
        return next_command(self.observed, self.readiness.reason, self.naming, failed_before=failed)

    @property
    def traffic(self) -> str:
        """Only the controller reads the routers, so its word counts while it is current."""
        said = self.record.traffic if self.is_current else None
        return said or spell_percent(current_share(self.observed.rollout) or NO_TRAFFIC)


@dataclass(frozen=True)
class Wanted:
    """Which releases to list."""

    selector: str | None = None
    in_flight: bool = False
    held_for: float | None = None

    def includes(self, view: View) -> bool:
        """The selector is the API server's to apply."""
        since = view.held_since
        if self.in_flight and not (view.observed.rollout.status.in_flight or since):
            return False
        return self.held_for is None or (
            since is not None and seconds_since(since) >= self.held_for
        )


@dataclass(frozen=True)
class Listing:
    views: list[View]
    unreadable: list[str]
    heading: dict[str, str]
    is_narrowed: bool
    """There may be other Rollouts than these."""

    def as_json(self) -> dict[str, object]:
        items = map(as_detailed_json if self.heading else as_json, self.views)
        return {"items": list(items), "unreadable": self.unreadable, **self.heading}


def as_json(view: View) -> dict[str, object]:
    observed, pin = view.observed, view.observed.intent.written
    return {
        "name": observed.rollout.metadata.name,
        "namespace": observed.rollout.metadata.namespace,
        "state": view.readiness.state,
        "reason": view.readiness.reason,
        "message": view.readiness.message,
        "pin": pin.label if pin.is_set else None,
        "forImages": pin.for_images,
        "approved": pin.approved and pin.approved.text,
        "approval": observed.intent.approval,
        "pinInForce": observed.intent.pin.label if pin.is_set else None,
        "templateId": observed.template.id or None,
        "pinStep": pin_position(observed),
        "currentStep": None if view.at == NOT_STARTED else view.at,
        "traffic": view.traffic,
        "podShare": spell_share(current_pod_share(observed.rollout)),
        "images": observed.template.images,
        "stableImages": view.stable_images,
        "since": view.since,
        "heldSince": view.held_since,
        "steppinAnswers": None
        if not view.liveness or view.liveness.doubt
        else not view.liveness.problem,
        "steps": [
            {"index": position.index, "step": position.label, "traffic": position.traffic}
            for position in all_positions(observed.rollout, None)
        ],
    }


def as_detailed_json(view: View) -> dict[str, object]:
    metrics = None if view.metrics is None else list(map(_metric_as_json, view.metrics))
    observed, record = view.observed, view.record
    new, stable = observed.new, record.latest(observed.rollout.status.stable_rs)
    is_up_to_date = record.stable == observed.rollout.status.stable_rs
    return as_json(view) | {
        "inFlight": observed.rollout.status.in_flight or record.kept_version is not None,
        "retry": observed.intent.written.retry,
        "stableTemplateId": stable and stable.template_id,
        "replicas": observed.rollout.spec.replicas,
        "pods": new and {"available": new.available, "wanted": new.wanted},
        "analyses": metrics,
        "releases": [each.model_dump(mode="json", exclude_none=True) for each in record.history],
        "next": view.next,
        "podTemplateHash": observed.rollout.status.current_pod_hash,
        "stable": observed.rollout.status.stable_rs,
        "previousStable": record.previous_stable if is_up_to_date else record.stable,
        "versions": _versions(view),
    }


def _versions(view: View) -> list[Json]:
    """Each version that has a ReplicaSet or is on record, for telling which commit it came from."""
    versions: dict[str, Json] = {
        each.pod_template_hash: {"images": each.images, "templateId": each.template_id}
        for each in view.record.history
    }
    for each in view.observed.replica_sets:
        settings = settings_in(identity(view.templates.get(each.name, {})))
        versions[each.pod_hash] = {
            "images": each.template.images,
            "templateId": versions.get(each.pod_hash, {}).get("templateId") or each.template.id,
            "revision": each.revision,
            "created": each.created,
            "settings": " ".join(sorted(settings)) if view.templates else "",
        }
    return [{"podTemplateHash": key, **each} for key, each in versions.items()]


def _metric_as_json(metric: Metric) -> dict[str, object]:
    return {to_camel(name): value for name, value in asdict(metric).items()}


def pin_position(observed: Observed) -> int | None:
    intent = observed.intent
    valid = intent.pin.is_set and intent.limit >= START
    return pinned_index(observed.rollout, intent.limit) if valid else None


def after_suspension(observed: Observed) -> str:
    """What becomes of the traffic when `suspend` is removed."""
    rollout, limit = observed.rollout, observed.intent.limit
    if not rollout.status.in_flight or rollout.status.abort:
        return "traffic stays where it is"
    if not (observed.intent.pin.is_set or rollout.status.promote_full):
        return "no pin applies, so Argo goes on as it does now"
    if rollout.status.promote_full or limit.finishes:
        return "the release goes on to 100%"
    if limit == FROZEN:
        return "the pin is invalid, so the release stops where it is"
    now = current_index(rollout, old_pods_kept=False)
    rest, obstacle = stall_on_the_way(rollout, now, held_index(rollout, limit))
    before, after = (position_at(rollout, each, None).traffic for each in (now, rest))
    move = f"stays at {after}" if before == after else f"goes from {before} to {after}"
    return f"traffic {move}" + (f", and stalls: {obstacle}" if obstacle else "")
