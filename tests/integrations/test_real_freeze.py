"""Opt-in: the change freeze of docs/argocd.md, under a real Argo CD."""

import pytest

from steppin.cluster.resources import APPLICATIONS
from steppin.kube.resources import Resource
from tests.integrations.support import argocd
from tests.integrations.support.argocd import NAMESPACE
from tests.integrations.support.synced_app import SyncedApp
from tests.support.files import EXAMPLES, documents, outside
from tests.support.manifests import PAUSE, canary

PROJECTS = Resource("argoproj.io", "v1alpha1", "appprojects", "AppProject")
CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")


@pytest.fixture(scope="session", autouse=True)
def _opted_in():
    outside("ARGOCD_BINARY")


async def test_a_freeze_stops_a_promotion_and_lets_a_rollback_through(sandbox, steppin):
    (project,) = documents(EXAMPLES / "argocd/freeze.yaml")
    always = [each | {"schedule": "* * * * *"} for each in project["spec"]["syncWindows"]]
    async with argocd.running(sandbox), SyncedApp.watched(sandbox, canary(20, PAUSE, 80)) as app:
        await app.deploy("20%")
        await app.commit("green", "20%")
        await app.shows(sync="Synced", health="Suspended", operation="Succeeded")
        await app.client.patch(PROJECTS, NAMESPACE, "default", {"spec": {"syncWindows": always}})

        app.others = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "meanwhile"}}]
        await app.commit("green", "80%")
        await app.shows(sync="OutOfSync")
        await app.revert("blue", "20%")
        await app.shows(sync="OutOfSync")
        assert await app.pods() == {"blue": 4, "green": 1}

        # What `argocd app sync --resource` has Argo CD's API server write.
        rollout = {"group": "argoproj.io", "kind": "Rollout", "name": "web"}
        by_hand = {"initiatedBy": {"username": "on-call"}, "sync": {"resources": [rollout]}}
        patch = {"operation": by_hand, "status": {"operationState": None}}
        await app.client.patch(APPLICATIONS, NAMESPACE, app.namespace, patch)

        await app.serves_only("blue")
        assert await app.client.find(CONFIG_MAPS, app.namespace, "meanwhile") is None
        await app.client.patch(PROJECTS, NAMESPACE, "default", {"spec": {"syncWindows": None}})
