"""Finds the live release that TARGET names, for the commands that read a cluster."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click

from steppin.cli.options import all_of, as_words, name_option, values_option
from steppin.cli.options.cluster import ClusterFlags, kubectl_options
from steppin.cli.output.text import Failure, tell
from steppin.cluster.status import Naming
from steppin.core.model import some_of
from steppin.kube.kubeconfig import has_context, search_path

_KINDS = ("ro", "rollout", "rollouts", "pin", "pins", "rolloutpin", "rolloutpins")
_NAME = re.compile(r"(?:(\w[\w.-]*)/)?(\w[\w.-]*)")

release_options = all_of(name_option("rollout"), values_option, kubectl_options)


@dataclass(frozen=True)
class Target:
    """Where Git says that a Rollout runs."""

    words: Sequence[str]
    name: str
    namespace: str | None
    context: str | None
    is_lost: bool
    """The repository has several clusters, and does not say how to reach this one."""


@dataclass(frozen=True)
class Located:
    name: str
    cluster: ClusterFlags
    """What to read."""
    given: ClusterFlags
    """The part of that which the user typed."""
    targets: Sequence[Target] = ()
    """Those that it may be."""

    def naming(self, namespace: str, context: str) -> Naming:
        """For the Rollout that was read there."""
        target = _only(self.targets, namespace, context)
        flags = replace(self.given, namespace=None) if target and target.namespace else self.given
        reach = replace(self.cluster, namespace=None)
        return Naming(target.words if target else (), as_words(flags), as_words(reach))


def in_the_cluster(word: str) -> tuple[str | None, str] | None:
    """The namespace and name in NAME, NAMESPACE/NAME or kubectl's `rollout/NAME`."""
    if (found := _NAME.fullmatch(word)) is None:
        return None
    first, name = found.groups()
    return None if first and first.lower().partition(".")[0] in _KINDS else first, name


def locate(word: str, name: str | None, values: Sequence[str], given: ClusterFlags) -> Located:
    """In a checkout the target gives the namespace and the context, unless a flag does.

    A Rollout's own name needs nothing of Git, so no fault in the files keeps it from being read.
    """
    literal = in_the_cluster(word)
    try:
        targets = _targets(word, name, values) if name or values or _asks_git(word, literal) else []
    except Failure as failure:
        if literal is None or name or values:
            raise
        if failure.exit_code == 1:  # A name that Git merely lacks is no fault.
            tell(f"Going by the kubeconfig alone: {failure.message}")
        targets = []
    namespace, own = literal or (None, None)
    # A path has a slash too, and so may a name in `list`.
    if not (os.path.lexists(word) or any(each.words[0] == word for each in targets)):
        given = replace(given, namespace=given.namespace or namespace)
    target = _only(targets, given.namespace, given.context)
    # A pipeline's kubeconfig may have just one context, under a name of its own.
    wanted = target.context if target and target.name == own and not given.context else None
    if wanted and not has_context(search_path(given.kubeconfig), wanted):
        tell(f"The kubeconfig has no context {wanted}, so this is the current one.")
        target = None
    if target:
        if target.is_lost and not given.context:
            tell(f"steppin.yaml has no context for {target.words[0]}, so this is the current one.")
        context, namespace = given.context or target.context, given.namespace or target.namespace
        return Located(
            target.name, replace(given, context=context, namespace=namespace), given, [target]
        )
    if targets and not all(each.name == own for each in targets):
        if targets[1:]:
            names = some_of([" ".join(each.words) for each in targets], 20)
            raise Failure(f"{word} stands for {len(targets)} targets. Name one: {names}.", 2)
        own = targets[0].name
    if own is None:
        raise click.BadParameter(f"{word!r} is not a name", param_hint="TARGET")
    return Located(own, given, given, targets)


def _only(targets: Sequence[Target], namespace: str | None, context: str | None) -> Target | None:
    """One cluster may have several contexts, so a context can choose a target but rule none out."""
    fitting = [each for each in targets if not namespace or each.namespace in (None, namespace)]
    fitting = [each for each in fitting if context and each.context == context] or fitting
    return fitting[0] if len(fitting) == 1 else None


def _is_path(word: str) -> bool:
    """A bare word may be a folder's name by chance."""
    return os.path.lexists(word) and ("/" in word or not Path(word).is_dir())


def _asks_git(word: str, literal: tuple[str | None, str] | None) -> bool:
    if _is_path(word):
        return True
    here, is_kubectls = Path.cwd(), literal and literal[0] is None and "/" in word
    return not is_kubectls and any((each / ".git").exists() for each in (here, *here.parents))


def _targets(word: str, name: str | None, values: Sequence[str]) -> list[Target]:
    # Imported on use: outside a checkout, nothing that reads manifests is loaded.
    from steppin.cli.options.repo import checkout
    from steppin.repo.targets.selection import targets_named

    with checkout([word], values) as (finder, _):
        clusters = {each.cluster for each in finder.deployed()}
        clusters |= {each.cluster or "" for each in finder.config.targets}
        return [
            Target(
                each.words,
                each.name,
                each.manifest.namespace or None,
                context := finder.config.context_of(each.source.cluster),
                is_lost=context is None and len(clusters - {""}) > 1,
            )
            for each in targets_named(finder, word, name)
        ]
