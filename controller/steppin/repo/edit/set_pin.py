"""Works out the edit for `set` and `unset`, and proves it by rendering. Writes nothing."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from steppin.core import keys
from steppin.core.pin.annotations import Pin
from steppin.core.pin.approval import Approval
from steppin.core.pin.errors import PinError
from steppin.core.pin.limit import POINTS
from steppin.core.pin.positions import next_pin
from steppin.core.pin.resolve import resolve
from steppin.core.pin.syntax import problem_for_any_rollout
from steppin.repo.edit.editor import EditRequest, Goal, PinEdit, edit_all
from steppin.repo.edit.pin_field import PinField, object_field, values_field
from steppin.repo.errors import ArgumentError, RepoError
from steppin.repo.git.tree import Tree
from steppin.repo.render.kustomize import documents_in
from steppin.repo.sources.manifests import objects_in
from steppin.repo.targets.desired import DesiredRollout, pin_error
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.selection import Choice, file_named, rollouts_in
from steppin.repo.yaml.documents import dig, mapping

_UNPINNED = "A release in flight runs on to Argo's next pause, and finishes only if there is none."


def edit_pins(finder: Finder, chosen: Sequence[Choice], request: EditRequest) -> list[PinEdit]:
    return edit_all(finder, [goal_of(each, request) for each in chosen])


def out_of_sight(finder: Finder, request: EditRequest) -> PinField | None:
    """The pin's place, if the argument is a file whose Rollout is somewhere else."""
    if (file := file_named(finder, request.argument)) is None:
        return None
    tree, sources = finder.tree, finder.named(request.argument)
    if request.key and all(each.is_loose for each in sources):
        return values_field(tree, file, request.key, request.images_key)
    in_sight = any(each.is_whole for each in rollouts_in(finder, sources, request.name))
    return None if in_sight else _lone_field(tree, file, request.name)


def goal_of(choice: Choice, request: EditRequest) -> Goal:
    desired = choice.desired
    wanted = _wanted(desired, request)

    def describe(edit: PinEdit) -> None:
        if (approval := desired.standing_pin.approved) and not wanted.is_set:
            edit.notes.append(f"Its approval goes too: {approval.text}")
        if desired.pin.is_set and not wanted.is_set:
            edit.notes.append(_UNPINNED)
        if edit.result and edit.result.pin.replaces:
            edit.notes.append(
                f"This version has an approval up to {edit.result.pin.label}, which replaces the "
                f"pin. To move its release, run `steppin promote {desired.argument} "
                f"{shlex.quote(wanted.label)}`."
            )

    return Goal(desired, wanted, request, choice.file, describe, insists=True)


def _wanted(desired: DesiredRollout, request: EditRequest) -> Pin:
    pin, value = desired.standing_pin, request.pin and request.pin.strip()
    if value is None:
        return replace(pin, pause_at_step=None, pause_at=None, for_images=None, approved=None)
    if value == "next" and value not in dict(pin.step_names):
        if error := pin_error(desired):
            raise RepoError(f"nothing is next after an invalid pin. {error.message}", error.place)
        try:
            present = resolve(desired.rollout, pin) if pin.approved else desired.intent.limit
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


def edit_blind(tree: Tree, pin_field: PinField, request: EditRequest) -> PinEdit:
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
    annotations = {key: value or "", keys.STEP_NAMES: str(listed or "")}
    if pin_field.has(keys.FOR_IMAGES):
        annotations[keys.FOR_IMAGES] = "-"
    wanted = Pin() if value is None else Pin.from_annotations(annotations)
    if problem := problem_for_any_rollout(wanted):
        raise RepoError(problem, pin_field.document.place(pin_field.where(key)))
    name = pin_field.name or request.name or request.argument
    old = "none" if written(key) is None else str(written(key))
    edit = PinEdit(name, old, wanted.label, unpins=not wanted.is_set)
    changes = dict.fromkeys((keys.PAUSE_AT_STEP, keys.PAUSE_AT)) | {key: value}
    if value is None:
        approval, changes[keys.FOR_IMAGES] = written(keys.APPROVED), None
        # A chart may have its own use for that name.
        if "images" in mapping(approval) or not Approval.parse(str(approval)).fault:
            changes[keys.APPROVED] = None
    edit.record(tree, pin_field.path, pin_field.written(changes, (), edit.notes))
    unchecked = "No Rollout is in sight, so the pin was not checked against its steps."
    edit.notes.append(_UNPINNED if value is None else unchecked)
    return edit
