"""The two ValidatingAdmissionPolicies. The API server runs them, so they hold with steppin down.

They take no parameters and resolve no pin: they only ask who changes which field.
"""

import json
from collections.abc import Iterable, Sequence

from steppin.core import keys
from steppin.core.admission.webhooks import CONFIGURATION_NAME
from steppin.core.argo.application import RUNNING, TERMINATING
from steppin.core.model import Json
from steppin.core.pin.rolloutpin import PLURAL

OWN_WRITES = f"{CONFIGURATION_NAME}-own-writes"
PIN_WRITERS = f"{CONFIGURATION_NAME}-pin-writers"
WRITERS, BREAK_GLASS_GROUPS = "writers", "breakGlassGroups"
"""The variables that say who may. Each is a JSON list, so that `doctor` can read it back."""
SIGNS_OF_A_PIN = (*keys.PIN_ANNOTATIONS, keys.MARKER)
"""A Rollout with any of these is pinned. The marker stands for its companion."""

_GROUP = "admissionregistration.k8s.io"
_USER = "request.userInfo.username"
# The last is the user of both where the controller manager takes no service accounts.
_KUBERNETES_CLEANERS = (
    "system:serviceaccount:kube-system:generic-garbage-collector",
    "system:serviceaccount:kube-system:namespace-controller",
    "system:kube-controller-manager",
)
_PIN_SETTINGS = [key for key in keys.USER_ANNOTATIONS if key != keys.SUSPEND]
_WEBHOOKS = ("mutatingwebhookconfigurations", "validatingwebhookconfigurations")


def _of_both(name: str, path: str, default: str) -> dict[str, str]:
    """`dyn` keeps the type checker from faulting a field that only one of the kinds has."""
    return {
        f"{age}{name}": f"{obj} == null ? {default} : dyn({obj}).{path}.orValue({default})"
        for age, obj in (("old", "oldObject"), ("new", "object"))
    }


_FIELDS = {
    **_of_both("Annotations", "metadata.?annotations", "{}"),
    **_of_both("Owners", "metadata.?ownerReferences", "[]"),
    **_of_both("Spec", "?spec", "{}"),
}
_OLD, _NEW = "variables.oldAnnotations", "variables.newAnnotations"
_SAME_SPEC = "variables.oldSpec == variables.newSpec"
_NO_NEW_OWNER = "variables.newOwners.all(owner, owner in variables.oldOwners)"


def _same(*paths: str) -> str:
    return " && ".join(f"dyn(object).{path} == dyn(oldObject).{path}" for path in paths)


def _same_but(names: Iterable[str], old: str, new: str) -> str:
    """Whether two maps differ in these keys at most. It covers fields that are yet to be made."""
    free = f"k in {[*names]!r}"
    return (
        f"{old}.all(k, {free} || k in {new}) && "
        f"{new}.all(k, {free} || k in {old} && {old}[k] == {new}[k])"
    )


def _same_annotations(names: Iterable[str]) -> str:
    return f"{[*names]!r}.all(k, {_OLD}[?k] == {_NEW}[?k])"


def _on(resources: Iterable[str], allowed: str) -> str:
    return f"!(request.resource.resource in {[*resources]!r}) || ({allowed})"


def _rule(group: str, resources: Iterable[str], *operations: str) -> Json:
    """No subresource is matched, so an abort and a scaling are never asked about."""
    return {
        "apiGroups": [group],
        "apiVersions": ["*"],
        "resources": [*resources],
        "operations": [*operations],
        "scope": "*",
    }


_ROLLOUTS = _rule("argoproj.io", ["rollouts"], "UPDATE")
_PINS = _rule(keys.GROUP, [PLURAL], "CREATE", "UPDATE", "DELETE")


def own_writes_policy(own_identity: str, namespaces: Sequence[str] = ()) -> tuple[Json, Json]:
    """Narrows steppin's rights to fields, as RBAC cannot. The policy, and its binding."""
    metadata = _same("metadata.?labels", "metadata.?finalizers", "metadata.?ownerReferences")

    def only(*annotations: str) -> str:
        return f"{_SAME_SPEC} && {metadata} && {_same_but(annotations, _OLD, _NEW)}"

    old_hooks, new_hooks = "variables.oldWebhooks", "variables.newWebhooks"
    only_the_bundle = (
        f"{metadata} && {_OLD} == {_NEW} && "
        f"{old_hooks}.map(w, w.name) == {new_hooks}.map(w, w.name) && "
        f"{old_hooks}.all(o, {new_hooks}.all(n, o.name != n.name || "
        f"{_same_but(['clientConfig'], 'o', 'n')} && "
        f"{_same_but(['caBundle'], 'o.clientConfig', 'n.clientConfig')}))"
    )
    only_a_status = (
        f"request.operation != 'DELETE' && {_SAME_SPEC} && "
        f"(size(variables.newSpec) == 0 || {_NO_NEW_OWNER})"
    )
    old_sync, new_sync = "variables.oldStatus.operationState", "variables.newStatus.operationState"
    only_ends_a_sync = " && ".join(
        (
            f"{metadata} && {_OLD} == {_NEW}",
            _same_but(["metadata", "status"], "dyn(oldObject)", "dyn(object)"),
            _same_but(["operationState"], "variables.oldStatus", "variables.newStatus"),
            f"variables.oldStatus.?operationState.?phase.orValue('') == {RUNNING!r}",
            f"variables.newStatus.?operationState.?phase.orValue('') == {TERMINATING!r}",
            _same_but(["phase"], old_sync, new_sync),
            f"{old_sync}.?syncResult.?resources.orValue([]).exists(r, r.kind == 'Rollout' && "
            "(size(variables.namespaces) == 0 || r.namespace in variables.namespaces))",
        )
    )
    validations = {
        "may change only its own annotations on a Rollout": _on(
            ["rollouts"], only(*keys.OWN_ANNOTATIONS)
        ),
        f"may change only {keys.SCALE_DOWN_DEADLINE} on a ReplicaSet": _on(
            ["replicasets"], only(keys.SCALE_DOWN_DEADLINE)
        ),
        "may change only the caBundle of a webhook": _on(_WEBHOOKS, only_the_bundle),
        "may neither write the spec of a RolloutPin nor delete one": _on([PLURAL], only_a_status),
        "may change an Application only to end a running sync of a Rollout that it watches": _on(
            ["applications"], only_ends_a_sync
        ),
    }
    return _bound(
        OWN_WRITES,
        [
            _ROLLOUTS,
            _PINS,
            _rule("apps", ["replicasets"], "UPDATE"),
            _rule(_GROUP, _WEBHOOKS, "UPDATE"),
            _rule("argoproj.io", ["applications"], "UPDATE"),
        ],
        {"by-steppin": f"{_USER} == {own_identity!r}"},
        {
            "namespaces": _as_list(sorted(namespaces)),
            **_FIELDS,
            **_of_both("Webhooks", "?webhooks", "[]"),
            **_of_both("Status", "?status", "{}"),
        },
        validations,
    )


def pin_writers_policy(
    writers: Sequence[str],
    break_glass_groups: Sequence[str],
    argo_identities: Sequence[str],
    own_identity: str,
    namespaces: Sequence[str] = (),
) -> tuple[Json, Json]:
    """Keeps pins for those who deploy from Git. The policy, and its binding.

    A new Rollout is not judged: Argo runs no steps for it, and a restore brings every annotation.
    """
    # Argo's whole-object updates respell the strategy. steppin has a policy of its own.
    exempt = [*argo_identities, own_identity, *_KUBERNETES_CLEANERS]
    conditions = {"not-a-controller": f"!({_USER} in {exempt!r})"}
    if namespaces:
        conditions["in-a-chosen-namespace"] = f"request.namespace in {_as_list(sorted(namespaces))}"
    variables = {
        WRITERS: _as_list(writers),
        BREAK_GLASS_GROUPS: _as_list(break_glass_groups),
        "byWriter": f"{_USER} in variables.{WRITERS}",
        **_FIELDS,
    }
    breaks_glass = (
        f"request.userInfo.?groups.orValue([]).exists(g, g in variables.{BREAK_GLASS_GROUPS})"
    )
    pinned = f"{[*SIGNS_OF_A_PIN]!r}.exists(k, k in {_OLD})"
    # A restore has to bring the status back too, and neither `edit` nor `admin` grants that.
    restores = (
        f"request.operation == 'CREATE' && authorizer.group('{keys.GROUP}').resource('{PLURAL}')"
        ".subresource('status').namespace(request.namespace).check('update').allowed()"
    )

    def writer_or(resource: str, allowed: str) -> str:
        return _on([resource], f"variables.byWriter || {allowed}")

    in_git = "Make the change in Git"
    validations = {
        f"is not a pin writer, and may not change a pin. {in_git}": writer_or(
            "rollouts", _same_annotations(_PIN_SETTINGS)
        ),
        "is not a pin writer, and may not change the strategy or the rollbackWindow of a pinned "
        f"Rollout. {in_git}": writer_or(
            "rollouts", f"!{pinned} || {_same('?spec.?strategy', '?spec.?rollbackWindow')}"
        ),
        f"is neither a pin writer nor in a break-glass group, and may not change {keys.SUSPEND}. "
        "An abort or a revert needs no such right": writer_or(
            "rollouts", f"{breaks_glass} || {_same_annotations([keys.SUSPEND])}"
        ),
        f"may not change {' or '.join(keys.OWN_ANNOTATIONS)}, which are steppin's": _on(
            ["rollouts"],
            f"{[*keys.OWN_ANNOTATIONS]!r}.all(k, {_OLD}[?k] == {_NEW}[?k] || "
            f"variables.byWriter && !(k in {_NEW}))",
        ),
        f"is not a pin writer, and may not add, change or delete a companion. {in_git}": writer_or(
            PLURAL, f"{_SAME_SPEC} || {restores}"
        ),
        "is not a pin writer, and may not give a RolloutPin an owner, with which it would be "
        "deleted": writer_or(PLURAL, f"request.operation != 'UPDATE' || {_NO_NEW_OWNER}"),
    }
    return _bound(PIN_WRITERS, [_ROLLOUTS, _PINS], conditions, variables, validations)


def _as_list(names: Sequence[str]) -> str:
    """Both JSON and CEL, spelt as the chart's `toJson` spells it."""
    return json.dumps([*names], separators=(",", ":"), ensure_ascii=False)


def _bound(
    name: str,
    rules: list[Json],
    conditions: dict[str, str],
    variables: dict[str, str],
    validations: dict[str, str],
) -> tuple[Json, Json]:
    """Each key of `validations` is its refusal, which follows the user's name."""

    def named(expressions: dict[str, str]) -> list[Json]:
        return [{"name": key, "expression": value} for key, value in expressions.items()]

    def manifest(kind: str, spec: Json) -> Json:
        return {
            "apiVersion": f"{_GROUP}/v1",
            "kind": kind,
            "metadata": {"name": name},
            "spec": spec,
        }

    policy = {
        "failurePolicy": "Fail",
        # The defaults are spelt out. The field is atomic, so a sync would see them as drift.
        "matchConstraints": {
            "matchPolicy": "Equivalent",
            "namespaceSelector": {},
            "objectSelector": {},
            "resourceRules": rules,
        },
        "matchConditions": named(conditions),
        "variables": named(variables),
        "validations": [
            {
                "expression": allowed,
                "messageExpression": f"{_USER} + {json.dumps(f' {refusal}.')}",
                "reason": "Forbidden",
            }
            for refusal, allowed in validations.items()
        ],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return (
        manifest("ValidatingAdmissionPolicy", policy),
        manifest("ValidatingAdmissionPolicyBinding", binding),
    )
