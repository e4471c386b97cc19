"""The manual's links lead somewhere, its lists are whole, and its tutorial can be followed."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from steppin.cli.main import COMMANDS
from steppin.core import keys
from steppin.core.pin.rolloutpin import PinSpec
from tests.support.files import ROOT

DOCS = sorted((ROOT / "docs").glob("*.md"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).strip().lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *DOCS], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_manual_can_be_read_in_an_evening():
    assert len(DOCS) <= 20
    assert sum(len(page.read_text().split()) for page in DOCS) <= 26_000


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS if f"(docs/{page.name})" not in readme] == []


def test_the_reference_has_every_command_annotation_and_field():
    commands = (ROOT / "docs/commands.md").read_text()
    assert [name for name in COMMANDS if not re.search(f"`(steppin )?{name}[` ]", commands)] == []
    pins = (ROOT / "docs/pins.md").read_text()
    names = [key.removeprefix(keys.PREFIX) for key in keys.USER_ANNOTATIONS]
    assert [name for name in names if f"| `{name}` |" not in pins] == []
    assert [field for field in PinSpec().model_dump() if f"{field}:" not in pins] == []


def test_the_reference_has_every_public_name_and_its_example_runs():
    page = (ROOT / "docs/commands.md").read_text()
    assert [name for name in import_module("steppin").__all__ if f"`{name}`" not in page] == []
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(example, {})


async def test_the_tutorial_can_be_followed(sandbox, steppin, tmp_path):
    folder = tmp_path / "clone"
    shutil.copytree(ROOT / "examples/tutorial", folder / "examples/tutorial")
    environment = os.environ | {
        "KUBECONFIG": str(shutil.copy(sandbox.kubeconfig, tmp_path)),
        "KUBECACHEDIR": str(tmp_path / "cache"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
    }

    async def run(command):
        shell = await asyncio.create_subprocess_shell(
            command,
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        async with asyncio.timeout(120):
            output = (await shell.communicate())[0].decode()
        assert shell.returncode == 0, f"{command}\n{output}"
        return output

    await run("git config --global user.name test && git config --global user.email a@example.com")
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    session = "".join(re.findall(r"```console\n(.*?)```", tutorial, re.DOTALL))
    steps = session.split("$ ")[1:]
    assert len(steps) > 15
    for step in steps:
        command, *shown = step.splitlines()
        if command.startswith("cd "):
            folder /= command.removeprefix("cd ")
            continue
        output = (await run(command)).splitlines()
        assert [line for line in shown if line not in output] == [], output
