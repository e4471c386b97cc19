"""Opt-in: which edits to a template start a release. The stand-in has no say in that."""

from steppin.kube.resources import REPLICA_SETS
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.standin.writes import merge
from steppin.sandbox.waiting import eventually
from tests.support.files import outside
from tests.support.manifests import manifest
from tests.support.pace import together
from tests.support.versions import EDITS


async def test_the_table_of_edits_is_the_real_argos(sandbox, namespace):
    outside("ROLLOUTS_CONTROLLER")
    client = sandbox.client

    async def releases(name, before, after):
        labels = {"app": name}
        spec = {"replicas": 0, "selector": {"matchLabels": labels}, "strategy": {"canary": {}}}

        async def settled():
            await eventually(
                lambda: client.find(ROLLOUTS, namespace, name),
                lambda found: (
                    found.get("status", {}).get("phase") == "Healthy"
                    and found["status"]["observedGeneration"]
                    == str(found["metadata"]["generation"])
                ),
                what=name,
            )

        first, second = (merge(each, {"metadata": {"labels": labels}}) for each in (before, after))
        rollout = manifest("argoproj.io/v1alpha1", "Rollout", name, spec | {"template": first})
        await client.create(ROLLOUTS, namespace, rollout)
        await settled()
        await client.patch(ROLLOUTS, namespace, name, {"spec": {"template": second}})
        await settled()
        return len(await client.list(REPLICA_SETS, namespace, label_selector=f"app={name}")) > 1

    edits = enumerate(EDITS.values())
    found = await together(*(releases(f"edit-{n}", old, new) for n, (old, new, _) in edits))
    assert dict(zip(EDITS, found, strict=True)) == {name: e[2] for name, e in EDITS.items()}
