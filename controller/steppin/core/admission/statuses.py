"""Edits of a Rollout's status as plain JSON, which leave the fields of a later Argo untouched."""

from collections.abc import Mapping
from datetime import datetime

from steppin.core.model import Json, timestamp


def restore(new: Json, old: Json, *fields: str) -> Json:
    kept = {key: value for key, value in new.items() if key not in fields}
    return kept | {field: old[field] for field in fields if field in old}


def with_conditions(old: Json, new: Json, wanted: Mapping[str, Json], now: datetime) -> list[Json]:
    """The same list on every pass, so that the API server stores nothing and Argo comes to rest."""
    before = {each["type"]: each for each in old.get("conditions") or ()}
    after = {each["type"]: each for each in new.get("conditions") or ()}
    times = dict.fromkeys(("lastUpdateTime", "lastTransitionTime"), timestamp(now))
    for kind, fields in wanted.items():
        present = before.get(kind, {})
        unchanged = fields.items() <= present.items()
        after[kind] = present if unchanged else {"type": kind, **fields, **times}
    return [after[kind] for kind in before | after if kind in after]
