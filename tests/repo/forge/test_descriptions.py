"""Opt-in: each request of the GitHub and GitLab clients, and each field that they read, against
the API's OpenAPI 3 description."""

import json
import re
from datetime import UTC, datetime
from functools import reduce
from operator import getitem

import yaml

from tests.repo.forge.fake import US
from tests.support.files import outside

MARK = "<!-- steppin -->"
TYPES = {int: "integer", str: "string", dict: "object", list: "array"}


class Description:
    def __init__(self, file):
        text = file.read_text()
        self.root = (
            json.loads(text) if file.suffix == ".json" else yaml.load(text, yaml.CSafeLoader)
        )

    def resolved(self, node):
        while "$ref" in node:
            node = reduce(getitem, node["$ref"].split("/")[1:], self.root)
        for part in node.get("allOf", []) or node.get("anyOf", []) or node.get("oneOf", []):
            part = self.resolved(part)
            properties = {**part.get("properties", {}), **node.get("properties", {})}
            node = {**part, **node, "properties": properties}
        return node

    def operation(self, request):
        path, method = request.path.removeprefix("/api/v3"), request.method.lower()
        [found] = [
            item[method]
            for template, item in self.root["paths"].items()
            if method in item
            and re.fullmatch(re.sub(r"\\{\w+\\}", "[^/]+", re.escape(template)), path)
        ]
        return found

    def schema(self, message):
        [content, *_] = self.resolved(message)["content"].values()
        return self.resolved(content["schema"])

    def check(self, value, schema, where):
        schema = self.resolved(schema)
        if value is None:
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
        response = operation["responses"][str(reply.status)]
        if reply.status in (200, 201):
            schema = self.schema(response)
            # GitLab describes a list by the schema of one item.
            for item in reply.content if isinstance(reply.content, list) else [reply.content]:
                self.check(item, schema.get("items", schema), f"{where} response")


def test_each_exchange_is_as_described(fake):
    description = Description(outside(f"{fake.kind.upper()}_OPENAPI"))
    fake.add_pull("merged", state="merged")
    for branch in "abc":
        fake.forge.open(branch, "main", "Promote", "Held")
    fake.forge.update(2, "Promote further", "Held")
    fake.forge.close(2, "Aborted")
    fake.forge.open_pull_requests()
    fake.forge.unmerged_pull_requests(datetime(2021, 1, 1, tzinfo=UTC))
    for _ in range(3):
        fake.add_comment(US, f"{MARK} Old")
    for mark in (MARK, "<!-- another -->"):
        fake.forge.keep_comment(3, mark, f"{mark} Plan", create=True)

    operations = {id(description.operation(each)) for each in fake.requests}
    assert len(operations) == {"github": 8, "gitlab": 9}[fake.kind]
    for exchange in zip(fake.requests, fake.replies, strict=True):
        description.check_exchange(*exchange)
