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


async def test_it_plays_the_story_syncs_a_commit_and_leaves_nothing_behind():
    demo = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "steppin", "demo", "--keep", stdout=subprocess.PIPE
    )
    try:
        async with asyncio.timeout(240):
            shown = (await demo.stdout.readuntil(b"steppin status --watch")).decode()
        told = re.findall(r"(?m)^(?:default/web: |  traffic   |web arrived\. )(.*)", shown)
        assert told == [
            *("Ready (Held)", "10% on this version"),
            "Held: Held at step 2 (setWeight 50%).",
            *("Stalled (Aborted)", "0% on this version"),
            "RolledBack: Rolled back. The earlier version has all the traffic.",
        ]
        assert re.findall(r"(?m)^[0-9a-f]{7,} (.*)", shown) == [
            "Deploy shop/web:1.4",
            "Release shop/web:1.5",
            "Promote web to 50%",
            "Roll back web to shop/web:1.4",
        ]
        assert "warning" not in shown

        kubeconfig = Path(re.search("KUBECONFIG=(.*)", shown)[1])
        repository = Path(re.search("  cd (.*)", shown)[1])
        command = [sys.executable, "-m", "steppin", "set", "web", "50%", "--commit"]
        subprocess.run(command, cwd=repository, check=True, capture_output=True)
        async with connect(kubeconfig) as client:
            await eventually(
                lambda: client.get(ROLLOUT_PINS, "default", "web"),
                lambda pin: pin["status"]["pin"] == "50%",
            )
        assert processes_using(kubeconfig.parent)
    finally:
        demo.send_signal(signal.SIGINT)
        await demo.communicate()

    assert demo.returncode == 130
    assert (processes_using(kubeconfig.parent), repository.exists()) == ([], False)
