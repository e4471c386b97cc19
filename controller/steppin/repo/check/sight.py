"""What was asked for or written, and gave no Rollout."""

import re
from collections.abc import Iterator, Sequence

from steppin.core.model import quoted
from steppin.repo.check.findings import Code, Finding
from steppin.repo.git.tree import Tree, is_manifest
from steppin.repo.sources.desired import DesiredRollout
from steppin.repo.sources.discovery import Finder
from steppin.repo.sources.source import Source

PIN_KEY = r"""(pauseAt(Step)?|steppin\.dev/approved)["']? *:"""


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
