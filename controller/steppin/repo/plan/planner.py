"""What merging one version of a repository into another does to each Rollout."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from steppin.repo.check.findings import Code, Finding, Policy
from steppin.repo.check.rollout_rules import check_all, check_rollout, pin_error
from steppin.repo.check.sight import empty_targets
from steppin.repo.errors import MissingObject, RepoError
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Edited, Tree, with_ancestors
from steppin.repo.plan.approvals import judged
from steppin.repo.plan.assumed import AssumedState, says_enough
from steppin.repo.plan.change import Change, ChangeKind, differs, work_out
from steppin.repo.plan.pairing import Pair, pairs, touched
from steppin.repo.plan.risks import check_change
from steppin.repo.plan.timeline import MAX_COMMITS, Timeline, find_again, source_of
from steppin.repo.plan.unseen import unseen
from steppin.repo.plan.wording import unknowns
from steppin.repo.sources.config import Config, find_config
from steppin.repo.sources.desired import DesiredRollout, assemble
from steppin.repo.sources.discovery import Finder
from steppin.repo.sources.labels import Selector
from steppin.repo.sources.manifests import Loaded
from steppin.repo.sources.mounts import is_mounted
from steppin.repo.sources.relatives import load_with_relatives
from steppin.repo.sources.selection import each_once, labels_of, may_match
from steppin.repo.sources.source import Source
from steppin.repo.work import side_by_side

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
    policy: Policy
    values: tuple[str, ...] = ()
    tip: str | None = None
    """The commit that is merged."""

    def plan(self, arguments: Sequence[str], selector: Selector | None = None) -> Plan:
        head, selector = self.head, selector or Selector()
        changed = [*head.edits, *head.unread]
        present, earlier_config = _configs(head.below, self.config)
        new, old = (
            Finder(head, present, self.values),
            Finder(head.below, earlier_config, self.values),
        )
        sides = touched(new, old, arguments, changed)
        new_sources, old_sources = (
            [s for s in side if may_match(new, s, selector)] for side in sides
        )

        earlier = load_with_relatives(old, old_sources)
        before = each_once(assemble(earlier.manifests)[0])
        # What had a Rollout is rendered, even if it no longer shows a sign of one.
        had = {each.source.key for each in before if not each.source.is_plain}
        new_sources = [replace(s, named=True) if s.key in had else s for s in new_sources]
        loaded = _strictly(head, load_with_relatives(new, new_sources))
        rollouts, alone = assemble(loaded.manifests)
        findings = [*loaded.findings(), *new.problems(changed)]
        findings += check_all(
            (), [each for each in alone if _is_touched(each.path, changed)], False
        )
        findings += [] if loaded.errors else empty_targets(new, new_sources, rollouts)
        scopes = [head.path_of(each) for each in arguments if new.is_path(each)]
        findings += unseen(new, head, [*sides[0], *sides[1]], scopes if arguments else [""])

        changes = [
            (was, now)
            for was, now in pairs(before, each_once(rollouts))
            # What fails to load is not thereby removed.
            if differs(was, now)
            and (
                now
                or not (
                    loaded.errors
                    or any(s.unread for s in new_sources if was and s.key == was.source.key)
                )
            )
            if any(selector.matches(labels_of(new, each)) for each in (was, now) if each)
        ]
        rows = self._rows(changes, [*earlier.errors, *(error for _, error in earlier.failures)])
        if rows and self.repository.shallow:
            message = "This is a shallow clone, so a revert may be taken for a new release."
            findings.append(
                Finding(Code.SHALLOW_CLONE, rows[0].change.declared.place_of(), message)
            )
        partial = any(each.code in _BLIND for each in findings)
        return Plan(tuple(rows), self.policy.apply(findings), partial)

    def _rows(self, changes: list[Pair], unreadable: list[RepoError]) -> list[Row]:
        fresh = self._never_committed(changes)
        rows = side_by_side(
            lambda pair: self._row(*pair, pair[1] not in fresh), changes, "Reading history"
        )
        for number, row in enumerate(rows):
            if row.change.before is None and unreadable:
                note = f"what the base has, since it cannot be read: {unreadable[0]}"
                rows[number] = replace(row, unknowns=(note, *row.unknowns))
        return sorted(rows, key=lambda row: (row.where, row.change.declared.title))

    def row(self, before: DesiredRollout | None, after: DesiredRollout | None) -> Row:
        return self._row(before, after, needs_history=True)

    def _row(
        self, before: DesiredRollout | None, after: DesiredRollout | None, needs_history: bool
    ) -> Row:
        assumed, gaps = AssumedState(), list[str]()
        if before and after and not pin_error(after):
            states: list[DesiredRollout] = []
            if needs_history:
                states, gaps = recent_states(self.repository, self.config, self.base, before)
            # The cluster has not taken up a commit that is invalid.
            *states, after = judged([*states, *[before] * (not pin_error(before)), after])
            before = states[-1] if states else None
            assumed = AssumedState.of(states)
        return self.row_given(before, after, assumed, gaps)

    def row_given(
        self,
        before: DesiredRollout | None,
        after: DesiredRollout | None,
        assumed: AssumedState,
        gaps: Sequence[str] = (),
    ) -> Row:
        change = work_out(before, after, assumed)
        findings = [*check_change(change, assumed), *self._stale(change)]
        findings += check_rollout(after, self.policy.require_pin) if after else ()
        where = change.declared.where(self.head)
        return Row(change, where, (*unknowns(change, assumed), *gaps), self.policy.apply(findings))

    def _never_committed(self, changes: list[Pair]) -> set[DesiredRollout]:
        """Those with a tag that no earlier commit wrote. Their plans need no render of the past."""
        tags, inputs = {}, {}
        for before, after in changes:
            if before and after and (tag := _new_tag(before, after)):
                paths = {
                    *source_of(before).inputs(self.head.below),
                    *source_of(after).inputs(self.head),
                }
                edited = (p for p in self.head.edits if not paths.isdisjoint(self._above(p)))
                # Otherwise a template puts it together, and the history need not have it either.
                if any(tag.search(self.head.skim(path)) for path in edited):
                    tags[after], inputs[after] = tag, paths
        written = (
            self.repository.lines_ever_in(self.base, set().union(*inputs.values())) if tags else {}
        )
        return {
            each
            for each, tag in tags.items()
            if not any(
                "\0" in text or "Subproject commit" in text or tag.search(text)
                for path, text in written.items()
                if not inputs[each].isdisjoint(self._above(path))
            )
        }

    def _above(self, path: str) -> set[str]:
        return self.head.once((with_ancestors, path), lambda: with_ancestors([path]))

    def _stale(self, change: Change) -> Iterator[Finding]:
        """Whoever wrote the promotion was looking at the images that its branch had then."""
        before, after = change.before, change.after
        if (
            not (before and after and self.tip)
            or self.tip == self.base
            or change.new_template
            or change.stop is None
        ):
            return
        approval = after.standing_pin.approved
        approves = approval is not None and approval != before.standing_pin.approved
        raises = (
            change.kind in (ChangeKind.PROMOTION, ChangeKind.FINISH) and before.pin != after.pin
        )
        if not (approves or raises) or (approves and approval and approval.names(after.images)):
            return
        source = source_of(after)
        sha = self.repository.last_own_commit(self.base, self.tip, source.inputs(self.head))
        try:
            seen = find_again(Snapshot.of(self.repository, sha or self.tip), source, after)
        except MissingObject:
            raise
        except RepoError:
            return
        if seen and seen.images != after.images:
            message = (
                f"Rollout {after.title}: this promotion was written for {', '.join(seen.images)}, "
                f"and the base has since moved to {', '.join(after.images)}."
            )
            yield Finding(Code.STALE_PROMOTION, after.place_of(), message)


def _new_tag(before: DesiredRollout, after: DesiredRollout) -> re.Pattern[str] | None:
    fresh = [each for each in after.images if each not in before.images]
    if not fresh or pin_error(before) or pin_error(after):
        return None
    # Plain files are quick to read, and are followed through a move.
    if after.source.is_plain or is_mounted(after.source.path):
        return None
    windowed = after.rollout.blue_green and "rollbackWindow" in after.manifest.data["spec"]
    if windowed or before.standing_pin.approved != after.standing_pin.approved:
        return None
    return re.compile(rf"(?<![\w.]){re.escape(fresh[0].rpartition(':')[2])}(?![\w.%])")


def _strictly(tree: Tree, loaded: Loaded) -> Loaded:
    """What comes from elsewhere may have a Rollout with no sign of one here."""
    remote = [error for source, error in loaded.failures if _is_remote(tree, source)]
    failures = [each for each in loaded.failures if each[1] not in remote]
    return replace(loaded, errors=[*loaded.errors, *remote], failures=failures)


def _is_remote(tree: Tree, source: Source) -> bool:
    if is_mounted(source.path):
        return True
    return any(
        re.search(r"://|github\.com|git@", str(e.data)) for e in source.options(tree).closure
    )


def recent_states(
    repository: Repository, config: Config, sha: str, desired: DesiredRollout
) -> tuple[list[DesiredRollout], list[str]]:
    """The Rollout at each commit that bears on the next, oldest first, and what was not read."""
    states = []
    timeline = Timeline(repository, config, sha, desired)
    for moment in timeline:
        states.append(moment.declared)
        if says_enough(states):
            break
    gaps = [f"what was committed in {each}" for each in timeline.unreadable[:1]]
    gaps += [f"anything before its last {MAX_COMMITS} commits"] * timeline.cut_short
    return states[::-1], gaps


def _is_touched(path: str | None, changed: Collection[str]) -> bool:
    return path is None or path in changed


def _configs(base: Tree, present: Config) -> tuple[Config, Config]:
    """For the head and for the base."""
    if not (present.committed and present.path):
        return present, present
    try:
        then = find_config(base, present.path)
    except RepoError:
        then = Config()
    # A pull request cannot hide its own changes.
    exclude = tuple(each for each in present.exclude if each in then.exclude)
    # What Git cannot know was as true of the base, or first saying it would pass for a deploy.
    addresses = (*then.repositories, *present.repositories)
    then = replace(
        then, exclude=exclude, clusters=then.clusters or present.clusters, repositories=addresses
    )
    return present if exclude == present.exclude else replace(present, exclude=exclude), then
