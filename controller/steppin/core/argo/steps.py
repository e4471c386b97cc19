"""One step of a canary."""

import re
from dataclasses import dataclass
from typing import Any

from steppin.core.model import digest

_DURATION_PART = re.compile(r"(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)", re.ASCII)
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True, slots=True)
class CanaryScale:
    """With neither field set, the pods follow the traffic weight again."""

    replicas: int | None = None
    weight: int | None = None


@dataclass(frozen=True, slots=True)
class Step:
    kind: str
    """Argo's key for the step: `setWeight`, `pause`, `analysis`, or one that it adds later."""
    weight: int | None = None
    seconds: int | None = None
    """The duration of a timed pause or of an experiment."""
    scale: CanaryScale | None = None
    subject: str = ""
    """The analysis templates, route or plugin that the step names."""
    matches: bool = False
    """It sets a route. With no `match`, the same kind of step removes one."""
    mixed: bool = False
    """It has several keys. Argo sets its weight, scale or route even while paused."""

    @property
    def is_open_pause(self) -> bool:
        return self.kind == "pause" and self.seconds is None

    @property
    def waits_while_paused(self) -> bool:
        """Whether a pause keeps Argo from starting a step that would otherwise end by itself."""
        waits = self.kind in ("pause", "analysis", "plugin")
        return waits and not (self.mixed or self.is_open_pause)

    @classmethod
    def of(cls, step: Any) -> "Step":
        if not isinstance(step, dict):
            raise ValueError("a step must be a map")
        # Argo's CRD drops `name`, so it cannot be the kind.
        given = {key: body for key, body in step.items() if body is not None and key != "name"}
        weight = _whole_number(given.get("setWeight"), "setWeight")
        # A step with several keys completes as the first of these does.
        ranked = ("pause", "setCanaryScale", "setWeight", "experiment", "analysis", *given)
        kind = next((key for key in ranked if key in given), "empty")
        body = given[kind] if isinstance(given.get(kind), dict) else {}
        return cls(
            kind=str(kind),
            weight=weight,
            seconds=_seconds(body.get("duration")),
            scale=_scale(given.get("setCanaryScale")),
            subject=_subject(body),
            matches=bool(body.get("match")),
            mixed=len(given) > 1,
        )


def parks_after(steps: tuple[Step, ...], index: int) -> bool:
    """Whether a release that is held after this step rests on the next one, unstarted."""
    has_next = 0 <= index < len(steps) - 1
    return has_next and not steps[index].is_open_pause and steps[index + 1].waits_while_paused


def exact_digest(steps: Any) -> str:
    """Covers every setting, but not the empty ones that Argo adds when it rewrites a Rollout."""

    def pruned(value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): kept for key, each in value.items() if (kept := pruned(each))}
        return [pruned(each) for each in value] if isinstance(value, list) else value

    return digest(pruned(steps))


def is_duration(duration: object) -> bool:
    """Whether Argo takes this for a pause. Go has no unit longer than an hour."""
    pattern = rf"\+?(?:[0-9]+|(?:{_DURATION_PART.pattern})+)"
    return len(text := str(duration)) <= 64 and bool(re.fullmatch(pattern, text, re.ASCII))


def _whole_number(value: object, field: str) -> int | None:
    if value is None or (isinstance(value, int) and not isinstance(value, bool)):
        return value
    raise ValueError(f"{field} must be a whole number")


def _seconds(duration: object) -> int | None:
    """Argo takes a number of seconds or a Go duration, and itself reports any other value."""
    if duration is None:
        return None
    text = str(duration)[:64]
    if text.isascii() and text.isdigit():
        return int(text)
    return int(sum(float(count) * _SECONDS[unit] for count, unit in _DURATION_PART.findall(text)))


def _scale(body: object) -> CanaryScale | None:
    if not isinstance(body, dict):
        return None
    if body.get("matchTrafficWeight"):
        return CanaryScale()
    return CanaryScale(
        _whole_number(body.get("replicas"), "setCanaryScale.replicas"),
        _whole_number(body.get("weight"), "setCanaryScale.weight"),
    )


def _subject(body: dict[str, Any]) -> str:
    templates = body.get("templates")
    named = (
        [each for each in templates if isinstance(each, dict)] if type(templates) is list else []
    )
    names = (each.get("templateName") or each.get("name") for each in named or [body])
    return ", ".join(str(name) for name in names if name)
