"""The annotations, labels and pause reasons that steppin and Argo Rollouts use."""

GROUP = "steppin.dev"
PREFIX = f"{GROUP}/"

PAUSE_AT_STEP = f"{PREFIX}pauseAtStep"
PAUSE_AT = f"{PREFIX}pauseAt"
STEP_NAMES = f"{PREFIX}stepNames"
FOR_IMAGES = f"{PREFIX}forImages"
APPROVED = f"{PREFIX}approved"
RETRY = f"{PREFIX}retry"
EXPEDITE_ROLLBACK = f"{PREFIX}expediteRollback"
SUSPEND = f"{PREFIX}suspend"
USER_ANNOTATIONS = (
    PAUSE_AT_STEP,
    PAUSE_AT,
    STEP_NAMES,
    FOR_IMAGES,
    RETRY,
    EXPEDITE_ROLLBACK,
    SUSPEND,
    APPROVED,
)
PIN_ANNOTATIONS = (PAUSE_AT_STEP, PAUSE_AT, FOR_IMAGES, APPROVED)

# Written by steppin alone.
MARKER = f"{PREFIX}marker"
CLEARANCE = f"{PREFIX}clearance"
OWN_ANNOTATIONS = (MARKER, CLEARANCE)
STEP_PINNED = "StepPinned"
NEVER = "2999-01-01T00:00:00Z"
"""No time of Argo's is this late, so one that has this value is steppin's."""
# For `doctor`: on the webhooks that a lone process registers, and on an Event about a user.
ARGO_IDENTITIES = f"{PREFIX}argoIdentities"
OWN_IDENTITY = f"{PREFIX}identity"
EVENT_USER = f"{PREFIX}user"

# Argo's.
POD_HASH_LABEL = "rollouts-pod-template-hash"
REVISION = "rollout.argoproj.io/revision"
EPHEMERAL_METADATA = "rollout.argoproj.io/ephemeral-metadata"
SCALE_DOWN_DEADLINE = "scale-down-deadline"
MANAGED_BY_ROLLOUT = "argo-rollouts.argoproj.io/managed-by-rollouts"
CANARY_PAUSE = "CanaryPauseStep"
BLUE_GREEN_PAUSE = "BlueGreenPause"
INCONCLUSIVE_PAUSES = frozenset({"InconclusiveAnalysisRun", "InconclusiveExperiment"})
DEFAULT_ARGO_IDENTITY = "system:serviceaccount:argo-rollouts:argo-rollouts"


def name_of(key: str) -> str:
    """An annotation of ours without its prefix, which is also its field in a RolloutPin."""
    return key.removeprefix(PREFIX)
