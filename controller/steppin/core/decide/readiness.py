"""Whether a release is Ready, trusting the controller's status only if it is current."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from steppin.core.decide.history import MAX_IMAGES
from steppin.core.decide.observed import Observed
from steppin.core.decide.phases import decide
from steppin.core.pin.annotations import Pin
from steppin.core.pin.errors import PinError
from steppin.core.pin.reasons import Reason, State, state_of
from steppin.core.pin.resolve import resolve
from steppin.core.pin.rolloutpin import RolloutPin, record_in

STALE = "StatusStale"
_NO_ANSWER = "steppin has not reported on the latest change yet. If this lasts, it may be down."


@dataclass(frozen=True, slots=True)
class Readiness:
    state: State
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class Liveness:
    """Whether the controller is there to stand behind its status."""

    problem: str | None = None
    doubt: str | None = None
    """Why it is not known."""


def reported(observed: Observed, pin: RolloutPin | None) -> Readiness:
    """What the controller says, if that is about these very objects."""
    if pin is None and not observed.intent.pin.is_set and not observed.intent.error:
        return Readiness(
            State.RECONCILING, Reason.UNPINNED, "It has no pin, so it is Argo's alone."
        )
    ready = pin.status.ready if pin else None
    if pin is None or ready is None or not _is_current(observed, pin):
        return Readiness(State.RECONCILING, STALE, _NO_ANSWER)
    return Readiness(state_of(ready.status), ready.reason, ready.message)


def confirmed(observed: Observed, pin: RolloutPin | None, now: datetime) -> Readiness:
    """Like `reported`, and Ready or Stalled only if the live objects bear it out.

    A status can be about the right spec and still be old: a pod may have failed since, or a person
    may have retried an abort.
    """
    said = reported(observed, pin)
    verdict = decide(observed, record_in(pin), now).verdict
    seen = Readiness(verdict.reason.state, verdict.reason, verdict.message)
    if pin is None and said.reason == Reason.UNPINNED:
        return seen
    # Only the controller knows about its own webhooks, and reads the routers.
    unseen = said.reason in (Reason.GATE_UNAVAILABLE, Reason.MISROUTED)
    if said.state in (seen.state, State.RECONCILING) or unseen:
        return said
    return Readiness(State.RECONCILING, STALE, _NO_ANSWER)


def unmet(observed: Observed, pin: str | None, images: Sequence[str]) -> str | None:
    """Which of a pipeline's expectations has not reached the cluster yet."""
    if missing := [each for each in images if each not in observed.template.images]:
        return f"The template has {', '.join(observed.template.images)}, not {', '.join(missing)}."
    if pin is not None and not _same_pin(observed, pin.strip()):
        return f"The pin is {observed.intent.pin.label}, not {pin}."
    return None


def _is_current(observed: Observed, companion: RolloutPin) -> bool:
    record, rollout, pin = companion.status, observed.rollout, observed.intent.written
    suspended = record.ready is not None and record.ready.reason == Reason.SUSPENDED
    return (
        record.observed_generation == companion.metadata.generation
        and record.rollout_uid == rollout.metadata.uid
        and record.rollout_generation == rollout.metadata.generation
        and record.template_digest == observed.template.digest
        and record.images == observed.template.images[:MAX_IMAGES]
        and record.pod_template_hash in (None, rollout.status.current_pod_hash)
        and record.pin == (pin.label if pin.is_set else None)
        and record.for_images == pin.for_images
        and record.approved == (pin.approved and pin.approved.text)
        and record.template_id in (None, observed.template.id)
        and suspended == rollout.suspended
    )


def _same_pin(observed: Observed, wanted: str) -> bool:
    """`40%`, its index and its name are one pin."""
    live = observed.intent.pin
    if wanted == live.label or not live.is_set:
        return wanted == live.label
    step, point = (None, wanted) if observed.rollout.blue_green else (wanted, None)
    try:
        other = Pin(step, point, live.step_names, live.for_images)
        return resolve(observed.rollout, other) == resolve(observed.rollout, live)
    except PinError:
        return False
