"""How far a release may go."""

from dataclasses import dataclass

from steppin.core.argo.steps import Step


@dataclass(frozen=True, slots=True, order=True)
class Limit:
    """A tighter limit is less than a looser one."""

    hotfix: bool = False
    finishes: bool = False
    step: int = 0
    """The last canary step to run, or the blue/green point. Unused when it `finishes`."""


DOWN = Limit(step=-2)
"""No pod and no traffic, not even those of step 0."""
FROZEN = Limit(step=-1)
"""What an invalid pin allows: no advance from wherever the release is."""
START = PREVIEW = Limit(step=0)
PROMOTE = Limit(step=1)
END = Limit(finishes=True)
NOW = Limit(finishes=True, hotfix=True)
POINTS = {"preview": PREVIEW, "promote": PROMOTE, "scaleDown": END}


def resting_index(steps: tuple[Step, ...], limit: Limit) -> int:
    """The last step that starts before the hold: a `pause: {}` if there is one to rest on."""
    if limit.finishes:
        return len(steps)
    if limit < START or steps[limit.step].is_open_pause:
        return limit.step
    following = steps[limit.step + 1 : limit.step + 2]
    return limit.step + 1 if following and following[0].is_open_pause else limit.step
