"""Works out the edit of `init --add-pauses`, and proves it by rendering. Writes nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from steppin.core.pin.limit import Limit
from steppin.core.pin.parking import is_gated
from steppin.repo.edit.places import documents_with, manifests_at
from steppin.repo.edit.proof import changed_rollouts
from steppin.repo.errors import RepoError
from steppin.repo.git.tree import Edited, Files, Tree
from steppin.repo.targets.desired import STEPS, DesiredRollout
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.tracking import find_again, source_of
from steppin.repo.yaml import splice
from steppin.repo.yaml.documents import Document, KeyPath, dig, mapping, sequence

_CANARY = STEPS[:-1]
_STARTING_STEP = ("analysis", "startingStep")


@dataclass
class Pauses:
    files: Files = field(default_factory=dict)
    added: dict[object, Sequence[int]] = field(default_factory=dict)
    """For each Rollout's identity, the steps that a pause now follows, by their old indexes."""
    notes: list[str] = field(default_factory=list)


def add_pauses(
    finder: Finder, chosen: Sequence[DesiredRollout], at_rest: Sequence[DesiredRollout]
) -> Pauses:
    result, allowed = Pauses(), {each.identity for each in at_rest}
    for desired in chosen:
        gaps, title = _gated(desired), f"{desired.title} in {desired.where(finder.tree)}"
        if not gaps or desired.identity in result.added:
            continue
        if desired.identity not in allowed:
            result.notes.append(f"{title} gets no pauses, since a release is in flight.")
            continue
        why = "its steps are made by a template. Add them by hand."
        for place in _places(Edited(finder.tree, result.files), desired):
            if not (why := _refusal(finder, result, desired, gaps, allowed, place)):
                break
        result.notes += [f"{title} gets no pauses: {why}"] * bool(why)
    return result


def _gated(desired: DesiredRollout) -> list[int]:
    canary = desired.rollout.canary
    if not (canary and canary.has_router):
        return []
    return [
        index
        for index, step in enumerate(canary.steps)
        if step.weight and step.weight < canary.max_weight
        if is_gated(canary.steps, Limit(step=index))
    ]


def _expected(desired: DesiredRollout, gaps: Sequence[int]) -> dict[str, Any]:
    canary = mapping(desired.manifest.data, *_CANARY)
    steps = enumerate(sequence(canary, "steps"))
    canary = canary | {
        "steps": [each for n, step in steps for each in (step, *[{"pause": {}}] * (n in gaps))]
    }
    if isinstance(start := dig(canary, *_STARTING_STEP), int):
        # It is due once the step before it is done, which is now when the pause begins.
        moved = start + sum(each < start - 1 for each in gaps)
        canary["analysis"] = canary["analysis"] | {"startingStep": moved}
    return canary


def _places(tree: Tree, desired: DesiredRollout) -> Iterator[tuple[str, Document, KeyPath]]:
    steps = sequence(desired.manifest.data, *STEPS)

    def search(value: Any, at: KeyPath) -> Iterator[KeyPath]:
        if value == steps:
            yield at
        elif isinstance(value, dict | list):
            for key, each in value.items() if isinstance(value, dict) else enumerate(value):
                yield from search(each, (*at, key))

    files = manifests_at(tree, source_of(desired).inputs(tree))
    for path, document in documents_with(tree, files, "setWeight"):
        yield from ((path, document, at) for at in search(document.data, ()))


def _refusal(
    finder: Finder,
    result: Pauses,
    desired: DesiredRollout,
    gaps: list[int],
    allowed: set[tuple[object, ...]],
    place: tuple[str, Document, KeyPath],
) -> str:
    """Adds the pauses at one place to `result`, or says why it cannot."""
    path, document, at = place
    try:
        for index in reversed(gaps):
            document = splice.insert(document, at, index + 1, {"pause": {}})
        if dig(document.data, *at[:-1], *_STARTING_STEP) is not None:
            start = dig(_expected(desired, gaps), *_STARTING_STEP)
            document = splice.put(document, (*at[:-1], *_STARTING_STEP), start)
        files = result.files | {path: finder.tree.encoded(path, document.span.text)}
        edited = Edited(finder.tree, files)
        pairs = [(desired, find_again(edited, source_of(desired), desired))]
        pairs += changed_rollouts(finder, edited, [path], desired)
    except RepoError as error:
        return str(error)
    added = {}
    for old, new in pairs:
        if new is None or new.template != old.template:
            return f"they would change the template of {old.title}."
        canary = mapping(new.manifest.data, *_CANARY)
        if old is desired or (
            canary != mapping(old.manifest.data, *_CANARY) and old.identity not in result.added
        ):
            if old.identity not in allowed:
                return (
                    f"its steps are shared with {old.where(finder.tree)}. Choose both, with no "
                    f"release in flight."
                )
            if canary != _expected(old, gaps):
                return "no one file decides its steps. Add them by hand."
            added[old.identity] = gaps
    result.files, result.added = files, result.added | added
    result.notes.append(f"Added `pause: {{}}` between the weights in {finder.tree.show(path)}.")
    return ""
