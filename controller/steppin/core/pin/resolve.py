"""What a pin means for one Rollout: how far its release may go.

The health checks restate this in Lua and in CEL. One table of cases holds all three together.
"""

import re
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache

from steppin.core import keys
from steppin.core.argo.rollout import BlueGreen, Canary, Rollout
from steppin.core.argo.template import Template
from steppin.core.argo.traffic import share_of, spell_percent
from steppin.core.model import quoted
from steppin.core.pin.annotations import Pin
from steppin.core.pin.errors import AutoPromotionEnabled, NoSuchStep, PinError
from steppin.core.pin.limit import END, POINTS, PREVIEW, PROMOTE, Limit
from steppin.core.pin.syntax import (
    NAME_PATTERN,
    StepReference,
    check_expedite_rollback,
    parse_named_step,
    parse_pin,
)


def resolve(rollout: Rollout, pin: Pin) -> Limit:
    """The limit that the pin names, whatever the images are. Raises `PinError`."""
    if not pin.is_set:
        return END
    try:
        if rollout.blue_green:
            return _blue_green_limit(rollout.blue_green, pin, bool(rollout.spec.workload_ref))
        return _canary_limit(rollout.canary, pin)
    except PinError as error:
        raise _about(rollout, pin, error) from None


def validate(rollout: Rollout, pin: Pin, template: Template | None = None) -> None:
    """Like `resolve`, and also refuses settings that this pin does not happen to use.

    An approval is resolved only if it is for `template`.
    """
    resolve(rollout, pin)
    if template and pin.approved and pin.approved.matches(template.images, template.id):
        resolve(rollout, pin.as_approved(blue_green=rollout.blue_green is not None))
    try:
        check_expedite_rollback(pin)
        if rollout.canary and rollout.steps:
            for name, _ in pin.step_names:
                _find_step(rollout.canary, parse_named_step(pin, name))
    except PinError as error:
        raise _about(rollout, pin, error) from None


def spell(rollout: Rollout, limit: Limit) -> str:
    """The pin that names a limit, by weight where that is unambiguous."""
    if limit.hotfix:
        return "now"
    if rollout.canary is None:
        return next(name for name, point in POINTS.items() if point == limit)
    if limit.finishes:
        return "end"
    weights = _weights(rollout.canary)
    weight = weights.get(limit.step)
    unique = weight is not None and list(weights.values()).count(weight) == 1
    return spell_percent(weights[limit.step]) if unique else str(limit.step)


def _about(rollout: Rollout, pin: Pin, error: PinError) -> PinError:
    message = f"{rollout.title}: {error}"
    if isinstance(error, NoSuchStep) and rollout.canary:
        # An entry of stepNames cannot be another name.
        names = () if error.setting == keys.STEP_NAMES else pin.step_names
        message += f" {_choices(rollout.canary, [name for name, _ in names])}"
    return type(error)(message, setting=error.setting)


def _choices(canary: Canary, names: list[str]) -> str:
    last = len(canary.steps) - 1
    weights = [weight for weight, n in Counter(_weights(canary).values()).items() if n == 1]
    usable = [name for name in names if re.fullmatch(NAME_PATTERN, name)]
    choices = [f"0 to {last}" if last else "0", *map(spell_percent, weights), *usable]
    return f"Valid choices: {', '.join(choices)} or end."


def _canary_limit(canary: Canary | None, pin: Pin) -> Limit:
    if canary is None or not canary.steps:
        raise PinError(
            f"it has no canary steps, so the pin {quoted(pin.value or 'end')} can hold nothing. "
            "Add spec.strategy.canary.steps, or remove the pin."
        )
    return _find_step(canary, parse_pin(pin, blue_green=False))


def _find_step(canary: Canary, parsed: Limit | StepReference) -> Limit:
    if isinstance(parsed, Limit):
        return parsed
    if parsed.index is not None:
        if parsed.index >= len(canary.steps):
            raise parsed.refusal("is out of range")
        return Limit(step=parsed.index)
    matches = [index for index, weight in _weights(canary).items() if weight == parsed.weight]
    if not matches:
        raise parsed.refusal("is the weight of no setWeight step")
    if len(matches) > 1:
        raise parsed.refusal(f"is ambiguous: it matches steps {' and '.join(map(str, matches))}")
    return Limit(step=matches[0])


@lru_cache(maxsize=256)  # Every event resolves a pin, and a fleet has few distinct lists of steps.
def _weights(canary: Canary) -> Mapping[int, Decimal]:
    return {
        index: share_of(canary, step.weight)
        for index, step in enumerate(canary.steps)
        if step.weight is not None
    }


def _blue_green_limit(strategy: BlueGreen, pin: Pin, has_workload_ref: bool) -> Limit:
    limit = parse_pin(pin, blue_green=True)
    assert isinstance(limit, Limit)
    point, images = pin.source_of(keys.PAUSE_AT), pin.source_of(keys.FOR_IMAGES)
    written = f"{keys.name_of(point)} {quoted(pin.pause_at or 'end')}"
    waits_at_preview = (
        (limit == PREVIEW, written, point),
        (pin.for_images is not None, keys.name_of(images), images),
        (pin.companion, "a RolloutPin", None),
        (has_workload_ref, "a pin with workloadRef", None),
    )
    for applies, cause, setting in waits_at_preview:
        if applies and strategy.auto_promotion_enabled:
            raise AutoPromotionEnabled(
                f"{cause} needs Argo to wait before it switches traffic. "
                "Set spec.strategy.blueGreen.autoPromotionEnabled: false.",
                setting=setting,
            )
    keeps_old_pods = {
        "scaleDownDelaySeconds": strategy.scale_down_delay_seconds,
        "scaleDownDelayRevisionLimit": strategy.scale_down_delay_revision_limit,
    }
    for field, amount in keeps_old_pods.items():
        if limit == PROMOTE and amount == 0:
            raise PinError(
                f"{written} keeps the old pods, and {field}: 0 removes them at the switch. "
                f"Raise or remove spec.strategy.blueGreen.{field}.",
                setting=point,
            )
    return limit
