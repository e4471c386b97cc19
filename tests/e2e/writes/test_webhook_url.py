"""`steppin run --webhook-url` in a cluster that has had an install."""

import base64

from steppin.core.admission.webhooks import CONFIGURATION_NAME
from steppin.kube.resources import MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS
from tests.support.pace import killed


async def test_a_lone_process_replaces_the_webhooks_of_an_install(sandbox, steppin):
    client, kinds = sandbox.client, (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)
    address = {
        "service": {"namespace": "steppin", "name": "steppin"},
        "caBundle": base64.b64encode(b"another").decode(),
    }
    async with killed(steppin):
        own = [await client.get(kind, None, CONFIGURATION_NAME) for kind in kinds]
        for kind, configuration in zip(kinds, own, strict=True):
            hooks = [each | {"clientConfig": address} for each in configuration["webhooks"]]
            hooks.append(hooks[-1] | {"name": "other.steppin.dev"})
            annotations = {"cert-manager.io/inject-ca-from": "steppin/steppin-webhook"}
            metadata = {"name": CONFIGURATION_NAME, "annotations": annotations}
            await client.delete(kind, None, CONFIGURATION_NAME)
            await client.apply(kind, None, {"metadata": metadata, "webhooks": hooks})

    def addresses(configuration):
        return [
            (each["name"], each["clientConfig"].get("url"), each["clientConfig"].get("service"))
            for each in configuration["webhooks"]
        ]

    for kind, before in zip(kinds, own, strict=True):
        now = await client.get(kind, None, CONFIGURATION_NAME)
        assert addresses(now) == addresses(before)
        assert now["metadata"]["annotations"] == before["metadata"]["annotations"]
