"""What `steppin status -A -o json` writes. tests/cluster/targets reads a real one."""

from datetime import UTC, datetime, timedelta

from steppin.core.argo.template import Template
from tests.support.files import parse


def ago(**length):
    return f"{datetime.now(UTC) - timedelta(**length):%Y-%m-%dT%H:%M:%SZ}"


def item(text, **fields):
    """A Rollout's manifest, held for an hour at the `pause: {}` after 20%."""
    (rollout,) = parse(text)
    metadata, template = rollout["metadata"], Template.of(rollout["spec"]["template"])
    pin = {k.removeprefix("steppin.dev/"): v for k, v in metadata.get("annotations", {}).items()}
    return {
        "name": metadata["name"],
        "namespace": metadata.get("namespace", "shop"),
        "state": "Ready",
        "reason": "Held",
        "message": "Held at step 0.",
        "pin": pin.get("pauseAtStep"),
        "approved": pin.get("approved"),
        "retry": pin.get("retry"),
        "inFlight": True,
        "currentStep": 1,
        "traffic": "20%",
        "images": template.images,
        "templateId": template.id,
        "stableImages": ["web:1"],
        "heldSince": ago(hours=1),
        "replicas": 5,
        "pods": {"available": 1, "wanted": 1},
        "analyses": [],
    } | fields


def state(*items, **fields):
    heading = {"readAt": ago(seconds=0), "context": "prod", "defaultNamespace": "shop"}
    return heading | {"items": items, "unreadable": []} | fields
