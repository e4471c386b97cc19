"""What someone who takes over a release needs beside its state. Pure."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime

from steppin.core import keys
from steppin.core.argo.analysis_run import Metric
from steppin.core.decide.observed import Observed
from steppin.core.decide.readiness import STALE
from steppin.core.pin.approval import ApprovalState
from steppin.core.pin.limit import FROZEN
from steppin.core.pin.positions import (
    current_index,
    held_index,
    next_pin,
    position_at,
    stall_on_the_way,
)
from steppin.core.pin.reasons import Reason
from steppin.core.pin.rolloutpin import Outcome, Release, RolloutPinStatus

_ROLL_BACK = "steppin rollback PATH --live --commit"
_HISTORY = "steppin history {name} -n {namespace}"
_NEXT = {
    Reason.ABORTED: _ROLL_BACK,
    Reason.ABORTED_BEFORE: _ROLL_BACK,
    Reason.INSIDE_ROLLBACK_WINDOW: _ROLL_BACK,
    Reason.TEMPLATE_NOT_APPROVED: "steppin promote PATH {approved} --live --commit",
    Reason.DEADLINE_EXCEEDED: _ROLL_BACK,
    Reason.CANNOT_STEP_BACK: _ROLL_BACK,
    Reason.PIN_OVERRIDDEN: _HISTORY,
    Reason.INVALID_PIN: "steppin check PATH",
    Reason.INVALID_ROLLOUT: "steppin check PATH",
    Reason.IMAGES_NOT_APPROVED: "steppin promote PATH --commit",
    Reason.INCONCLUSIVE: "kubectl argo rollouts get rollout {name} -n {namespace}",
    Reason.PAUSED_BY_HAND: "kubectl edit rollout {name} -n {namespace}",
    Reason.STABLE_PODS_UNAVAILABLE: "kubectl get pods -n {namespace} -l {stable}",
    Reason.SUSPENDED: f"kubectl annotate rollout {{name}} -n {{namespace}} {keys.SUSPEND}-",
    Reason.GATE_UNAVAILABLE: "steppin doctor",
    STALE: "steppin doctor",
}


def earlier_failure(observed: Observed, record: RolloutPinStatus) -> Release | None:
    """The last release of the version in flight, if that was aborted or reverted."""
    status = observed.rollout.status
    own = [each for each in record.history if each.pod_template_hash == status.current_pod_hash]
    failed = status.in_flight and own[1:] and own[-2].outcome in (Outcome.ABORTED, Outcome.REVERTED)
    return own[-2] if failed else None


def next_command(observed: Observed, reason: str, *, failed_before: bool = False) -> str | None:
    """PATH is for the reader to fill in: the cluster does not know where the manifests are."""
    rollout, intent = observed.rollout, observed.intent
    approval = intent.written.approved
    if reason == Reason.HELD and failed_before and not intent.pin.replaces:
        # An undo may have brought it back, so that Git has another version than this.
        return _HISTORY.format(name=rollout.metadata.name, namespace=rollout.metadata.namespace)
    if reason == Reason.HELD and not intent.limit.finishes:
        pin = shlex.quote(next_pin(rollout, intent.pin, intent.limit))
        live = " --live" * (intent.approval is ApprovalState.USED)  # Git may not know that.
        return f"steppin promote PATH {pin}{live} --commit"
    command = _NEXT.get(reason)
    return command and command.format(
        name=rollout.metadata.name,
        namespace=rollout.metadata.namespace,
        approved=shlex.quote(approval.pin if approval else ""),
        stable=f"{keys.POD_HASH_LABEL}={rollout.status.stable_rs}",
    )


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


def analysis_lines(metrics: Sequence[Metric]) -> Iterator[str]:
    for each in metrics:
        counts = {
            "successful": each.successful,
            "failed": each.failed,
            "inconclusive": each.inconclusive,
            "in error": each.errors,
        }
        told = ", ".join(f"{number} {word}" for word, number in counts.items() if number)
        limit = f" (failureLimit {each.failure_limit})" if each.failed else ""
        yield f"{each.name}: {each.phase}, {told or 'nothing measured'}{limit}"


def seconds_since(moment: str, now: datetime) -> float:
    return max((now - datetime.fromisoformat(moment)).total_seconds(), 0)


def spell_age(seconds: float) -> str:
    """No seconds, so that a watch does not print again on each."""
    hours, minutes = divmod(int(seconds) // 60, 60)
    if hours >= 48:
        return f"{hours // 24}d"
    return f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else "<1m"
