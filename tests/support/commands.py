"""Runs `steppin` in this process, and reads what it prints."""

import asyncio
import json

from click.testing import CliRunner

from steppin.cli.main import main
from tests.support.files import parse


def steppin(*arguments, code=0, stdin=None):
    arguments = [str(each) for each in arguments]
    result = CliRunner().invoke(main, arguments, input=stdin, catch_exceptions=False)
    assert code is None or result.exit_code == code, result.output
    return result


def findings(*arguments, stdin=None):
    """What `check` finds, as code, file and line."""
    result = steppin("check", "-o", "json", *arguments, code=None, stdin=stdin)
    found = json.loads(result.stdout)["findings"]
    assert result.exit_code == any(each["severity"] == "error" for each in found)
    return [(each["code"], each["file"], each["line"]) for each in found]


def changes(*arguments, code=0):
    return json.loads(steppin("plan", "-o", "json", *arguments, code=code).stdout)["changes"]


def codes(change):
    return [each["code"] for each in change["findings"]]


def span(change, field):
    return change[field]["from"], change[field]["to"]


async def steppin_in_thread(*arguments, code=0):
    """For a command that runs an event loop of its own, while this one goes on serving."""
    return await asyncio.to_thread(steppin, *arguments, code=code)


def printed(*options):
    return parse(steppin("manifests", *options).stdout)


async def doctor(kubeconfig):
    """The checks by name. It also holds doctor to its exit code, and to giving remedies."""
    result = await steppin_in_thread(
        "doctor", "--kubeconfig", kubeconfig, "--output=json", code=None
    )
    checks = {each["check"]: each for each in json.loads(result.stdout)["checks"]}
    assert result.exit_code == int(bool(failed(checks)))
    assert all(checks[name]["remedy"] for name in failed(checks))
    return checks


def failed(checks):
    return {name for name, check in checks.items() if check["result"] == "fail"}


def listed(*arguments, code=0):
    return json.loads(steppin("list", "-o", "json", *arguments, code=code).stdout)


def images(*arguments):
    """The first image of each target, where all could be read."""
    found = listed(*arguments)
    assert found["unreadable"] == []
    return {each["target"]: each["images"][0] for each in found["items"]}


def pins(field="pin"):
    return {each["target"]: each[field] for each in listed()["items"]}


def moves(*arguments):
    found = changes(*arguments)
    return [(each["source"], each["kind"], each["traffic"]["to"]) for each in found]
