"""Judges admission: the webhooks, their CA bundle, the dry run, and the policies. Pure."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress

from cryptography import x509

from steppin.cluster.doctor import REINSTALL, Diagnosis, fail, ok, skip, warn
from steppin.cluster.doctor.facts import POLICIES, Facts
from steppin.cluster.doctor.setup import chooses_namespaces, chosen_namespaces, webhooks_of
from steppin.cluster.gate_probe import GateProblem
from steppin.core.admission.policies import (
    BREAK_GLASS_GROUPS,
    PIN_WRITERS,
    WRITERS,
    own_writes_policy,
    pin_writers_policy,
)
from steppin.core.admission.webhooks import CONFIGURATION_NAME, webhook_configurations
from steppin.core.model import some_of
from steppin.kube.resources import MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, Json

_COMPARED = ("rules", "matchConditions", "failurePolicy", "sideEffects")
# Renewal is due with a third of the lifetime left.
_OVERDUE_SHARE = 1 / 6
_CERTIFICATE_REMEDY = (
    "A running steppin publishes and renews it: read its log. With cert-manager, look at the "
    "Certificate steppin-webhook and at cert-manager's CA injector."
)


def check_webhooks(facts: Facts) -> Diagnosis:
    kinds = zip((MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS), facts.configurations, strict=True)
    if missing := [resource.kind for resource, found in kinds if found is None]:
        return fail(f"There is no {' or '.join(missing)} {CONFIGURATION_NAME}.", REINSTALL)
    setup = facts.setup
    if setup is None:
        return fail(
            "Neither a Deployment of steppin nor a process of this version has the webhooks.",
            REINSTALL,
        )

    present = {hook["name"]: hook for hook in webhooks_of(facts.configurations)}
    wanted = webhook_configurations(
        lambda _: {},
        setup.argo_identities,
        setup.identity,
        setup.namespaces,
    )
    differences = [
        difference
        for hook in webhooks_of(wanted)
        for difference in _differences(present.get(hook["name"]), hook, setup.home)
    ]
    if differences:
        return fail(f"Not what this version would install: {some_of(differences)}.", REINSTALL)
    if narrowed := [name for name, hook in present.items() if _has_other_selectors(hook)]:
        return warn(
            f"Something has added selectors to {some_of(narrowed)}.",
            "Make sure that they leave out no pinned Rollout. Some managed clusters add their own.",
        )
    where = f"in {some_of([*setup.namespaces])}" if setup.namespaces else "in every namespace"
    return ok(f"All {len(present)} are as this version installs them, {where}.")


def _differences(hook: Json | None, wanted: Json, home: str | None) -> Iterator[str]:
    name = wanted["name"]
    if hook is None:
        yield f"{name} is missing"
        return
    yield from (f"{name} has other {key}" for key in _COMPARED if hook.get(key) != wanted[key])
    if chosen_namespaces(hook) != chosen_namespaces(wanted):
        yield f"{name} is for other namespaces than the controller"
    service = hook["clientConfig"].get("service")
    if service and home and service["namespace"] != home:
        yield f"{name} calls a Service in {service['namespace']}"


def _has_other_selectors(hook: Json) -> bool:
    namespaces = hook.get("namespaceSelector", {})
    chooses_only = all(map(chooses_namespaces, namespaces.get("matchExpressions", ())))
    return bool(hook.get("objectSelector") or namespaces.get("matchLabels") or not chooses_only)


def check_certificate(facts: Facts) -> Diagnosis:
    hooks = webhooks_of(facts.configurations)
    if not hooks:
        return skip("There are no webhooks to hold a CA bundle.")
    bundles = {hook["name"]: _certificates(hook) for hook in hooks}
    if empty := [name for name, certificates in bundles.items() if not certificates]:
        return fail(f"No CA bundle is in {some_of(empty)}.", _CERTIFICATE_REMEDY)

    def expiry(certificate: x509.Certificate) -> float:
        return certificate.not_valid_after_utc.timestamp()

    first = min((max(bundle, key=expiry) for bundle in bundles.values()), key=expiry)
    end, lifetime = (
        first.not_valid_after_utc,
        first.not_valid_after_utc - first.not_valid_before_utc,
    )
    if end <= facts.now:
        return fail(f"The CA bundle expired on {end:%Y-%m-%d}.", _CERTIFICATE_REMEDY)
    if end - facts.now < lifetime * _OVERDUE_SHARE:
        return warn(f"The CA bundle expires on {end:%Y-%m-%d}, unrenewed.", _CERTIFICATE_REMEDY)
    return ok(f"The CA bundle is valid until {end:%Y-%m-%d}.")


def _certificates(hook: Json) -> list[x509.Certificate]:
    try:
        bundle = base64.b64decode(hook["clientConfig"].get("caBundle", ""))
        return x509.load_pem_x509_certificates(bundle)
    except ValueError:
        return []


def check_gate(facts: Facts) -> Diagnosis:
    probe = facts.probe
    if "probe" in facts.refused:
        return fail(
            f"The dry run was refused, so the gate is unproven: {facts.refused['probe']}",
            "Run doctor as someone who may patch rollouts/status and create Rollouts.",
        )
    if probe is None:
        return skip("A dry run needs both CRDs.")
    if probe.problem is GateProblem.MISSING:
        return fail(f"Nothing holds a release: {probe.detail}.", REINSTALL)
    if probe.problem and "x509" in probe.detail:
        return fail(f"Its certificate is not trusted: {probe.detail}", _CERTIFICATE_REMEDY)
    if probe.problem:
        return fail(
            f"The API server gets no answer from steppin: {probe.detail}",
            "Check that steppin is running and ready, and that no firewall or NetworkPolicy keeps "
            "the API server from its webhook port (9443 in a pod, unless you chose another).",
        )
    if probe.rollout is None:
        return ok("There is no Rollout to try it on, but its server answered a dry run.")
    return ok(f"It answered a dry-run write of the status of {'/'.join(probe.rollout)}.")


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
    if differences := [found for each in wanted for found in _policy_differences(present, each)]:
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


def _policy_differences(present: dict[tuple[str, str], Json], wanted: Json) -> Iterator[str]:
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
