"""What is wrong, or risky, in one version of the manifests."""

import json
from collections.abc import Iterator, Sequence

from steppin.core import keys
from steppin.core.argo.steps import is_duration
from steppin.core.argo.traffic import fall_back, percent, weight_at
from steppin.core.model import quoted
from steppin.core.pin.annotations import misspelt_keys
from steppin.core.pin.limit import END
from steppin.core.pin.parking import delays_analysis, is_gated
from steppin.core.pin.resolve import resolve
from steppin.core.pin.syntax import problem_for_any_rollout
from steppin.repo.check.companion_rules import check_companion
from steppin.repo.check.deployer_rules import check_ignored, check_suspended
from steppin.repo.check.routing_rules import check_routing
from steppin.repo.check.sync_rules import check_sync
from steppin.repo.errors import Place
from steppin.repo.findings import Code, Finding
from steppin.repo.sources.manifests import Manifest
from steppin.repo.targets.desired import ANNOTATIONS, STEPS, DesiredRollout, pin_error, spec_of
from steppin.repo.yaml.documents import KeyPath, dig, mapping, sequence

_STRATEGY = ("spec", "strategy")
_NOT_IN_ARGO = ("pauseAtStep", "pauseAt", "step", "stepNames", "forImages")
_NOTIFICATIONS = "notifications.argoproj.io/subscribe.on-rollout-step-completed"


def check_rollout(desired: DesiredRollout, require_pin: bool = False) -> Iterator[Finding]:
    return (each.about(desired.argument) for each in _faults(desired, require_pin))


def _faults(desired: DesiredRollout, require_pin: bool) -> Iterator[Finding]:
    yield from _annotations(desired)
    yield from _misplaced(desired)
    yield from _dropped_fields(desired)
    yield from _durations(desired)
    yield from dict.fromkeys(check_ignored(desired))
    yield from check_suspended(desired)
    if desired.companion and desired.rivals:
        places = ", ".join(str(each.place("spec")) for each in desired.rivals)
        message = f"Rollout {desired.title} is given this RolloutPin, but {places} fits as well."
        yield Finding(Code.AMBIGUOUS_COMPANION, desired.companion.place("spec"), message)
    if desired.companion and (refused := list(check_companion(desired.companion))):
        yield from refused
        return
    if error := pin_error(desired):
        yield error
    elif desired.pin.is_set:
        yield from _risks(desired)
        yield from check_sync(desired)
        yield from check_routing(desired)
    elif require_pin:
        message = f"Rollout {desired.title} has no pin, so its next release runs unheld."
        yield Finding(Code.MISSING_PIN, desired.manifest.place("metadata"), message)


def check_strays(
    manifests: Sequence[Manifest], rollouts: Sequence[DesiredRollout]
) -> Iterator[Finding]:
    """A pin on a Deployment, or on a Rollout whose kind is misspelt, holds nothing."""
    # Kustomize's commonAnnotations puts a copy on every object that syncs with the Rollout.
    covered = {id(part.source) for each in rollouts for part in each.parts}
    for each in manifests:
        key = next((key for key in keys.PIN_ANNOTATIONS if key in each.annotations), None)
        if key and (id(each.source) not in covered or _nearly_a_rollout(each)):
            message = f"{key} is on {each.name}, of kind {quoted(each.kind)}: not an Argo Rollout."
            yield Finding(Code.MISPLACED_PIN, each.place(*ANNOTATIONS, key), message)


def _nearly_a_rollout(manifest: Manifest) -> bool:
    return not manifest.is_rollout and manifest.kind.strip().lower() in ("rollout", "rollouts")


def check_alone(companion: Manifest) -> Iterator[Finding]:
    """Checks a RolloutPin whose Rollout was not found."""
    title = f"RolloutPin {companion.name}"
    refused = list(check_companion(companion))
    yield from refused
    if not refused and (problem := problem_for_any_rollout(spec_of(companion).as_pin())):
        yield Finding(Code.INVALID_PIN, companion.place("spec"), f"{title}: {problem}")
    message = f"{title} has no Rollout in sight, so its pin cannot be checked and may hold nothing."
    yield Finding(Code.COMPANION_ALONE, companion.place("metadata", "name"), message)


def _annotations(desired: DesiredRollout) -> Iterator[Finding]:
    manifest = desired.manifest
    annotations = manifest.annotations

    def finding(code: Code, key: str, problem: str) -> Finding:
        return Finding(
            code, manifest.place(*ANNOTATIONS, key), f"Rollout {desired.title}: {problem}"
        )

    if not desired.name:
        yield Finding(Code.INVALID_ROLLOUT, manifest.place("metadata"), "A Rollout has no name.")
    if not isinstance(dig(manifest.data, *ANNOTATIONS), dict | None):
        yield finding(Code.INVALID_ROLLOUT, "", "metadata.annotations must be a map.")
    for key, value in annotations.items():
        if not isinstance(value, str | None):
            spelt = json.dumps(value)[:80]
            problem = f"{key} is {spelt}, and Kubernetes takes only a string as an annotation."
            advice = "" if isinstance(value, dict | list) else f' Write "{spelt}".'
            yield finding(Code.UNQUOTED_VALUE, key, problem + advice)
    bare = {key: keys.PREFIX + key for key in annotations if key in ("pauseAtStep", "pauseAt")}
    for key, meant in (misspelt_keys(annotations) | bare).items():
        advice = f"Write {meant}." if meant else f"It knows {', '.join(keys.USER_ANNOTATIONS)}."
        yield finding(Code.MISSPELT_KEY, key, f"steppin ignores the key {quoted(key)}. {advice}")
    for key in (key for key in keys.OWN_ANNOTATIONS if key in annotations):
        problem = f"{key} is in Git, so each sync would put back a stale pin."
        yield finding(Code.MARKER_IN_GIT, key, problem)
    suspend = annotations.get(keys.SUSPEND)
    if suspend == "true":
        yield finding(Code.SUSPENDED, keys.SUSPEND, "it is suspended, so no pin is enforced.")
    elif keys.SUSPEND in annotations and suspend is not True:
        problem = f'suspend is {json.dumps(suspend)[:80]}, and only "true" suspends.'
        yield finding(Code.INVALID_SUSPEND, keys.SUSPEND, problem)


def _misplaced(desired: DesiredRollout) -> Iterator[Finding]:
    holder, template = desired.template_at
    for field in ("annotations", "labels"):
        for key, place in _our_keys(holder, (*template, "metadata", field)):
            problem = "holds nothing there, and each change to it starts a new release"
            message = f"Rollout {desired.title}: {key} is on the pod template. It {problem}."
            yield Finding(Code.PIN_ON_TEMPLATE, place, message)
    elsewhere = [
        (desired.manifest, ("metadata", "labels")),
        *((each, ANNOTATIONS) for each in desired.parts[1:]),
    ]
    for manifest, path in elsewhere:
        for key, place in _our_keys(manifest, path):
            # Kustomize's commonAnnotations puts a copy on every object.
            if key not in desired.manifest.annotations:
                where = f"in the {path[-1]} of {manifest.kind} {manifest.name}"
                message = f"Rollout {desired.title}: {key} is {where}, where it is not read."
                yield Finding(Code.MISPLACED_PIN, place, message)


def _our_keys(manifest: Manifest, path: KeyPath) -> Iterator[tuple[str, Place]]:
    found = (key for key in mapping(manifest.data, *path) if key.startswith(keys.PREFIX))
    return ((key, manifest.place(*path, key)) for key in found)


def _dropped_fields(desired: DesiredRollout) -> Iterator[Finding]:
    manifest = desired.manifest

    def finding(path: KeyPath, key: str, value: object) -> Finding:
        message = (
            f"Rollout {desired.title}: Argo's CRD drops {'.'.join(map(str, path))}. "
            f"Write the annotation {key}: {quoted(str(value))}."
        )
        return Finding(Code.DROPPED_FIELD, manifest.place(*path), message)

    pin_key = (
        keys.PAUSE_AT if mapping(manifest.data, *_STRATEGY, "blueGreen") else keys.PAUSE_AT_STEP
    )
    for parent in (("spec",), _STRATEGY, (*_STRATEGY, "canary"), (*_STRATEGY, "blueGreen")):
        for field, value in mapping(manifest.data, *parent).items():
            if field.removeprefix(keys.PREFIX) in _NOT_IN_ARGO:
                key = keys.PREFIX + keys.name_of(field) if field.endswith("s") else pin_key
                yield finding((*parent, field), key, value)
    steps = enumerate(sequence(manifest.data, *STEPS))
    names = {index: step["name"] for index, step in steps if "name" in mapping(step)}
    for index in names:
        entries = ",".join(f"{name}={step}" for step, name in names.items())
        yield finding((*STEPS, index, "name"), keys.STEP_NAMES, entries)


def _durations(desired: DesiredRollout) -> Iterator[Finding]:
    for index, step in enumerate(sequence(desired.manifest.data, *STEPS)):
        duration = dig(step, "pause", "duration")
        if duration is not None and not is_duration(duration):
            message = (
                f"Rollout {desired.title}: Argo refuses the duration {quoted(str(duration))}. "
                "Write seconds, or use the units s, m and h, as in 24h."
            )
            place = desired.manifest.place(*STEPS, index, "pause", "duration")
            yield Finding(Code.INVALID_ROLLOUT, place, message)


def _risks(desired: DesiredRollout) -> Iterator[Finding]:
    pin, limit, title = desired.pin, desired.intent.limit, f"Rollout {desired.title}"
    standing = desired.standing_pin
    if resolve(desired.rollout, standing) == END and standing.for_images is None:
        message = (
            f"{title} is pinned at {standing.label} for any image, so the next release goes all "
            "the way."
        )
        yield Finding(Code.UNBOUND_END, desired.place_of(), message)
    if not desired.intent.approved:
        missing = ", ".join(each for each in pin.for_images or () if each not in desired.images)
        message = (
            f"{title}: the pin is for {missing}, and the template has "
            f"{', '.join(desired.images)}. A release of it gets no pod and no traffic."
        )
        yield Finding(Code.IMAGES_NOT_MATCHED, desired.place_of(keys.FOR_IMAGES), message)

    canary = desired.rollout.canary
    if not (canary and is_gated(canary.steps, limit)):
        return
    if delays_analysis(canary, limit):
        message = (
            f"{title}: its background analysis starts at step {limit.step + 1}, so none runs "
            f"while it is held at step {limit.step}."
        )
        yield Finding(Code.LATE_ANALYSIS, desired.place_of(), message)
    effects = []
    if canary.has_router:
        before = fall_back(canary, limit.step)
        higher = f", a higher {percent(canary, before)}," * (before > weight_at(canary, limit.step))
        effects.append(f"falls back to the previous weight{higher} whenever a pod is unavailable")
    if any(key.startswith(_NOTIFICATIONS) for key in desired.manifest.annotations):
        effects.append("sends its step-completed notification again on each pass")
    if effects:
        message = (
            f"{title}: no `pause: {{}}` follows step {limit.step}. While it is held there, Argo "
            f"{' and '.join(effects)}."
        )
        yield Finding(Code.GATED_HOLD, desired.place_of(), message)
