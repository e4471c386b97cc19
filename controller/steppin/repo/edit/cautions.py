"""Why an edit that renders as it should may still not last, or may not be deployed."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from steppin.repo.errors import RepoError
from steppin.repo.findings import Code, Finding
from steppin.repo.git.client import exactly
from steppin.repo.git.log import Commit
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Edited, Files, Tree, join
from steppin.repo.render.mounts import revision_and_path
from steppin.repo.sources.rendering import OURS
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.targets.discovery import Finder, overlap
from steppin.repo.targets.left_out import values_left_out
from steppin.repo.targets.tracking import find_again, source_of
from steppin.repo.yaml.documents import dig, parse, spans

_HEADER = re.compile(r"(?:\s*(?:#.*|---)\n)*")
_GENERATED = re.compile(
    r"(?i)do not (edit|modify)|auto.?generated|(is|was|code|#) generated (by|from)"
)
_HELM_SOURCE = re.compile(r"(?m)^# Source: (\S+/templates/\S+)")
_LOOKS_RENDERED = "Its keys are sorted, as in what `kustomize build` writes"


def cautions(
    finder: Finder, paths: Collection[str], edited: Sequence[DesiredRollout] = ()
) -> Iterator[Finding]:
    """The warnings for an edit of these files, which is for these Rollouts."""
    for path in paths:
        if sign := _sign_of_output(finder.tree, path):
            message = f"{sign}, so the next render may overwrite this edit."
            yield Finding(Code.GENERATED_FILE, finder.tree.place(path), message)
    yield from finder.not_deployed(paths)
    yield from values_left_out(finder, (each.source for each in edited), edited)


def why_a_pin_is_lost(finder: Finder, path: str) -> str | None:
    """The reason to keep `init` from a file that is known to be a machine's."""
    sign, code = _sign_of_output(finder.tree, path), Code.GENERATED_FILE
    if sign not in (None, _LOOKS_RENDERED) and code not in finder.config.strictness.ignore:
        return f"{sign}, so the next render would drop a pin. {code.remedy}"
    return None


def _sign_of_output(tree: Tree, path: str) -> str | None:
    """What shows that a machine writes a file, if anything does."""
    text = tree.skim(path)
    if tree.is_file(join(posixpath.dirname(path), "hydrator.metadata")):
        return "Argo CD's hydrator writes this folder"
    if tree.once(_began_with_kargo, lambda: _began_with_kargo(tree)):
        return "Kargo writes this branch"
    if "templates/" in path and "{{" in text:
        return None
    if _GENERATED.search((_HEADER.match(text) or [""])[0]):
        return "Its first lines say that it is generated"
    documents = [each for each in spans("", text) if re.search(OURS, each.content)]
    if source := next(filter(None, (_HELM_SOURCE.search(e.content) for e in documents)), None):
        return f"`helm template` wrote it from {source[1]}"
    with suppress(RepoError):
        specs = (dig(parse(each).data, "spec") for each in documents if "{{" not in each.content)
        if path.endswith(("yaml", "yml")) and any(map(_is_rendered, specs)):
            return "Kargo renders it" if _added_by_kargo(tree, path) else _LOOKS_RENDERED
    return None


def _is_rendered(spec: Any) -> bool:
    """People put a container's name before its image, and a Rollout's template before its steps."""

    def is_sorted(value: Any) -> bool:
        if isinstance(value, dict):
            return list(value) == sorted(value) and all(map(is_sorted, value.values()))
        return not isinstance(value, list) or all(map(is_sorted, value))

    containers = dig(spec, "template", "spec", "containers")
    return bool(containers) and list(spec) == sorted(spec) and is_sorted(containers)


def _added_by_kargo(tree: Tree, path: str) -> bool:
    """Kargo also edits files that people wrote, so a later commit of its own is no sign."""
    return _is_kargos(tree, "--diff-filter=A", *exactly([path]))


def _began_with_kargo(tree: Tree) -> bool:
    """Kargo starts a Stage's branch from nothing, and may fill it with copies of people's files."""
    return _is_kargos(tree, "--first-parent", "--max-parents=0") and not (
        tree.git and tree.git.run("rev-parse", "--is-shallow-repository").startswith("true")
    )


def _is_kargos(tree: Tree, *which: str) -> bool:
    """Whether Kargo wrote the latest of some commits."""
    options = ("-n1", "--no-show-signature", "--format=%an %ae")
    author = tree.git.run("log", *options, *which, allow=[128]) if tree.git else ""
    return bool(re.search(r"(?i)\bkargo\b", author))


def _refuse_undeployed(finder: Finder, now: DesiredRollout) -> None:
    """Refuses a rollback of files that are deployed only from another revision."""
    source = now.source
    own = source.values or [now.manifest.path or source.tool(finder.tree).build_file or ""]
    for finding in () if source.deployer or source.target else finder.not_deployed(own):
        problem = f"{finding.message} {finding.remedy} To edit this branch even so, give --to."
        raise RepoError(problem, finding.place)


def refuse_other_branch(
    repository: Repository, finder: Finder, now: DesiredRollout, releases: Sequence[Commit] | None
) -> None:
    """Refuses a rollback by this branch's `releases`, if a later one may be on the one followed.

    `releases` is None where the cluster has vouched for the version to go back to.
    """
    _refuse_undeployed(finder, now)
    source, tree = now.source, finder.tree
    if releases is None or not (revision := source.revision):
        return
    name = revision.removeprefix("refs/heads/")
    refs = [f"refs/heads/{name}", *(f"refs/remotes/{each}/{name}" for each in repository.remotes)]
    theirs = filter(None, map(revision_and_path, (*source.closure(tree), *source.values)))
    options = ("-n1", "--first-parent", "--timestamp", "--ignore-missing")
    latest = repository.run("rev-list", *options, *refs, *exactly([path for _, path in theirs]))
    ours = (datetime.fromisoformat(each.time).timestamp() for each in releases)
    if latest and int(latest.split()[0]) >= max(ours, default=0):
        raise RepoError(
            f"{source.label(tree)} is deployed from the branch {name}, which has its latest "
            "change. Check out that branch and roll back there, or give --to."
        )


def refuse_half_a_version(
    repository: Repository, files: Files, results: Iterable[DesiredRollout]
) -> None:
    """Refuses to commit just these files, if the versions that they are for are not in HEAD."""
    left = sorted(set(repository.uncommitted()) - files.keys())
    for each in results if left else ():
        tree, source = each.manifest.tree, source_of(each)
        if own := [path for path in left if overlap([path], source.inputs(tree))]:
            head = Edited(Snapshot.of(repository, repository.resolve("HEAD")), files)
            committed = find_again(head, source, each)
            if committed is None or committed.version != each.version:
                raise RepoError(
                    f"{tree.show(own[0])} has uncommitted changes, without which {each.title} is "
                    "another version. Commit or stash them first. Nothing was changed."
                )
