"""Turns the targets that are due into edits, one for each pull request. Writes nothing."""

import re
import shlex
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain

from steppin.core.model import digest, some_of
from steppin.repo.edit.commit_message import (
    in_environment,
    rollback_subject,
    spell_few,
    spell_names,
)
from steppin.repo.edit.editor import EditRequest, Goal, PinEdit, SharedPin, files_of, try_all
from steppin.repo.edit.images import update_images
from steppin.repo.edit.promote import Subject, promote
from steppin.repo.edit.rollback import Rollbacks, Ways, words_for
from steppin.repo.errors import RepoError
from steppin.repo.findings import Severity
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Edited, Files
from steppin.repo.history.releases import since_stable
from steppin.repo.history.timeline import Move, Timeline, recent_states
from steppin.repo.parallel import side_by_side
from steppin.repo.plan.planner import Plan, Planner
from steppin.repo.policy.waves import Waves
from steppin.repo.propose.items import BRANCH_PREFIX, Item
from steppin.repo.propose.verdicts import Due, TargetVerdict, Verdicts, failed
from steppin.repo.release.images import Image
from steppin.repo.release.live import LiveState, Reader, Readings, runs, states_in
from steppin.repo.release.wording import commit_subject
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.targets.discovery import overlap
from steppin.repo.targets.tracking import source_of


@dataclass(frozen=True, eq=False)
class Proposal:
    due: Due
    items: frozenset[Item]
    moved: tuple[DesiredRollout, ...]
    """A rollback also moves those that share its lines."""
    title: str
    files: Files
    plan: Plan
    notes: tuple[str, ...] = ()
    releases: tuple[Move, ...] = ()
    """The commits that made the release which it promotes, or takes back."""

    def branch(self, base: str) -> str:
        """The name of its branch, which is the same for two runs that see the same."""
        name = re.sub(r"[^a-z0-9]+", "-", min(each.name for each in self.moved).lower())[:40]
        return f"{BRANCH_PREFIX}{self.due}-{name}-{digest([base, sorted(self.items)])[:8]}"


def proposals_for(
    repository: Repository,
    sha: str,
    waves: Waves,
    reader: Reader,
    readings: Readings,
    verdicts: Verdicts,
) -> tuple[list[Proposal], Verdicts]:
    """Makes the proposals, and corrects each verdict that an edit shows to be wrong."""
    proposer = _Proposer(repository, sha, waves, reader, readings, dict(verdicts))
    return proposer.proposals(), proposer.verdicts


@dataclass
class _Proposer:
    repository: Repository
    sha: str
    waves: Waves
    reader: Reader
    readings: Readings
    verdicts: Verdicts

    def proposals(self) -> list[Proposal]:
        rollbacks = self._rollbacks()
        for proposal in rollbacks:
            along = TargetVerdict(
                Due.WAIT, f'it shares lines with an aborted one: "{proposal.title}".'
            )
            for due in (Due.PROMOTION, Due.RELEASE):
                self.verdicts |= dict.fromkeys(self._among(due, proposal.moved), along)
        waves = _joined({each: [self.waves.wave_of(each)] for each in self._due(Due.RELEASE)})
        return [*rollbacks, *self._promotions(), *filter(None, map(self._release, waves))]

    def _release(self, wave: list[DesiredRollout]) -> Proposal | None:
        goals = {e: dict(zip(e.images, self.verdicts[e].images, strict=True)) for e in wave}
        files, errors = update_images(self.waves, goals)
        for each, error in errors.items():
            verdict = failed(f"{self.verdicts[each].reason} But {error}")
            waits = isinstance(error, SharedPin)
            self.verdicts[each] = replace(verdict, due=Due.WAIT) if waits else verdict
        group = [each for each in wave if each not in errors]
        return self._forward(Due.RELEASE, group, files) if group else None

    def _promotions(self) -> list[Proposal]:
        due = self._due(Due.PROMOTION)
        wishes = zip(due, side_by_side(self._goal, due, "Reading history"), strict=True)
        goals = {each: goal for each, goal in wishes if goal}
        edits: dict[DesiredRollout, PinEdit] = {}
        try:
            results = try_all(self.waves.finder, [*goals.values()])
        except RepoError as error:
            results = [error] * len(goals)
        for desired, result in zip(goals, results, strict=True):
            if isinstance(result, PinEdit):
                edits[desired] = result
            elif isinstance(result, SharedPin):
                reason = f"a target that shares its pin is not due for the same: {result.message}"
                self.verdicts[desired] = TargetVerdict(Due.WAIT, reason, is_brief=True)
            else:
                self.verdicts[desired] = failed(result)
        tree, paths = self.waves.finder.tree, files_of([*edits.values()])

        def ties(desired: DesiredRollout) -> list[Hashable]:
            # One with no edit of its own was served by that of another.
            shared = (p for p in paths if overlap([p], source_of(desired).inputs(tree)))
            return [self.waves.wave_of(desired), *(edits[desired].files or shared)]

        groups = _joined({each: ties(each) for each in edits})
        found = (
            self._forward(Due.PROMOTION, group, files_of([edits[e] for e in group]))
            for group in groups
        )
        return list(filter(None, found))

    def _goal(self, desired: DesiredRollout) -> Goal | None:
        config, reading = self.waves.finder.config, self.readings[desired]
        assert reading.state is not None
        # A retry token is a time. With the present one, each run would have a new edit to push.
        now = reading.state.held_since or datetime.now(UTC)
        try:
            earlier = recent_states(self.repository, config, self.sha, desired)
            subject = Subject(desired, None, earlier, reading.state)
            request = EditRequest("", self.verdicts[desired].pin)
            return promote(subject, request, now, self.waves)
        except RepoError as error:
            self.verdicts[desired] = failed(error)
            return None

    def _forward(self, due: Due, group: list[DesiredRollout], files: Files) -> Proposal | None:
        plan = self._plan(files)
        # It would fail its own check.
        if error := next((e for e in plan.all_findings if e.severity is Severity.ERROR), None):
            reason = f"the plan of its {due} has an error ({error.code}): {error.message}"
            self.verdicts |= dict.fromkeys(group, TargetVerdict(Due.WAIT, reason))
            return None
        if due is Due.RELEASE and len(plan.rows) != len(group):
            changed = spell_few((row.where for row in plan.rows), "targets")
            self.verdicts |= dict.fromkeys(group, failed(f"its release would change {changed}."))
            return None
        subjects = {commit_subject(row.change) for row in plan.rows}
        several = f"Promote {spell_names(group)} a step"
        if due is Due.RELEASE:
            versions = (Image.of(self.verdicts[each].images[0]).version for each in group)
            several = f"Release {spell_few(versions, 'versions')} on {spell_names(group)}"
        what = subjects.pop() if len(subjects) == 1 else several
        releases = self._releases(group) if due is Due.PROMOTION else ()
        title = what + self._where(group, _version(self._states(group), releases, what))
        return Proposal(due, self._items(group), tuple(group), title, files, plan, (), releases)

    def _releases(self, group: Sequence[DesiredRollout]) -> tuple[Move, ...]:
        config, states = self.waves.finder.config, self._states(group)
        timelines = {each: Timeline(self.repository, config, self.sha, each) for each in group}
        return tuple(chain(*(since_stable(own, states.get(e)) for e, own in timelines.items())))

    def _rollbacks(self) -> list[Proposal]:
        finder, ways = Rollbacks(self.repository, self.waves.finder, self._states, self.sha), Ways()
        for each in self._due(Due.ROLLBACK):
            try:
                ways |= finder.ways([each], None)[0]
            except RepoError as error:
                self.verdicts[each] = failed(f"it was aborted, but {error}")
        made: list[Proposal] = []
        for group in _joined({e: [self.waves.wave_of(e)] for e in self._due(Due.ROLLBACK)}):
            if not (left := [e for e in group if e not in self._aborted_in(made)]):
                continue
            try:
                proposal = self._rollback(finder, {each: ways[each] for each in left})
                if beside := [p for p in made if not p.files.keys().isdisjoint(proposal.files)]:
                    both = [*self._aborted_in(beside), *left]
                    proposal = self._rollback(finder, {each: ways[each] for each in both})
                made = [*(each for each in made if each not in beside), proposal]
            except RepoError as error:
                self.verdicts |= dict.fromkeys(left, failed(f"it was aborted, but {error}"))
        return made

    def _states(self, chosen: Sequence[DesiredRollout]) -> dict[DesiredRollout, LiveState]:
        return states_in(self.reader(self.waves.finder.config, chosen))

    def _rollback(self, finder: Rollbacks, ways: Ways) -> Proposal:
        found, to = finder.with_sharers(ways)
        for each, state in self._states([*found]).items():
            if state.only_tried(then := found[each].goal.desired):
                names = shlex.join(words_for([*found]))
                raise RepoError(
                    f"{each.title} in {each.where(self.waves.finder.tree)} shares its lines, and "
                    f"would get {', '.join(then.images)}, which never finished there. Choose a "
                    f"commit for them all, and give it to `steppin rollback {names} --to`."
                )
        moved, rollbacks = tuple(found), [*found.values()]
        title, files = rollback_subject(moved, rollbacks) + self._where(moved), rollbacks[0].files
        notes = tuple(dict.fromkeys(note for each in rollbacks for note in each.notes))
        notes += (f"Their last stable versions differ, so all go back to {to}.",) if to else ()
        items = self._items(self._among(Due.ROLLBACK, moved))
        plan, releases = self._plan(files), self._releases([*ways])
        return Proposal(Due.ROLLBACK, items, moved, title, files, plan, notes, releases)

    def _aborted_in(self, proposals: Iterable[Proposal]) -> list[DesiredRollout]:
        return self._among(Due.ROLLBACK, [each for own in proposals for each in own.moved])

    def _among(self, due: Due, moved: Iterable[DesiredRollout]) -> list[DesiredRollout]:
        identities = {each.identity for each in moved}
        return [each for each in self._due(due) if each.identity in identities]

    def _where(self, group: Sequence[DesiredRollout], version: str = "") -> str:
        """The end of a title, which tells it from those of other waves and other versions."""
        finder = self.waves.finder
        names = sorted({each.where(finder.tree) for each in group})
        environment = in_environment(finder, group, always=True)
        targets = "" if environment == f" in {', '.join(names)}" else some_of(names, 3)
        particulars = " on ".join(filter(None, (version, targets)))
        return environment + f" ({particulars})" * bool(particulars)

    def _plan(self, files: Files) -> Plan:
        config, base = self.waves.finder.config, Snapshot.of(self.repository, self.sha)
        # The next pass is likely to plan the same edit, and then need not read its targets again.
        head = base.once((Plan, *files.items()), lambda: Edited(base, files))
        planner = Planner(
            self.repository, self.sha, head, config, config.strictness, reader=self.reader
        )
        return planner.plan(())

    def _due(self, due: Due) -> list[DesiredRollout]:
        return [each for each, verdict in self.verdicts.items() if verdict.due is due]

    def _items(self, group: Iterable[DesiredRollout]) -> frozenset[Item]:
        return frozenset(Item.of(each, self.verdicts[each].goal) for each in group)


def _version(
    states: Mapping[DesiredRollout, LiveState], releases: Sequence[Move], said: str
) -> str:
    """Names the new images that have not been `said`, or else the commit that has new settings."""
    new = [
        i for each, own in states.items() for i in each.images if not runs(own.stable_images, [i])
    ]
    if new or not releases:
        return spell_few((each.rpartition("/")[2] for each in new if each not in said), "images")
    return f"the settings of {releases[0].commit.short}"


def _joined(ties: Mapping[DesiredRollout, Collection[Hashable]]) -> list[list[DesiredRollout]]:
    """Those that have a tie in common, at any remove. Each group keeps the order given."""
    groups: list[set[Hashable]] = []
    for own in map(set, ties.values()):
        touching = [each for each in groups if each & own]
        groups = [*(each for each in groups if each not in touching), own.union(*touching)]
    return [[each for each, own in ties.items() if group.issuperset(own)] for group in groups]
