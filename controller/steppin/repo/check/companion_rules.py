"""What the API server would refuse in a RolloutPin, or drop from it without a word."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any

from steppin.core import keys
from steppin.core.model import Json, quoted
from steppin.core.pin.rolloutpin import API_VERSION
from steppin.repo.findings import Code, Finding
from steppin.repo.sources.manifests import Manifest
from steppin.repo.yaml.documents import KeyPath, dig

_TYPES: dict[str, type] = {"object": dict, "array": list, "string": str, "boolean": bool}
_SIZES = ("Length", "Items", "Properties")


def check_companion(companion: Manifest) -> Iterator[Finding]:
    problems = list(_violations(companion.data.get("spec"), _spec_schema(), ("spec",)))
    if companion.data.get("apiVersion") != API_VERSION:
        problems.append((("apiVersion",), f"must be {API_VERSION}"))
    for path, problem in problems:
        message = f"RolloutPin {companion.name}: {'.'.join(map(str, path))} {problem}."
        yield Finding(Code.INVALID_COMPANION, companion.place(*path), message)


@cache
def _spec_schema() -> Json:
    from steppin.core.pin.crd import rollout_pin_crd

    schema: Json = dig(rollout_pin_crd(), "spec", "versions", 0, "schema", "openAPIV3Schema")
    return dict(schema["properties"]["spec"])


def _violations(value: Any, schema: Json, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if value is None:
        return
    if problem := _wrong_type(value, schema) or _out_of_bounds(value, schema):
        yield path, problem
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _violations(item, schema["items"], (*path, index))
    elif isinstance(value, dict):
        fields = schema.get("properties", {})
        for key in schema.get("required", ()):
            if value.get(key) is None:
                yield path, f"needs the field {key}"
        for key, item in value.items():
            if known := fields.get(key) or schema.get("additionalProperties"):
                yield from _violations(item, known, (*path, key))
            else:
                yield (*path, key), f"is dropped by the API server{_suggestion(key, list(fields))}"


def _wrong_type(value: Any, schema: Json) -> str | None:
    if schema.get("x-kubernetes-int-or-string"):
        return None if type(value) in (int, str) else "must be a whole number or a string"
    if type(value) is _TYPES[schema["type"]]:
        return None
    fields = ", ".join(schema.get("properties", ()))
    return f"must be of type {schema['type']}" + f", with the fields {fields}" * bool(fields)


def _out_of_bounds(value: Any, schema: Json) -> str | None:
    if isinstance(value, int):
        return "cannot be negative" if value < schema.get("minimum", 0) else None
    for size in _SIZES:
        if len(value) > schema.get(f"max{size}", len(value)):
            return f"is over the limit of {schema[f'max{size}']} in length"
        if len(value) < schema.get(f"min{size}", 0):
            return "is empty"
    # In Python, $ also matches before a last newline.
    if isinstance(value, str) and not re.match(
        schema.get("pattern", "").replace("$", r"\Z"), value
    ):
        return f"cannot be {quoted(value)}"
    return None


def _suggestion(key: str, fields: list[str]) -> str:
    if keys.PREFIX + key == keys.SUSPEND:
        return f". Write the annotation {keys.SUSPEND} on the Rollout"
    near = get_close_matches(key, fields, n=1, cutoff=0.5)
    return f". Write {near[0]}" if near else f". The fields are {', '.join(fields)}"
