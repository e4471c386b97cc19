"""The RolloutPin: a companion's spec, and the record that steppin keeps in its status.

The CRD is generated from these models, and what users have stored must go on opening: add
optional fields, and never rename or remove one.
"""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from steppin.core import keys
from steppin.core.argo.rollout import Metadata
from steppin.core.model import Model
from steppin.core.pin.annotations import Pin
from steppin.core.pin.approval import Approval
from steppin.core.pin.reasons import Reason

VERSION = "v1alpha1"
API_VERSION = f"{keys.GROUP}/{VERSION}"
KIND = "RolloutPin"
PLURAL = "rolloutpins"

Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


class ApprovalSpec(Model):
    pin: int | str = Field(description="Any value of pauseAtStep or pauseAt.")
    images: list[str] = Field(description="It counts only while the template has all of these.")
    template: str | None = Field(
        None, description="The template's id, as in status.templateId. Then no other counts."
    )

    def as_approval(self) -> Approval:
        images = tuple(image.strip() for image in self.images)
        return Approval(str(self.pin).strip(), images, self.template)


class PinSpec(Model):
    """The pin of the Rollout that has this name and namespace. Empty for an annotation pin."""

    pause_at_step: int | str | None = Field(
        None,
        description="Canary: the last step to run before holding. An index from 0, a weight "
        "such as 40%, a name from stepNames, end, or (with forImages) now.",
    )
    pause_at: str | None = Field(
        None,
        description="Blue/green: preview, promote, scaleDown, end, or (with forImages) now.",
    )
    step_names: dict[str, int | str] | None = Field(
        None, description="Names for steps. Each value is an index, a weight or end."
    )
    for_images: list[str] | None = Field(
        None,
        description="The pin counts only while the template has all these images. Any other "
        "version gets no pod and no traffic.",
    )
    retry: str | None = Field(
        None,
        description="Any token. A new one retries an aborted release, once, and renews an "
        "approval that has been used.",
    )
    expedite_rollback: bool | None = Field(
        None,
        description="Set to false to treat a return to the previous version as an ordinary "
        "release, under the pin.",
    )

    approved: ApprovalSpec | None = Field(
        None,
        description="A pin for one version. It replaces pauseAtStep or pauseAt for one release "
        "of that version, and is ignored for any other.",
    )

    def as_pin(self) -> Pin:
        def text(value: object) -> str | None:
            return None if value is None else str(value).strip()

        names, images = self.step_names or {}, self.for_images
        return Pin(
            pause_at_step=text(self.pause_at_step),
            pause_at=text(self.pause_at),
            step_names=tuple((name, str(step).strip()) for name, step in names.items()),
            for_images=None if images is None else tuple(image.strip() for image in images),
            retry=text(self.retry),
            expedite_rollback=text(self.expedite_rollback),
            companion=True,
            approved=self.approved.as_approval() if self.approved else None,
        )


class Outcome(StrEnum):
    IN_PROGRESS = "InProgress"
    COMPLETED = "Completed"
    ABORTED = "Aborted"
    REVERTED = "Reverted"
    SUPERSEDED = "Superseded"


class ReleaseKind(StrEnum):
    RELEASE = "Release"
    FIRST_DEPLOY = "FirstDeploy"
    ROLLBACK = "Rollback"
    OVERRIDDEN = "Overridden"


class OverrideCause(StrEnum):
    STATUS_LOST = "StatusLost"
    STEPS_REMOVED = "StepsRemoved"
    STABLE_DELETED = "StableReplicaSetDeleted"
    SUSPENDED = "Suspended"


class InterruptionType(StrEnum):
    ABORTED = "Aborted"
    RETRIED = "Retried"
    SUSPENDED = "Suspended"
    RESUMED = "Resumed"


class Interruption(Model):
    type: InterruptionType
    at: Time


class PinMove(Model):
    pin: str = Field(description="The pin that took effect. none: it was removed.")
    at: Time
    by: str | None = Field(None, description="The field manager that wrote it.")


class Release(Model):
    pod_template_hash: str
    revision: int | None = Field(None, description="Argo's revision number.")
    images: tuple[str, ...] = ()
    kind: ReleaseKind = Field(
        ReleaseKind.RELEASE,
        description="Overridden means that it finished without holding at its pin.",
    )
    outcome: Outcome = Outcome.IN_PROGRESS
    pins: tuple[PinMove, ...] = Field((), description="The latest moves of the pin, oldest first.")
    replaced: str | None = Field(None, description="The version that was stable before this one.")
    started_at: Time | None = None
    stable_at: Time | None = None
    ended_at: Time | None = None
    override_cause: OverrideCause | None = Field(
        None, description="Why Argo did not hold it, where steppin can tell."
    )
    interruptions: tuple[Interruption, ...] | None = Field(
        None, description="The latest aborts, retries and suspensions, oldest first."
    )
    template_id: str | None = None
    approvals: tuple[str, ...] | None = Field(
        None, description="Digests of the approvals that have matched it."
    )
    retries: tuple[str, ...] | None = Field(
        None, description="Digests of the retry tokens that it has had."
    )
    aborted_before: bool | None = Field(
        None, description="An earlier release of this version was aborted, and no token is new."
    )
    ended_approvals: tuple[str, ...] | None = Field(
        None, description="Digests of the approvals that its abort has ended, until a new token."
    )


class PinCondition(Model):
    type: str
    status: str
    reason: str
    message: str = ""
    observed_generation: int = 0
    last_transition_time: Time


class RolloutPinStatus(Model):
    """Where the release stands against its pin, and the releases before it."""

    observed_generation: int = -1
    conditions: tuple[PinCondition, ...] = ()
    pin: str | None = Field(
        None,
        description="The pin that this status is about. An annotation changes no generation, so "
        "compare this before trusting Ready.",
    )
    for_images: tuple[str, ...] | None = Field(
        None, description="The forImages that this status is about."
    )
    source: str | None = Field(None, description="Where the pin is: Annotation or RolloutPin.")
    step: int | None = Field(None, description="The canary step that the pin in force resolves to.")
    current_step: int | None = Field(None, description="The last canary step that has started.")
    traffic: str | None = Field(
        None, description="The new version's share of the traffic. With no router, its weight."
    )
    share: str | None = Field(
        None, description="What it really gets. With no router, that follows the available pods."
    )
    images: tuple[str, ...] = Field((), description="The images that this status is about.")
    pod_template_hash: str | None = Field(
        None, description="Argo's hash of the template. Absent until Argo has taken it up."
    )
    template_digest: str | None = Field(None, description="steppin's digest of that template.")
    rollout_uid: str | None = Field(None, alias="rolloutUID")
    rollout_generation: int | None = None
    stable: str | None = Field(None, description="The hash of the stable version.")
    previous_stable: str | None = Field(
        None, description="The hash of the version to which a revert is expedited."
    )
    retry: str | None = Field(None, description="The last retry token seen.")
    retrying: str | None = Field(None, description="The time of the abort that it is to undo.")
    old_pods_unavailable_since: Time | None = Field(
        None, description="Since when the release has been waiting for pods of the old version."
    )
    new_pods_unavailable_since: Time | None = Field(
        None, description="No longer written. waitingSince has taken its place."
    )
    waiting_since: Time | None = Field(None, description="Since when the release has stood still.")
    waiting_for: str | None = Field(None, description="A digest of the state that it stands in.")
    history: tuple[Release, ...] = Field((), description="The latest releases, oldest first.")
    arrived_at: Time | None = Field(
        None, description="When it was first Ready where it is. Scaling and lost pods leave this."
    )
    approved: str | None = Field(None, description="The approval that this status is about.")
    approval: str | None = Field(
        None,
        description="What came of it: InForce, Used, Unmatched, TemplateNotApproved or Invalid.",
    )
    pin_in_force: str | None = Field(
        None, description="The approval's pin while that is in force, and otherwise the pin."
    )
    template_id: str | None = Field(None, description="The id by which to approve this template.")

    @property
    def applied_pin(self) -> str | None:
        """`pinInForce`, also for a status that was stored without it."""
        return self.pin_in_force or self.pin

    @property
    def held_since(self) -> str | None:
        """Also while the hold is short of a pod."""
        ready = self.ready
        if ready and ready.reason == Reason.HELD:
            return self.arrived_at or ready.last_transition_time
        return self.arrived_at if self.open_release else None

    @property
    def in_flight(self) -> bool:
        """The last release had yet to replace the stable version."""
        return self.open_release is not None and self.open_release.stable_at is None

    @property
    def ready(self) -> PinCondition | None:
        """The Ready condition, which always carries the reason and the message."""
        return next((each for each in self.conditions if each.type == "Ready"), None)

    @property
    def open_release(self) -> Release | None:
        return self.history[-1] if self.history and self.history[-1].ended_at is None else None

    @property
    def kept_version(self) -> str | None:
        """The hash of the old version, while the release that replaced it is still open."""
        release = self.open_release
        return release.replaced if release and release.stable_at else None

    def latest(self, pod_hash: str | None) -> Release | None:
        """The latest release of a version."""
        releases = reversed(self.history)
        return next((each for each in releases if each.pod_template_hash == pod_hash), None)

    def with_release(self, old: Release, new: Release) -> "RolloutPinStatus":
        if old == new:
            return self
        history = tuple(new if each is old else each for each in self.history)
        return self.model_copy(update={"history": history})


class Owner(Model):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool | None = None
    block_owner_deletion: bool | None = None


class PinMetadata(Metadata):
    owner_references: tuple[Owner, ...] = ()


class RolloutPin(Model):
    metadata: PinMetadata = Field(default_factory=PinMetadata)
    spec: PinSpec = Field(default_factory=PinSpec)
    status: RolloutPinStatus = Field(default_factory=RolloutPinStatus)


def record_in(pin: RolloutPin | None) -> RolloutPinStatus:
    """Empty for a Rollout that has no RolloutPin."""
    return pin.status if pin else RolloutPinStatus()
