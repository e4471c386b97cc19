"""Opt-in: what steppin says a repository deploys is what a real Argo CD deploys from it."""

import asyncio

from steppin.cluster.resources import APPLICATIONS, ROLLOUTS
from steppin.core.argo.template import identity
from steppin.repo.config.settings import find_config
from steppin.repo.git.repository import Repository
from steppin.repo.git.snapshot import Checkout
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.survey import survey
from steppin.sandbox.waiting import eventually
from tests.integrations.support import argocd
from tests.support.deployers import DEPLOYED, commit_shapes
from tests.support.files import documents


def essentials(rollout):
    notes = rollout["metadata"].get("annotations") or {}
    ours = {key: each for key, each in notes.items() if key in ("team", "steppin.dev/pauseAtStep")}
    spec = rollout["spec"]
    return ours, spec["replicas"], spec["selector"], identity(spec["template"])


def as_read(root):
    with Repository.around(root) as repository:
        tree = Checkout(repository)
        found = survey(Finder(tree, find_config(tree, "")), [])
        assert found.findings == []
        return {e.title: essentials(e.manifest.data) for e in found.targets if e.source.deployer}


async def test_each_shape_renders_as_argo_cd_renders_it(sandbox, repo):
    url = f"file://{repo.root}"
    repo.git("remote", "add", "origin", url)
    commit_shapes(repo, url)
    ours = await asyncio.to_thread(as_read, repo.root)

    async def deployed():
        found = await sandbox.client.list(ROLLOUTS)
        return {"{namespace}/{name}".format(**each["metadata"]): essentials(each) for each in found}

    for namespace in {title.partition("/")[0] for title in DEPLOYED}:
        await sandbox.create_namespace(namespace)
    async with argocd.running(sandbox, application_sets=True):
        await sandbox.apply(*documents(repo.root / "root.yaml"), namespace=argocd.NAMESPACE)
        theirs = await eventually(
            deployed,
            lambda found: found.keys() >= DEPLOYED.keys(),
            what="every Rollout",
            timeout=120,
        )
        made = await sandbox.client.list(APPLICATIONS, argocd.NAMESPACE)

    assert ours == {title: theirs[title] for title in DEPLOYED}
    names = {each["metadata"]["name"] for each in made} - {"root", "children"}
    assert names == {title.partition("/")[0] for title in DEPLOYED}
