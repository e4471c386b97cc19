"""The Rollouts that some paths or a selector stand for, and all that could not be read there."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from steppin.core.model import quoted
from steppin.repo.config.selectors import Selector
from steppin.repo.findings import Code, Finding
from steppin.repo.git.tree import Tree, is_manifest, is_under, with_ancestors
from steppin.repo.render.tool import lines_matching
from steppin.repo.sources.manifests import Loaded, Manifest, load
from steppin.repo.sources.source import Source
from steppin.repo.targets.desired import DesiredRollout, assemble
from steppin.repo.targets.discovery import Finder, merged
from steppin.repo.targets.left_out import values_left_out
from steppin.repo.targets.loading import load_whole
from steppin.repo.targets.selection import among, labels_of, may_match, sources_named

_SEE_LABELS = "`steppin list --show-labels` shows what there is to select by."

PIN_KEY = r"""(pauseAt(Step)?|steppin\.dev/approved)["']? *:"""


@dataclass(frozen=True)
class Survey:
    rollouts: list[DesiredRollout]
    alone: list[Manifest]
    """The companions that have no Rollout."""
    manifests: list[Manifest]
    findings: list[Finding]

    @property
    def targets(self) -> list[DesiredRollout]:
        """Not a patch that no overlay uses."""
        return [each for each in self.rollouts if each.is_whole]


def survey(
    finder: Finder,
    arguments: Sequence[str],
    selector: str | None = None,
    changed: Sequence[str] = (),
) -> Survey:
    """With no argument and no changed file, it is of the whole repository."""
    tree, parsed = finder.tree, Selector.parse(selector) if selector is not None else Selector()
    named = {each: sources_named(finder, each) for each in arguments}
    every = [source for sources in named.values() for source in sources]
    every += finder.touched_by(changed) if changed else [] if arguments else finder.everything()
    sources = [each for each in merged(every) if may_match(finder, each, parsed)]
    # Files that are checked by name are checked alone, as when they are piped in.
    apart = changed or any(each.deployer for each in sources)
    loaded = load_whole(finder, sources) if apart else load(tree, sources)
    rollouts = among(loaded, sources)
    asked = set(sources)
    alone = [e for e in assemble(loaded.manifests)[1] if e.source.is_loose or e.source in asked]

    folders = [tree.path_of(each) for each in arguments if each != "-" and finder.is_path(each)]
    scopes = [*folders, *changed] or ([] if arguments else [""])
    findings = [*loaded.findings(), *finder.problems(scopes)]
    findings += values_left_out(finder, sources, rollouts, drafts=True)
    if not loaded.errors:
        findings += empty_targets(finder, sources, rollouts)
        findings += _empty_arguments(finder, named, loaded, bool(alone))
    findings += [] if selector or changed else _never_rendered(finder, scopes, sources)
    chosen = [each for each in rollouts if parsed.matches(labels_of(finder, each))]
    if selector is not None and not chosen:
        message = "The selector matches no Rollout."
        findings.append(Finding(Code.NO_ROLLOUT, tree.place(""), message, advice=_SEE_LABELS))
    return Survey(chosen, alone, loaded.manifests, findings)


def _empty_arguments(
    finder: Finder, named: dict[str, list[Source]], loaded: Loaded, has_companions: bool
) -> Iterator[Finding]:
    # A pin on something else has a finding of its own.
    parts = [
        each for each in loaded.manifests if each.is_rollout or each.is_companion or each.has_pin
    ]
    found: set[object] = {each.path for each in parts} | {each.source.key for each in parts}
    for argument, sources in named.items():
        marks = (mark for s in sources for mark in (s.files if s.is_loose else [s.key]))
        explained = has_companions or any(each.target or each.unread for each in sources)
        # A hook or a shell's pattern names many files, most of which are about other things.
        among_files = parts and all(each.is_loose and each.named for each in sources)
        if found.isdisjoint(marks) and not (explained or among_files):
            place = replace(finder.tree.place(""), file=argument)
            yield Finding(
                Code.NO_ROLLOUT, place, "No Rollout was found here, so nothing was checked."
            )


def _never_rendered(
    finder: Finder, folders: Sequence[str], sources: Sequence[Source]
) -> Iterator[Finding]:
    tree = finder.tree
    folders = [each for each in folders if tree.is_folder(each)]
    if not (folders and tree.git):
        return

    def within(listing: Callable[[str], list[str]]) -> list[str]:
        paths = {path for folder in folders for path in listing(folder)}
        return sorted(path for path in paths if not finder.config.excludes(path))

    used = {path for each in sources if not each.is_loose for path in each.inputs(tree)}
    pinned = set(tree.matching(PIN_KEY))
    for path in (each for each in within(tree.files) if used.isdisjoint(with_ancestors([each]))):
        if path in pinned and not (finder.is_claimed(path) or finder.not_deployed([path])):
            yield from filter(None, [unrendered_pin(tree, path)])
        elif path.endswith((".jsonnet", ".libsonnet")) and "Rollout" in tree.skim(path):
            message = "This is jsonnet, which steppin does not run."
            yield Finding(Code.NOT_READ, tree.place(path), message)
    for path in (each for each in within(tree.links) if tree.real(each) is None):
        yield Finding(Code.NOT_READ, tree.place(path), "This link leads out of the repository.")
    modules = re.findall(r"(?m)^\s*path *= *(.+?)\s*$", tree.skim(".gitmodules"))
    for path in within(lambda folder: [each for each in modules if is_under(each, folder)]):
        if not tree.files(path):
            message = "This submodule is not checked out."
            advice = "Run `git submodule update --init`."
            yield Finding(Code.NOT_READ, tree.place(path), message, advice=advice)


def unrendered_pin(tree: Tree, path: str) -> Finding | None:
    """For a file that no render used."""
    text = tree.skim(path) if is_manifest(path) else ""
    pin = re.search(rf"(?m)^[^#\n]*\b{PIN_KEY}", text)
    if not pin or re.search(r"\bkind\W+(Rollout|CustomResourceDefinition)", text):
        return None
    place = tree.place(path, text.count("\n", 0, pin.start()) + 1)
    return Finding(
        Code.UNRENDERED_PIN, place, "This file has a pin, and no Rollout was rendered from it."
    )


def empty_targets(
    finder: Finder, sources: Sequence[Source], rollouts: Sequence[DesiredRollout]
) -> Iterator[Finding]:
    """Reports each target that steppin.yaml spells out, and that has no Rollout."""
    tree, filled = finder.tree, {e.source.target for e in rollouts if e.is_named(e.source.only)}
    targets = {each.target for each in sources if each.target and not finder.makes_deployers(each)}
    for target in (each for each in targets if each.is_written_out and each not in filled):
        path = finder.config.path or target.path
        places = lines_matching(tree, [path], rf"name\W+{re.escape(target.name)}(?![\w.-])")
        which = f" named {quoted(target.rollout)}" if target.rollout else ""
        message = f"The target {quoted(target.name)} renders no Rollout{which}."
        yield Finding(Code.EMPTY_TARGET, next(places, tree.place(path)), message)
