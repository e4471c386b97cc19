"""What merging one version of a repository into another does to each Rollout."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from steppin.repo.check.deployer_rules import check_chart_version, check_shared
from steppin.repo.check.rollout_rules import check_alone, check_rollout, check_strays
from steppin.repo.config.selectors import Selector
from steppin.repo.config.settings import FILE_NAME, Config, config_path, find_config, read_config
from steppin.repo.errors import MissingObject, RepoError
from steppin.repo.findings import Code, Finding, Strictness, for_a_way_out
from steppin.repo.forge.interface import ForgeError, Merges
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Checkout, Snapshot
from steppin.repo.git.tree import Edited, Tree
from steppin.repo.history.timeline import CommittedRollout, Timeline
from steppin.repo.parallel import side_by_side
from steppin.repo.plan.risks import check_change, check_stale, may_be_stale
from steppin.repo.plan.unrendered import check_held_back, check_unrendered
from steppin.repo.policy.review import review, review_way_out, waived
from steppin.repo.policy.rulebook import Rulebook
from steppin.repo.policy.validation import check_edited_policy, check_policy
from steppin.repo.policy.waves import Waves
from steppin.repo.release.change import Change, ChangeKind, differs, forecast
from steppin.repo.release.direction import is_way_out
from steppin.repo.release.live import Reader, Reading
from steppin.repo.release.wording import unknowns
from steppin.repo.render.mounts import is_mounted
from steppin.repo.sources.manifests import Loaded
from steppin.repo.sources.source import Source
from steppin.repo.targets.desired import DesiredRollout, assemble, pin_error
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.left_out import values_left_out
from steppin.repo.targets.loading import load_whole
from steppin.repo.targets.pairing import Pair, pairs, touched
from steppin.repo.targets.selection import each_once, environment_of, labels_of, may_match
from steppin.repo.targets.survey import empty_targets
from steppin.repo.targets.tracking import find_again, source_of

_LONE_PATCH = "This changed file is a patch of a Rollout, and no overlay here uses it."
_MAY_BE_NEW = "whether it was deployed without these values files; if not, it skips every step"
_BLIND = (
    Code.NOT_READ,
    Code.UNRENDERED_PIN,
    Code.UNREADABLE,
    Code.RENDER_FAILED,
    Code.INVALID_DEPLOYER,
)


@dataclass(frozen=True, slots=True)
class Row:
    change: Change
    where: str
    unknowns: tuple[str, ...]
    findings: tuple[Finding, ...]
    environment: str = ""
    reading: Reading | None = None
    drift: str | None = None
    """How the cluster differs from the base."""
    rules_met: tuple[str, ...] = ()
    is_way_out: bool = False
    base_problem: str | None = None
    """Why the base may have had a version of it that was not seen."""


@dataclass(frozen=True, slots=True)
class Plan:
    rows: tuple[Row, ...]
    findings: tuple[Finding, ...] = ()
    """Those about no one row."""
    partial: bool = False
    """Something that changed was not read, so the rows may not be all."""

    @property
    def all_findings(self) -> list[Finding]:
        return [*(each for row in self.rows for each in row.findings), *self.findings]


@dataclass(frozen=True)
class Planner:
    repository: Repository
    base: str
    head: Edited
    """The files of `base`, with those that the merge changes."""
    config: Config
    strictness: Strictness
    values: tuple[str, ...] = ()
    tip: str | None = None
    """The commit that is merged."""
    reader: Reader | None = None
    merges: Merges | None = None

    def plan(self, arguments: Sequence[str], selector: Selector | None = None) -> Plan:
        head, selector = self.head, selector or Selector()
        changed = [*head.edits, *head.unread]
        present, earlier_config = configs_for(head, self.config)
        new, old = (
            Finder(head, present, self.values),
            Finder(head.below, earlier_config, self.values),
        )
        sides = touched(new, old, arguments, changed)
        new_sources, old_sources = (
            [s for s in side if may_match(new, s, selector)] for side in sides
        )

        earlier = load_whole(old, old_sources)
        before = each_once(assemble(earlier.manifests)[0])
        # What had a Rollout is rendered, even if it no longer shows a sign of one.
        had = {each.source.key for each in before if not each.source.is_plain}
        new_sources = [replace(s, named=True) if s.key in had else s for s in new_sources]
        loaded = _strictly(head, load_whole(new, new_sources))
        rollouts, alone = assemble(loaded.manifests)
        findings = [*loaded.findings(), *new.problems(changed), *check_shared(rollouts)]
        for companion in (each for each in alone if each.path in (None, *changed)):
            findings += check_alone(companion)
        strayed = {each.message for each in check_strays(earlier.manifests, before)}
        findings += (
            e for e in check_strays(loaded.manifests, rollouts) if e.message not in strayed
        )
        findings += [] if loaded.errors else empty_targets(new, new_sources, rollouts)
        findings += values_left_out(new, new_sources, rollouts)
        paired = [*pairs(before, each_once(rollouts))]
        for was, now in paired:
            findings += (
                check_held_back(self.repository, self.base, head, was, now) if was and now else ()
            )
        scopes = [head.path_of(each) for each in arguments if new.is_path(each)]
        findings += check_unrendered(
            new, head, [*sides[0], *sides[1]], scopes if arguments else [""]
        )

        changes = [
            (was, now)
            for was, now in paired
            if differs(was, now) and not _failed_to_load((was, now), new_sources, loaded)
            if any(selector.matches(labels_of(new, each)) for each in (was, now) if each)
        ]
        patches = [pair for pair in changes if all(map(_is_lone_patch, filter(None, pair)))]
        findings += (Finding(Code.NOT_READ, e.place_of(), _LONE_PATCH) for _, e in patches if e)
        changes = [pair for pair in changes if pair not in patches]
        unreadable = [*earlier.errors, *(error for _, error in earlier.failures)]
        rows = replace(self, config=present)._rows(changes, unreadable, earlier_config)
        rows = self._reviewed(rows, old, new)
        if (rows or present.path in changed) and not any(each.is_way_out for each in rows):
            findings += _check_policy(old, new, rows, is_edited=present.path in changed)
        if rows and self.repository.shallow:
            message = "This is a shallow clone, so a revert may be taken for a new release."
            findings.append(Finding(Code.SHALLOW_CLONE, rows[0].change.desired.place_of(), message))
        partial = any(each.code in _BLIND for each in findings)
        return Plan(tuple(rows), self.strictness.apply(findings), partial)

    def _rows(self, changes: list[Pair], unreadable: list[RepoError], config: Config) -> list[Row]:
        unsure = [was is None and bool(unreadable) for was, _ in changes]
        changes = [
            (self._last_readable(now) if is_unsure and now else was, now)
            for (was, now), is_unsure in zip(changes, unsure, strict=True)
        ]
        subjects = [each for pair in changes if (each := pair[0] or pair[1])]
        readings = self.reader(config, subjects) if self.reader else {}

        def row_of(pair: Pair) -> Row:
            before, after = pair
            subject = before or after
            reading = readings.get(subject) if subject else None
            return self.row(before, after, reading)

        rows = side_by_side(row_of, changes, "Reading history")
        removed = {row.change.desired.name: row.where for row in rows if row.change.after is None}
        for number, row in enumerate(rows):
            if unsure[number] or (row.change.before is None and unreadable):
                note = f"what the base has, since it cannot be read: {unreadable[0]}"
                problem = f"the base cannot be read: {unreadable[0]}"
                rows[number] = replace(row, unknowns=(note, *row.unknowns), base_problem=problem)
            elif row.change.before is None and (was := removed.get(row.change.desired.name)):
                rows[number] = replace(row, base_problem=f"this may be {was} in a new place")
            elif _may_be_new(row.change, config):
                rows[number] = replace(row, unknowns=(_MAY_BE_NEW, *row.unknowns))
        return sorted(rows, key=lambda row: (row.where, row.change.desired.title))

    def _last_readable(self, desired: DesiredRollout) -> DesiredRollout | None:
        """The newest commit that renders, since the cluster has taken up no later one."""
        try:
            found = next(iter(Timeline(self.repository, self.config, self.base, desired)), None)
        except MissingObject:
            raise
        except RepoError:
            return None
        return found.desired if found else None

    def _reviewed(self, rows: list[Row], old: Finder, new: Finder) -> list[Row]:
        books = [
            Rulebook(self.repository, self.base, Waves(e), self.reader, self.merges)
            for e in (old, new)
        ]
        for book in books:
            book.read_ahead(row.change.desired for row in rows if not row.is_way_out)

        def reviewed(row: Row) -> Row:
            found = (
                review_way_out(row.change, books)
                if row.is_way_out
                else review(row.change, row.reading, row.drift, books, row.base_problem)
            )
            ruled = (each.about(row.change.desired.argument) for each in found.findings)
            findings = self.strictness.apply((*row.findings, *ruled))
            return replace(
                row,
                findings=_spared(findings, row.change) if row.is_way_out else findings,
                rules_met=found.rules_met,
                environment=environment_of(new if row.change.after else old, row.change.desired),
            )

        return list(map(reviewed, rows))

    def row(
        self,
        before: DesiredRollout | None,
        after: DesiredRollout | None,
        reading: Reading | None = None,
    ) -> Row:
        """What going from one version to the other does, by the history and the cluster's word."""
        recent, gaps, live = [], [], reading.state if reading else None
        if before and after and not pin_error(after):
            timeline = Timeline(self.repository, self.config, self.base, before)
            recent = timeline.recent(_in_question(before, after))
            gaps = [f"what was committed in {each}" for each in timeline.unreadable[:1]]
        states = [each.desired for each in reversed(recent)]
        change, known, drift = forecast(states, before, after, live, binds_id=self.config.binds_id)
        findings = list(check_change(change, known))
        if self.tip and self.tip != self.base and may_be_stale(change):
            findings += check_stale(change, self._written_for(change.desired, self.tip, recent))
        findings += check_rollout(change.after, self.strictness.require_pin) if change.after else ()
        is_new = reading and reading.is_absent and change.kind is ChangeKind.FIRST_DEPLOY
        # Another list of values files makes Flux package the chart again too.
        if before and after and before.source.values == after.source.values:
            findings += check_chart_version(self.head, after)
        return Row(
            change,
            change.desired.where(self.head),
            (*(() if is_new else unknowns(change, known)), *gaps),
            self.strictness.apply(each.about(change.desired.argument) for each in findings),
            reading=reading,
            drift=drift,
            is_way_out=is_way_out(change, known, live),
        )

    def _written_for(
        self, desired: DesiredRollout, tip: str, recent: Sequence[CommittedRollout]
    ) -> DesiredRollout | None:
        """The Rollout as the author of the branch's last edit of it saw it."""
        repository, source = self.repository, source_of(desired)
        own = repository.last_own_commit(self.base, tip, source.inputs(self.head))
        # A rebase puts the edit on top of later commits, and keeps only its time.
        for newer, older in pairwise(recent):
            if own and newer.desired.images != older.desired.images:
                with suppress(ForgeError):
                    merge = self.merges(newer.commit.sha) if self.merges else None
                    if (merge.at if merge else datetime.fromisoformat(newer.commit.time)) > own[1]:
                        return older.desired
                break
        try:
            return find_again(Snapshot.of(repository, own[0] if own else tip), source, desired)
        except MissingObject:
            raise
        except RepoError:
            return None


def _spared(findings: Sequence[Finding], change: Change) -> tuple[Finding, ...]:
    """Lets a way out pass any fault that its Rollout had already."""
    had = {each.code for each in check_rollout(change.before)} if change.before else set()
    return tuple(
        waived(each, "A rollback") if each.code in had else each for each in for_a_way_out(findings)
    )


def _check_policy(old: Finder, new: Finder, rows: list[Row], *, is_edited: bool) -> list[Finding]:
    """It may render every target, so the plans of one base share the answer where they can."""
    if is_edited:
        return list(check_edited_policy(Waves(new)))
    has_the_same_targets = all(row.change.before and row.change.after for row in rows)
    if has_the_same_targets and new.config.committed:
        key = (check_policy, old.config.path, old.values)
        if not old.tree.once(key, lambda: any(check_policy(Waves(old)))):
            return []
    return list(check_policy(Waves(new)))


def _in_question(before: DesiredRollout, after: DesiredRollout) -> list[Sequence[str]]:
    """The images whose past decides what a change does."""
    approval, was = after.standing_pin.approved, before.standing_pin.approved
    windowed = after.rollout.blue_green and after.rollout.spec.rollback_window
    asked = [after.images, *[before.images] * bool(windowed or approval != was)]
    return [*asked, *([approval.images] if approval and approval != was else [])]


def _may_be_new(change: Change, earlier: Config) -> bool:
    """Whether the base's version is made from only some of the values files of a new target."""
    was, now = (each and each.source for each in (change.before, change.after))
    if not (was and now and now.target) or now.deployer or earlier.target(now.target.name):
        return False
    return {*was.values} < {*now.values}


def _is_lone_patch(desired: DesiredRollout) -> bool:
    return desired.source.is_loose and not desired.is_whole


def _failed_to_load(pair: Pair, sources: Sequence[Source], loaded: Loaded) -> bool:
    """Whether a Rollout is missing only because the head cannot be read."""
    was, now = pair
    if was is None or now is not None:
        return False
    return bool(loaded.errors) or any(s.unread for s in sources if s.key == was.source.key)


def _strictly(tree: Tree, loaded: Loaded) -> Loaded:
    """Makes a remote source's failed render an error, since it may have a Rollout."""
    remote = [error for source, error in loaded.failures if _is_remote(tree, source)]
    failures = [each for each in loaded.failures if each[1] not in remote]
    return replace(loaded, errors=[*loaded.errors, *remote], failures=failures)


def _is_remote(tree: Tree, source: Source) -> bool:
    if is_mounted(source.path):
        return True
    return any(
        re.search(r"://|github\.com|git@", str(e.data)) for e in source.options(tree).closure
    )


def configs_for(head: Edited, present: Config) -> tuple[Config, Config]:
    """The steppin.yaml for the head and for the base. A change cannot lift its own rules."""
    gone = (
        p for p, new in head.edits.items() if new is None and posixpath.basename(p) == FILE_NAME
    )
    path = present.path or next(gone, None)
    if not (present.committed and path):
        return present, present
    try:
        then = find_config(head.below, path)
    except RepoError as error:
        then = Config(policy=error)
    # A pull request cannot hide its own changes, nor choose the cluster that vouches for them.
    exclude = tuple(each for each in present.exclude if each in then.exclude)
    # What Git cannot know was as true of the base, or first saying it would pass for a deploy.
    addresses = (*then.repositories, *present.repositories)
    then = replace(
        then, exclude=exclude, clusters=then.clusters or present.clusters, repositories=addresses
    )
    stricter = replace(present, exclude=exclude, binds_id=present.binds_id or then.binds_id)
    return present if stricter == present else stricter, then


def with_present_config(repository: Repository, finder: Finder, start: Path) -> Finder:
    """Takes steppin.yaml from the working tree, for commits from before it or to try an edit."""
    disk, tree = Checkout(repository), finder.tree
    if (path := config_path(disk, disk.path_of(start))) is None:
        return finder
    content = disk.as_committed(path, disk.read(path) or b"")
    # A change that deletes the file is still held to the base's.
    sides = (tree, tree.below) if isinstance(tree, Edited) else (tree,)
    has_its_own = finder.config.path or any(each.is_file(path) for each in sides)
    if has_its_own and content == Snapshot.of(repository, repository.resolve("HEAD")).read(path):
        return finder
    return replace(finder, config=read_config(Edited(tree, {path: content}), path, committed=False))
