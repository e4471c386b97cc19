"""What the text of a source's files says of whether it has a Rollout, without a render."""

import re

from steppin.repo.git.tree import Tree
from steppin.repo.sources.mounts import is_mounted, revision_and_path
from steppin.repo.sources.renderers import tool_in
from steppin.repo.sources.source import Source

OURS = r"""\bkind["']?\s*:\s*["']?Rollout"""
CRD = re.compile(r"(?m)^kind: CustomResourceDefinition\s*$")
_EVIDENCE = re.compile(rf"{OURS}|steppin\.dev|pauseAt|setWeight|blueGreen")


def may_have_rollouts(tree: Tree, source: Source) -> bool:
    """A chart or overlay that only shares a folder with Rollouts need not render."""
    if is_mounted(source.path) or "Rollout" in source.entry:
        return True
    view, paths = source.view(tree), source.own_inputs(tree)
    files = (file for path in paths for file in view.files(path) or [path])
    if any(path.endswith(".tgz") or "Rollout" in view.skim(path) for path in files):
        return True
    folders = filter(view.is_folder, source.closure(tree))
    hidden = (link for path in paths for link in tree.links(path) if tree.real(link) is None)
    return any(tool_in(view, each).fetches() or not view.files(each) for each in folders) or any(
        hidden
    )


def shows_a_rollout(tree: Tree, source: Source) -> bool:
    pinned = revision_and_path(source.path)
    paths = [*source.own_inputs(tree), *([pinned[1]] if pinned else [])]
    files = (file for path in paths for file in tree.files(path) or [path])
    texts = (tree.skim(file) for file in files if not file.endswith(".md"))
    return any(_EVIDENCE.search(text) and not CRD.search(text) for text in (source.entry, *texts))
