"""What a cluster says of a release, and how that stands to Git. Pure."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import AwareDatetime

from steppin.core.argo.analysis_run import Metric
from steppin.core.argo.template_id import is_same_id
from steppin.core.decide.observed import Observed
from steppin.core.model import Model
from steppin.core.pin.approval import ApprovalState
from steppin.core.pin.reasons import Reason, State
from steppin.core.pin.rolloutpin import Outcome, Release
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


class LiveVersion(Model):
    """A version that the cluster has, or has on record."""

    pod_template_hash: str
    images: tuple[str, ...]
    template_id: str | None = None
    revision: int = 0
    created: str = ""
    settings: str = ""
    """Their digests, parted by spaces. It is empty once the ReplicaSet is gone."""

    def made_from(self, commits: Sequence[DesiredRollout]) -> DesiredRollout | None:
        """The commit that this is, as it stands or as the cluster has added to it.

        Of several that fit, it is the one that leaves the least to the cluster, and then the first.
        """
        own = set(self.settings.split())
        edited = (e for e in commits if own and e.settings <= own and runs(self.images, e.images))
        return next(
            (each for each in commits if is_same_id(each.template_id, self.template_id)), None
        ) or max(
            edited, key=lambda e: ({*e.images} <= {*self.images}, len(e.settings)), default=None
        )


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
    pod_template_hash: str
    stable: str
    previous_stable: str | None = None
    versions: tuple[LiveVersion, ...]
    current_step: int | None = None
    template_id: str | None = None
    stable_images: tuple[str, ...] = ()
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

    def version(self, pod_hash: str | None) -> LiveVersion | None:
        return next((each for each in self.versions if each.pod_template_hash == pod_hash), None)

    def arrival_of(self, desired: DesiredRollout, running: DesiredRollout) -> LiveVersion | None:
        """The version that a commit becomes, if the cluster edits it like the `running` one."""
        current = self.version(self.pod_template_hash)
        if current is None or desired.version == running.version:
            return current
        present = set(current.settings.split())
        edited = desired.settings - (running.settings - present) | (present - running.settings)
        others = [each for each in self.versions if each is not current]
        same = (each for each in others if is_same_id(each.template_id, desired.template_id))
        is_unedited = is_same_id(current.template_id, running.template_id)
        if is_unedited and not is_same_id(running.template_id, desired.template_id):
            return next(same, None)
        same = (each for each in others if set(each.settings.split()) == edited)
        return next((each for each in same if runs(each.images, desired.images)), None)

    def releases_of(self, desired: DesiredRollout) -> list[Release]:
        return [each for each in self.releases if runs(each.images, desired.images)]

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
    observed: Observed | None = None
    """A file has none."""


Readings = dict[DesiredRollout, Reading]
Reader = Callable[[Config, Sequence[DesiredRollout]], Readings]


def states_in(readings: Readings) -> dict[DesiredRollout, LiveState]:
    return {desired: each.state for desired, each in readings.items() if each.state}


def runs(live: Collection[str], images: Iterable[str]) -> bool:
    """Whether a cluster has these images. It may give each a mirror's address, or its digest."""

    def path(image: str) -> str:
        host, _, rest = image.partition("/")
        return rest if rest and ("." in host or ":" in host or host == "localhost") else image

    forms = [f"/{form}" for each in live for form in (each, each.partition("@")[0])]
    return all(any(form.endswith(f"/{path(each)}") for form in forms) for each in images)


def other_version(
    state: LiveState,
    desired: DesiredRollout,
    earlier: Callable[[], Sequence[DesiredRollout]] = tuple,
    *,
    vouching: Collection[DesiredRollout] = (),
    binds_id: bool = True,
) -> str | None:
    """Says how the cluster's version is not Git's. An approval with its id vouches that it is."""
    if not runs(state.images, desired.images):
        return (
            f"the cluster runs {', '.join(state.images)}, and Git has {', '.join(desired.images)}."
        )
    if desired.template_id is None or is_same_id(desired.template_id, state.template_id):
        return None
    bare = LiveVersion(pod_template_hash="", images=state.images, template_id=state.template_id)
    version = next((e for e in state.versions if is_same_id(e.template_id, bare.template_id)), bare)
    if origin := version.made_from([desired, *reversed(earlier())]):
        return None if origin is desired else "the cluster has the settings of an earlier commit."
    approvals = (e.standing_pin.approved for e in (desired, *vouching) if not pin_error(e))
    if not binds_id or any(is_same_id(e.template, state.template_id) for e in approvals if e):
        return None
    return (
        f"the cluster's template, {state.template_id}, lacks settings of Git's, "
        f"{desired.template_id}. Either it has not synced, or something overwrites them there. "
        f"For the latter, use `steppin promote {desired.argument} --live`, or `bind: images` in "
        "steppin.yaml."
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


def drift_of(
    state: LiveState,
    desired: DesiredRollout,
    earlier: Callable[[], Sequence[DesiredRollout]],
    *,
    binds_id: bool,
) -> str | None:
    """Says how the cluster differs from Git. Only a template with another id reads the commits."""
    return other_version(state, desired, earlier, binds_id=binds_id) or other_pin(state, desired)
