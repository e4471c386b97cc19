"""Works out the edit for `set` and `unset`, and proves it by rendering. Writes nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from steppin.core import keys
from steppin.core.model import quoted
from steppin.core.pin.annotations import Pin
from steppin.core.pin.approval import Approval
from steppin.core.pin.errors import AutoPromotionEnabled, PinError
from steppin.core.pin.limit import POINTS
from steppin.core.pin.positions import next_pin
from steppin.core.pin.resolve import resolve, validate
from steppin.core.pin.syntax import problem_for_any_rollout
from steppin.repo.check.findings import Code, Finding
from steppin.repo.check.rollout_rules import check_rollout, pin_error
from steppin.repo.edit.pin_field import (
    Annotations,
    PinField,
    find_pin_field,
    object_field,
    values_field,
)
from steppin.repo.errors import ArgumentError, RepoError
from steppin.repo.git.tree import Edited, Tree
from steppin.repo.plan.timeline import source_of
from steppin.repo.sources.desired import DesiredRollout, assemble, counterpart
from steppin.repo.sources.discovery import Finder
from steppin.repo.sources.kustomize import documents_in
from steppin.repo.sources.manifests import load, objects_in
from steppin.repo.sources.selection import rollouts_in, the_only
from steppin.repo.sources.source import Source
from steppin.repo.yaml import splice
from steppin.repo.yaml.documents import Document, dig, mapping
from steppin.repo.yaml.text import encode_like

_AUTO_PROMOTION = ("spec", "strategy", "blueGreen", "autoPromotionEnabled")


@dataclass(frozen=True, slots=True)
class EditRequest:
    argument: str
    pin: str | None
    """None removes the pin."""
    name: str | None = None
    key: str | None = None
    images_key: str | None = None
    bind: bool = False


@dataclass
class PinEdit:
    name: str
    old: str
    new: str
    files: dict[str, bytes | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    result: DesiredRollout | None = None
    """None if the Rollout is not in sight."""
    unpins: bool = False
    what: str = "pin"

    def record(self, tree: Tree, path: str, document: Document) -> None:
        original = tree.read(path) or b""
        if (content := encode_like(original, document.span.text)) != original:
            self.files[path] = content


def edit_pin(finder: Finder, request: EditRequest) -> PinEdit:
    found, file = locate(finder, request)
    if isinstance(found, PinField):
        return _edit_blind(finder.tree, found, request)
    wanted, key = _wanted(found, request), _pin_key(found)
    approved = found.standing_pin.approved is not None

    def write(pin_field: PinField, _: PinEdit) -> Document:
        return _written(pin_field, key, wanted, request.bind, approved)

    edit = edit_rollout(finder.tree, found, file, request, wanted, write)
    if edit.result and edit.result.pin.replaces:
        edit.notes.append(
            f"This version has an approval up to {edit.result.pin.label}, which replaces the pin. "
            "To move its release, use `steppin promote PATH PIN`."
        )
    return edit


def locate(finder: Finder, request: EditRequest) -> tuple[DesiredRollout | PinField, str | None]:
    """The Rollout, or just its pin's place if it is out of sight, and the file if one is named."""
    tree, argument = finder.tree, request.argument
    sources = finder.named(argument)
    path = None if finder.config.target(argument) else tree.path_of(argument)
    file = path if path is not None and tree.is_file(path) else None
    if file and request.key and sources[0].is_plain:
        return values_field(tree, file, request.key, request.images_key), file
    found = rollouts_in(finder, sources, request.name)
    if (
        file
        and not any(map(_is_whole, found))
        and (pin_field := _lone_field(tree, file, request.name))
    ):
        return pin_field, file
    return the_only(finder, found, argument, request.name), file


def edit_rollout(
    tree: Tree,
    desired: DesiredRollout,
    file: str | None,
    request: EditRequest,
    wanted: Pin,
    write: Callable[[PinField, PinEdit], Document],
) -> PinEdit:
    """Has `write` edit the pin's place, and proves that the Rollout then has `wanted`."""
    edit = PinEdit(
        desired.title, desired.standing_pin.label, wanted.label, unpins=not wanted.is_set
    )
    source = source_of(desired)
    before = assemble(load(tree, [source]).complete())[0]
    if _needs_to_wait(desired, wanted):
        _stop_auto_promotion(tree, desired, file, request, edit)
        desired = _rendered(Edited(tree, dict(edit.files)), source, desired)[0]
    current = Edited(tree, dict(edit.files))
    pin_field = find_pin_field(current, desired, file, request.key, request.images_key)
    try:
        _validate(desired, wanted)
    except PinError as error:
        raise RepoError(str(error)) from None

    key = _pin_key(desired)
    edit.record(tree, pin_field.path, write(pin_field, edit))
    result, after = _rendered(Edited(tree, edit.files), source, desired)
    if problem := _surprise(result, wanted, before, after):
        raise RepoError(
            f"{problem} Nothing was changed.", pin_field.document.place(pin_field.where(key))
        )
    edit.result = result
    edit.findings = [each for each in check_rollout(result) if each.code is not Code.UNBOUND_END]
    return edit


def _pin_key(desired: DesiredRollout) -> str:
    return keys.PAUSE_AT if desired.rollout.blue_green else keys.PAUSE_AT_STEP


def _validate(desired: DesiredRollout, wanted: Pin) -> None:
    validate(desired.rollout, wanted)
    if wanted.approved != desired.standing_pin.approved and wanted.approved:
        # Its id may be the cluster's.
        validate(desired.rollout, wanted.as_approved(blue_green=bool(desired.rollout.blue_green)))


def _wanted(desired: DesiredRollout, request: EditRequest) -> Pin:
    pin, value = desired.standing_pin, request.pin and request.pin.strip()
    if value is None:
        return replace(pin, pause_at_step=None, pause_at=None, for_images=None, approved=None)
    if value == "next" and value not in dict(pin.step_names):
        if error := pin_error(desired):
            raise RepoError(f"nothing is next after an invalid pin. {error.message}", error.place)
        try:
            present = resolve(desired.rollout, pin) if pin.approved else desired.intent.target
            value = next_pin(desired.rollout, pin, present if pin.is_set else None)
        except PinError as error:
            raise RepoError(str(error)) from None
    if request.bind and not desired.images:
        raise RepoError(f"Rollout {desired.title} has no images in these files to bind the pin to.")
    blue_green = desired.rollout.blue_green is not None
    return replace(
        pin,
        pause_at_step=None if blue_green else value,
        pause_at=value if blue_green else None,
        for_images=desired.images if request.bind else pin.for_images,
        companion=pin.companion or (desired.companion is not None and not pin.is_set),
    )


def _written(pin_field: PinField, key: str, wanted: Pin, bind: bool, approved: bool) -> Document:
    document = pin_field.document
    if wanted.value is None:
        for each in keys.PIN_ANNOTATIONS:
            if approved or each != keys.APPROVED:  # A chart may have its own use for that name.
                document = pin_field.remove(document, each)
        return document
    document = pin_field.put(document, key, wanted.value)
    other = keys.PAUSE_AT if key == keys.PAUSE_AT_STEP else keys.PAUSE_AT_STEP
    if pin_field.where(other) != pin_field.where(key):
        document = pin_field.remove(document, other)
    if bind and wanted.for_images:
        document = pin_field.put(document, keys.FOR_IMAGES, pin_field.images(wanted.for_images))
    return document


def _needs_to_wait(desired: DesiredRollout, wanted: Pin) -> bool:
    """Whether the pin lacks only an `autoPromotionEnabled: false` that nobody has decided on."""
    if not desired.rollout.blue_green or dig(desired.manifest.data, *_AUTO_PROMOTION) is not None:
        return False
    try:
        _validate(desired, wanted)
    except PinError as error:
        return isinstance(error, AutoPromotionEnabled)
    return False


def _stop_auto_promotion(
    tree: Tree, desired: DesiredRollout, file: str | None, request: EditRequest, edit: PinEdit
) -> None:
    manifest = desired.manifest
    if manifest.path is not None:
        pin_field = object_field(manifest.path, manifest.document, manifest.prefix)
    else:
        pin_field = find_pin_field(tree, desired, file, request.key, request.images_key)
    if isinstance(pin_field, Annotations) and len(pin_field.at) > 1:
        edit.record(
            tree,
            pin_field.path,
            splice.put(pin_field.document, (*pin_field.at[:-2], *_AUTO_PROMOTION), False),
        )
        edit.notes.append("Added autoPromotionEnabled: false, so that Argo waits for the pin.")


def _rendered(
    tree: Tree, source: Source, desired: DesiredRollout
) -> tuple[DesiredRollout, list[DesiredRollout]]:
    rollouts = assemble(load(tree, [source]).complete())[0]
    found = counterpart(desired, rollouts)
    if found is None:
        raise RepoError(f"Rollout {desired.title} would no longer render. Nothing was changed.")
    return found, rollouts


def _surprise(
    result: DesiredRollout, wanted: Pin, before: list[DesiredRollout], after: list[DesiredRollout]
) -> str | None:
    """What the edit would do, other than what was asked."""
    if error := pin_error(result):
        return error.message
    for (what, got), asked in zip(
        _terms(result.standing_pin).items(), _terms(wanted).values(), strict=True
    ):
        if got != asked:
            return (
                f"after this edit, Rollout {result.title} would render with the {what} {got}, not "
                f"{asked}. Another file sets it, or nothing reads this key."
            )
    for finding in check_rollout(result):
        if finding.code is Code.UNQUOTED_VALUE and finding.place == result.place_of():
            return f"{finding.message} {finding.code.remedy}"
    for old in before:
        new = counterpart(old, after)
        if new is None or new.template != old.template:
            return f"this edit would change the template of {old.title}, and so start a release."
        if new is not result and _pin_fields(new) != _pin_fields(old):
            return f"this edit would also move the pin of {old.title}."
    return None


def _terms(pin: Pin) -> dict[str, str]:
    approval, token = pin.approved.text if pin.approved else "none", pin.retry or "none"
    return {
        "pin": spell_pin(pin),
        "approval": quoted(approval, len(approval)),
        "retry token": quoted(token),
    }


def _pin_fields(desired: DesiredRollout) -> tuple[object, ...]:
    own = [desired.manifest.annotations.get(key) for key in (*keys.PIN_ANNOTATIONS, keys.RETRY)]
    return own, desired.companion and desired.companion.data.get("spec")


def spell_pin(pin: Pin) -> str:
    return quoted(pin.label) + (f" for {', '.join(pin.for_images)}" if pin.for_images else "")


def _is_whole(desired: DesiredRollout) -> bool:
    """A patch names a Rollout without saying what its strategy is."""
    spec = desired.manifest.data.get("spec")
    return any(dig(spec, field) is not None for field in ("strategy", "selector", "workloadRef"))


def _lone_field(tree: Tree, file: str, name: str | None) -> PinField | None:
    pin_fields = [
        object_field(file, document, prefix)
        for document in documents_in(tree, file)
        for data, prefix in objects_in(document)
        if data["kind"] in ("Rollout", "RolloutPin")
        if name is None or name.rpartition("/")[2] == dig(data, "metadata", "name")
    ]
    if len(pin_fields) > 1:
        raise ArgumentError(
            f"{tree.show(file)} has {len(pin_fields)} pins. Choose one with --name."
        )
    return pin_fields[0] if pin_fields else None


def _edit_blind(tree: Tree, pin_field: PinField, request: EditRequest) -> PinEdit:
    """For a companion, a patch or a values file whose Rollout is somewhere else."""
    if request.bind or request.pin == "next":
        raise ArgumentError(
            f"{'--bind' if request.bind else 'next'} needs the Rollout, and none is in sight of "
            f"{request.argument}. Name its chart or overlay, or list a target in steppin.yaml."
        )

    def written(key: str) -> object:
        return dig(pin_field.document.data, *pin_field.where(key))

    value = request.pin and request.pin.strip()
    is_point = (value or "").lower() in map(str.lower, POINTS)
    stays_blue_green = pin_field.has(keys.PAUSE_AT) and not pin_field.has(keys.PAUSE_AT_STEP)
    key = keys.PAUSE_AT if is_point or stays_blue_green else keys.PAUSE_AT_STEP
    names = written(keys.STEP_NAMES)
    listed = ",".join(f"{k}={v}" for k, v in names.items()) if isinstance(names, dict) else names
    annotations = {key: value or ""} | dict.fromkeys(
        [keys.FOR_IMAGES] * pin_field.has(keys.FOR_IMAGES), "-"
    )
    if pin_field.where(keys.STEP_NAMES) != pin_field.where(key) and listed:
        annotations[keys.STEP_NAMES] = str(listed)
    wanted = Pin() if value is None else Pin.from_annotations(annotations)
    if problem := problem_for_any_rollout(wanted):
        raise RepoError(problem, pin_field.document.place(pin_field.where(key)))
    name = dig(pin_field.document.data, "metadata", "name") or request.name or request.argument
    old = "none" if written(key) is None else str(written(key))
    edit = PinEdit(str(name), old, wanted.label, unpins=not wanted.is_set)
    approval = written(keys.APPROVED)
    approved = "images" in mapping(approval) or not Approval.parse(str(approval)).fault
    edit.record(tree, pin_field.path, _written(pin_field, key, wanted, False, approved))
    if value is not None:
        edit.notes.append("No Rollout is in sight, so the pin was not checked against its steps.")
    return edit
