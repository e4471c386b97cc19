"""Reads a pin's text into values, as far as that can be done without its Rollout."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

from steppin.core import keys
from steppin.core.argo.traffic import SHARE_PLACES
from steppin.core.model import quoted
from steppin.core.pin.annotations import Pin
from steppin.core.pin.errors import NoSuchStep, PinError
from steppin.core.pin.limit import END, NOW, POINTS, Limit

NAME_PATTERN = r"[A-Za-z][A-Za-z0-9_.-]{0,62}"
WORDS = {"end": END, "now": NOW}
"""What either strategy takes, in any case."""

_INDEX = re.compile(r"-?\d{1,18}", re.ASCII)
_WEIGHT = re.compile(r"(\d{1,9}(?:\.\d{1,9})?)\s*%", re.ASCII)
_POINT_CHOICES = "Valid choices: preview, promote, scaleDown or end."


@dataclass(frozen=True, slots=True)
class StepReference:
    """A step by index or by weight. Only the canary can say whether there is one."""

    text: str
    name: str | None = None
    """Its name in stepNames, if the pin goes through one."""
    index: int | None = None
    weight: Decimal | None = None
    setting: str = keys.PAUSE_AT_STEP

    def refusal(self, fault: str) -> NoSuchStep:
        if self.name is None:
            problem = f"{keys.name_of(self.setting)} {quoted(self.text)} {fault}."
            return NoSuchStep(problem, setting=self.setting)
        problem = f"gives {quoted(self.name)} the step {quoted(self.text)}, which {fault}."
        return NoSuchStep(f"stepNames {problem}", setting=keys.STEP_NAMES)


@lru_cache(maxsize=1024)  # One decision asks a dozen times.
def parse_pin(pin: Pin, *, blue_green: bool) -> Limit | StepReference:
    """Raises `PinError`, as does everything here."""
    if pin.pause_at_step is not None and pin.pause_at is not None:
        raise PinError(
            f"it has both pauseAtStep {quoted(pin.pause_at_step)} and pauseAt "
            f"{quoted(pin.pause_at)}. Keep {'pauseAt' if blue_green else 'pauseAtStep'}."
        )
    _check_approval(pin, "pauseAt" if blue_green else "pauseAtStep")
    if pin.for_images == ():
        problem = "forImages is empty. List the images that the pin is for, or remove it."
        raise PinError(problem, setting=keys.FOR_IMAGES)
    parsed = _point(pin) if blue_green else _canary_step(pin)
    if parsed == NOW and not pin.for_images:
        raise PinError(
            '"now" skips every pause and analysis, so it needs forImages to say for which '
            "images. Add forImages, or use end."
        )
    return parsed


def parse_named_step(pin: Pin, name: str) -> Limit | StepReference:
    values = [value for each, value in pin.step_names if each == name]
    if not re.fullmatch(NAME_PATTERN, name) or name.lower() in WORDS:
        raise PinError(
            f"stepNames cannot have the name {quoted(name)}. Write entries such as "
            "smoke=0,half=50%; a name starts with a letter and is not end or now.",
            setting=keys.STEP_NAMES,
        )
    if len(values) > 1:
        problem = f"stepNames has the name {quoted(name)} twice. Keep one."
        raise PinError(problem, setting=keys.STEP_NAMES)
    return END if values[0].lower() == "end" else _reference(values[0], name)


def parse_weight(text: str) -> Decimal | None:
    match = _WEIGHT.fullmatch(text)
    return match and round(Decimal(match[1]), SHARE_PLACES)


def check_expedite_rollback(pin: Pin) -> None:
    value = pin.expedite_rollback
    if value is not None and value.lower() not in ("true", "false"):
        problem = f'expediteRollback {quoted(value)} is not "true" or "false".'
        raise PinError(problem, setting=keys.EXPEDITE_ROLLBACK)


def problem_for_any_rollout(pin: Pin) -> str | None:
    """What is wrong with a pin whose Rollout is not at hand, if no steps could make it right."""
    blue_green = pin.pause_at is not None
    try:
        parsed = [parse_pin(pin, blue_green=blue_green)]
        check_expedite_rollback(pin)
        parsed += [parse_named_step(pin, name) for name, _ in pin.step_names if not blue_green]
    except PinError as error:
        return str(error)
    for each in parsed:
        if isinstance(each, StepReference) and each.weight and each.weight > 100:
            return str(each.refusal("is the weight of no setWeight step"))
    return None


def _check_approval(pin: Pin, field: str) -> None:
    """Only its form: its steps may be another version's."""
    if pin.approved is None:
        return
    if fault := pin.approved.fault:
        problem = (
            f"approved {quoted(pin.approved.text)} {fault}. Run steppin promote, or write a pin, "
            'the images and optionally the id, as in "end web:1.5 template=t1-3f9c1a7b".'
        )
    elif pin.for_images is not None:
        problem = "it has both approved and forImages. Remove forImages: approved names the images."
    elif pin.value is None:
        problem = (
            f"approved needs a pin beside it, in the same object. Add {field} to say where every "
            "other version stops."
        )
    else:
        return
    raise PinError(problem, setting=keys.APPROVED)


def _canary_step(pin: Pin) -> Limit | StepReference:
    if pin.pause_at is not None:
        raise NoSuchStep(
            f"pauseAt {quoted(pin.pause_at)} is for blue/green, and this is a canary. "
            "Use pauseAtStep.",
            setting=keys.PAUSE_AT,
        )
    value = "end" if pin.pause_at_step is None else pin.pause_at_step
    if value.lower() in WORDS:
        return WORDS[value.lower()]
    if value in dict(pin.step_names) and re.fullmatch(NAME_PATTERN, value):
        return parse_named_step(pin, value)
    return _reference(value, setting=pin.source_of(keys.PAUSE_AT_STEP))


def _reference(
    text: str, name: str | None = None, setting: str = keys.PAUSE_AT_STEP
) -> StepReference:
    reference = StepReference(text, name, setting=setting)
    if not text:
        raise reference.refusal("is empty")
    if _INDEX.fullmatch(text):
        if text.startswith("-"):
            raise reference.refusal("is negative")
        return replace(reference, index=int(text))
    if (weight := parse_weight(text)) is not None:
        return replace(reference, weight=weight)
    raise reference.refusal("is not an index, a weight or a name in stepNames")


def _point(pin: Pin) -> Limit:
    if pin.pause_at_step is not None:
        raise PinError(
            f"pauseAtStep {quoted(pin.pause_at_step)} is for a canary, and this is blue/green. "
            f"Use pauseAt. {_POINT_CHOICES}",
            setting=keys.PAUSE_AT_STEP,
        )
    value = "end" if pin.pause_at is None else pin.pause_at
    known = {name.lower(): point for name, point in POINTS.items()} | WORDS
    if value.lower() not in known:
        setting = pin.source_of(keys.PAUSE_AT)
        problem = f"{keys.name_of(setting)} {quoted(value)} is not a blue/green point."
        raise PinError(f"{problem} {_POINT_CHOICES}", setting=setting)
    return known[value.lower()]
