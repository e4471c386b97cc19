"""The state of releases, as text and JSON. Pure."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

import click
from pydantic.alias_generators import to_camel

from steppin.cli.report.fit import fitted_table, wrapped, wrapped_facts
from steppin.cli.report.handover import (
    after_suspension,
    analysis_lines,
    earlier_failure,
    next_command,
    seconds_since,
    spell_age,
)
from steppin.cli.report.ladder import in_one_line, of_the_pods, release_ladder, spell_share
from steppin.cli.report.output import plain
from steppin.core.argo.analysis_run import Metric
from steppin.core.argo.traffic import NO_TRAFFIC, spell_percent
from steppin.core.decide.observed import Observed
from steppin.core.decide.readiness import STALE, Liveness, Readiness
from steppin.core.pin.approval import ApprovalState
from steppin.core.pin.limit import START
from steppin.core.pin.positions import (
    NOT_STARTED,
    all_positions,
    current_index,
    current_pod_share,
    current_share,
    pinned_index,
)
from steppin.core.pin.reasons import Reason, State
from steppin.core.pin.rolloutpin import RolloutPinStatus

_COLOURS = {State.READY: "green", State.RECONCILING: "yellow", State.STALLED: "red"}
_APPROVALS = {
    ApprovalState.IN_FORCE: "in force",
    ApprovalState.USED: "used by an earlier release, or ended by an abort",
    ApprovalState.UNMATCHED: "for another version",
    ApprovalState.TEMPLATE_NOT_APPROVED: "for an unknown template",
    ApprovalState.INVALID: "invalid",
}


@dataclass(frozen=True, slots=True)
class View:
    observed: Observed
    record: RolloutPinStatus
    readiness: Readiness
    metrics: Sequence[Metric] | None = ()
    """None if they may not be read."""
    liveness: Liveness | None = None

    @property
    def held_since(self) -> str | None:
        """The record may be about an earlier commit."""
        return None if self.readiness.reason == STALE else self.record.held_since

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
        return next_command(self.observed, self.readiness.reason, failed_before=failed)

    @property
    def traffic(self) -> str:
        """Only the controller reads the routers, so its word counts while it is current."""
        said = self.record.traffic if self.readiness.reason != STALE else None
        return said or spell_percent(current_share(self.observed.rollout) or NO_TRAFFIC)


def in_detail(view: View, width: int | None = None, now: datetime | None = None) -> list[str]:
    observed, readiness = view.observed, view.readiness
    metadata = observed.rollout.metadata
    state = click.style(
        f"{readiness.state} ({plain(readiness.reason)})", fg=_COLOURS[readiness.state]
    )
    label = observed.intent.pin.label
    ladder = release_ladder(observed.rollout, view.at, pin_position(observed), label, width)
    command = view.next
    return [
        f"{plain(f'{metadata.namespace}/{metadata.name}')}: {state}",
        *wrapped(f"  {plain(readiness.message)}", width, 2),
        *wrapped_facts(_facts(view, now or datetime.now(UTC)), width),
        "",
        *(f"  {line}" for line in ladder),
        *(["", plain(f"  Next: {command}")] if command else []),
    ]


def _facts(view: View, now: datetime) -> Iterator[tuple[str, str]]:
    observed = view.observed
    rollout, pin = observed.rollout, observed.intent.written
    yield "images", ", ".join(observed.template.images)
    if pin.approved:
        yield "template", observed.template.id
    if view.stable_images and (rollout.status.in_flight or observed.new is not observed.stable):
        yield "stable", ", ".join(view.stable_images)
    place = "its RolloutPin" if pin.companion else "its annotation"
    bound = f", for {', '.join(pin.for_images)}" if pin.for_images else ""
    yield "pin", f"{pin.label} in {place}{bound}" if pin.is_set else "none"
    if pin.approved and observed.intent.approval:
        yield "approval", f"{pin.approved.text} ({_APPROVALS[observed.intent.approval]})"
    shares = current_pod_share(rollout), current_share(rollout)
    yield "traffic", f"{view.traffic} on this version{of_the_pods(*shares)}"
    yield from _pods_and_failures(view, now)
    if since := view.held_since:
        yield "held", f"for {spell_age(seconds_since(since, now))}, since {since}"
    if view.metrics is None:
        yield "analysis", "cannot tell: that takes the right to list analysisruns"
    for line in analysis_lines(view.metrics or ()):
        yield "analysis", line
    if rollout.suspended:
        yield "suspend", f"once it is removed, {after_suspension(observed)}"
    if liveness := view.liveness:
        answer = "does not answer" if liveness.problem else "answers"
        yield (
            "steppin",
            f"cannot tell whether it runs: {liveness.doubt}" if liveness.doubt else answer,
        )


def _pods_and_failures(view: View, now: datetime) -> Iterator[tuple[str, str]]:
    observed, rollout = view.observed, view.observed.rollout
    if observed.new and observed.new.wanted:
        yield "pods", f"{observed.new.available} of {observed.new.wanted} available"
    elif stable := observed.stable:
        yield "pods", f"none, and {stable.available} of {stable.wanted} stable ones available"
    if rollout.status.abort and (at := rollout.status.aborted_at):
        ago = spell_age(seconds_since(at, now))
        yield "aborted", f"{ago} ago, at {at}. To try it again: steppin retry PATH --commit"
    if failure := earlier_failure(observed, view.record):
        began = f", which began at {failure.started_at}," if failure.started_at else ""
        yield "before", f"this version's last release{began} was {failure.outcome.lower()}"


def in_rows(
    views: Sequence[View],
    with_namespace: bool,
    width: int | None = None,
    now: datetime | None = None,
) -> list[str]:
    rows = [("NAMESPACE", "NAME", "PIN", "TRAFFIC", "STEPS", "STATE", "REASON", "IMAGE", "AGE")]
    for view in views:
        observed, metadata = view.observed, view.observed.rollout.metadata
        steps = in_one_line(all_positions(observed.rollout, None), view.at, pin_position(observed))
        state = "-" if view.readiness.reason == Reason.UNPINNED else view.readiness.state
        image = next(iter(observed.template.images), "")
        identity = (metadata.namespace, metadata.name, observed.intent.pin.label)
        share = spell_share(current_pod_share(observed.rollout))
        traffic = view.traffic + f" (pods {share})" * (share not in (None, view.traffic))
        age = spell_age(seconds_since(view.since, now or datetime.now(UTC))) if view.since else "-"
        rows.append((*identity, traffic, steps, state, view.readiness.reason, image, age))
    shown = [row[0 if with_namespace else 1 :] for row in rows]
    doubts = dict.fromkeys(each.liveness.doubt for each in views if each.liveness)
    notes = (plain(f"Cannot tell whether steppin runs: {each}.") for each in doubts if each)
    return [*fitted_table(shown, width, cut=["IMAGE"], drop=["STEPS", "STATE", "IMAGE"]), *notes]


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
    return as_json(view) | {
        "inFlight": observed.rollout.status.in_flight or record.kept_version is not None,
        "retry": observed.intent.written.retry,
        "stableTemplateId": stable and stable.template_id,
        "replicas": observed.rollout.spec.replicas,
        "pods": new and {"available": new.available, "wanted": new.wanted},
        "analyses": metrics,
        "releases": [each.model_dump(mode="json", exclude_none=True) for each in record.history],
        "next": view.next,
    }


def _metric_as_json(metric: Metric) -> dict[str, object]:
    return {to_camel(name): value for name, value in asdict(metric).items()}


def pin_position(observed: Observed) -> int | None:
    intent = observed.intent
    valid = intent.pin.is_set and intent.limit >= START
    return pinned_index(observed.rollout, intent.limit) if valid else None
