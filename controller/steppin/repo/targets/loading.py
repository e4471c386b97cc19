"""Loads a source together with the others that complete its Rollouts."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from steppin.repo.sources.manifests import ROLLOUT, WORKLOAD_KINDS, Loaded, Manifest, load
from steppin.repo.sources.source import Source, loose
from steppin.repo.targets.desired import assemble
from steppin.repo.targets.discovery import Finder
from steppin.repo.yaml.documents import dig


def load_whole(finder: Finder, sources: Sequence[Source]) -> Loaded:
    """A Rollout, its companion and its workload may each be in a file or a source of its own."""
    tree = finder.tree
    deployers = {each.deployer for each in sources}
    seen, loaded = set(sources), load(tree, sources, all_loose=True)
    files = {path for source in sources for path in source.files}

    def add(more: Iterable[Source], *, counts: bool) -> None:
        fresh = [each for each in dict.fromkeys(more) if each not in seen]
        seen.update(fresh)
        files.update(path for each in fresh for path in each.files)
        extra = load(tree, fresh, all_loose=True)
        loaded.manifests += extra.manifests
        loaded.errors += extra.errors if counts else []

    deployed = finder.deployed() if any(deployers) else []
    add((each for each in deployed if each.deployer in deployers), counts=False)
    asked: set[tuple[str, str, str, bool]] = set()
    while questions := sorted(set(_missing(loaded.manifests)) - asked):
        # The same folder first: an answer there makes the search of the others unnecessary.
        word, _, _, everywhere = min(questions, key=lambda question: question[3])
        batch = [each for each in questions if (each[0], each[3]) == (word, everywhere)]
        asked.update(batch)
        names, folders = {each[1] for each in batch}, {each[2] for each in batch}
        found = {p for folder in folders for p in tree.files_naming(word, names, folder)} - files
        for path in sorted(each for each in found if not finder.config.excludes(each)):
            folder = posixpath.dirname(path)
            if everywhere or folder in folders:
                add(_holders(finder, path, word), counts=folder in folders)
    # A chart's files need not have its Rollout's name, so try all that goes to the same place.
    alone = (each for each in assemble(loaded.manifests)[1] if each.source.deployer)
    if places := {(each.source.cluster, each.namespace) for each in alone}:
        sent = ((each, each.deployer.namespace) for each in finder.deployed() if each.deployer)
        add((each for each, namespace in sent if (each.cluster, namespace) in places), counts=False)
    return replace(loaded, manifests=_regrouped(loaded.manifests))


def _holders(finder: Finder, path: str, word: str) -> list[Source]:
    if finder.is_loose(path):
        return loose([path])
    # An overlay that no deployer names can use a plain companion, and never gives one.
    return [each for each in finder.touched_by([path]) if each.deployer or word == ROLLOUT]


def _missing(manifests: list[Manifest]) -> Iterator[tuple[str, str, str, bool]]:
    """A word and a name to search for, the folder to start in, and whether to go beyond it."""
    rollouts, _ = assemble(manifests)
    present = {(each.kind, each.name, _folder(each)) for each in manifests}
    wanted = []
    for each in rollouts:
        reference, manifest = dig(each.manifest.data, "spec", "workloadRef"), each.manifest
        is_loose, companion = manifest.source.is_loose, each.companion
        # One from another folder may not be the nearest.
        settled = companion and (
            companion.source == manifest.source or _folder(companion) == _folder(manifest)
        )
        if not settled and (is_loose or not manifest.has_pin):
            wanted.append(("RolloutPin", each.name, manifest))
        if each.workload is None and dig(reference, "kind") in WORKLOAD_KINDS and manifest.path:
            wanted.append((reference["kind"], str(reference.get("name")), manifest))
        if is_loose and manifest.path:
            named = {(part.address.kind.name, part.address.name) for part in each.selectors}
            beside = {(*kind_and_name, _folder(manifest)) for kind_and_name in named}
            yield from ((*absent, False) for absent in beside - present)
    at_home = {
        (_folder(part), each.name)
        for each in rollouts
        for part in (each.manifest, each.companion)
        if part and part.source == each.source
    }
    workloads = {each.workload for each in rollouts}
    for one in (each for each in manifests if not each.source.target):
        if one.is_companion and (_folder(one), one.name) not in at_home:
            wanted += [(ROLLOUT, one.name, one)] if one.path or one.source.deployer else []
        elif one.kind in WORKLOAD_KINDS and one.source.is_loose and one not in workloads:
            wanted.append(("workloadRef", one.name, one))
    for word, name, manifest in wanted:
        yield from ((word, name, _folder(manifest), everywhere) for everywhere in (False, True))


def _folder(manifest: Manifest) -> str:
    return posixpath.dirname(manifest.path) if manifest.path else manifest.source.path


def _regrouped(manifests: list[Manifest]) -> list[Manifest]:
    """Makes one source of each folder's plain files, as if they had been named together."""
    files = (path for each in manifests if each.source.is_loose for path in each.source.files)
    joined = {path: source for source in loose(files) for path in source.files}
    return [replace(m, source=joined[m.path or ""]) if m.source.is_loose else m for m in manifests]
