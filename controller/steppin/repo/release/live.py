"""What a cluster says of a release, and how that stands to Git. Pure."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from pydantic import AwareDatetime

from steppin.core.argo.analysis_run import Metric
from steppin.core.decide.observed import Observed
from steppin.core.model import Model
from steppin.core.pin.approval import ApprovalState
from steppin.core.pin.reasons import Reason, State
from steppin.core.pin.rolloutpin import Outcome, Release, RolloutPinStatus
from steppin.repo.config.settings import Config
from steppin.repo.targets.desired import DesiredRollout, pin_error

NO_ANALYSES = "its analyses cannot be read: that takes the right to list analysisruns."

_BY_STATE = {State.STALLED: "is stalled", State.RECONCILING: "is not at its pin yet"}
_BY_REASON: dict[str, str] = {
    Reason.ABORTED: "was aborted",
    Reason.ABORTED_BEFORE: "is of a version that was aborted before",
    Reason.INSIDE_ROLLBACK_WINDOW: "is kept down",
    Reason.SUSPENDED: "is suspended",
}


class PodCount(Model):
    available: int
    wanted: int


class LiveState(Model):
    """One Rollout, as `steppin status -o json` has it."""

    name: str
    namespace: str
    state: State
    reason: str
    message: str
    in_flight: bool
    traffic: str
    images: tuple[str, ...]
    current_step: int | None = None
    template_id: str | None = None
    stable_images: tuple[str, ...] = ()
    stable_template_id: str | None = None
    pin: str | None = None
    for_images: tuple[str, ...] | None = None
    approved: str | None = None
    approval: ApprovalState | None = None
    retry: str | None = None
    held_since: AwareDatetime | None = None
    replicas: int | None = None
    pods: PodCount | None = None
    """Of the present version."""
    analyses: tuple[Metric, ...] | None = None
    """None if they may not be read."""
    releases: tuple[Release, ...] = ()

    @property
    def is_aborted(self) -> bool:
        if self.reason == Reason.INSIDE_ROLLBACK_WINDOW:  # That reason hides the other.
            return any(each.aborted_before for each in self.releases[-1:])
        return self.reason in (Reason.ABORTED, Reason.ABORTED_BEFORE)

    @property
    def failing(self) -> list[Metric]:
        return [each for each in self.analyses or () if each.failed or each.phase == "Error"]

    @property
    def unready(self) -> str | None:
        if self.state is State.READY or self.reason == Reason.UNPINNED:
            return None
        what = _BY_REASON.get(self.reason, _BY_STATE[self.state])
        return f"the release {what} ({self.reason}): {self.message}"

    def releases_of(self, desired: DesiredRollout) -> list[Release]:
        return [each for each in self.releases if set(desired.images) <= set(each.images)]

    def only_tried(self, desired: DesiredRollout) -> bool:
        """Whether the record has this version, and never as the stable one."""
        own = self.releases_of(desired)
        return bool(own) and not any(e.stable_at or e.outcome is Outcome.COMPLETED for e in own)


@dataclass(frozen=True, slots=True)
class Reading:
    """It has a state, or else a problem."""

    state: LiveState | None = None
    problem: str = ""
    at: datetime | None = None
    """By the API server's clock."""
    context: str = ""
    is_absent: bool = False
    """The cluster answered, and has no such Rollout."""
    objects: tuple[Observed, RolloutPinStatus] | None = None
    """A file has none."""


Readings = dict[DesiredRollout, Reading]
Reader = Callable[[Config, Sequence[DesiredRollout]], Readings]


def other_version(
    state: LiveState,
    desired: DesiredRollout,
    *,
    earlier: Collection[DesiredRollout] = (),
    vouching: Collection[DesiredRollout] = (),
    binds_id: bool = True,
) -> str | None:
    """A template that Git never had may be Git's as the cluster edits it. An approval vouches."""
    if not set(desired.images) <= set(state.images):
        return (
            f"the cluster runs {', '.join(state.images)}, and Git has {', '.join(desired.images)}."
        )
    if desired.template_id in (None, state.template_id):
        return None
    if state.template_id in (each.template_id for each in earlier):
        return "the cluster has the settings of an earlier commit."
    approvals = (e.standing_pin.approved for e in (desired, *vouching) if not pin_error(e))
    if not binds_id or state.template_id in (each.template for each in approvals if each):
        return None
    return (
        f"the cluster has the template {state.template_id}, and Git renders "
        f"{desired.template_id}. Either it has not synced, or something edits templates there. "
        "For the latter, use `steppin promote --live`, or `bind: images` in steppin.yaml."
    )


def other_pin(state: LiveState, desired: DesiredRollout) -> str | None:
    if pin_error(desired):
        return "the pin in Git is invalid."
    pin = desired.standing_pin
    for what, theirs, ours in (
        ("pin", state.pin, pin.label if pin.is_set else None),
        ("approval", state.approved, pin.approved and pin.approved.text),
        ("forImages", ", ".join(state.for_images or ()), ", ".join(pin.for_images or ())),
        ("retry token", state.retry, pin.retry),
    ):
        if theirs != ours:
            return f"the cluster's {what} is {theirs or 'none'}, and Git's is {ours or 'none'}."
    return None


def drift_of(state: LiveState, desired: DesiredRollout, *, binds_id: bool) -> str | None:
    """As far as it shows without the history."""
    return other_version(state, desired, binds_id=binds_id) or other_pin(state, desired)


def as_the_cluster_judges(
    desired: DesiredRollout, before: DesiredRollout, state: LiveState
) -> DesiredRollout:
    """Git cannot see an autoscaler, an undo or an abort that ends an approval, or a live id."""
    desired = replace(desired, live_replicas=state.replicas)
    pin, approval = desired.standing_pin, desired.standing_pin.approved
    if approval is None or desired.template != before.template:
        return desired
    if approval.template:
        desired = replace(desired, trusts_template_id=approval.template == state.template_id)
    # From Git, only a new token ends an abort, and that renews the approval.
    if pin.retry != state.retry or state.reason == Reason.ABORTED:
        return desired
    if approval.text == state.approved:
        return replace(desired, approval_used=state.approval is ApprovalState.USED)
    ended = any(approval.digest in (each.ended_approvals or ()) for each in state.releases[-1:])
    return replace(desired, approval_used=desired.approval_used or ended)
