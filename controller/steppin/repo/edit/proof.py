"""What an edit would do, other than what was asked. It is found by rendering."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from threading import Lock

from steppin.core import keys
from steppin.core.model import quoted, some_of
from steppin.core.pin.annotations import Pin
from steppin.repo.check.rollout_rules import check_rollout
from steppin.repo.deployers.catalog import is_unchanged
from steppin.repo.findings import Code
from steppin.repo.git.tree import Edited, Tree, with_ancestors
from steppin.repo.sources.overrides import is_for_another, is_overrides_file
from steppin.repo.sources.source import Source
from steppin.repo.sources.workloads import pod_templates
from steppin.repo.targets.desired import DesiredRollout, counterpart, pin_error
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.selection import rollouts_in
from steppin.repo.targets.tracking import again, find_again, rollouts_of, source_of
from steppin.repo.yaml.documents import differing, mapping, spell_differences

AUTO_PROMOTION = ("spec", "strategy", "blueGreen", "autoPromotionEnabled")

Wishes = Mapping[tuple[object, ...], Pin]
"""The pin that each chosen Rollout is to have, by its identity."""


def shortfall(before: DesiredRollout, result: DesiredRollout, wanted: Pin) -> str | None:
    """Says how a chosen Rollout differs from what was asked. Returns None if it does not."""
    if error := pin_error(result):
        return error.message
    for (what, got), asked in zip(
        terms(result.standing_pin).items(), terms(wanted).values(), strict=True
    ):
        if got != asked:
            return (
                f"after this edit, Rollout {result.title} would render with the {what} {got}, not "
                f"{asked}. Another file sets it, or nothing reads this key."
            )
    for gap in (each for each in result.source.gaps if each not in before.source.gaps):
        return f"this edit cannot be proved without {gap}."
    for finding in check_rollout(result):
        if finding.code is Code.UNQUOTED_VALUE and finding.place == result.place_of():
            return f"{finding.message} {finding.code.remedy}"
    return _beyond_the_pin(before, result)


@dataclass(frozen=True)
class Bystanders:
    """Finds what an edit would do to the Rollouts that it is not for."""

    finder: Finder
    wishes: Wishes
    _verdicts: dict[object, str | None] = field(default_factory=dict)
    _turns: dict[object, Lock] = field(default_factory=dict)

    def harm(
        self, before: Tree, edited: Edited, paths: Collection[str], own: DesiredRollout
    ) -> str | None:
        """Says what is wrong with going from `before` to `edited`, which differ in `paths`."""
        finder, tree = self.finder, self.finder.tree
        if own.source.deployer and (unread := unread_users(finder, paths)):
            return f"this file has a user that steppin cannot see. {unread[0]}"
        # Many edits make the same change to a chart, and each user need be asked about that once.
        edits = [
            (each, with_ancestors([each[0]]), not tree.is_file(each[0]))
            for each in edited.edits.items()
        ]
        for old, source in _others(finder, before, edited, paths, own):
            inputs = tree.once((Bystanders, old), partial(_inputs, tree, old))
            key = old, *(e for e, above, is_new in edits if is_new or not above.isdisjoint(inputs))
            with self._turns.setdefault(key, Lock()):  # Another edit may be asking just now.
                if key not in self._verdicts:
                    self._verdicts[key] = self._verdict(old, find_again(edited, source, old))
            if verdict := self._verdicts[key]:
                return verdict
        return None

    def _verdict(self, old: DesiredRollout, new: DesiredRollout | None) -> str | None:
        title = f"{old.title} in {old.where(self.finder.tree)}"
        if new is None:
            return f"after this edit, {title} would no longer render."
        if problem := _beyond_the_pin(old, new):
            return problem
        if _pin_fields(new) == _pin_fields(old):
            return None
        if (wanted := self.wishes.get(old.identity)) is None:
            return f"this edit would also move the pin of {title}. To move both, choose both."
        if pin_error(new) or terms(new.standing_pin) != terms(wanted):
            return f"{title} shares this pin, and is to have another value."
        return None


def restarted(before: DesiredRollout, after: DesiredRollout) -> str:
    """Names the other workloads of its source whose pods an edit would replace."""
    old, new = (pod_templates(each.manifest.tree, each.source) for each in (before, after))
    own = before.workload and f"{before.workload.kind} {before.workload.name}"
    return some_of((name for name in old if name != own and new.get(name) != old[name]), 5)


def _inputs(tree: Tree, desired: DesiredRollout) -> list[str]:
    return source_of(desired).inputs(tree)


def unread_users(finder: Finder, paths: Collection[str]) -> list[str]:
    """Why each deployer that names one of these very files is not read."""
    users = (each for each in finder.touched_by(paths) if each.unread and not each.files)
    return [
        s.unread.message
        for s in users
        if s.unread and not {*s.values, *s.watches}.isdisjoint(paths)
    ]


def changed_rollouts(
    finder: Finder,
    edited: Tree,
    paths: Collection[str],
    own: DesiredRollout,
    before: Tree | None = None,
) -> Iterator[tuple[DesiredRollout, DesiredRollout | None]]:
    """The others that are made from these files, before and after. It renders as it is asked.

    `before` has any earlier edits, whose targets need no second look.
    """
    others = _others(finder, before or finder.tree, edited, paths, own)
    return ((old, find_again(edited, source, old)) for old, source in others)


def _others(
    finder: Finder, before: Tree, edited: Tree, paths: Collection[str], own: DesiredRollout
) -> Iterator[tuple[DesiredRollout, Source]]:
    """Those that an edit of these files may change, each with the source to find it again by."""
    tree, source = finder.tree, source_of(own)
    beside = rollouts_of(tree, source)
    itself = counterpart(own, beside)
    yield from ((old, source) for old in beside if old is not itself)
    seen, above = {each.identity for each in (own, *beside)}, with_ancestors(paths)
    only_overrides = all(map(is_overrides_file, paths))

    def rollouts(user: Source) -> list[tuple[DesiredRollout, Source, tuple[object, ...]]]:
        return [(e, source_of(e), e.identity) for e in rollouts_in(finder, [user], None)]

    for user in finder.touched_by(paths):
        if only_overrides and all(is_for_another(path, user) for path in paths):
            continue
        if _follows(tree, user, own.source) or not may_change(user, before, edited, above):
            continue
        for old, its, identity in tree.once((_others, user), partial(rollouts, user)):
            if identity not in seen:
                seen.add(identity)
                yield old, its


def may_change(user: Source, before: Tree, edited: Tree, paths: set[str]) -> bool:
    """Whether an edit of these paths, given with their folders, may change a source."""
    deployer = user.deployer
    if deployer is None or not paths.isdisjoint(user.own_inputs(deployer.tree)):
        return True
    return not is_unchanged(edited, deployer, before) and again(edited, user) != again(before, user)


def _follows(tree: Tree, user: Source, own: Source) -> bool:
    """Whether a source is made from the base or bare chart that the user named."""
    if own.deployer or own.target or user.is_plain:
        return False
    bare = not (user.target or user.deployer or user.values or user.application)
    return own.is_plain or (own.path in user.closure(tree) and (bare or user.path != own.path))


def _beyond_the_pin(old: DesiredRollout, new: DesiredRollout) -> str | None:
    if fields := spell_differences(old.template, new.template):
        return f"this edit would change the template of {old.title} ({fields}): a new release."
    before, after = (mapping(each.manifest.data, "spec") for each in (old, new))
    allowed = {AUTO_PROMOTION[1:]} if new.pin.is_set else set()
    if all(path in allowed for path, _ in differing(before, after)):
        return None
    return f"this edit would also change {spell_differences(before, after)} of {old.title}."


def terms(pin: Pin) -> dict[str, str]:
    approval, token = pin.approved.text if pin.approved else "none", pin.retry or "none"
    return {
        "pin": spell_pin(pin),
        "approval": quoted(approval, len(approval)),
        "retry token": quoted(token),
    }


def spell_pin(pin: Pin) -> str:
    return quoted(pin.label) + (f" for {', '.join(pin.for_images)}" if pin.for_images else "")


def _pin_fields(desired: DesiredRollout) -> tuple[object, ...]:
    own = [desired.manifest.annotations.get(key) for key in (*keys.PIN_ANNOTATIONS, keys.RETRY)]
    return own, desired.companion and desired.companion.data.get("spec")
