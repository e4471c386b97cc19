"""`steppin demo`, run as a person would run it."""

import asyncio
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from steppin.cluster.resources import ROLLOUT_PINS
from steppin.kube.client import connect
from steppin.sandbox.waiting import eventually


def processes_using(folder):
    found = []
    for command_line in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if bytes(folder) in (words := command_line.read_bytes()):
                found.append(words)
    return found


async def test_it_plays_each_story_syncs_a_commit_and_leaves_nothing_behind():
    demo = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "steppin", "demo", "--keep", stdout=subprocess.PIPE
    )
    try:
        async with asyncio.timeout(240):
            shown = (await demo.stdout.readuntil(b"steppin status --watch")).decode()
        assert re.findall(r"\n  pin (.*)\n  (\w+):", re.sub("■+ ", "", shown)) == [
            ("none, weight 100%, pods 5 blue", "Finished"),
            ("1, weight 40%, pods 2 green 3 blue", "Held"),
            ("none, weight 100%, pods 5 blue", "RolledBack"),
            ("1, weight 40%, pods 2 green 3 blue", "Held"),
            ("60%, weight 60%, pods 3 green 2 blue", "Held"),
            ("0, weight 20%, pods 1 green 4 blue", "Held"),
            ("3, weight 80%, pods 4 green 1 blue", "Held"),
            ("none, weight 100%, pods 5 green", "Finished"),
            ("preview, weight 100%, pods 5 blue", "FirstDeploy"),
            ("preview, weight 0%, pods 5 green 5 blue", "Held"),
            ("promote, weight 100%, pods 5 green 5 blue", "Held"),
            ("scaleDown, weight 100%, pods 5 green", "Finished"),
            ("promote, weight 100%, pods 5 red 5 green", "Held"),
            ("scaleDown, weight 100%, pods 5 green", "RolledBack"),
            ("20%, weight 100%, pods 5 blue", "FirstDeploy"),
            ("20%, weight 20%, pods 1 green 4 blue", "Held"),
            ("end, weight 100%, pods 5 green", "Finished"),
            ("20%, weight 20%, pods 1 red 4 green", "Held"),
            ("60%, weight 60%, pods 3 red 2 green", "Held"),
            ("20%, weight 100%, pods 5 green", "RolledBack"),
            ("20%, weight 20%, pods 1 red 4 green", "Held"),
        ]

        kubeconfig = Path(re.search("KUBECONFIG=(.*)", shown)[1])
        repository = Path(re.search("  cd (.*)", shown)[1])
        command = [sys.executable, "-m", "steppin", "set", "web.yaml", "40%", "--commit"]
        subprocess.run(command, cwd=repository, check=True, capture_output=True)
        async with connect(kubeconfig) as client:
            await eventually(
                lambda: client.get(ROLLOUT_PINS, "default", "web"),
                lambda pin: pin["status"]["pin"] == "40%",
            )
        assert processes_using(kubeconfig.parent)
    finally:
        demo.send_signal(signal.SIGINT)
        await demo.communicate()

    assert demo.returncode == 130
    assert (processes_using(kubeconfig.parent), repository.exists()) == ([], False)
