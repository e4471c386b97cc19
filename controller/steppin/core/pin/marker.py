"""The marker: steppin's copy, on the Rollout, of a pin that arrives apart from its template."""

from pydantic import ValidationError

from steppin.core import keys
from steppin.core.argo.rollout import Rollout
from steppin.core.model import Model, digest
from steppin.core.pin.annotations import Pin
from steppin.core.pin.errors import PinError
from steppin.core.pin.limit import DOWN, FROZEN, START, Limit
from steppin.core.pin.resolve import resolve


class Marker(Model):
    """Stored as JSON in one annotation. Add optional fields; never rename or remove one."""

    pin: str | None = None
    """A step or point, with names resolved. Absent while the pin is invalid."""
    hash: str = ""
    """Argo's hash of the one pod template that the pin counts for."""
    steps: str = ""
    """A digest of the steps that it counts for: under others the same index is other traffic."""
    for_images: tuple[str, ...] | None = None
    stable: str | None = None
    previous: str | None = None
    only_images: tuple[str, ...] | None = None
    """The pin's `forImages`, which keeps other versions down. `for_images` are this version's."""
    generation: str | None = None
    revision: str | None = None
    """For health checks: the spec and the template that the release in flight has started under.

    Argo may raise `observedGeneration` a write before it leaves a hold. A Rollout that is past
    either of these may only seem to be at its hold.
    """
    exact_steps: str | None = None
    """A digest of that generation's steps, to tell an edit of them from a scaling."""

    @classmethod
    def of(cls, rollout: Rollout) -> "Marker | None":
        text = rollout.metadata.annotations.get(keys.MARKER)
        if text is None:
            return None
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            return cls()  # Allows nothing, until the reconciler has rewritten it.

    @property
    def text(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    def limit(self, rollout: Rollout) -> Limit:
        """How far it lets the version in the Rollout's status go."""
        if self._leaves_out(rollout):
            return DOWN
        if self.pin is None or not (rollout.blue_green or rollout.steps):
            return FROZEN
        if (self.hash, self.steps) != (rollout.status.current_pod_hash, steps_digest(rollout)):
            return START
        images = self.for_images
        try:
            if rollout.blue_green:
                return resolve(rollout, Pin(pause_at=self.pin, for_images=images))
            return resolve(rollout, Pin(pause_at_step=self.pin, for_images=images))
        except PinError:
            return FROZEN

    def _leaves_out(self, rollout: Rollout) -> bool:
        if self.only_images is None:
            return False
        if rollout.spec.workload_ref:  # Its images are out of sight.
            return self.hash != rollout.status.current_pod_hash or self.for_images is None
        return not Pin(for_images=self.only_images).approves(rollout.spec.template.images)


def steps_digest(rollout: Rollout) -> str:
    if rollout.canary is None:
        return ""
    # Stored markers hold this digest: a change to it sends their releases back to step 0.
    steps = [
        (step.kind, step.weight, step.seconds, step.subject)
        + ((step.scale.replicas, step.scale.weight) if step.scale else ())
        for step in rollout.steps
    ]
    return digest([rollout.canary.max_weight, steps])
