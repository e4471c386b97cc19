"""Holds a change against its cluster and the policy. A way out is never held up."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from steppin.core.pin.limit import DOWN
from steppin.repo.config.settings import POLICY_SECTION, config_path
from steppin.repo.errors import Place
from steppin.repo.findings import Code, Finding, Severity
from steppin.repo.policy import rule_checks
from steppin.repo.policy.rule_checks import Ruling
from steppin.repo.policy.rulebook import Rulebook
from steppin.repo.policy.rules import Rule
from steppin.repo.release.change import Change, ChangeKind, as_a_release
from steppin.repo.release.direction import beyond_first_weight, is_hotfix, is_raise, mends_stall
from steppin.repo.release.live import NO_ANALYSES, LiveState, Reading, other_version
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.targets.discovery import Finder


@dataclass(frozen=True, slots=True)
class Review:
    findings: tuple[Finding, ...] = ()
    rules_met: tuple[str, ...] = ()


def review(
    change: Change,
    reading: Reading | None,
    drift: str | None,
    books: Sequence[Rulebook],
    base_problem: str | None,
) -> Review:
    """Judges one change. `drift` is how the cluster differs from the base.

    `books` are the base's and the head's. A `base_problem` is why its past is unknown.
    """
    if change.after is None or change.stop is None:
        return Review()
    place = change.after.place_of()
    findings = list(_against_the_cluster(change, reading, drift, place)) if reading else []
    if is_raise(change) or change.new_template or change.before is None:
        errors = {str(e): e for book in books if (e := book.waves.rules.error)}
        findings += (
            Finding(
                Code.INVALID_POLICY, e.place or place, f"The policy cannot be read: {e.message}"
            )
            for e in errors.values()
        )
        findings += _unapplied_policies(change, books, place)
    # A release that is not held has no soak to speak of.
    unheld = any(each.severity is Severity.ERROR for each in findings)
    unheld = unheld or bool(reading and reading.state and reading.state.is_aborted)
    by_the_rules = _by_the_rules(change, reading, books, base_problem, soaks=not unheld)
    ruled = list(dict.fromkeys(by_the_rules))
    ruled += _without_a_base(change, books, base_problem) if base_problem else ()
    findings += (Finding(e.code, e.rule.place, e.refusal) for e in ruled if not e.met)
    if is_hotfix(change):
        findings = [waived(each, "A hotfix") for each in findings]
    return Review(tuple(findings), tuple(dict.fromkeys(e.text for e in ruled if e.met)))


def review_way_out(change: Change, books: Sequence[Rulebook]) -> Review:
    """No rule stops one. It only warns of a standing pin that lets later versions go too far."""
    before, after = change.before, change.after
    if not (before and after):
        return Review()
    rules = dict.fromkeys(rule for book in books for rule in book.waves.rules_for(after))
    broken = filter(None, (rule_checks.standing_pin(rule, before, after) for rule in rules))
    found = (Finding(each.code, each.rule.place, each.refusal) for each in broken)
    return Review(tuple(waived(each, "A step back or a rollback") for each in found))


def _unapplied_policies(change: Change, books: Sequence[Rulebook], place: Place) -> list[Finding]:
    sides = zip(books, (change.before, change.after), strict=True)
    paths = {other_policy(book.waves.finder, each) for book, each in sides if each}
    advice = "Run steppin in that file's folder. To move the file, use a pull request of its own."
    return [
        Finding(Code.INVALID_POLICY, place, f"The policy of {each} was not read.", advice=advice)
        for each in sorted(filter(None, paths))
    ]


def _against_the_cluster(
    change: Change, reading: Reading, drift: str | None, place: Place
) -> Iterator[Finding]:
    state, raises = reading.state, is_raise(change)
    if state is None:
        message = f"Nothing is known of the release, since {reading.problem}"
        if raises:
            yield Finding(Code.CLUSTER_UNREADABLE, place, message)
        elif not (reading.is_absent and change.before is None):
            yield Finding(Code.NO_EVIDENCE, place, message)
    elif raises and not mends_stall(change, state):
        if drift:
            yield Finding(Code.NOT_SYNCED, place, f"This raises the pin, but {drift}")
        elif state.unready:
            yield Finding(Code.NOT_HELD, place, f"This raises the pin, but {state.unready}")
        elif state.in_flight and not change.new_template:
            yield from _by_the_analyses(state, place)


def _by_the_analyses(state: LiveState, place: Place) -> Iterator[Finding]:
    if state.analyses is None:
        yield Finding(Code.NO_EVIDENCE, place, f"The release is held, but {NO_ANALYSES}")
    for each in state.failing:
        message = (
            f"The analysis {each.name} is {each.phase}, with {each.failed} failed "
            f"(failureLimit {each.failure_limit})."
        )
        yield Finding(Code.ANALYSIS_FAILING, place, message)


def _by_the_rules(
    change: Change,
    reading: Reading | None,
    books: Sequence[Rulebook],
    base_problem: str | None,
    *,
    soaks: bool,
) -> Iterator[Ruling]:
    before, after, raises = change.before, change.desired, is_raise(change)
    starts_afresh = change.kind is ChangeKind.NO_MOVE or change.new_template
    is_same_image = before is not None and before.images == after.images
    was_down = before is not None and change.in_flight and before.intent.limit == DOWN
    release = change if change.new_template or was_down else None
    moves_on = (change.in_flight or not starts_afresh) and not was_down
    state = reading.state if reading else None
    if before is None and (base_problem or (state and other_version(state, after))):
        release = as_a_release(after)
    # Git does not show which standing pin it had, if it is new to Git alone.
    is_imported = before is None and state is not None
    applied: set[Rule] = set()
    for book, desired in zip(books, (before or after, after), strict=False):
        for rule in (each for each in book.waves.rules_for(desired) if each not in applied):
            applied.add(rule)
            first = rule_checks.first_weight(rule, release) if release else None
            if rule.first_weight is not None and (first is None or first.met) and not is_imported:
                was = before or book.before_its_removal(after)
                first = rule_checks.standing_pin(rule, was, after) or first
            yield from filter(None, [first])
            if rule.soak and before and is_same_image and raises and moves_on and soaks:
                yield book.soak(rule, before, reading)
            if rule.after and (raises or change.new_template or before is None):
                yield book.after(rule, desired, after.images, raises=raises)
    # Only the head shows what this very change does to the settings of the earlier wave.
    for rule in books[-1].waves.rules_for(after) if raises and change.new_template else ():
        yield from [books[-1].after(rule, after, after.images, raises=True)] if rule.after else []


def _without_a_base(change: Change, books: Sequence[Rulebook], problem: str) -> Iterator[Ruling]:
    """Refuses what may be a raise of a release that was not seen in the base."""
    release = as_a_release(change.desired)
    for rule in dict.fromkeys(e for book in books for e in book.waves.rules_for(change.desired)):
        if rule.soak and release.stop and beyond_first_weight(change.desired, release.stop):
            yield rule_checks.soak_without_a_base(rule, problem)


def waived(finding: Finding, by: str) -> Finding:
    """The finding as a warning, if it is an error."""
    if finding.severity is not Severity.ERROR:
        return finding
    message = f"{by} passes this. {finding.message}"
    return replace(finding, code=Code.WAIVED, message=message, escalated=False)


def other_policy(finder: Finder, desired: DesiredRollout) -> str | None:
    """A steppin.yaml with a policy that is nearer to the Rollout than the one in use."""
    tree, path = finder.tree, desired.manifest.path or desired.source.path
    nearest = config_path(tree, posixpath.dirname(path) if tree.is_file(path) else path)
    if nearest in (None, finder.config.path) or not finder.config.committed:
        return None
    return tree.show(nearest) if nearest and POLICY_SECTION.search(tree.skim(nearest)) else None
