"""Gives the Rollouts of one wave other versions of their images. Writes nothing.

An image may be decided in any kind of file, so it tries each place where the present version is
spelt, and keeps an edit only if the render shows that it does that and no more.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice

from steppin.core import keys
from steppin.repo.deployers.excerpts import excerpted, restored
from steppin.repo.edit.editor import SharedPin
from steppin.repo.edit.mentions import HINT, in_place, spellings_of
from steppin.repo.edit.places import all_layers
from steppin.repo.edit.proof import changed_rollouts, unread_users
from steppin.repo.errors import MissingObject, RepoError
from steppin.repo.git.tree import Edited, Files, Tree
from steppin.repo.policy.waves import Waves
from steppin.repo.release.images import Image
from steppin.repo.render.helm import values_files
from steppin.repo.render.renderers import Renderer
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.targets.tracking import find_again, source_of
from steppin.repo.yaml import splice
from steppin.repo.yaml.documents import KeyPath, differing, dig, mapping, sequence

Updates = Mapping[str, str]
"""Each image that is to change, and what it becomes."""

_MOST_TRIES = 24


def update_images(
    waves: Waves, goals: Mapping[DesiredRollout, Updates]
) -> tuple[Files, dict[DesiredRollout, RepoError]]:
    """Makes one edit for as many of them as it can, and says why each other is left out."""
    # `propose --watch` asks for the same at each pass, for as long as the pull request is open.
    known: dict[object, Files] = waves.finder.tree.once(update_images, dict)
    key = tuple((each.identity, *updates.items()) for each, updates in goals.items())
    editor, errors = _ImageEditor(waves, goals), {}
    for each in () if key in known else goals:
        try:
            editor.update(each)
        except MissingObject:
            raise
        except RepoError as error:
            errors[each] = error
    if not errors:
        return known.setdefault(key, editor.files), {}
    # What those share with the rest must now stay as it is.
    files, further = update_images(waves, {e: goals[e] for e in goals if e not in errors})
    return files, errors | further


@dataclass
class _ImageEditor:
    waves: Waves
    goals: Mapping[DesiredRollout, Updates]
    files: Files = field(default_factory=dict)
    """The edit so far."""

    def update(self, desired: DesiredRollout) -> None:
        """Adds the edit for one of the goals. If it raises, it has added nothing."""
        files, updates = self.files, self.goals[desired]
        wanted = [Image.of(updates.get(each, each)) for each in _container_images(desired)]
        # A tag and a digest, or two containers, may each have a line of their own.
        while _distance(present := self._rendered(files, desired), wanted):
            files = files | self._step(files, desired, present, wanted)
        self.files = files

    def _step(
        self, so_far: Files, desired: DesiredRollout, present: DesiredRollout, wanted: list[Image]
    ) -> Files:
        tree = Edited(self.waves.finder.tree, so_far)
        own = excerpted(tree, present.source.deployer)
        pairs = zip(map(Image.of, _container_images(present)), wanted, strict=True)
        old, new = next((old, new) for old, new in pairs if old != new)
        edits = chain(
            islice(in_place(own, present, old, new), _MOST_TRIES),
            _overrides(own, present, old, new),
        )
        refusal = None
        for path, text in edits:
            edit: Files = {tree.real(path) or path: tree.encoded(path, restored(text))}
            if present.source.waits_for_a_version(tree, path):
                continue
            try:
                result = self._rendered(so_far | edit, desired)
            except MissingObject:
                raise
            except RepoError:
                continue
            if _distance(result, wanted) < _distance(present, wanted):
                harm = _beyond_the_image(present, result, old, new)
                if not (harm := harm or self._harm(tree, so_far, edit, desired)):
                    return edit
                refusal = refusal or f"an edit of {tree.show(path)} would {harm}."
        raise RepoError(refusal or f"no file in sight decides the version of {old}.")

    def _harm(self, before: Tree, so_far: Files, edit: Files, own: DesiredRollout) -> str | None:
        finder = self.waves.finder
        if unread := unread_users(finder, list(edit)):
            return f"reach a target that steppin cannot see: {unread[0].removesuffix('.')}"
        along = {each.identity: updates for each, updates in self.goals.items()}
        edited = Edited(finder.tree, so_far | edit)
        for old, new in changed_rollouts(finder, edited, list(edit), own, before):
            if new and [e.data for e in new.parts] == [e.data for e in old.parts]:
                continue
            if new and old.identity in along and _only_updates(old, new, along[old.identity]):
                continue
            harm = f"also change {old.name} in {old.where(finder.tree)}"
            if self.waves.wave_of(old) == self.waves.wave_of(own):
                # An override would part them for good.
                raise SharedPin(f"an edit of its image would {harm}, which is not due for it.")
            return harm
        return None

    def _rendered(self, files: Files, desired: DesiredRollout) -> DesiredRollout:
        tree = self.waves.finder.tree
        found = find_again(Edited(tree, files) if files else tree, source_of(desired), desired)
        if found is None or len(_container_images(found)) != len(_container_images(desired)):
            raise RepoError(f"Rollout {desired.title} would no longer render.")
        return found


def _container_images(desired: DesiredRollout) -> list[str]:
    spec = mapping(desired.template, "spec")
    containers = (*sequence(spec, "containers"), *sequence(spec, "initContainers"))
    return [str(dig(each, "image") or "") for each in containers]


def _distance(desired: DesiredRollout, wanted: list[Image]) -> int:
    pairs = zip(map(Image.of, _container_images(desired)), wanted, strict=True)
    return sum(one != other for got, goal in pairs for one, other in zip(got, goal, strict=True))


def _only_updates(old: DesiredRollout, new: DesiredRollout, updates: Updates) -> bool:
    changes = [(Image.of(was), Image.of(now)) for was, now in updates.items()]
    return all(_is_echo(was, now, *changes) for _, was, now in _differences(old, new))


def _beyond_the_image(
    before: DesiredRollout, after: DesiredRollout, old: Image, new: Image
) -> str | None:
    differences = _differences(before, after)
    others = (at for at, was, now in differences if not _is_echo(was, now, (old, new)))
    return next((f"also change {'.'.join(map(str, at))}" for at in others), None)


def _differences(
    before: DesiredRollout, after: DesiredRollout
) -> Iterator[tuple[KeyPath, object, object]]:
    """Each value that differs in the Rollout, or in what syncs with it."""
    old, new = (
        {f"{m.kind}/{m.name}": m.data for m in (*each.neighbours, *each.parts)}
        for each in (before, after)
    )
    return ((at, dig(old, *at), value) for at, value in differing(old, new))


def _is_echo(was: object, now: object, *changes: tuple[Image, Image]) -> bool:
    """Whether two values differ by a version alone, as the image does, or a label made from it."""
    if not (isinstance(was, str) and isinstance(now, str)):
        return False
    words = {word for pair in changes for each in pair for word in (each.tag, each.digest) if word}
    version = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return re.sub(f"[:@]?({version})", "", was) == re.sub(f"[:@]?({version})", "", now)


def _overrides(
    tree: Tree, desired: DesiredRollout, old: Image, new: Image
) -> Iterator[tuple[str, str]]:
    """Each of its own files with the version added, where it had that from a shared one."""
    source = desired.template_at[0].source
    if source.renderer is Renderer.HELM:
        for at, value in _chart_values(tree, desired, old, new):
            for place in (layer(at) for layer in all_layers(tree, desired)):
                with suppress(RepoError):
                    # A place's own key is the one that it would keep a pin under.
                    yield place.path, place.put(place.document, keys.PAUSE_AT, value).span.text
    elif source.renderer is Renderer.KUSTOMIZE:
        path = source.tool(tree).build_file or ""
        with suppress(RepoError):
            document = tree.document(path)
            names = [dig(e, "newName") or dig(e, "name") for e in sequence(document.data, "images")]
            if old.name not in names:
                document = splice.append(document, ("images",), {"name": old.name})
            entry = ("images", [*names, old.name].index(old.name))
            for key, value in (("newTag", new.tag), ("digest", new.digest)):
                at = (*entry, key)
                document = splice.put(document, at, value) if value else splice.remove(document, at)
            yield path, document.span.text


def _chart_values(
    tree: Tree, desired: DesiredRollout, old: Image, new: Image
) -> Iterator[tuple[KeyPath, str]]:
    """Each key of the values files that has the old version, with what it is to have."""
    spellings = spellings_of(old, new)

    def search(value: object, at: KeyPath) -> Iterator[tuple[KeyPath, str]]:
        if isinstance(value, dict):
            yield from (found for key, each in value.items() for found in search(each, (*at, key)))
        elif str(value) in spellings and HINT.search(str(at)):
            yield at, spellings[str(value)]

    view = desired.source.view(tree)
    for path in values_files(desired.source.path, desired.source.values):
        with suppress(RepoError):
            yield from search(view.document(path).data, ())
    # What `helm create` makes takes the chart's appVersion while this is empty.
    yield ("image", "tag"), new.version
