"""Layouts in which Argo CD's sync never ends, or loses the pin.

A held Rollout is Suspended, and a sync waits for it unless it is the last thing to be applied.
While a sync waits, Argo CD applies no later commit: not the next pin, and not a revert.
The controller ends such a sync where it can, so only the other cases are reported.
"""

from collections.abc import Iterator
from dataclasses import replace

from steppin.core.argo.application import ONLY_OUT_OF_SYNC, is_automated, is_in_cluster
from steppin.repo.findings import Code, Finding
from steppin.repo.sources.manifests import SYNC_OPTIONS, SYNC_WAVE, Manifest
from steppin.repo.sources.source import Deployer
from steppin.repo.targets.desired import ANNOTATIONS, DesiredRollout
from steppin.repo.yaml.documents import mapping, sequence

_HOOK = "argocd.argoproj.io/hook"
_HELM_HOOK = "helm.sh/hook"
# With the health check in manifests/argocd, a sync does not wait for such a Rollout's hold.
_HELD_HEALTH = "argocd.steppin.dev/held"
_HELM_PHASES = {"post-install": "PostSync", "post-upgrade": "PostSync"}
_STUCK = "so the sync stays open during a hold, and no promotion or revert is applied"


def check_sync(desired: DesiredRollout) -> Iterator[Finding]:
    rollout, deployer = desired.manifest, desired.source.deployer
    title = f"Rollout {desired.title}"
    if deployer is None or deployer.kind == "Application":
        elsewhere = deployer is not None and _deploys_elsewhere(deployer)
        yield from (replace(each, escalated=elsewhere) for each in _blockers(desired))

    if desired.pin.companion and "Replace=true" in rollout.sync_options:
        message = (
            f"{title} syncs with Replace=true, which erases the controller's copy of its "
            "RolloutPin. A sync while steppin is down would ship the release unpinned."
        )
        yield Finding(Code.COMPANION_REPLACE, rollout.place(*ANNOTATIONS, SYNC_OPTIONS), message)


def _blockers(desired: DesiredRollout) -> Iterator[Finding]:
    rollout, companion, workload = desired.manifest, desired.companion, desired.workload
    title = f"Rollout {desired.title}"
    if companion and companion.wave != rollout.wave and companion.source == rollout.source:
        effect = (
            "the held Rollout keeps the sync from applying a new pin"
            if companion.wave > rollout.wave
            else "with a health check for RolloutPins, the sync waits for a Rollout that it has "
            "not applied yet"
        )
        waves = f"is in sync wave {rollout.wave} and its RolloutPin in wave {companion.wave}"
        place = companion.place(*ANNOTATIONS, SYNC_WAVE)
        yield Finding(Code.BLOCKS_SYNC, place, f"{title} {waves}: {effect}.")
    if rollout.annotations.get(_HELD_HEALTH) == "Healthy":
        return
    if workload and workload.wave > rollout.wave and workload.source == rollout.source:
        message = (
            f"{title} is in sync wave {rollout.wave} and its {workload.kind} in wave "
            f"{workload.wave}: the held Rollout keeps every sync from applying a revert."
        )
        yield Finding(Code.BLOCKS_SYNC, workload.place(*ANNOTATIONS, SYNC_WAVE), message)

    others = (each for each in desired.neighbours if each is not companion and each is not workload)
    blockers = [(each, *why) for each in others if (why := _waits_for(rollout, each))]
    if blockers and (obstacle := _obstacle(desired.source.deployer)):
        first, key, cause = blockers[0]
        more = f" (and {len(blockers) - 1} more)" if blockers[1:] else ""
        message = f"{title}: {first.kind} {first.name}{more} {cause}, {_STUCK}. {obstacle}"
        yield Finding(Code.BLOCKS_SYNC, first.place(*ANNOTATIONS, key), message)


def _obstacle(application: Deployer | None) -> str | None:
    """Why the controller may not end the sync."""
    if application is None:
        return (
            "steppin ends such a sync if its Application has auto-sync and is in the Rollout's "
            "cluster, but found no Application here to tell by."
        )
    policy, title = mapping(application.spec, "syncPolicy"), f"Application {application.name}"
    if _deploys_elsewhere(application):
        return f"steppin cannot end it: {title} deploys to another cluster than its own."
    if not is_automated(policy):
        return f"steppin will not end it: {title} has no auto-sync to start another."
    if ONLY_OUT_OF_SYNC in sequence(policy, "syncOptions"):
        return (
            f"{title} has {ONLY_OUT_OF_SYNC}, so steppin ends it only for a commit that changes "
            "the Rollout or its workload."
        )
    return None


def _deploys_elsewhere(application: Deployer) -> bool:
    return not is_in_cluster(mapping(application.spec, "destination"))


def _waits_for(rollout: Manifest, other: Manifest) -> tuple[str, str] | None:
    """The annotation that makes the sync wait for the Rollout, and how."""
    hook = _HOOK if _HOOK in other.annotations else _HELM_HOOK
    phases = {_HELM_PHASES.get(each, each) for each in other.listed(hook)}
    if "PostSync" in phases:
        return hook, "is a PostSync hook"
    if "Sync" in phases and other.wave >= rollout.wave:
        return hook, "is a Sync hook in its wave or a later one"
    if not phases and other.wave > rollout.wave:
        return SYNC_WAVE, f"is in the later sync wave {other.wave}"
    if "PruneLast=true" in other.sync_options:
        return SYNC_OPTIONS, "has PruneLast=true and is pruned after it"
    return None
