"""The webhook configurations. Their matchConditions are what makes it safe to fail closed."""

from collections.abc import Callable, Sequence

from steppin.core import keys
from steppin.core.admission.start import AS_ARGO_TELLS_IT
from steppin.core.model import Json

CONFIGURATION_NAME = "steppin"
PROBE = "steppin: is the gate there?"
PROBE_ANSWER = "steppin: the gate is here"
"""A dry-run status write with `PROBE` as its message comes back with this one."""


def _annotation(obj: str, key: str) -> str:
    return f"{obj}.metadata.?annotations[?'{key}']"


def _status(obj: str, path: str, default: str) -> str:
    return f"{obj}.?status.?{path.replace('.', '.?')}.orValue({default})"


def _stored(key: str) -> str:
    """A write of the status can carry any spec and metadata, and changes neither."""
    return _annotation("oldObject", key)


def _word(key: str) -> str:
    return f"{_stored(key)}.orValue('end').trim().lowerAscii()"


def _any(*terms: str) -> str:
    return "(" + " || ".join(terms) + ")"


def _all(*terms: str) -> str:
    return "(" + " && ".join(terms) + ")"


def _before_and_after(path: str, default: str) -> tuple[str, str]:
    return _status("oldObject", path, default), _status("object", path, default)


def _was_paused(reason: str) -> str:
    return f"{_status('oldObject', 'pauseConditions', '[]')}.exists(p, p.reason == '{reason}')"


_OLD_INDEX, _INDEX = _before_and_after("currentStepIndex", "0")
_OLD_HASH, _HASH = _before_and_after("currentPodHash", "''")
_OLD_STABLE, _STABLE = _before_and_after("stableRS", "''")
_OLD_STEPS, _STEPS = _before_and_after("currentStepHash", "''")
_WAS_PROMOTED = _status("oldObject", "promoteFull", "false")
_STEP_COUNT = "size(oldObject.?spec.?strategy.?canary.?steps.orValue([]))"
_BLUE_GREEN = "oldObject.?spec.?strategy.?blueGreen.hasValue()"
_WAS_HELD = _was_paused(keys.STEP_PINNED)
_NOT_SUSPENDED = f"{_stored(keys.SUSPEND)}.orValue('') != 'true'"
_CLEARANCE = f"{_stored(keys.CLEARANCE)}.orValue('')"
_REVISION = f"{_stored(keys.REVISION)}.orValue('')"
_LISTED = f"{_CLEARANCE}.contains({_HASH} + '@')"
_BARRED = _all(
    f"{_HASH} != '' && {_LISTED}",
    f"!{_CLEARANCE}.contains({_HASH} + '@' + {_REVISION} + ',')",
)
_WAS_DOWN, _IS_DOWN = (
    f"({_status(obj, 'abort', 'false')} && {_status(obj, 'abortedAt', repr(''))} == '{keys.NEVER}')"
    for obj in ("oldObject", "object")
)
_PINNED = _any(
    f"{_word(keys.PAUSE_AT_STEP)} != 'end'",
    f"!({_word(keys.PAUSE_AT)} in ['end', 'scaledown'])",
    # A pin of the other strategy is invalid, whatever its value.
    f"{_BLUE_GREEN} && {_stored(keys.PAUSE_AT_STEP)}.hasValue()",
    f"!{_BLUE_GREEN} && {_stored(keys.PAUSE_AT)}.hasValue()",
    f"{_stored(keys.FOR_IMAGES)}.hasValue()",
    f"{_stored(keys.MARKER)}.hasValue()",
    f"{_stored(keys.APPROVED)}.hasValue()",
    _BARRED,
    _WAS_HELD,
    _WAS_DOWN,
)
_FAST_ROLLBACK = _all(
    "oldObject.?spec.?rollbackWindow.hasValue()",
    f"{_INDEX} >= {_STEP_COUNT}",
    _any(f"{_HASH} != {_OLD_HASH}", f"{_INDEX} > {_OLD_INDEX} + 1 && !{_WAS_HELD}"),
)
# What the gate lets by as Argo's fast rollback, and a stale write can look just like.
_JUMPS_TO_THE_END = _all(
    _FAST_ROLLBACK,
    f"{_HASH} == {_OLD_HASH}",
    f"{_OLD_STABLE} != ''",
    f"{_OLD_STABLE} != {_HASH}",
    f"!{_WAS_PROMOTED}",
)
_ADVANCES = _all(f"{_INDEX} > {_OLD_INDEX}", f"{_HASH} != {_STABLE}", f"!{_FAST_ROLLBACK}")
_SKIPS_THE_PAUSE = _any(
    *(f"{active} == ''" for active in _before_and_after("blueGreen.activeSelector", "''")),
    _was_paused(keys.BLUE_GREEN_PAUSE),
)
_PROMOTES_EARLY = _all(
    f"{_STABLE} != {_OLD_STABLE}",
    f"({_BLUE_GREEN} ? {_SKIPS_THE_PAUSE} : {_INDEX} < {_STEP_COUNT})",
)
_CARRIES_CHECKPOINT = _all(
    f"{_HASH} != {_OLD_HASH}",
    f"{_HASH} != {_STABLE}",
    _status("object", "blueGreen.scaleUpPreviewCheckPoint", "false"),
)
_SKIPS_UNASKED = _all(
    f"{_BARRED} && {_HASH} != {_OLD_STABLE}",
    _any(f"{_INDEX} > {_OLD_INDEX}", f"{_STABLE} != {_OLD_STABLE}"),
)
# Inside rollbackWindow it may start at the last index, where the release before it already was.
_STARTS_AHEAD = f"{_BARRED} && !({_HASH} in [{_OLD_HASH}, {_OLD_STABLE}]) && {_INDEX} > 0"
_COULD_PASS_A_PIN = _all(
    f"{_OLD_STABLE} != ''",
    _any(
        f"!{_WAS_PROMOTED} && {_any(_ADVANCES, _PROMOTES_EARLY, _SKIPS_UNASKED)}",
        _STARTS_AHEAD,
        _CARRIES_CHECKPOINT,
    ),
)
_WAS_PARKED, _IS_PARKED = (
    f"{pauses}.exists(p, p.startTime == '{keys.NEVER}')"
    for pauses in _before_and_after("pauseConditions", "[]")
)
_OLD_PHASE, _PHASE = _before_and_after("phase", "''")
_OLD_EXPERIMENT, _EXPERIMENT = _before_and_after("canary.currentExperiment", "''")
_UNPARKS = _all(
    _WAS_PARKED,
    _any(
        f"!{_IS_PARKED}",
        f"{_INDEX} < {_OLD_INDEX}",
        f"{_PHASE} == 'Progressing' && {_OLD_PHASE} != 'Progressing'",
    ),
)
_FORGETS_EXPERIMENT = f"{_OLD_EXPERIMENT} != '' && {_EXPERIMENT} == '' && {_INDEX} == {_OLD_INDEX}"
_UNDOES_A_HOLD = _all(
    _WAS_HELD,
    _any(_UNPARKS, _FORGETS_EXPERIMENT),
    f"{_HASH} == {_OLD_HASH} && {_STABLE} == {_OLD_STABLE} && {_HASH} != {_STABLE}",
    f"{_STEPS} == {_OLD_STEPS}",
    f"!{_status('object', 'abort', 'false')} && !{_status('object', 'promoteFull', 'false')}",
)
_STILL_DOWN = f"{_WAS_DOWN} && {_HASH} == {_OLD_HASH} && {_HASH} != {_OLD_STABLE}"
_LETS_UP = _all(_STILL_DOWN, f"!{_IS_DOWN}", f"!{_WAS_PROMOTED}")
_NAMES_IMAGES = _any(
    f"{_stored(keys.FOR_IMAGES)}.hasValue()",
    f"{_stored(keys.MARKER)}.orValue('').contains('onlyImages')",
)
_ENDS_AN_ABORT = "{} && !{}".format(*_before_and_after("abort", "false"))
_MAY_START_UNALLOWED = _all(
    f"{_OLD_STABLE} != '' && {_OLD_STABLE} != {_HASH}",
    f"({_HASH} != {_OLD_HASH} ? {_any(_LISTED, _NAMES_IMAGES)} : {_ENDS_AN_ABORT})",
    # Under a plain `end`, only the clearance shows that the aborted release has a pin.
    _any(_PINNED, _LISTED),
)
_MESSAGE = _status("object", "message", "''")
_IS_PROBE = f"request.dryRun && {_MESSAGE} == '{PROBE}'"

_HAS_OUR_ANNOTATION = "{}.metadata.?annotations.orValue({{}}).exists(k, k.startsWith('steppin'))"
_SELECTED = f"{{}}.spec.?selector[?'{keys.POD_HASH_LABEL}'].orValue('')"

_ROLLOUTS = {"apiGroups": ["argoproj.io"], "apiVersions": ["v1alpha1"], "scope": "Namespaced"}
_ON_STATUS = {**_ROLLOUTS, "resources": ["rollouts/status"], "operations": ["UPDATE"]}
_ON_ROLLOUT = {**_ROLLOUTS, "resources": ["rollouts"], "operations": ["CREATE", "UPDATE"]}
_ON_SERVICE = {
    "apiGroups": [""],
    "apiVersions": ["v1"],
    "scope": "Namespaced",
    "resources": ["services"],
    "operations": ["CREATE", "UPDATE"],
}


def webhook_configurations(
    client_config: Callable[[str], Json],
    argo_identities: Sequence[str],
    own_identity: str,
    namespaces: Sequence[str] = (),
) -> tuple[Json, Json]:
    """The mutating and the validating configuration. `client_config` maps a path to an address."""
    argos = list(argo_identities)
    someone_else = f"!(request.userInfo.username in {[*argos, own_identity]!r})"

    def webhook(name: str, rule: Json, on_failure: str, conditions: dict[str, str]) -> Json:
        hook = {
            "name": f"{name}.{keys.GROUP}",
            "admissionReviewVersions": ["v1"],
            "clientConfig": client_config(f"/{name}"),
            "rules": [rule],
            "failurePolicy": on_failure,
            "sideEffects": "None",
            # While steppin hangs, each gated hold keeps one of Argo's ten workers for this long.
            "timeoutSeconds": 1 if on_failure == "Fail" else 5,
            "matchConditions": [{"name": k, "expression": v} for k, v in conditions.items()],
        }
        if namespaces:
            chosen = {"key": "kubernetes.io/metadata.name", "operator": "In"}
            hook["namespaceSelector"] = {"matchExpressions": [{**chosen, "values": [*namespaces]}]}
        return hook

    # Only the reconciler ends a hold.
    undoes = _all(_any(_UNDOES_A_HOLD, _LETS_UP), f"request.userInfo.username != {own_identity!r}")
    could_pass = _all(_NOT_SUSPENDED, _PINNED, _any(_COULD_PASS_A_PIN, undoes))
    gate = {"could-pass-a-pin": _any(_IS_PROBE, could_pass)}
    people = {"by-a-person": someone_else, "not-suspended": _NOT_SUSPENDED, "pinned": _PINNED}
    admit = {
        "by-a-person": someone_else,
        "not-suspended": f"{_annotation('object', keys.SUSPEND)}.orValue('') != 'true'",
        "has-our-annotations": _any(
            _HAS_OUR_ANNOTATION.format("object"),
            *(
                f"oldObject != null && {_annotation('oldObject', key)}.hasValue()"
                for key in keys.OWN_ANNOTATIONS
            ),
        ),
    }
    selected, was_selected = _SELECTED.format("object"), _SELECTED.format("oldObject")
    by_argo = f"request.userInfo.username in {argos!r}"
    of_a_rollout = (
        f"{_annotation(o, keys.MANAGED_BY_ROLLOUT)}.hasValue()" for o in ("object", "oldObject")
    )
    changes = _all(
        _any(*of_a_rollout),
        f"{selected} != {was_selected}",
        f"({by_argo}) == ({selected} != '')",  # Switched by Argo, or erased by a sync.
    )
    # Nothing on a new Service says whether it is a Rollout's.
    selects_any = f"has(object.spec.selector) && {selected} == ''"
    switch = {"may-select-another-version": f"oldObject == null ? {selects_any} : {changes}"}
    down = _any(_MAY_START_UNALLOWED, _STILL_DOWN, f"{_MESSAGE} == '{AS_ARGO_TELLS_IT}'")
    start = {"may-be-kept-down": _all(by_argo, _NOT_SUSPENDED, down)}
    mutating = [
        webhook("gate", _ON_STATUS, "Fail", gate),
        # Never "Fail": until Argo has stored the new hash, a scaling sizes that version for 100%.
        webhook("start", _ON_STATUS, "Ignore", start),
        webhook("admit", _ON_ROLLOUT, "Ignore", admit),
        webhook("switch", _ON_SERVICE, "Ignore", switch),
    ]
    window = {"argo-jumps-to-the-end": _all(_JUMPS_TO_THE_END, by_argo, _NOT_SUSPENDED, _PINNED)}
    validating = [
        webhook("people", _ON_STATUS, "Ignore", people),
        webhook("window", _ON_STATUS, "Ignore", window),
    ]
    return (
        _configuration("MutatingWebhookConfiguration", mutating),
        _configuration("ValidatingWebhookConfiguration", validating),
    )


def _configuration(kind: str, webhooks: list[Json]) -> Json:
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": CONFIGURATION_NAME},
        "webhooks": webhooks,
    }
