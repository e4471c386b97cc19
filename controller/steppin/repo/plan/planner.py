"""What merging one version of a repository into another does to each Rollout."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from steppin.repo.check.findings import Code, Finding, Policy
from steppin.repo.check.rollout_rules import check_all, check_rollout, pin_error
from steppin.repo.errors import ArgumentError, Place, RepoError
from steppin.repo.git.repository import Repository
from steppin.repo.git.tree import Edited, Tree, is_manifest, is_under
from steppin.repo.plan.approvals import judged
from steppin.repo.plan.assumed import AssumedState, says_enough
from steppin.repo.plan.change import Change, differs, work_out
from steppin.repo.plan.risks import check_change
from steppin.repo.plan.timeline import MAX_COMMITS, Timeline
from steppin.repo.plan.wording import unknowns
from steppin.repo.sources.config import Config, find_config
from steppin.repo.sources.desired import DesiredRollout, assemble, counterpart
from steppin.repo.sources.discovery import Finder
from steppin.repo.sources.relatives import load_with_relatives
from steppin.repo.sources.renderers import Renderer, build_file_in
from steppin.repo.sources.source import Source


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

    def plan(self, arguments: Sequence[str]) -> Plan:
        changed = list(self.head.edits)
        new = Finder(self.head, self.config, self.values)
        old = Finder(self.head.below, _config_or_none(self.head.below, self.config), self.values)
        new_sources, old_sources = _touched(new, old, arguments, changed)

        loaded = load_with_relatives(new, new_sources)
        earlier = load_with_relatives(old, old_sources)
        rollouts, alone = assemble(loaded.manifests)
        findings = [Finding.of(error, Place(".")) for error in loaded.errors]
        findings += check_all(
            (), [each for each in alone if _is_touched(each.path, changed)], False
        )
        if not arguments:
            findings += self._unrendered(new_sources)

        rows = []
        for before, after in _pairs(assemble(earlier.manifests)[0], rollouts):
            # What fails to load is not thereby removed.
            if differs(before, after) and (after or not loaded.errors):
                row = self.row(before, after)
                if before is None and earlier.errors:
                    note = f"what the base has, since it cannot be read: {earlier.errors[0]}"
                    row = replace(row, unknowns=(note, *row.unknowns))
                rows.append(row)
        if rows and self.repository.shallow:
            message = "This is a shallow clone, so a revert may be taken for a new release."
            findings.append(
                Finding(Code.SHALLOW_CLONE, rows[0].change.declared.place_of(), message)
            )
        rows.sort(key=lambda row: (row.where, row.change.declared.title))
        return Plan(tuple(rows), self.policy.apply(findings))

    def row(self, before: DesiredRollout | None, after: DesiredRollout | None) -> Row:
        assumed, gaps = AssumedState(), list[str]()
        if before and after and not pin_error(after):
            states, gaps = recent_states(self.repository, self.config, self.base, before)
            # The cluster has not taken up a commit that is invalid.
            *states, after = judged([*states, *[before] * (not pin_error(before)), after])
            before = states[-1] if states else None
            assumed = AssumedState.of(states)
        change = work_out(before, after, assumed)
        findings = [*check_change(change, assumed)]
        findings += check_rollout(after, self.policy.require_pin) if after else ()
        where = change.declared.where(self.head)
        return Row(change, where, (*unknowns(change, assumed), *gaps), self.policy.apply(findings))

    def _unrendered(self, sources: Sequence[Source]) -> Iterator[Finding]:
        """A pin in a file that nothing renders would otherwise pass as no change."""
        used = [p for s in sources if not s.is_plain for p in s.inputs(self.head)]
        for path in filter(is_manifest, sorted(self.head.edits)):
            if path == self.config.path or any(is_under(path, each) for each in used):
                continue
            text = self.head.skim(path)
            pin = re.search(
                r"""(?m)^[^#\n]*\b(pauseAt(Step)?|steppin\.dev/approved)["']?\s*:""", text
            )
            if pin and not re.search(r"\bkind\W+(Rollout|CustomResourceDefinition)", text):
                place = self.head.place(path, text.count("\n", 0, pin.start()) + 1)
                message = "This changed file has a pin, and no Rollout was rendered from it."
                yield Finding(Code.UNRENDERED_PIN, place, message)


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


def _touched(
    new: Finder, old: Finder, arguments: Sequence[str], changed: list[str]
) -> tuple[list[Source], list[Source]]:
    """The sources to load on each side: those that either side says are affected."""
    found: list[Source] = []
    for argument in list[str | None](arguments) or [None]:
        errors = []
        for finder in (new, old):
            try:
                found += _touched_in(finder, argument, changed)
            except ArgumentError as error:
                errors.append(error)
        if len(errors) == 2:
            raise errors[0]
    return _as_seen_by(new, found), _as_seen_by(old, found)


def _touched_in(finder: Finder, argument: str | None, changed: list[str]) -> list[Source]:
    tree = finder.tree
    if argument is None:
        return finder.touched_by(changed)
    if not finder.config.target(argument):
        path = tree.path_of(argument)
        if tree.is_folder(path) and not build_file_in(tree, path):
            return finder.touched_by(changed, path)
    return [
        source
        for source in finder.named(argument)
        if source.is_plain
        or finder.config.path in changed
        or any(is_under(path, each) for each in source.inputs(tree) for path in changed)
    ]


def _as_seen_by(finder: Finder, sources: list[Source]) -> list[Source]:
    tree, seen = finder.tree, []
    plain: dict[str, set[str]] = {}
    for source in sources:
        if source.target and (target := finder.config.target(source.target.name)):
            seen += finder.of_target(target) if tree.exists(target.path) else []
        elif source.is_plain:
            plain.setdefault(source.path, set()).update(filter(finder.is_plain, source.files))
            plain[source.path].update(source.files if source.named else ())
        elif build_file_in(tree, source.path):
            values = tuple(
                each for each in source.values if each in finder.values or tree.is_file(each)
            )
            seen.append(replace(source, values=values))
    seen += [Source(Renderer.PLAIN, key, tuple(sorted(files))) for key, files in plain.items()]
    # An image updater's first commit adds the Application's file to a source that was there.
    known = {replace(each, application=None) for each in seen if each.application}
    return [each for each in dict.fromkeys(seen) if each not in known]


def _pairs(
    before: list[DesiredRollout], after: list[DesiredRollout]
) -> Iterator[tuple[DesiredRollout | None, DesiredRollout | None]]:
    left, unmatched = list(before), []
    for desired in after:
        same_source = [each for each in left if _identity(each) == _identity(desired)]
        if match := counterpart(desired, same_source):
            left.remove(match)
            yield match, desired
        else:
            unmatched.append(desired)
    for desired in unmatched:
        # It has moved to another folder, or from one renderer to another.
        match = next((each for each in left if each.title == desired.title), None)
        left = [each for each in left if each is not match]
        yield match, desired
    yield from ((each, None) for each in left)


def _identity(desired: DesiredRollout) -> tuple[object, ...]:
    source = desired.source
    if source.target:
        return (source.target.name,)
    return source.path, source.values, source.application


def _is_touched(path: str | None, changed: Collection[str]) -> bool:
    return path is None or path in changed


def _config_or_none(tree: Tree, present: Config) -> Config:
    try:
        return find_config(tree, present.path) if present.path else Config()
    except RepoError:
        return Config()
