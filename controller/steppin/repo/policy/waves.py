"""Which targets a rule's `after` puts before another."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from steppin.repo.config.selectors import Selector
from steppin.repo.policy.rules import Merging, Rule, Rules, read_rules
from steppin.repo.release.images import Image
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.selection import (
    ENVIRONMENT_LABELS,
    environment_of,
    labels_of,
    rollouts_in,
    sources_for,
)
from steppin.repo.targets.survey import survey


@dataclass(frozen=True)
class Waves:
    finder: Finder
    _found: dict[str, list[DesiredRollout]] = field(default_factory=dict)

    @cached_property
    def rules(self) -> Rules:
        return read_rules(self.finder.config)

    def rules_for(self, desired: DesiredRollout) -> list[Rule]:
        listed = self.rules.listed
        labels = labels_of(self.finder, desired) if listed else {}
        return [each for each in listed if each.applies_to(labels)]

    def stops_of(self, desired: DesiredRollout) -> list[str]:
        """Those of every rule for it. With none, it stops at each weight."""
        return [stop for rule in self.rules_for(desired) for stop in rule.stops]

    def merging_of(self, rollouts: Iterable[DesiredRollout]) -> Merging:
        """The most manual that a rule gives any of them. One that is given none is manual."""
        given = ([r.merge for r in self.rules_for(each) if r.merge] for each in rollouts)
        found = {each for own in given for each in own or [Merging.MANUAL]}
        return next((each for each in Merging if each in found), Merging.MANUAL)

    def wave_of(self, desired: DesiredRollout) -> Hashable:
        """Equal for one Rollout in the targets that go together. Unlabelled ones go alone."""
        labels, rules = labels_of(self.finder, desired), self.rules.listed
        place = (
            environment_of(self.finder, desired),
            frozenset(each.after for each in rules if each.after and each.applies_to(labels)),
            frozenset(
                e.after for e in rules if e.after and Selector.parse(e.after).matches(labels)
            ),
        )
        return (desired.name, _app(desired), place) if any(place) else desired.identity

    def members(self, desired: DesiredRollout) -> list[DesiredRollout]:
        """All of its wave, whatever a run has selected. One that cannot be read is left out."""
        finder, labels = self.finder, labels_of(self.finder, desired)
        # The label only spares a render of the other environments.
        near = next((f"{key}={labels[key]}" for key in ENVIRONMENT_LABELS if key in labels), None)

        def by_wave() -> dict[Hashable, list[DesiredRollout]]:
            found = defaultdict(list)
            for each in survey(finder, (), near).targets:
                found[self.wave_of(each)].append(each)
            return found

        wave = finder.tree.once((Waves, near), by_wave).get(self.wave_of(desired), ())
        return [desired, *(each for each in wave if each.identity != desired.identity)]

    def matching(self, selector: str) -> list[DesiredRollout]:
        """Raises RepoError if one that may match cannot be read."""
        if selector not in self._found:
            finder, parsed = self.finder, Selector.parse(selector)
            self._found[selector] = [
                each
                for each in rollouts_in(finder, sources_for(finder, parsed), None)
                if each.is_whole and parsed.matches(labels_of(finder, each))
            ]
        return self._found[selector]

    def before(self, desired: DesiredRollout, rule: Rule) -> list[DesiredRollout]:
        """The same Rollout in the earlier wave. An overlay may have given it another name."""
        found = self.matching(rule.after) if rule.after else []
        named = [each for each in found if each.name == desired.name]
        alike = [each for each in named or found if desired.images and _app(each) == _app(desired)]
        return alike or named

    def all_before(self, desired: DesiredRollout) -> list[DesiredRollout]:
        return [each for rule in self.rules_for(desired) for each in self.before(desired, rule)]

    def cycle(self, desired: DesiredRollout) -> list[str]:
        """The targets that wait for each other in a ring, the first twice. Empty for none."""
        clear: set[object] = set()

        def follow(trail: Sequence[DesiredRollout]) -> Sequence[DesiredRollout]:
            *earlier, last = trail
            seen = [each.identity for each in earlier]
            if last.identity in seen:
                return trail[seen.index(last.identity) :]
            if last.identity not in clear:
                for each in self.all_before(last):
                    if ring := follow([*trail, each]):
                        return ring
            clear.add(last.identity)
            return ()

        return [each.where(self.finder.tree) for each in follow([desired])]


def _app(desired: DesiredRollout) -> str:
    return Image.of(desired.images[0]).app if desired.images else ""


def spell_cycle(ring: Sequence[str]) -> str:
    return f"`after` makes a cycle, so nothing in it can go first: {' after '.join(ring)}."
