"""What Git said, and when."""

import copy
import math
from dataclasses import dataclass, field

from tests.support.manifests import as_text

UNLIMITED = math.inf
DOWN = -1
"""The limit of a version that may have no pod and no traffic."""
POINTS = {"preview": 0, "promote": 1}


@dataclass
class Commit:
    colour: str
    strategy: dict
    limit: float | None
    """The highest step index, or blue/green point, that this commit lets its version reach.

    None with no pin, when that depends on where the release is. `down.py` may lower it.
    """
    since: int
    pin: object = None
    options: dict = field(default_factory=dict)
    """The pin's other settings, by their names in a RolloutPin."""
    until: float = math.inf
    """Its successor may be half delivered, or not yet seen, up to this resourceVersion."""

    @classmethod
    def of(cls, colour, strategy, pin, since, limit=None, **options):
        """`limit` is for what the pin does not say alone, such as an approval."""
        commit = cls(colour, copy.deepcopy(strategy), limit, since, pin, options)
        if limit is None and commit.pinned:
            commit.limit = commit.standing
        return commit

    @property
    def pinned(self):
        return self.pin is not None or "forImages" in self.options

    @property
    def standing(self):
        return limit_of(self.strategy, self.pin)

    @property
    def hotfix(self):
        return "now" in (self.pin, self.approval and self.approval.split()[0])

    @property
    def approval(self):
        return self._text("approved")

    @property
    def token(self):
        return self._text("retry")

    @property
    def suspended(self):
        return self._text("suspend") == "true"

    @property
    def expedites(self):
        return self._text("expediteRollback") != "false"

    @property
    def names_it(self):
        return self.suspended or self.names(self.colour)

    def names(self, colour):
        images = self._text("forImages")
        return images is None or {each.strip() for each in images.split(",")} == {f"web:{colour}"}

    def _text(self, option):
        value = self.options.get(option)
        return None if value is None else as_text(value)


def is_kept_down(status):
    return bool(status.get("abort")) and status.get("abortedAt", "").startswith("2999")


def is_aborted(status):
    """By a person, an analysis or a deadline."""
    return bool(status.get("abort")) and not is_kept_down(status)


def started_index(status):
    """A parked release is on a step that has not started. `progress.py` checks that it has not."""
    return status.get("currentStepIndex", 0) - is_parked(status)


def is_parked(status):
    pauses = {each["reason"]: each["startTime"] for each in status.get("pauseConditions") or ()}
    return "StepPinned" in pauses and pauses.get("CanaryPauseStep", "").startswith("2999")


def limit_of(strategy, pin):
    if pin is None or str(pin).strip().lower() in ("end", "now", "scaledown"):
        return UNLIMITED
    if "blueGreen" in strategy:
        return POINTS.get(pin, 0)
    steps = strategy["canary"]["steps"]
    text = str(pin).replace(" ", "")
    step = steps.index({"setWeight": int(text[:-1])}) if text.endswith("%") else int(text)
    rests_on_next = steps[step] != {"pause": {}} and steps[step + 1 : step + 2] == [{"pause": {}}]
    return step + rests_on_next
