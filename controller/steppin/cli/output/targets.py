"""The targets of a repository, as text and JSON."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from steppin.cli.output.text import spell_age, table
from steppin.cluster.status import seconds_since
from steppin.core.model import Json, some_of, timestamp
from steppin.repo.release.live import Reading
from steppin.repo.targets.desired import DesiredRollout, pin_error
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.selection import labels_of

_IN_JSON = {
    *("state", "reason", "message", "in_flight", "current_step", "traffic", "images"),
    *("template_id", "stable_images", "held_since", "pods", "analyses"),
}


def items(
    finder: Finder,
    rollouts: Sequence[DesiredRollout],
    readings: Mapping[DesiredRollout, Reading],
    drifts: Mapping[DesiredRollout, str | None],
) -> list[Json]:
    live = {each: {"live": live_json(own, drifts.get(each))} for each, own in readings.items()}
    found = (_item(finder, each) | live.get(each, {}) for each in rollouts)
    return sorted(found, key=lambda each: (each["target"], each["name"]))


def as_text(listed: Sequence[Json], show_labels: bool) -> list[str]:
    if not listed:
        return ["No Rollouts were read."]
    rows = [each | _live_cells(each.get("live")) for each in listed]
    keys = ["target", "name", "namespace", "cluster", "pin", "approved"]
    keys += ["state", "traffic", "held", "sync", "images"]
    keys = [key for key in keys if key == "pin" or any(each.get(key) for each in rows)]
    keys += ["labels"] * show_labels
    cells = ([_cell(each.get(key)) for key in keys] for each in rows)
    return [*table([[key.upper() for key in keys], *cells]), *_remarks(listed)]


def live_json(reading: Reading, drift: str | None) -> dict[str, object]:
    state = reading.state.model_dump(mode="json", include=_IN_JSON) if reading.state else {}
    return {
        "context": reading.context or None,
        "readAt": reading.at and timestamp(reading.at),
        "problem": reading.problem or None,
        "missing": reading.is_absent,
        "drift": drift,
        **state,
    }


def _live_cells(live: Json | None) -> Json:
    if live is None:
        return {}
    if live["problem"]:
        return {"state": "Missing" if live["missing"] else "Unknown"}
    since, now = live["heldSince"], datetime.fromisoformat(live["readAt"])
    return {
        "state": live["reason"],
        "traffic": live["traffic"],
        "held": since and spell_age(seconds_since(since, now)),
        "sync": "differs" if live["drift"] else "same",
    }


def _remarks(listed: Sequence[Json]) -> list[str]:
    """Each once, with the targets that it is about."""
    about: dict[str, list[str]] = {}
    for each in listed:
        live = each.get("live", {})
        for remark in filter(None, (each["note"], live.get("problem") or live.get("drift"))):
            about.setdefault(remark, []).append(each["target"])
    lines = [f"{some_of(targets)}: {remark}" for remark, targets in about.items()]
    return [""] * bool(lines) + lines


def _item(finder: Finder, desired: DesiredRollout) -> Json:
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
        "note": _note(desired),
    }


def _note(desired: DesiredRollout) -> str | None:
    if desired.source.is_unlisted_chart and not desired.source.values:
        return "Rendered with default values, since no deployer or target names the chart."
    return desired.source.revision and f"Deployed from the revision {desired.source.revision}."


def _cell(value: object) -> str:
    if isinstance(value, dict):
        own = ("name", "namespace", "cluster", "target")
        value = [f"{key}={each}" for key, each in sorted(value.items()) if key not in own]
    return (",".join(value) if isinstance(value, list) else str(value or "")) or "-"
