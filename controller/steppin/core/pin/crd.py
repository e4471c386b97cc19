"""The RolloutPin CustomResourceDefinition, generated from the models."""

from typing import Any

from steppin.core import keys
from steppin.core.argo.template_id import ID_PATTERN
from steppin.core.model import Json
from steppin.core.pin.rolloutpin import KIND, PLURAL, VERSION, PinSpec, RolloutPinStatus
from steppin.core.pin.syntax import NAME_PATTERN

_STEP = r"[0-9]{1,9}|[0-9]{1,9}(\.[0-9]{1,9})? *%"
_PIN: Json = {"minimum": 0, "maxLength": 80, "pattern": f"^ *({_STEP}|{NAME_PATTERN}) *$"}
_IMAGES: Json = {"minItems": 1, "maxItems": 32}
_IMAGE: Json = {"maxLength": 512, "pattern": r"^ *[^\s,]+ *$"}
_LIMITS: dict[str, Json] = {
    "pauseAtStep": _PIN,
    "pauseAt": {"maxLength": 20},
    "stepNames": {"maxProperties": 64},
    "forImages": _IMAGES,
    "retry": {"maxLength": 253},
}
_STEP_TEXT = "string(self.pauseAtStep).trim()"
_RULES = {
    "set pauseAtStep (canary) or pauseAt (blue/green), not both": (
        "!(has(self.pauseAtStep) && has(self.pauseAt))"
    ),
    "pauseAt must be preview, promote, scaleDown, end or now": (
        "!has(self.pauseAt) || "
        "self.pauseAt.trim().lowerAscii() in ['preview', 'promote', 'scaledown', 'end', 'now']"
    ),
    "now skips every pause and analysis, so it needs forImages": (
        "has(self.forImages) || "
        f"!(has(self.pauseAtStep) && {_STEP_TEXT}.lowerAscii() == 'now' || "
        "has(self.pauseAt) && self.pauseAt.trim().lowerAscii() == 'now')"
    ),
    "pauseAtStep must be an index, a weight such as 40%, end, now, or a name in stepNames": (
        f"!has(self.pauseAtStep) || {_STEP_TEXT}.matches('^(?i)([0-9].*|end|now)$') || "
        f"has(self.stepNames) && {_STEP_TEXT} in self.stepNames"
    ),
    "a name in stepNames starts with a letter, and is not end or now": (
        "!has(self.stepNames) || self.stepNames.all(name, "
        f"name.matches('^{NAME_PATTERN}$') && !name.matches('^(?i)(end|now)$'))"
    ),
    "approved needs pauseAtStep or pauseAt beside it, to say where every other version stops": (
        "!has(self.approved) || has(self.pauseAtStep) || has(self.pauseAt)"
    ),
    "approved names its own images: remove forImages": (
        "!(has(self.approved) && has(self.forImages))"
    ),
}


def rollout_pin_crd() -> Json:
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{PLURAL}.{keys.GROUP}"},
        "spec": {
            "group": keys.GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": KIND,
                "listKind": f"{KIND}List",
                "plural": PLURAL,
                "singular": KIND.lower(),
                "shortNames": ["pin", "pins"],
            },
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": _columns(),
                    "schema": {"openAPIV3Schema": _schema()},
                }
            ],
        },
    }


def _columns() -> list[Json]:
    ready = '.status.conditions[?(@.type=="Ready")]'
    return [
        {"name": "Pin", "type": "string", "jsonPath": ".status.pinInForce"},
        {"name": "Step", "type": "integer", "jsonPath": ".status.currentStep"},
        {"name": "Traffic", "type": "string", "jsonPath": ".status.share"},
        {"name": "Ready", "type": "string", "jsonPath": f"{ready}.status"},
        {"name": "Reason", "type": "string", "jsonPath": f"{ready}.reason"},
        {"name": "Image", "type": "string", "jsonPath": ".status.images[0]"},
        {"name": "Since", "type": "date", "jsonPath": f"{ready}.lastTransitionTime"},
        {"name": "Approval", "type": "string", "jsonPath": ".status.approval", "priority": 1},
        {"name": "Source", "type": "string", "jsonPath": ".status.source", "priority": 1},
        {"name": "Message", "type": "string", "jsonPath": f"{ready}.message", "priority": 1},
    ]


def _schema() -> Json:
    spec, status = (
        _structural(schema, schema.get("$defs", {}))
        for schema in (PinSpec.model_json_schema(), RolloutPinStatus.model_json_schema())
    )
    fields = spec["properties"]
    for name, limits in _LIMITS.items():
        fields[name] |= limits
    fields["forImages"]["items"] |= _IMAGE
    approved = fields["approved"]["properties"]
    approved["pin"] |= _PIN
    approved["images"] |= _IMAGES
    approved["images"]["items"] |= _IMAGE
    approved["template"] |= {"maxLength": 20, "pattern": f"^{ID_PATTERN}$"}
    fields["stepNames"]["additionalProperties"] |= {
        "minimum": 0,
        "maxLength": 80,
        "pattern": f"^ *({_STEP}|[eE][nN][dD]) *$",
    }
    spec["x-kubernetes-validations"] = [
        {"rule": rule, "message": message} for message, rule in _RULES.items()
    ]
    # To kstatus, an object without a status is already up to date.
    status["default"] = {"observedGeneration": -1}
    status["properties"]["observedGeneration"] |= {"default": -1, "format": "int64"}
    return {
        "type": "object",
        "description": "Holds the Argo Rollout of the same name at a step, and reports on it.",
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": spec,
            "status": status,
        },
    }


def _structural(schema: Json, definitions: Json) -> Json:
    """Kubernetes takes no references, no nulls, and no union but integer-or-string."""
    node: dict[str, Any] = {
        k: v for k, v in schema.items() if k not in ("title", "default", "$defs")
    }
    if reference := node.pop("$ref", None):
        return _structural(definitions[reference.rpartition("/")[2]], definitions) | node
    if options := [each for each in node.pop("anyOf", ()) if each.get("type") != "null"]:
        if len(options) == 1:
            return _structural(options[0], definitions) | node
        return {"x-kubernetes-int-or-string": True} | node
    for key in ("items", "additionalProperties"):
        if key in node:
            node[key] = _structural(node[key], definitions)
    if "properties" in node:
        fields = node["properties"].items()
        node["properties"] = {name: _structural(each, definitions) for name, each in fields}
    return node
