"""Records what this checkout offers: `python -m tests.released.snapshot NAME`."""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

from steppin.core import keys
from steppin.sandbox.cluster import Sandbox
from tests.released import interfaces
from tests.support.app import App
from tests.support.manifests import canary

FOLDER = Path(__file__).with_name("snapshots")


async def offered(sandbox, steppin, folder):
    async with App.judged(sandbox, canary(20, 60)) as app:
        await app.deploy("20%")
        await app.commit("green", "20%")
        await app.holds()
        facts = {
            "annotations": (*keys.USER_ANNOTATIONS, keys.MARKER),
            "commands": interfaces.commands(),
            "crd": interfaces.crd_fields(),
            "chart values": interfaces.chart_values(),
            "json": await interfaces.json_keys(app, folder),
            "metrics": await interfaces.metrics(steppin),
            "python": interfaces.python_names(),
        }
    return {name: sorted(set(each)) for name, each in facts.items()}


async def _record(name):
    async with Sandbox.start() as sandbox:
        with tempfile.TemporaryDirectory() as folder:
            found = await offered(sandbox, await sandbox.start_steppin(), Path(folder))
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{name}.json").write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    asyncio.run(_record(sys.argv[1]))
