"""The fixed list of reasons in a RolloutPin's conditions. docs/runbook.md explains each."""

from enum import StrEnum


class State(StrEnum):
    READY = "Ready"
    RECONCILING = "Reconciling"
    STALLED = "Stalled"


READY_STATUS = {State.READY: "True", State.RECONCILING: "Unknown", State.STALLED: "False"}
"""The status of the Ready condition in each state."""


def state_of(ready_status: str) -> State:
    states = (state for state, status in READY_STATUS.items() if status == ready_status)
    return next(states, State.RECONCILING)


class Reason(StrEnum):
    state: State

    def __new__(cls, value: str, state: State = State.RECONCILING) -> "Reason":
        member = str.__new__(cls, value)
        member._value_ = value
        member.state = state
        return member

    HELD = "Held", State.READY
    FINISHED = "Finished", State.READY
    FIRST_DEPLOY = "FirstDeploy", State.READY
    ROLLED_BACK = "RolledBack", State.READY
    PIN_OVERRIDDEN = "PinOverridden", State.READY

    TRAVELLING = "Travelling"
    TIMED_PAUSE = "TimedPause"
    ANALYSING = "Analysing"
    SETTLING = "Settling"
    WAITING_FOR_ARGO = "WaitingForArgo"
    WAITING_FOR_PODS = "WaitingForPods"
    ROLLING_BACK = "RollingBack"
    FULL_PROMOTION = "FullPromotion"
    SCALING_DOWN = "ScalingDown"
    UNPINNED = "Unpinned"
    ROLLOUT_NOT_FOUND = "RolloutNotFound"
    WRITE_FAILED = "WriteFailed"

    INVALID_PIN = "InvalidPin", State.STALLED
    INVALID_ROLLOUT = "InvalidRollout", State.STALLED
    IMAGES_NOT_APPROVED = "ImagesNotApproved", State.STALLED
    TEMPLATE_NOT_APPROVED = "TemplateNotApproved", State.STALLED
    ABORTED_BEFORE = "AbortedBefore", State.STALLED
    INSIDE_ROLLBACK_WINDOW = "InsideRollbackWindow", State.STALLED
    ABORTED = "Aborted", State.STALLED
    INCONCLUSIVE = "Inconclusive", State.STALLED
    PAUSED_BY_HAND = "PausedByHand", State.STALLED
    DEADLINE_EXCEEDED = "ProgressDeadlineExceeded", State.STALLED
    CANNOT_STEP_BACK = "CannotStepBack", State.STALLED
    STABLE_PODS_UNAVAILABLE = "StablePodsUnavailable", State.STALLED
    MISROUTED = "Misrouted", State.STALLED
    SUSPENDED = "Suspended", State.STALLED
    GATE_UNAVAILABLE = "GateUnavailable", State.STALLED
