"""Which of Argo CD's syncs are ended, reported as blocked, or left alone."""

import pytest

from steppin.core import keys
from steppin.core.argo.application import WaitingSync
from steppin.core.argo.rollout import Rollout
from steppin.core.decide.sync import decide_sync, is_held
from steppin.core.pin.rolloutpin import PinSpec
from tests.support.applications import ELSEWHERE, NEW, OLD, SOURCE, entry, waiting

ENDED, LEFT = "Ended the sync", None
PINNED = {keys.PAUSE_AT_STEP: "10%"}
TRACKING_ID, INSTANCE = "argocd.argoproj.io/tracking-id", "app.kubernetes.io/instance"


def rollout(annotations=PINNED, **status):
    return Rollout.model_validate(
        {
            "metadata": {"name": "web", "namespace": "shop", "annotations": annotations},
            "spec": {"workloadRef": {"kind": "Deployment", "name": "web"}},
            "status": {"stableRS": "blue", "currentPodHash": "green", **status},
        }
    )


def merged(base, patch):
    if not (isinstance(base, dict) and isinstance(patch, dict)):
        return patch
    return base | {key: merged(base.get(key), value) for key, value in patch.items()}


def sync_of(*patches):
    application = waiting()
    for patch in ({"metadata": {"namespace": "argocd", "resourceVersion": "7"}}, *patches):
        application = merged(application, patch)
    return WaitingSync.of(application)


def policy(**fields):
    return {"spec": {"syncPolicy": fields}}


def target(**fields):
    return {"status": {"sync": fields}}


def operation(**fields):
    return {"status": {"operationState": fields}}


def tasks(*entries):
    return operation(syncResult={"resources": [*entries]})


def resources(*entries):
    return {"status": {"resources": [*entries]}}


def several(*revisions):
    synced = operation(syncResult={"revision": "", "revisions": ["1.0.0", OLD]})
    return [synced, target(revision="", revisions=[*revisions])]


AWAITED, IN_SYNC = entry(hookPhase="Running"), entry(status="Synced")
EXTRA = entry(kind="ConfigMap", status="OutOfSync", requiresPruning=True)
CONFINED = policy(syncOptions=["ApplyOutOfSyncOnly=true"])
EDITED = {"source": SOURCE | {"helm": {"values": "pin: 50%"}}}
BLANKS = {"source": SOURCE | {"directory": {"recurse": False}}}
CASES = {
    "a newer commit": ([], ENDED),
    "the same commit": ([target(revision=OLD)], LEFT),
    "a commit that changes nothing here": ([target(status="Synced")], LEFT),
    "a commit that does not render": ([target(status="Unknown")], LEFT),
    "a target older than the sync": ([operation(startedAt="2030-01-01T00:03:00Z")], LEFT),
    "one of several sources has moved": (several("1.0.0", NEW), ENDED),
    "none of several has": (several("1.0.0", OLD), LEFT),
    "edited values": ([{"spec": EDITED}, target(revision=OLD, comparedTo=EDITED)], ENDED),
    "an edit not yet compared": ([{"spec": EDITED}, target(revision=OLD)], LEFT),
    "an edit undone": ([{"spec": BLANKS}, target(revision=OLD, comparedTo=EDITED)], LEFT),
    "already terminating": ([operation(phase="Terminating")], LEFT),
    "being deleted": ([{"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}], LEFT),
    "only just begun": ([operation(syncResult=None)], LEFT),
    "waiting for something else": ([tasks(entry(hookPhase="Succeeded"))], LEFT),
    "another project's Rollout": ([tasks(AWAITED | {"group": "rollouts.kruise.io"})], LEFT),
    "about to retry an aborted release": (
        [tasks(entry(hookPhase="Failed")), operation(finishedAt="2030-01-01T00:01:00Z")],
        ENDED,
    ),
    "running its SyncFail hooks": ([tasks(entry(hookPhase="Failed"))], LEFT),
    "a hook beside the Rollout": (
        [tasks(AWAITED, entry(kind="Job", hookType="Sync", hookPhase="Running"))],
        "delete a hook",
    ),
    "a hook that is done": (
        [tasks(AWAITED, entry(kind="Job", hookType="PreSync", hookPhase="Succeeded"))],
        ENDED,
    ),
    "manual sync": ([policy(automated=None)], "auto-sync"),
    "auto-sync turned off": ([policy(automated={"enabled": False})], "auto-sync"),
    "a prune that is not allowed": ([resources(IN_SYNC, EXTRA)], "auto-sync"),
    "a prune that is": ([resources(IN_SYNC, EXTRA), policy(automated={"prune": True})], ENDED),
    "a prune of everything": ([resources(EXTRA), policy(automated={"prune": True})], "auto-sync"),
    "which is allowed": (
        [resources(EXTRA), policy(automated={"prune": True, "allowEmpty": True})],
        ENDED,
    ),
    "only the Rollout would be applied": ([CONFINED], ENDED),
    "only its workload": (
        [CONFINED, resources(IN_SYNC, entry(kind="Deployment", status="OutOfSync"))],
        ENDED,
    ),
    "only its companion": (
        [CONFINED, resources(IN_SYNC, entry(kind="RolloutPin", status="OutOfSync"))],
        "would skip the Rollout",
    ),
}


@pytest.mark.parametrize(("patches", "words"), CASES.values(), ids=CASES)
def test_a_sync_is_ended_only_if_another_follows_and_waits_in_its_turn(patches, words):
    sync = sync_of(*patches)
    verdict = sync and decide_sync(sync, [rollout()])
    if words is LEFT:
        assert verdict is None
    else:
        assert (verdict.terminate, words in verdict.message) == (words is ENDED, True)


def test_the_message_names_both_revisions_and_no_sync_ends_without_a_hold():
    assert decide_sync(sync_of(*several("1.0.0", NEW)), [rollout()]).message == (
        "Ended the sync of Application argocd/web to 1.0.0, aaaaaaa, which waited for this "
        "release, so that Argo CD can apply 1.0.0, bbbbbbb."
    )
    assert decide_sync(sync_of(), []) is None


@pytest.mark.parametrize(
    ("subject", "companion", "held"),
    [
        (rollout(), None, True),
        (rollout(abort=True, abortedAt=keys.NEVER, phase="Paused"), None, True),
        (rollout({}), PinSpec(pause_at="preview"), True),
        (rollout({}), PinSpec(), False),
        (rollout(PINNED | {keys.SUSPEND: "true"}), None, False),
        (rollout(stableRS="green"), None, False),
        (rollout(stableRS=""), None, False),
    ],
)
def test_held_is_pinned_and_in_flight(subject, companion, held):
    assert is_held(subject, companion) is held


@pytest.mark.parametrize(
    ("metadata", "own"),
    [
        ({}, False),
        ({"annotations": {TRACKING_ID: "web:argoproj.io/Rollout:shop/web"}}, True),
        ({"annotations": {TRACKING_ID: "argocd_web:argoproj.io/Rollout:shop/web"}}, True),
        ({"annotations": {TRACKING_ID: "team_web:argoproj.io/Rollout:shop/web"}}, False),
        ({"annotations": {TRACKING_ID: "staging:x"}, "labels": {INSTANCE: "web"}}, False),
        ({"labels": {INSTANCE: "web"}}, True),
        ({"labels": {INSTANCE: "web", "argocd.argoproj.io/instance": "staging"}}, False),
    ],
)
def test_under_another_address_only_argo_cds_tracking_shows_whose_rollout_it_is(metadata, own):
    assert sync_of({"spec": {"destination": ELSEWHERE}}).deploys(metadata) is own
    assert sync_of().deploys(metadata)
