"""The smallest edit that gives one Rollout an earlier template and a pin. Writes nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from steppin.core import keys
from steppin.core.model import some_of
from steppin.core.pin.annotations import Pin
from steppin.core.pin.errors import PinError
from steppin.core.pin.resolve import resolve
from steppin.repo.deployers.excerpts import with_own_parts
from steppin.repo.edit.editor import Goal, edit_all, files_of
from steppin.repo.edit.line_diff import Differences, Piece, fewest
from steppin.repo.edit.mentions import in_place
from steppin.repo.edit.override import overrides
from steppin.repo.edit.proof import changed_rollouts, may_change, restarted, spell_pin
from steppin.repo.edit.surroundings import Surroundings, contents
from steppin.repo.errors import RepoError
from steppin.repo.git.moves import under_new_names
from steppin.repo.git.tree import Edited, Files, Tree, with_ancestors
from steppin.repo.release.images import Image
from steppin.repo.render.mounts import is_mounted
from steppin.repo.sources.source import Source
from steppin.repo.targets.desired import DesiredRollout, counterpart, pin_error
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.tracking import find_again, rollouts_of, source_of
from steppin.repo.yaml import splice
from steppin.repo.yaml.documents import differing, mapping, spell_differences
from steppin.repo.yaml.text import encode_like


class Restorer:
    """Edits the files of `finder`, on top of the edits `so_far`.

    It changes no other Rollout, except those that are going back `together` with this one.
    """

    def __init__(
        self,
        finder: Finder,
        so_far: Files,
        now: DesiredRollout,
        then: DesiredRollout,
        old_tree: Tree,
        pin: Pin,
        together: Sequence[DesiredRollout],
    ) -> None:
        self._finder, self._so_far, self._tree = finder, so_far, finder.tree.edited(so_far)
        self._now, self._then, self._old_tree = now, then, old_tree
        self._pin, self._together = pin, together
        self.sharers: list[DesiredRollout] = []
        """The other Rollouts for whose sake some lines were left as they are."""
        self.notes: list[str] = []
        self.obstacle: str | None = None
        """Why the old lines were left out, though they would give the template."""
        self._source = source_of(now)
        self._surroundings = Surroundings(self._tree, now, old_tree, then)

    def files(self) -> Files:
        """Works out the edit: by whole lines, which keep comments, or else by single values."""
        if not self._source.is_plain or is_mounted(self._source.path):
            files = self._by_lines()
            if not self._is_exact(files):
                files = self._by_tags() or self._with_an_override(files)
            self.notes += self._other_changes(files)
            return self._with_pin(files)
        moved = self._then.manifest.path != self._now.manifest.path
        files = {} if moved else self._by_lines()
        result = self._result(files)
        if not result or result.template != self._then.template or _side_effects(self._now, result):
            files = self._by_values()
        files = self._unless_it_harms(files)
        self.sharers = self._other_users_of_its_files(files)
        return {} if self.sharers or self.obstacle else self._with_pin(files)

    def _unless_it_harms(self, files: Files) -> Files:
        if result := self._result(files):
            edited, around = self._with(files), self._surroundings
            self.obstacle = around.harm(edited, result) or around.lack(edited)
        return {} if self.obstacle else files

    def _is_exact(self, files: Files) -> bool:
        result = self._result(files)
        has_the_template = result is not None and result.template == self._then.template
        return has_the_template and not self._surroundings.lack(self._with(files))

    def _with_an_override(self, files: Files) -> Files:
        """Adds the settings that shared lines decide. A shared image is as bad for the others."""
        tree, so_far = self._with(files), self._result(files)
        if so_far is None or so_far.images != self._then.images or not self.sharers:
            return files

        def is_exact(more: Files) -> bool:
            return self._is_exact(files | more)

        for more in overrides(tree, so_far, self._old_tree, self._then, is_exact):
            if is_exact(more) and not self._disturbed(files | more):
                fields = spell_differences(so_far.template, self._then.template)
                self.notes.append(
                    f"Other Rollouts share the lines of {fields}, so {tree.show(min(more))} now "
                    f"overrides them for {so_far.title}. Take that out once they are mended."
                )
                return files | more
        return files

    def _other_users_of_its_files(self, files: Files) -> list[DesiredRollout]:
        if self._now.workload is None and self._source.is_loose:
            return []
        chosen = {each.identity for each in self._together}
        pairs = changed_rollouts(self._finder, self._with(files), list(files), self._now)
        changed = (old for old, new in pairs if not new or new.template != old.template)
        return [each for each in changed if each.identity not in chosen]

    def _by_tags(self) -> Files:
        """Puts back only the tag, for files so rearranged that no old line fits."""
        tree, pairs = self._tree, zip(self._now.images, self._then.images, strict=False)
        for new, old in [pair for pair in pairs if pair[0] != pair[1]][:1]:
            for path, text in in_place(tree, self._now, Image.of(new), Image.of(old)):
                files: Files = {tree.real(path) or path: tree.encoded(path, text)}
                if self._is_exact(files) and not self._disturbed(files):
                    return files
        return {}

    def _by_lines(self) -> Files:
        sides, sources = (self._tree, self._old_tree), (self._source, source_of(self._then))
        inputs = ((tree, path) for tree in sides for each in sources for path in each.inputs(tree))
        paths = {file for tree, path in inputs for file in tree.files(path) or [path]}
        # A deployer's own file is never brought back or taken away.
        origins = {path for each in sources if each.deployer for path in each.deployer.origins}
        paths -= {path for path in origins if not all(tree.is_file(path) for tree in sides)}
        earlier = under_new_names(self._without_others(), self._tree, paths)
        differences = Differences(self._tree, earlier, sorted(paths))

        def gives(pieces: list[Piece], goal: DesiredRollout, with_pin: bool) -> bool:
            result = self._result(files := differences.undone(pieces))
            if result is None or result.template != goal.template or pin_error(result):
                return False
            has_its_pin = not with_pin or _state(result) == _state(goal)
            return has_its_pin and not self._surroundings.lack(self._with(files))

        everything = [piece for hunk in differences.hunks for piece in hunk]
        goal = self._result(differences.undone(everything)) or self._then
        old_pin = self._pin is self._then.pin
        needed = fewest(differences.hunks, lambda pieces: gives(pieces, goal, old_pin))
        result = self._result(differences.undone(needed))
        if result and result.rollout.spec.strategy != self._now.rollout.spec.strategy:
            # The old pin is not a step any more. The steps stay, and so does the present pin.
            needed = fewest([needed], lambda pieces: gives(pieces, goal, False))
        self.sharers = self._disturbed(differences.undone(needed))
        if self.sharers:
            groups = ([piece for piece in hunk if piece in needed] for hunk in differences.hunks)
            harmless = (each for each in groups if not self._disturbed(differences.undone(each)))
            needed = [piece for group in harmless for piece in group]
        return self._unless_it_harms(differences.undone(needed))

    def _without_others(self) -> Tree:
        """The old files, but with the present parts of the targets that share its deployer's."""
        deployer = self._source.deployer
        if not (deployer and (path := deployer.file)):
            return self._old_tree
        now, then = (each.read(path) for each in (self._tree, self._old_tree))
        own = now and then and with_own_parts(now, then, deployer.names)
        return Edited(self._old_tree, {path: own}) if own else self._old_tree

    def _by_values(self) -> Files:
        holder, at = self._now.template_at
        old_holder, old_at = self._then.template_at
        document, path = holder.document, str(holder.path)
        present, old = mapping(holder.data, *at), mapping(old_holder.data, *old_at)
        for where, value in differing(present, old, (*holder.prefix, *at)):
            gone = value is None
            document = (
                splice.remove(document, where) if gone else splice.put(document, where, value)
            )
        return {path: encode_like(self._tree.read(path) or b"", document.span.text)}

    def _with_pin(self, files: Files) -> Files:
        """Adds the edit of the pin, if there is one. The template matters more."""
        tree, pin = self._with(files), self._pin
        so_far = self._result(files) or self._now
        if _terms(so_far.standing_pin) == _terms(pin):
            return files

        wanted = replace(
            so_far.standing_pin,
            pause_at_step=pin.pause_at_step,
            pause_at=pin.pause_at,
            for_images=pin.for_images,
        )
        others = (find_again(tree, source_of(each), each) for each in self._together)
        # Where they share the pin's line too, they go back with it.
        along = {
            each.identity: replace(wanted, approved=each.standing_pin.approved)
            for each in others
            if each and not pin_error(each)
        }
        try:
            goal = Goal(so_far, wanted)
            return files | files_of(edit_all(replace(self._finder, tree=tree), [goal], along))
        except RepoError:
            return files

    def _disturbed(self, files: Files) -> list[DesiredRollout]:
        """The other Rollouts whose template or pin the edit changes."""
        disturbed = []
        for source in (self._source, *self._other_users(files)):
            before, after = self._rollouts({}, source), self._rollouts(files, source)
            own = counterpart(self._now, before) if source is self._source else None
            along = (each for each in self._together if _same_source(source, each.source))
            chosen = [own, *(counterpart(each, before) for each in along)]
            for old in (each for each in before if each not in chosen and not pin_error(each)):
                new = counterpart(old, after)
                if new is None or pin_error(new) or _release(new) != _release(old):
                    disturbed.append(old)
        return disturbed

    def _other_changes(self, files: Files) -> Iterator[str]:
        """Names what changes and is no Rollout, since no rollback could be asked for of that."""
        if (result := self._result(files)) and (names := restarted(self._now, result)):
            yield f"The same lines also change the pods of {names}."
        for each in self._other_users(files):
            if each.deployer and not self._rollouts({}, each):
                before, after = (contents(self._with(edit), each) for edit in ({}, files))
                changed = (name for name in before | after if before.get(name) != after.get(name))
                if names := some_of(changed, 5):
                    yield f"The same lines also change {names} of {each.deployer.title}."

    def _other_users(self, files: Files) -> list[Source]:
        edited, paths = self._with(files), with_ancestors(files)

        def find() -> list[Source]:
            users = self._finder.touched_by(list(files))
            changing = (each for each in users if may_change(each, self._tree, edited, paths))
            return [e for e in changing if not e.is_loose and not _same_source(e, self._source)]

        return edited.once(self, find)

    def _result(self, files: Files) -> DesiredRollout | None:
        return counterpart(self._now, self._rollouts(files, self._source))

    def _rollouts(self, files: Files, source: Source) -> list[DesiredRollout]:
        try:
            return rollouts_of(self._with(files), source)
        except RepoError:
            return []

    def _with(self, files: Files) -> Tree:
        return self._finder.tree.edited(self._so_far | files)


def _same_source(one: Source, other: Source) -> bool:
    if one.deployer or other.deployer:
        return one.key == other.key
    # A chart with none of the values that it is deployed with is not a second deployment.
    bare = not (one.target or one.values or one.application)
    same_settings = (one.values, one.application) == (other.values, other.application)
    return one.path == other.path and (bare or same_settings)


def _state(desired: DesiredRollout) -> tuple[object, ...]:
    return desired.template, _terms(desired.standing_pin)


def _release(desired: DesiredRollout) -> tuple[object, ...]:
    return _state(desired), _terms(desired.pin)


def _terms(pin: Pin) -> tuple[object, ...]:
    return pin.value, pin.for_images


def remarks(
    now: DesiredRollout, then: DesiredRollout, pin: Pin, result: DesiredRollout
) -> Iterator[str]:
    """Says what else differs from the old commit, given the pin that was meant for the result."""
    if _terms(result.standing_pin) != _terms(then.standing_pin):
        why = "cannot be put back"
        if _terms(pin) != _terms(then.standing_pin) and not _is_invalid(result, then.standing_pin):
            why = "would leave the next release less guarded"
        left, was = spell_pin(result.standing_pin), spell_pin(then.standing_pin)
        yield f"The pin is {left}: the old one, {was}, {why}."
    if also := _side_effects(now, result):
        yield f"The same lines also decide {also}, which changes with them."


def _is_invalid(desired: DesiredRollout, pin: Pin) -> bool:
    try:
        resolve(desired.rollout, pin)
    except PinError:
        return True
    return False


def _side_effects(now: DesiredRollout, result: DesiredRollout) -> str:
    def rest(desired: DesiredRollout) -> dict[str, Any]:
        parts = {}
        for part in (desired.manifest, *filter(None, [desired.workload])):
            annotations = {
                k: v for k, v in part.annotations.items() if k not in keys.PIN_ANNOTATIONS
            }
            metadata = mapping(part.data, "metadata") | {"annotations": annotations}
            spec = mapping(part.data, "spec") | {"template": None}
            parts[part.kind] = {"metadata": metadata, "spec": spec}
        return parts

    return spell_differences(rest(now), rest(result))
