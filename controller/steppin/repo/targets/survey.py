"""The Rollouts that some paths or a selector stand for, and all that could not be read there."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from steppin.core import keys
from steppin.core.model import quoted
from steppin.repo.config.selectors import Selector
from steppin.repo.findings import Code, Finding
from steppin.repo.git.tree import Tree, is_manifest, is_under, with_ancestors
from steppin.repo.sources.manifests import Loaded, Manifest, load
from steppin.repo.sources.source import Source
from steppin.repo.targets.desired import DesiredRollout, assemble
from steppin.repo.targets.discovery import Finder, merged
from steppin.repo.targets.loading import load_whole
from steppin.repo.targets.selection import among, labels_of, may_match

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
    named = {each: finder.named(each) for each in arguments}
    every = [source for sources in named.values() for source in sources]
    every += finder.touched_by(changed) if changed else [] if arguments else finder.everything()
    sources = [each for each in merged(every) if may_match(finder, each, parsed)]
    # Files that are checked by name are checked alone, as when they are piped in.
    apart = changed or any(each.deployer for each in sources)
    loaded = load_whole(finder, sources) if apart else load(tree, sources)
    rollouts = among(loaded, sources, every_name=True)
    asked = set(sources)
    alone = [
        e
        for e in assemble(loaded.manifests)[1]
        if not apart or e.source.is_loose or e.source in asked
    ]

    folders = [tree.path_of(each) for each in arguments if each != "-" and finder.is_path(each)]
    scopes = [*folders, *changed] or ([] if arguments else [""])
    findings = [*loaded.findings(), *finder.problems(scopes)]
    if not loaded.errors:
        findings += empty_targets(finder, sources, rollouts)
        findings += _empty_arguments(finder, named, loaded, bool(alone))
    findings += [] if selector or changed else _never_rendered(finder, scopes, sources)
    chosen = [
        each for each in rollouts if selector is None or parsed.matches(labels_of(finder, each))
    ]
    if selector is not None and not chosen:
        findings.append(
            Finding(
                Code.NO_ROLLOUT,
                tree.place(""),
                "The selector matches no Rollout.",
                advice=_SEE_LABELS,
            )
        )
    return Survey(chosen, alone, loaded.manifests, findings)


def _empty_arguments(
    finder: Finder, named: dict[str, list[Source]], loaded: Loaded, has_companions: bool
) -> Iterator[Finding]:
    # A pin on something else has a finding of its own.
    parts = [
        e
        for e in loaded.manifests
        if e.is_rollout or e.is_companion or not {*keys.PIN_ANNOTATIONS}.isdisjoint(e.annotations)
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
    files = {
        path for each in folders for path in tree.files(each) if not finder.config.excludes(path)
    }
    used = {path for each in sources if not each.is_loose for path in each.inputs(tree)}
    for path in sorted(files.intersection(tree.matching(PIN_KEY))):
        if used.isdisjoint(with_ancestors([path])) and not finder.is_claimed(path):
            yield from filter(None, [unrendered_pin(tree, path)])
    for path in sorted(each for each in files if each.endswith((".jsonnet", ".libsonnet"))):
        if "Rollout" in tree.skim(path) and used.isdisjoint(with_ancestors([path])):
            yield Finding(
                Code.NOT_READ, tree.place(path), "This is jsonnet, which steppin does not run."
            )
    for path in (link for each in folders for link in tree.links(each) if tree.real(link) is None):
        if not finder.config.excludes(path):
            yield Finding(Code.NOT_READ, tree.place(path), "This link leads out of the repository.")
    for path in re.findall(r"(?m)^\s*path *= *(.+?)\s*$", tree.skim(".gitmodules")):
        if any(is_under(path, each) for each in folders) and not (
            tree.files(path) or finder.config.excludes(path)
        ):
            advice = "Run `git submodule update --init`."
            yield Finding(
                Code.NOT_READ, tree.place(path), "This submodule is not checked out.", advice=advice
            )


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
    tree, config = finder.tree, finder.config
    targets = {
        each.target
        for each in sources
        if not finder.makes_deployers(each)
        if each.target and each.target.is_written_out
    }
    for each in rollouts:
        target = each.source.target
        if target and target.rollout in (None, each.name, each.title):
            targets.discard(target)
    for target in targets:
        path = config.path or target.path
        name = rf"name\W+{re.escape(target.name)}(?![\w.-])"
        lines = (
            n for n, line in enumerate(tree.skim(path).splitlines(), 1) if re.search(name, line)
        )
        which = f" named {quoted(target.rollout)}" if target.rollout else ""
        message = f"The target {quoted(target.name)} renders no Rollout{which}."
        yield Finding(Code.EMPTY_TARGET, tree.place(path, next(lines, 1)), message)
