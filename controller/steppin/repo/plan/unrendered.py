"""Changes that may start a release, and that no row of a plan can show."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from steppin.repo.findings import Code, Finding
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Edited, Tree, is_manifest, is_under, with_ancestors
from steppin.repo.history.timeline import Timeline
from steppin.repo.release.change import differs
from steppin.repo.sources.source import Source
from steppin.repo.sources.values_files import chart_around
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.survey import unrendered_pin
from steppin.repo.targets.tracking import again

_LANGUAGES = (".jsonnet", ".libsonnet", ".cue", ".pkl", ".gotmpl", ".j2", ".jinja", ".tmpl", ".tpl")
_RELEASE_KEY = re.compile(r"""(?im)(^|[{,]) *(- )?["']?\w*(image|tag|digest)s?["']? *:""")
_NOT_DEPLOYED = re.compile(
    r"(^|/)(\.(?!argocd)|package(-lock)?\.json$|[\w.-]*compose[\w.-]*$|pnpm-)"
)


def check_unrendered(
    new: Finder, head: Edited, sources: Sequence[Source], scopes: Sequence[str]
) -> Iterator[Finding]:
    """`sources` are those that were loaded, on either side."""
    rendered = [each for each in sources if not each.is_loose]
    used = {path for each in rendered for tree in (head, head.below) for path in each.inputs(tree)}
    # The Applications that a chart would make with values that nothing gives it are not followed.
    given = {path for each in rendered if each.deployer or each.target for path in each.values}
    idle = {path for e in rendered if new.may_have_deployers(e.path) for path in e.values} - given
    changed = [
        path
        for path in sorted((*head.edits, *head.unread))
        if any(is_under(path, each) for each in scopes) and not new.config.excludes(path)
    ]
    yield from new.not_deployed(changed)
    # A chart's folder has values files that apply only if they are given.
    taken = {path for each in rendered for path in (*each.values, *each.watches)}
    idle |= {p for p in changed if p not in taken and chart_around(head, p) is not None}
    for path in changed:
        if path in head.unread:
            message = "This submodule has changed, and this clone lacks one of its two commits."
            advice = "Run `git submodule update --init`, with its history."
            yield Finding(Code.NOT_READ, head.place(path), message, advice=advice)
        elif head.link(path) and head.real(path) is None:
            yield Finding(Code.NOT_READ, head.place(path), "This link leads out of the repository.")
        elif path in idle or (path != new.config.path and used.isdisjoint(with_ancestors([path]))):
            yield from () if new.not_deployed([path]) else _unused(new, path)


def _unused(finder: Finder, path: str) -> Iterator[Finding]:
    tree = finder.tree
    if pin := unrendered_pin(tree, path):
        yield pin
    elif path.endswith(_LANGUAGES) and not _NOT_DEPLOYED.search(path):
        kind = posixpath.splitext(path)[1]
        yield Finding(
            Code.NOT_READ,
            tree.place(path),
            f"This file has changed, and steppin renders no {kind}.",
        )
    elif is_manifest(path) and _looks_like_values(path, tree.skim(path)):
        message = "This changed file looks like a chart's values, and nothing was rendered from it."
        yield Finding(Code.NOT_READ, tree.place(path), message, advice=Code.UNRENDERED_PIN.remedy)


def _looks_like_values(path: str, text: str) -> bool:
    if _NOT_DEPLOYED.search(path) or re.search(r"""(?m)^\W*apiVersion["']? *:""", text):
        return False
    return bool(_RELEASE_KEY.search(text) or ("values" in path and text.strip()))


def check_held_back(
    repository: Repository, base: str, head: Edited, before: DesiredRollout, after: DesiredRollout
) -> Iterator[Finding]:
    """Reports the commits that Flux applies only now that it is resumed, or has a new chart."""
    source, suspended = before.source, before.source.suspended
    waited = _awaited(source, head.below)
    if waited in (None, _awaited(after.source, head)) or after.source.suspended:
        return
    paths = source.inputs(head.below) if suspended else source.own_inputs(head.below)
    commits = dict.fromkeys(each.commit.sha for each in repository.log(base).changes(paths))

    def waits(sha: str) -> bool:
        tree = Snapshot.of(repository, sha)
        return _awaited(again(tree, source) or after.source, tree) == waited

    own, deployer = [*takewhile(waits, commits)], source.deployer
    if not (own[1:] and deployer):
        return
    if differs(Timeline(repository, deployer.config, base, before).as_of(own[-1]), before):
        cause = f"Resuming {suspended}" if suspended else "The chart's new version"
        message = (
            f"{cause} makes Flux apply what has changed since {own[-1][:7]}, which may "
            f"start a release of {after.title} that is not shown."
        )
        place = deployer.place if suspended else source.tool(head).place
        advice = f"`steppin plan --base {own[-1][:7]}` shows it."
        yield Finding(Code.NOT_READ, place, message, advice=advice)


def _awaited(source: Source, tree: Tree) -> str | None:
    """What has to change before Flux applies a commit."""
    return source.suspended or source.packaged_as(tree)
