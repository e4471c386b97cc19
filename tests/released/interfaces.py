"""What the manual promises of steppin. Each is a list of facts, which may only grow."""

import asyncio
import json
import os
import subprocess
import sys
from enum import EnumType

import aiohttp
import click
from prometheus_client.parser import text_string_to_metric_families
from ruamel.yaml import YAML

import steppin
from steppin.cli.main import COMMANDS, command_named
from tests.support.files import ROOT
from tests.support.repo import Repo
from tests.support.yaml_text import rollout


def commands():
    for name in COMMANDS:
        parameters = command_named(name).params
        yield name
        arguments = [each for each in parameters if isinstance(each, click.Argument)]
        yield from (f"{name} argument {n}: {each.name}" for n, each in enumerate(arguments, 1))
        for each in parameters:
            about = each.to_info_dict()
            # A flag that repeats can still be given once.
            forms = (
                [" (a switch)"] if about.get("is_flag") else ["", " (repeats)"][: 1 + each.multiple]
            )
            if isinstance(each, click.Option):
                yield from (
                    f"{name} {flag}{takes}"
                    for flag in each.opts + each.secondary_opts
                    for takes in forms
                )
            for choice in about["type"].get("choices", ()):
                yield f"{name} {each.opts[-1]} {choice}"
            for default in each.default if isinstance(each.default, list) else [each.default]:
                if isinstance(default, str | int | float):
                    yield f"{name} {each.opts[-1]} defaults to {default}"


def python_names():
    for name in steppin.__all__:
        yield name
        if isinstance(words := getattr(steppin, name), EnumType):
            yield from (f"{name}.{each.name} is {each.value}" for each in words)


def crd_fields():
    def fields(schema, path):
        yield f"{path}: {schema.get('type', 'integer or string')}"
        yield from (f"{path} may be {value}" for value in schema.get("enum", ()))
        for name, each in schema.get("properties", {}).items():
            required = " (required)" * (name in schema.get("required", ()))
            yield from fields(each, f"{path}.{name}{required}")
        for key in ("items", "additionalProperties"):
            yield from fields(schema[key], f"{path}[]") if key in schema else ()

    spec = YAML(typ="safe").load(ROOT / "crds/rolloutpins.yaml")["spec"]
    yield from (f"short name {name}" for name in spec["names"]["shortNames"])
    for version in spec["versions"]:
        yield from fields(version["schema"]["openAPIV3Schema"], version["name"])
        yield from (f"column {each['name']}" for each in version["additionalPrinterColumns"])


def chart_values():
    return _keys(YAML(typ="safe").load(ROOT / "manifests/chart/values.yaml"), "")


async def json_keys(app, folder):
    """`app` is held at a pin. The keys are those that the commands really print."""
    repo = Repo(folder)
    repo.git("init", "-q")
    repo.git("config", "user.name", "test")
    repo.git("config", "user.email", "test@example.com")
    repo.commit(rollout("20%"), rollout("20%", "web:2", forImages="web:2"))
    repo.write({"web.yaml": rollout("end", "web:2"), "broken.yaml": "kind: Rollout\n  : ["})
    cluster = ("--kubeconfig", app.sandbox.kubeconfig)
    here = (*cluster, "-n", app.namespace)
    runs = {
        "check": ("check", "."),
        "plan": ("plan",),
        "history": ("history", "web.yaml", *here),
        "status": ("status", *here),
        "status NAME": ("status", "web", *here),
        "doctor": ("doctor", *cluster),
    }
    found = []
    for name, arguments in runs.items():
        done = await asyncio.to_thread(
            subprocess.run,
            [sys.executable, "-m", "steppin", *arguments, "-o", "json"],
            cwd=folder,
            env=os.environ,
            capture_output=True,
        )
        found += _keys(json.loads(done.stdout), f"{name}: ")
    return found


async def metrics(running):
    async with aiohttp.ClientSession() as http, http.get(f"{running.probe_url}/metrics") as answer:
        families = text_string_to_metric_families(await answer.text())
    return [
        f"{family.type} {sample.name}{{{', '.join(sorted(sample.labels))}}}"
        for family in families
        for sample in family.samples
        if sample.name.startswith("steppin")
    ]


def _keys(value, path):
    if isinstance(value, list):
        return [key for item in value for key in _keys(item, f"{path}[]")]
    if not isinstance(value, dict):
        return []
    return [
        key for name, v in value.items() for key in (f"{path}.{name}", *_keys(v, f"{path}.{name}"))
    ]
