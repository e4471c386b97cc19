"""Notices Argo Rollouts writing under another name than `--argo-identity`.

Nothing stored in a cluster says who made a write. Only a webhook sees that, so it leaves an Event.
"""

import logging
import time
from collections.abc import Sequence

from steppin.cluster.installation import WRONG_ARGO_IDENTITY
from steppin.cluster.resources import ROLLOUTS
from steppin.core import keys
from steppin.kube.events import EventRecorder, reference
from steppin.runtime.webhook.handlers import AdmissionRequest

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_REPORTS = 600.0


def _is_by_a_controller(request: AdmissionRequest) -> bool:
    """Promote, abort and retry never touch this field."""
    old, new = (obj.get("status") or {} for obj in (request.old, request.new))
    return not request.dry_run and old.get("observedGeneration") != new.get("observedGeneration")


class ArgoIdentityCheck:
    def __init__(self, events: EventRecorder, expected: Sequence[str]) -> None:
        self._events = events
        self._expected = expected
        self._quiet_until: dict[str, float] = {}

    def notice(self, request: AdmissionRequest) -> None:
        """For a write of a Rollout's status."""
        user, now = request.user_info.username, time.monotonic()
        if user in self._expected or not _is_by_a_controller(request):
            return
        if now < self._quiet_until.get(user, now):
            return
        self._quiet_until[user] = now + _SECONDS_BETWEEN_REPORTS
        metadata = request.new["metadata"]
        about = reference(ROLLOUTS, request.namespace, metadata["name"], metadata["uid"])
        message = (
            f"{user} writes this Rollout's status as Argo Rollouts does, but steppin's "
            f"--argo-identity is {' and '.join(self._expected)}."
        )
        self._events.record(about, "Warning", WRONG_ARGO_IDENTITY, message, {keys.EVENT_USER: user})
        log.warning(
            WRONG_ARGO_IDENTITY, extra={"user": user, "expected": ", ".join(self._expected)}
        )
