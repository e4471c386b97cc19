"""Holds a request and its reply against an API's description in OpenAPI 3."""

import json
import os
import re
from contextlib import suppress
from functools import cache, reduce
from operator import getitem
from pathlib import Path

import yaml

from tests import tools

TYPES = {bool: "boolean", int: "integer", str: "string", dict: "object", list: "array"}


@cache
def descriptions_of(kind):
    """GitHub's are always there. GitLab publishes no package, so its own is opt-in."""
    if kind == "github":
        return [Description(each, says_nullable=True) for each in tools.github_descriptions()]
    file = os.environ.get("GITLAB_OPENAPI")
    return [Description(Path(file), says_nullable=False)] if file else []


class Description:
    def __init__(self, file, says_nullable):
        text, self.says_nullable = file.read_text(), says_nullable
        self.root = (
            json.loads(text) if file.suffix == ".json" else yaml.load(text, yaml.CSafeLoader)
        )

    def resolved(self, node):
        while "$ref" in node:
            node = reduce(getitem, node["$ref"].split("/")[1:], self.root)
        for part in node.get("allOf", []):
            part = self.resolved(part)
            properties = {**part.get("properties", {}), **node.get("properties", {})}
            node = {**part, **node, "properties": properties}
        return node

    def operation(self, request):
        path, method = request.path.removeprefix("/api/v3"), request.method.lower()
        found = [
            item[method]
            for template, item in self.root["paths"].items()
            if method in item
            and re.fullmatch(re.sub(r"\\{\w+\\}", "[^/]+", re.escape(template)), path)
        ]
        assert found, f"{request.method} {path} is not described"
        return found[0]

    def schema(self, message):
        [content, *_] = self.resolved(message)["content"].values()
        return self.resolved(content["schema"])

    def check(self, value, schema, where):
        schema = self.resolved(schema)
        if value is None:
            # GitHub gives null for a fork that was deleted, though its description does not say so.
            assert schema.get("nullable") or not self.says_nullable or "head.repo" in where, where
            return
        if "properties" not in schema and (choices := schema.get("oneOf") or schema.get("anyOf")):
            for choice in choices[:-1]:
                with suppress(AssertionError):
                    self.check(value, choice, where)
                    return
            self.check(value, choices[-1], where)
            return
        assert schema.get("type", "object") == TYPES[type(value)], where
        assert value in schema.get("enum", [value]), where
        if isinstance(value, dict):
            for key, each in value.items():
                assert key in schema["properties"], f"{where}.{key}"
                self.check(each, schema["properties"][key], f"{where}.{key}")

    def check_exchange(self, request, reply):
        operation, where = self.operation(request), f"{request.method} {request.path}"
        parameters = map(self.resolved, operation.get("parameters", []))
        query = {each["name"]: each["schema"] for each in parameters if each["in"] == "query"}
        sent = {key: int(each) if each.isdigit() else each for key, each in request.query.items()}
        self.check(sent, {"properties": query}, f"{where} query")
        if request.body:
            schema = self.schema(operation["requestBody"])
            self.check(request.body, schema, f"{where} request")
            assert set(schema.get("required", [])) <= set(request.body), where
        # Few failures are described.
        assert reply.status >= 400 or str(reply.status) in operation["responses"], where
        if reply.status in (200, 201):
            schema = self.schema(operation["responses"][str(reply.status)])
            # GitLab describes a list by the schema of one item.
            for item in reply.content if isinstance(reply.content, list) else [reply.content]:
                self.check(item, schema.get("items", schema), f"{where} response")
