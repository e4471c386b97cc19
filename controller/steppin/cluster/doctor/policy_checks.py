"""Judges the admission policies and their bindings. Pure."""

import json
from collections.abc import Iterator
from contextlib import suppress

from steppin.cluster.doctor.diagnosis import REINSTALL, Diagnosis, fail, ok, skip
from steppin.cluster.doctor.facts import POLICIES, Facts
from steppin.core.admission.policies import (
    BREAK_GLASS_GROUPS,
    PIN_WRITERS,
    WRITERS,
    own_writes_policy,
    pin_writers_policy,
)
from steppin.core.model import some_of
from steppin.kube.resources import Json


def check_policies(facts: Facts) -> Diagnosis:
    setup = facts.setup
    if setup is None or setup.home is None:
        return skip("They come with the manifests, and no Deployment of steppin was found.")
    present = {(each["kind"], each["metadata"]["name"]): each["spec"] for each in facts.policies}
    wanted = [*own_writes_policy(setup.identity, setup.namespaces)]
    stored = present.get((POLICIES.kind, PIN_WRITERS), {})
    writers, groups = (_names(stored, variable) for variable in (WRITERS, BREAK_GLASS_GROUPS))
    has_writers = any(name == PIN_WRITERS for _, name in present)
    if has_writers:
        argos = setup.argo_identities
        wanted += pin_writers_policy(writers, groups, argos, setup.identity, setup.namespaces)
    if differences := [found for each in wanted for found in _differences(present, each)]:
        return fail(f"Not what this version would install: {some_of(differences)}.", REINSTALL)

    confined = "steppin's account is confined to its own fields."
    if not has_writers:
        return ok(f"{confined} With no --pin-writer, whoever can edit a Rollout can move its pin.")
    if not writers:
        return fail("No pin writer is named, so nobody can change a pin.", REINSTALL)
    glass = f"Break-glass groups: {', '.join(groups) or 'none'}."
    return ok(f"{confined} Only {', '.join(writers)} may change pins. {glass}")


def _names(spec: Json, variable: str) -> list[str]:
    for each in spec.get("variables", ()):
        if each["name"] == variable and (names := _as_json(each["expression"])):
            return [str(name) for name in names] if isinstance(names, list) else []
    return []


def _as_json(expression: str) -> object:
    with suppress(ValueError):
        return json.loads(expression)
    return expression


def _differences(present: dict[tuple[str, str], Json], wanted: Json) -> Iterator[str]:
    kind, name = wanted["kind"], wanted["metadata"]["name"]
    if (kind, name) not in present:
        yield f"the {kind} {name} is missing"
        return
    found, spec = _comparable(present[kind, name]), _comparable(wanted["spec"])
    other = (key for key in found | spec if found.get(key) != spec.get(key))
    yield from (f"the {kind} {name} has other {key}" for key in other)


def _comparable(spec: Json) -> Json:
    """A list of names may be spelt in any way that JSON allows."""
    variables = [(each["name"], _as_json(each["expression"])) for each in spec.get("variables", ())]
    return spec | {"variables": variables}
