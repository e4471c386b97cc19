"""Makes one edit that gives each chosen Rollout its pin, and changes no other. Writes nothing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain

from steppin.core import keys
from steppin.core.pin.annotations import Pin
from steppin.core.pin.errors import AutoPromotionEnabled, PinError
from steppin.core.pin.resolve import validate
from steppin.repo.check.deployer_rules import check_chart_version
from steppin.repo.check.rollout_rules import check_rollout
from steppin.repo.deployers.excerpts import changed_names, restored, with_own_parts
from steppin.repo.edit.cautions import why_a_pin_is_lost
from steppin.repo.edit.pin_field import (
    Annotations,
    Changes,
    PinField,
    changes_for,
    find_pin_field,
    pin_key,
)
from steppin.repo.edit.places import places, values_like
from steppin.repo.edit.proof import AUTO_PROMOTION, Bystanders, Wishes, restarted, shortfall
from steppin.repo.errors import ArgumentError, MissingObject, Place, RepoError
from steppin.repo.findings import Code, Finding
from steppin.repo.git.tree import Edited, Files, Tree
from steppin.repo.parallel import side_by_side
from steppin.repo.render.kustomize import KUSTOMIZATIONS
from steppin.repo.render.mounts import is_mounted, spelt
from steppin.repo.render.renderers import Renderer
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.left_out import invalid_with_other_values, values_left_out
from steppin.repo.targets.tracking import find_again, source_of
from steppin.repo.yaml import splice
from steppin.repo.yaml.documents import Document, KeyPath, dig

_MUST_WAIT = "Argo must wait for this pin. Add autoPromotionEnabled: false to blueGreen here."


@dataclass(frozen=True, slots=True)
class EditRequest:
    """What the command line asks for."""

    argument: str
    pin: str | None
    """None removes the pin."""
    name: str | None = None
    key: str | None = None
    images_key: str | None = None
    bind: bool = False


@dataclass
class PinEdit:
    """The files that give one Rollout its pin, and what to say of them."""

    name: str
    old: str
    new: str
    files: Files = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    result: DesiredRollout | None = None
    """None if the Rollout is not in sight."""
    unpins: bool = False
    what: str = "pin"
    restarts: bool = False
    """Whether it also replaces the pods of some other workload."""

    def record(self, tree: Tree, path: str, document: Document) -> None:
        if (content := tree.encoded(path, restored(document.span.text))) != tree.read(path):
            self.files[tree.real(path) or path] = content


@dataclass(frozen=True)
class Goal:
    """The pin that one Rollout is to have."""

    desired: DesiredRollout
    wanted: Pin
    request: EditRequest = EditRequest("", None)
    file: str | None = None
    """The file that the user named, if they named one."""
    describe: Callable[[PinEdit], None] = lambda _: None
    """Has the last word on what is said of the edit."""
    adopts: bool = False
    insists: bool = False
    """The pin is written even if it renders so already, which also mends missing quotes."""

    @property
    def changes(self) -> Changes:
        again = {pin_key(self.desired): self.wanted.value} if self.insists else {}
        return changes_for(self.desired, self.wanted) or again


def edit_all(finder: Finder, goals: Sequence[Goal], along: Wishes | None = None) -> list[PinEdit]:
    """Makes every edit, or raises. Where two share a file, the later has both changes.

    `along` has further Rollouts that may be changed, and to what.
    """
    results = try_all(finder, goals, along)
    for goal, each in zip(goals, results, strict=True):
        if isinstance(each, RepoError):
            where = f"{goal.desired.where(finder.tree)}: " * (len(goals) > 1)
            kind = ArgumentError if isinstance(each, ArgumentError) else RepoError
            raise kind(f"{where}{each.message} Nothing was changed.", each.place)
    return [each for each in results if isinstance(each, PinEdit)]


def try_all(
    finder: Finder, goals: Sequence[Goal], along: Wishes | None = None
) -> list[PinEdit | RepoError]:
    wishes = dict(along or {}) | {each.desired.identity: each.wanted for each in goals}
    bystanders = Bystanders(finder, wishes)

    def attempt(goal: Goal, so_far: Files | None = None) -> PinEdit | RepoError:
        try:
            return _Editor(finder, goal, bystanders, so_far or {}).edit()
        except MissingObject:
            raise
        except RepoError as error:
            return error

    results, files = side_by_side(attempt, goals, "Editing"), Files()
    for number, goal in enumerate(goals):
        edit = results[number]
        if isinstance(edit, PinEdit) and any(files.get(p, c) != c for p, c in edit.files.items()):
            edit = results[number] = _joined(finder.tree, goal, edit, files) or attempt(goal, files)
        files |= edit.files if isinstance(edit, PinEdit) else {}

    # One edit may undo what another proved.
    edited = Edited(finder.tree, files)

    def confirmed(pair: tuple[Goal, PinEdit | RepoError]) -> PinEdit | RepoError:
        goal, edit = pair
        if isinstance(edit, PinEdit):
            edit.result = _rendered(edited, goal.desired)
            if problem := shortfall(goal.desired, edit.result, goal.wanted):
                raise RepoError(f"{problem} Nothing was changed.", goal.desired.place_of())
            edit.findings = [
                f for f in check_rollout(edit.result) if f.code is not Code.UNBOUND_END
            ]
            if not goal.adopts:  # Its survey has said so.
                edit.findings += values_left_out(finder, [goal.desired.source], [goal.desired])
            edit.findings += check_chart_version(edited, edit.result)
            goal.describe(edit)
        return edit

    return side_by_side(confirmed, list(zip(goals, results, strict=True)), "Proving")


def _joined(tree: Tree, goal: Goal, edit: PinEdit, so_far: Files) -> PinEdit | None:
    """The edit on top of the others, if it is only of its own part of a file that they share."""
    deployer = goal.desired.source.deployer
    if not (deployer and (path := deployer.file) and [*edit.files] == [path]):
        return None
    original, own, others = tree.read(path) or b"", edit.files[path] or b"", so_far[path] or b""
    is_its_own = all(each and each <= deployer.names for each in changed_names(original, own))
    if not is_its_own or any(each <= deployer.names for each in changed_names(original, others)):
        return None
    both = with_own_parts(others, own, deployer.names)
    return replace(edit, files={path: both}) if both else None


def files_of(edits: Sequence[PinEdit]) -> Files:
    return {path: content for each in edits for path, content in each.files.items()}


class _Editor:
    def __init__(self, finder: Finder, goal: Goal, others: Bystanders, so_far: Files) -> None:
        self._finder, self._goal, self._others, self._so_far = finder, goal, others, so_far
        self._tree = Edited(finder.tree, so_far) if so_far else finder.tree

    def edit(self) -> PinEdit:
        goal, tree = self._goal, self._tree
        desired = _rendered(tree, goal.desired) if self._so_far else goal.desired
        _refuse_rivals(desired)
        waits = _validate(tree, desired, goal.wanted)
        if (self._so_far or not goal.changes) and not shortfall(goal.desired, desired, goal.wanted):
            return self._blank()
        refusals: list[RepoError] = []
        second_best = None
        for pin_field in self._places(desired, refusals):
            try:
                edit = self._at(pin_field, desired, waits=waits)
            except MissingObject:
                raise
            except RepoError as error:
                refusals.append(error)
                continue
            # A pin that has its place keeps it. For a first one there may be a better.
            if desired.pin.is_set or not edit.restarts:
                return edit
            second_best = second_best or edit
        if second_best:
            return second_best
        if not shortfall(goal.desired, desired, goal.wanted):
            return self._blank()
        raise _clearest(refusals, desired)

    def _blank(self) -> PinEdit:
        desired, wanted = self._goal.desired, self._goal.wanted
        return PinEdit(
            desired.title, desired.standing_pin.label, wanted.label, unpins=not wanted.is_set
        )

    def _places(self, desired: DesiredRollout, refusals: list[RepoError]) -> Iterator[PinField]:
        goal, request, source, tree = self._goal, self._goal.request, desired.source, self._tree
        listed = source.target.pin.file if source.target else None
        file = goal.file or listed
        usual = []
        try:
            usual = [find_pin_field(tree, desired, goal.file, request.key, request.images_key)]
        except RepoError as error:
            refusals.append(error)
        others = places(tree, desired, goal.changes, request.key, adopts=goal.adopts)
        if file and not file.endswith(KUSTOMIZATIONS):
            others = (each for each in others if each.path == file)
        if not goal.wanted.is_set or not shortfall(goal.desired, desired, goal.wanted):
            others = (each for each in others if not each.note)
        # A deployer's own values win over any file.
        later = source.deployer and source.renderer is Renderer.HELM and not file
        try:
            yield from chain(others, usual) if later else chain(usual, others)
        except RepoError as error:
            refusals.append(error)

    def _at(self, pin_field: PinField, desired: DesiredRollout, *, waits: bool) -> PinEdit:
        goal, edit = self._goal, self._blank()
        if is_mounted(pin_field.path):
            raise RepoError(
                f"its pin is in {spelt(pin_field.path)}, which is not edited from here. Check out "
                "that revision, or edit what it is rendered from."
            )
        for path in (*pin_field.needs, pin_field.path) if goal.adopts else ():
            if why := why_a_pin_is_lost(self._finder, path):
                raise Blocked(why, self._tree.place(path))
        edit.files |= pin_field.needs
        edit.notes += filter(None, [pin_field.note])
        document = pin_field.written(goal.changes, desired.images, edit.notes)
        is_object = isinstance(pin_field, Annotations) and pin_field.name is not None
        if waits and is_object:
            document = _without_auto_promotion(document, pin_field.at[:-2], edit)
        edit.record(Edited(self._tree, edit.files), pin_field.path, document)
        if waits and not is_object and desired.manifest.path is not None:
            tree = Edited(self._tree, edit.files)
            own = _rendered(tree, desired).manifest
            document = _without_auto_promotion(own.document, own.prefix, edit)
            edit.record(tree, desired.manifest.path, document)
        edited = Edited(self._finder.tree, self._so_far | edit.files)
        result = _rendered(edited, desired)
        if waits and dig(result.manifest.data, *AUTO_PROMOTION) is None and result.pin.is_set:
            raise Blocked(_MUST_WAIT, desired.manifest.place(*AUTO_PROMOTION[:-1]))
        problem = shortfall(goal.desired, result, goal.wanted)
        harm = problem or self._others.harm(self._tree, edited, list(edit.files), goal.desired)
        if goal.adopts and not harm:
            harm = invalid_with_other_values(self._finder, desired.source, edited)
        if harm:
            place = pin_field.document.place(pin_field.where(pin_key(desired)))
            raise (RepoError if problem else SharedPin)(harm, place)
        if others := restarted(desired, result):
            edit.restarts = True
            edit.notes.append(f"The same value is in the pods of {others}, which will restart.")
        return edit


def _without_auto_promotion(document: Document, at: KeyPath, edit: PinEdit) -> Document:
    edit.notes.append("Added autoPromotionEnabled: false, so that Argo waits for the pin.")
    return splice.put(document, (*at, *AUTO_PROMOTION), False)


class Blocked(RepoError):
    """A refusal of a place that does decide the pin, so it says more than a wrong guess does."""


class SharedPin(Blocked):
    """That place decides the pin of other Rollouts too."""


def _clearest(refusals: list[RepoError], desired: DesiredRollout) -> RepoError:
    blocked = (each for each in refusals if isinstance(each, Blocked))
    tried = (each for each in refusals if not isinstance(each, ArgumentError))
    found = next(chain(blocked, tried, refusals), None)
    return found or RepoError(f"no file in sight decides the pin of {desired.title}.")


def _refuse_rivals(desired: DesiredRollout) -> None:
    if desired.rivals and desired.companion:
        places = " and ".join(
            str(each.place("spec")) for each in (desired.companion, *desired.rivals)
        )
        remedy = Code.AMBIGUOUS_COMPANION.remedy
        raise RepoError(f"cannot tell which of {places} is for Rollout {desired.title}. {remedy}")


def _validate(tree: Tree, desired: DesiredRollout, wanted: Pin) -> bool:
    """Refuses an invalid pin. True if it lacks only an `autoPromotionEnabled` that nobody set."""
    try:
        validate(desired.rollout, wanted)
        if wanted.approved != desired.standing_pin.approved and wanted.approved:
            # Its id may be the cluster's.
            blue_green = bool(desired.rollout.blue_green)
            validate(desired.rollout, wanted.as_approved(blue_green=blue_green))
    except PinError as error:
        if not isinstance(error, AutoPromotionEnabled):
            raise RepoError(str(error)) from None
        if dig(desired.manifest.data, *AUTO_PROMOTION) is not None:
            raise RepoError(str(error), _place_of_auto_promotion(tree, desired)) from None
        return True
    return False


def _place_of_auto_promotion(tree: Tree, desired: DesiredRollout) -> Place:
    """The line that turns it off. A chart may have any name for it, so each `true` is tried."""
    is_rendered = desired.manifest.path is None
    for each in values_like(tree, desired, "true", "auto|promot") if is_rendered else ():
        at = each.where(keys.PAUSE_AT)
        with suppress(RepoError):
            text = splice.put(each.document, at, False).span.text
            edited = Edited(tree, {each.path: tree.encoded(each.path, text)})
            if dig(_rendered(edited, desired).manifest.data, *AUTO_PROMOTION) is False:
                return each.document.place(at)
    return desired.manifest.place(*AUTO_PROMOTION)


def _rendered(tree: Tree, desired: DesiredRollout) -> DesiredRollout:
    found = find_again(tree, source_of(desired), desired)
    if found is None:
        raise RepoError(f"Rollout {desired.title} would no longer render.")
    return found
