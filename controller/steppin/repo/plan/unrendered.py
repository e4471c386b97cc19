"""Changed files that could feed a Rollout, and fed no render."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from steppin.repo.findings import Code, Finding
from steppin.repo.git.tree import Edited, is_manifest, is_under, with_ancestors
from steppin.repo.sources.source import Source
from steppin.repo.sources.values_files import chart_around
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.survey import unrendered_pin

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
