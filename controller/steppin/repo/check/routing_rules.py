"""Manifests under which the traffic is not where the pin says: the controller's `Misrouted`.

Git cannot see all that a cluster does, so each fails a change unless it is ignored by name.
"""

from collections.abc import Iterator
from difflib import get_close_matches

from steppin.core.model import quoted
from steppin.core.routers import kinds
from steppin.core.routers.table import GATEWAY_PLUGIN, ROUTERS, Selector
from steppin.repo.findings import Code, Finding
from steppin.repo.sources.manifests import Manifest
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.yaml.documents import KeyPath, dig, mapping, sequence

_ROUTING = ("spec", "strategy", "canary", "trafficRouting")
_BUILT_IN = tuple(key for key in ROUTERS if key != GATEWAY_PLUGIN)
_CRD_KEYS = (*_BUILT_IN, "plugins", "managedRoutes", "maxTrafficWeight")
_VERSION_LABELS = ("version", "chart", "canonical-revision")
"""Under any prefix, as in app.kubernetes.io/version and helm.sh/chart."""


def check_routing(desired: DesiredRollout) -> Iterator[Finding]:
    """For a Rollout that has a pin, or is getting one."""
    if not desired.rollout.suspended:
        yield from _unknown_routers(desired)
        yield from _workload_replicas(desired)
        yield from _selected_by(desired, _version_labels(desired))


def check_relabelling(before: DesiredRollout, after: DesiredRollout) -> Iterator[Finding]:
    """Two versions show what the name of a label may not."""
    old, new = _labels(before), _labels(after)
    altered = {key for key in old | new if old.get(key) != new.get(key)}
    if after.binds:
        yield from _selected_by(after, altered - _version_labels(after))


def _labels(desired: DesiredRollout) -> dict[str, object]:
    """Not those that Argo moves from one version's pods to the next."""
    roles = desired.rollout.role_keys
    own = (each for each in desired.pod_template.metadata if each[0] not in roles)
    return {key: value for (section, key), value in own if section == "labels"}


def _version_labels(desired: DesiredRollout) -> set[str]:
    names = (image.partition("@")[0].rpartition("/")[2] for image in desired.images)
    # A tag such as `stable` or `prod` stays the same from one release to the next.
    tags = {tag for name in names if any(map(str.isdigit, tag := name.partition(":")[2]))}
    return {
        key
        for key, value in _labels(desired).items()
        if str(key).rpartition("/")[2] in _VERSION_LABELS or str(value) in tags
    }


def _selected_by(desired: DesiredRollout, labels: set[str]) -> Iterator[Finding]:
    for selector, manifest, path in _selectors(desired) if labels else ():
        for key in (key for key in mapping(manifest.data, *path) if key in labels):
            message = (
                f"Rollout {desired.title}: {selector} selects by {key}, which differs between "
                "versions. During a release, one version's traffic has no pods."
            )
            place = manifest.place(*path, key)
            yield Finding(Code.VERSION_IN_SELECTOR, place, message, escalated=True)


def _selectors(desired: DesiredRollout) -> Iterator[tuple[Selector, Manifest, KeyPath]]:
    for part in desired.selectors:
        kind, namespace, name = part.address
        for each in desired.neighbours:
            elsewhere = namespace and each.namespace and each.namespace != namespace
            if (each.kind, each.name) != (kind.name, name) or elsewhere:
                continue
            if kind is kinds.VIRTUAL_NODE:
                yield part, each, ("spec", "podSelector", "matchLabels")
            elif kind is kinds.SERVICE:
                yield part, each, ("spec", "selector")
            for index, subset in enumerate(sequence(each.data, "spec", "subsets")):
                if dig(subset, "name") == part.subset:
                    yield part, each, ("spec", "subsets", index, "labels")


def _workload_replicas(desired: DesiredRollout) -> Iterator[Finding]:
    """A router, like blue/green, selects by a hash that the workload's own pods do not have."""
    workload, canary = desired.workload, desired.rollout.canary
    if workload is None or workload.kind == "PodTemplate" or canary is None or canary.has_router:
        return
    replicas = dig(workload.data, "spec", "replicas")
    mode = dig(desired.manifest.data, "spec", "workloadRef", "scaleDown")
    migrates = workload.kind == "Deployment" and mode in ("onsuccess", "progressively")
    if replicas in (0, "0") or (migrates and not _sync_sets_replicas(workload)):
        return
    count = "no replicas field, which means 1" if replicas is None else f"replicas: {replicas}"
    again = " Argo scales it down only in the first revision, and a sync undoes that." * migrates
    message = (
        f"Rollout {desired.title}: {workload.kind} {workload.name} has {count}. Its own pods "
        f"take each new version at once, and no pin holds them.{again}"
    )
    yield Finding(
        Code.WORKLOAD_REPLICAS, workload.place("spec", "replicas"), message, escalated=True
    )


def _sync_sets_replicas(workload: Manifest) -> bool:
    application = workload.source.deployer.spec if workload.source.deployer else {}
    options = [*sequence(application, "syncPolicy", "syncOptions"), *workload.sync_options]
    # Without that option, ignoreDifferences only hides the difference, and a sync still writes it.
    if "RespectIgnoreDifferences=true" in options and any(
        _ignores_replicas(rule, workload) for rule in sequence(application, "ignoreDifferences")
    ):
        return False
    return dig(workload.data, "spec", "replicas") is not None or "Replace=true" in options


def _ignores_replicas(rule: object, workload: Manifest) -> bool:
    fields = [*sequence(rule, "jsonPointers"), *sequence(rule, "jqPathExpressions")]
    managers = sequence(rule, "managedFieldsManagers")
    return (
        dig(rule, "group") in ("apps", "*")
        and dig(rule, "kind") in (workload.kind, "*")
        and dig(rule, "name") in (workload.name, "", None)
        and dig(rule, "namespace") in (workload.namespace, "", None)
        and (
            "/spec/replicas" in fields
            or ".spec.replicas" in fields
            or "rollouts-controller" in managers
        )
    )


def _unknown_routers(desired: DesiredRollout) -> Iterator[Finding]:
    manifest, canary, title = desired.manifest, desired.rollout.canary, f"Rollout {desired.title}"
    if canary is None:
        return
    for key in (key for key in mapping(manifest.data, *_ROUTING) if key not in _CRD_KEYS):
        message = f"{title}: Argo's CRD drops {quoted(key)} from trafficRouting. {_meant(key)}"
        yield Finding(Code.UNKNOWN_ROUTER, manifest.place(*_ROUTING, key), message, escalated=True)
    if canary.lacks_its_router and any(step.weight for step in canary.steps):
        message = f"{title}: trafficRouting names no router, so nothing splits its two Services."
        yield Finding(Code.UNKNOWN_ROUTER, manifest.place(*_ROUTING), message, escalated=True)


def _meant(key: str) -> str:
    if "/" in key or "gateway" in key.lower():
        return f"Write it under `plugins`, as {key if '/' in key else GATEWAY_PLUGIN}."
    known = {each.lower(): each for each in _CRD_KEYS}
    if near := get_close_matches(key.lower(), known, n=1, cutoff=0.7):
        return f"Write {known[near[0]]}."
    return f"Its routers are {', '.join(_BUILT_IN)}. Any other belongs under `plugins`."
