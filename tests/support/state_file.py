"""What `steppin status -A -o json` writes. tests/cluster/targets reads a real one."""

import json
from datetime import UTC, datetime, timedelta

from steppin.core.argo.template import Template, identity, settings_in
from tests.support.files import parse


def ago(**length):
    return f"{datetime.now(UTC) - timedelta(**length):%Y-%m-%dT%H:%M:%SZ}"


def item(text, **fields):
    """A Rollout's manifest, held for an hour at the `pause: {}` after 20%."""
    (rollout,) = parse(text)
    metadata, template = rollout["metadata"], Template.of(rollout["spec"]["template"])
    pin = {k.removeprefix("steppin.dev/"): v for k, v in metadata.get("annotations", {}).items()}
    found = {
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
    stable = "a" if found["stableImages"] == list(found["images"]) else "s"
    old = json.loads(json.dumps(rollout["spec"]["template"]))
    old["spec"]["containers"][0]["image"] = found["stableImages"][0]
    versions = {
        stable: version(stable, old),
        "a": version("a", rollout["spec"]["template"], found["templateId"], found["images"]),
    }
    return {"podTemplateHash": "a", "stable": stable, "versions": [*versions.values()]} | found


def version(pod_hash, template, template_id=None, images=None):
    """With an id of its own, it has none of the template's settings."""
    own = Template.of(template)
    is_own = template_id in (None, own.id)
    return {
        "podTemplateHash": pod_hash,
        "images": images or own.images,
        "templateId": template_id or own.id,
        "revision": 2 if pod_hash == "a" else 1,
        "created": ago(hours=1 if pod_hash == "a" else 2),
        "settings": " ".join(settings_in(identity(template))) if is_own else "other",
    }


def state(*items, **fields):
    heading = {"readAt": ago(seconds=0), "context": "prod", "defaultNamespace": "shop"}
    return heading | {"items": items, "unreadable": []} | fields
