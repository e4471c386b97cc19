"""The targets of a repository, as text and JSON."""

from collections.abc import Sequence
from typing import Any

from steppin.cli.report.output import table
from steppin.repo.check.rollout_rules import pin_error
from steppin.repo.sources.desired import DesiredRollout
from steppin.repo.sources.discovery import Finder
from steppin.repo.sources.selection import labels_of

Item = dict[str, Any]


def items(finder: Finder, rollouts: Sequence[DesiredRollout]) -> list[Item]:
    return sorted(
        (_item(finder, each) for each in rollouts), key=lambda e: (e["target"], e["name"])
    )


def as_text(listed: Sequence[Item], show_labels: bool) -> list[str]:
    if not listed:
        return ["No Rollouts."]
    keys = ["target", "name", "namespace", "cluster", "pin", "approved", "images"]
    keys = [key for key in keys if key == "pin" or any(each[key] for each in listed)]
    keys += ["labels"] * show_labels
    return table(
        [[key.upper() for key in keys], *([_cell(each[key]) for key in keys] for each in listed)]
    )


def _item(finder: Finder, desired: DesiredRollout) -> Item:
    pin, approved = "invalid", None
    if not pin_error(desired):
        pin = desired.standing_pin.label if desired.standing_pin.is_set else ""
        approved = desired.pin.label if desired.pin.replaces else None
    return {
        "target": desired.where(finder.tree),
        "name": desired.name,
        "namespace": desired.manifest.namespace or None,
        "cluster": desired.source.cluster or None,
        "labels": labels_of(finder, desired),
        "images": list(desired.images),
        "pin": pin or None,
        "approved": approved,
    }


def _cell(value: object) -> str:
    if isinstance(value, dict):
        own = ("name", "namespace", "cluster", "target")
        value = [f"{key}={each}" for key, each in sorted(value.items()) if key not in own]
    return (",".join(value) if isinstance(value, list) else str(value or "")) or "-"
