"""Rules of the policy that cannot do what they say."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from steppin.core.pin.positions import indexes_of
from steppin.repo.config.selectors import Selector
from steppin.repo.errors import MissingObject, RepoError
from steppin.repo.findings import Code, Finding
from steppin.repo.policy.rules import Rule
from steppin.repo.policy.waves import Waves, spell_cycle
from steppin.repo.targets.desired import DesiredRollout, pin_error
from steppin.repo.targets.selection import sources_for

_KNOWN_ONCE_RENDERED = ("name", "namespace", "target")


def check_policy(waves: Waves, rollouts: Sequence[DesiredRollout] = ()) -> Iterator[Finding]:
    """Only warnings, so that a required `check` never stops a rollback."""
    yield from _check_rules(waves, Code.IDLE_RULE)
    yield from _check_cycles(waves, rollouts, Code.IDLE_RULE)
    for rule in (each for each in waves.rules.listed if each.stops):
        # Only a stop that these lack is worth a render of the rule's other targets.
        if (own := [e for e in rollouts if rule in waves.rules_for(e)]) and _lacked(rule, own):
            yield from _check_stops(waves, rule)


def check_edited_policy(waves: Waves) -> Iterator[Finding]:
    """The pull request that breaks a policy is the place to mend it, so these are errors."""
    awaited = (each.after for each in waves.rules.listed if each.after)
    rollouts = (each for selector in awaited for each in waves.matching(selector))
    yield from _check_rules(waves, Code.INVALID_POLICY)
    yield from _check_cycles(waves, rollouts, Code.INVALID_POLICY)
    for rule in (each for each in waves.rules.listed if each.stops):
        yield from _check_stops(waves, rule)


def _check_rules(waves: Waves, fault: Code) -> Iterator[Finding]:
    config = waves.finder.config
    if error := waves.rules.error:
        place = error.place or waves.finder.tree.place(config.path or "")
        yield Finding(fault, place, f"No rule can be applied: {error.message}")
    for rule in waves.rules.listed:
        for key, selector in (("match", rule.match), ("after", rule.after)):
            if selector and not _matches_any(waves, selector):
                yield Finding(Code.IDLE_RULE, rule.place, f"`{key}: {selector}` matches no target.")


def _check_cycles(
    waves: Waves, rollouts: Iterable[DesiredRollout], fault: Code
) -> Iterator[Finding]:
    # What cannot be read has a finding of its own, when it is checked or planned.
    with suppress(RepoError):
        rings = {frozenset(ring): (each, ring) for each in rollouts if (ring := waves.cycle(each))}
        for desired, ring in rings.values():
            rule = next(each for each in waves.rules_for(desired) if each.after)
            yield Finding(fault, rule.place, spell_cycle(ring))


def _check_stops(waves: Waves, rule: Rule) -> Iterator[Finding]:
    with suppress(RepoError):
        rollouts = waves.matching(rule.match or "name")
        for stop in _lacked(rule, rollouts) if rollouts else ():
            message = f"No Rollout of {rule.title} has the stop {stop}, so it is passed over."
            yield Finding(Code.IDLE_RULE, rule.place, message)


def _lacked(rule: Rule, rollouts: Sequence[DesiredRollout]) -> list[str]:
    valid = [each for each in rollouts if not pin_error(each)]
    return [s for s in rule.stops if not any(indexes_of(e.rollout, e.pin, s) for e in valid)]


def _matches_any(waves: Waves, selector: str) -> bool:
    parsed = Selector.parse(selector)
    if not sources_for(waves.finder, parsed):
        return False
    if not any(each.key in _KNOWN_ONCE_RENDERED for each in parsed.requirements):
        return True
    try:
        return bool(waves.matching(selector))
    except MissingObject:
        raise
    except RepoError:
        return True
