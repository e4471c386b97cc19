"""Settings of Argo CD and Flux under which the cluster does not get the Rollout that Git has."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from steppin.core import keys
from steppin.core.argo.application import IN_CLUSTER
from steppin.core.model import Json
from steppin.repo.findings import Code, Finding
from steppin.repo.git.tree import Edited
from steppin.repo.sources.manifests import Manifest
from steppin.repo.sources.source import Deployer
from steppin.repo.targets.desired import ANNOTATIONS, DesiredRollout
from steppin.repo.yaml.documents import KeyPath, dig, mapping, sequence

_QUOTED = r'"((?:[^"\\]|\\.)*)"'
_SELECT = re.compile(r"select\((?:[^()]|\([^()]*\))*\)")


def check_suspended(desired: DesiredRollout) -> Iterator[Finding]:
    """Reports a Rollout that Flux has been told to leave alone."""
    if (deployer := desired.source.deployer) and (suspended := desired.source.suspended):
        message = f"{suspended} is suspended, so Flux applies no commit."
        yield Finding(Code.NOT_APPLIED, deployer.place, message, advice="Remove `suspend`.")


def check_ignored(desired: DesiredRollout) -> Iterator[Finding]:
    """Reports an image or a pin that its Application's `ignoreDifferences` covers."""
    for what, holder, path in _decisive_fields(desired):
        application = holder.source.deployer
        rules = sequence(application.spec, "ignoreDifferences") if application else ()
        if application and any(_ignores(mapping(each), holder, path) for each in rules):
            options = sequence(application.spec, "syncPolicy", "syncOptions")
            effect = (
                "With RespectIgnoreDifferences=true, no sync applies a change to it."
                if "RespectIgnoreDifferences=true" in options
                else "A commit that changes only that starts no sync."
            )
            message = (
                f"Application {application.name} has the {what} of Rollout {desired.title} under "
                f"ignoreDifferences. {effect}"
            )
            yield Finding(Code.NOT_APPLIED, application.place, message)


def _decisive_fields(desired: DesiredRollout) -> Iterator[tuple[str, Manifest, KeyPath]]:
    holder, template = desired.template_at
    for group in ("containers", "initContainers"):
        for index in range(len(sequence(holder.data, *template, "spec", group))):
            yield "image", holder, (*template, "spec", group, index, "image")
    own, companion = desired.manifest, desired.companion
    for key in (keys.PAUSE_AT_STEP, keys.PAUSE_AT, keys.APPROVED):
        if own.has_pin:
            yield "pin", own, (*ANNOTATIONS, key)
        if companion:
            yield "pin", companion, ("spec", keys.name_of(key))


def _ignores(rule: Json, holder: Manifest, path: KeyPath) -> bool:
    group = str(holder.data.get("apiVersion")).rpartition("/")[0]
    if not (
        fnmatchcase(group, str(rule.get("group") or ""))
        and fnmatchcase(holder.kind, str(rule.get("kind")))
        and rule.get("name") in (None, "", holder.name)
        and rule.get("namespace") in (None, "", holder.namespace)
    ):
        return False
    pointer = "".join(f"/{str(step).replace('/', '~1')}" for step in path)
    name = dig(holder.data, *path[:-1], "name")
    return any(
        f"{pointer}/".startswith(f"{each}/") for each in sequence(rule, "jsonPointers")
    ) or any(_jq_covers(str(each), path, name) for each in sequence(rule, "jqPathExpressions"))


def _jq_covers(expression: str, path: KeyPath, name: object) -> bool:
    """Reads jq's plain paths, and a `select` that picks the container by its name."""
    if not all(f'"{name}"' in each and "!=" not in each for each in _SELECT.findall(expression)):
        return False
    words = re.findall(rf"{_QUOTED}|(\w+|\[\])", _SELECT.sub("", expression))
    steps = [quoted or bare for quoted, bare in words]
    pairs = zip(steps, path, strict=False)
    return 0 < len(steps) <= len(path) and all(step in ("[]", str(own)) for step, own in pairs)


def check_shared(rollouts: Iterable[DesiredRollout]) -> Iterator[Finding]:
    """Reports a Rollout that two deployers send to one cluster, where the later sync wins."""
    owners: dict[tuple[str, str], dict[Deployer, None]] = defaultdict(dict)
    for each in rollouts:
        if (deployer := each.source.deployer) and each.manifest.namespace:
            # Each Argo CD calls its own cluster the same, so only a common root shows it is one.
            cluster = deployer.home if deployer.cluster in ("", IN_CLUSTER) else deployer.cluster
            owners[each.title, cluster][deployer] = None
    for (title, _), (first, *others) in owners.items():
        for other in others:
            message = (
                f"{first.kind} {first.title} and {other.kind} {other.title} both deploy Rollout "
                f"{title} to one cluster. It has the version and the pin of whichever synced last."
            )
            yield Finding(Code.SHARED_ROLLOUT, other.place, message)


def check_chart_version(edited: Edited, desired: DesiredRollout) -> Iterator[Finding]:
    """Reports an edit of a chart that Flux packages again only for a new version."""
    source = desired.source
    changed = [path for path in edited.edits if source.waits_for_a_version(edited, path)]
    if changed and source.packaged_as(edited) == source.packaged_as(edited.below):
        message = (
            f"{source.label(edited)} has the reconcileStrategy ChartVersion, so Flux does not "
            "apply the change to this file until the chart has a new version."
        )
        advice = "Raise `version` in Chart.yaml in the same commit."
        yield Finding(Code.NOT_APPLIED, edited.place(changed[0]), message, advice=advice)
