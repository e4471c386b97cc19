"""Makes docs/comment.png from a real `steppin plan --live --comment`, on the sandbox and a Gitea.

Run `.venv/bin/python -m scripts.picture_comment`. It needs chromium, and a font with emoji.
"""

import asyncio
import base64
import os
from pathlib import Path

import aiohttp

from steppin.sandbox.cluster import Sandbox
from steppin.sandbox.ports import LOOPBACK
from steppin.sandbox.process import Process, private_folder
from steppin.sandbox.waiting import eventually
from tests import tools
from tests.support.commands import steppin_in_thread
from tests.support.fleet import WATCHED, Fleet
from tests.support.gitea import Gitea
from tests.support.metric import Metric
from tests.support.repo import Repo
from tests.support.yaml_text import rollout

PICTURE = Path(__file__).resolve().parents[1] / "docs/comment.png"
PROD = ("prod-eu", "prod-us", "prod-ap")
_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-lcd-text --hide-scrollbars
    --remote-debugging-port=0"""
_BOX = """document.readyState == "complete" && [...document.querySelectorAll(".comment-body")]
    .at(-1)?.parentElement.getBoundingClientRect().toJSON()"""


def web(version, pin, *clusters):
    text = rollout(pin, f"shop/web:{version}", strategy=WATCHED)
    return {f"{each}/web.yaml": text for each in clusters}


async def promotion(fleet, metric):
    """Leaves a branch that takes one version further in production, and the next to staging."""
    await fleet.add("staging", *PROD)
    await fleet.measure(metric)
    rule = {"match": "env=prod", "after": "env=staging"}
    await fleet.commit(fleet.config(rule) | web("1.4", "20%", "staging", *PROD))
    await fleet.commit(web("1.5", "20%", "staging", *PROD))
    await fleet.commit(web("1.5", "end", "staging") | web("1.5", "60%", "prod-eu"))
    await eventually(
        lambda: fleet.status("prod-us"), lambda status: status["analyses"][0]["successful"] > 9
    )
    fleet.repo.git("switch", "-qc", "promote")
    fleet.repo.write(web("1.6", "20%", "staging"))
    for cluster in PROD:
        await steppin_in_thread("promote", cluster)
    fleet.repo.commit({})


async def photograph(url, path):
    """Of the last comment on the page."""
    with private_folder() as folder:
        flags = [*_FLAGS.split(), *["--no-sandbox"] * (os.geteuid() == 0), "--window-size=1400,900"]
        command = ["chromium", *flags, f"--user-data-dir={folder}", url]
        async with Process(command, folder / "chromium.log"), aiohttp.ClientSession() as http:
            file = folder / "DevToolsActivePort"
            port = await eventually(lambda: file.exists() and file.read_text().split()[0])

            async def address():
                async with http.get(f"http://{LOOPBACK}:{port}/json") as response:
                    return [e for e in await response.json() if e["url"] == url][0]  # noqa: RUF015

            page = (await eventually(address))["webSocketDebuggerUrl"]
            async with http.ws_connect(page, max_msg_size=0) as socket:

                async def call(method, **params):
                    await socket.send_json({"id": 1, "method": method, "params": params})
                    return (await socket.receive_json())["result"]

                found = await eventually(
                    lambda: call("Runtime.evaluate", expression=_BOX, returnByValue=True),
                    lambda answer: answer["result"]["value"],
                )
                clip = found["result"]["value"] | {"scale": 1}
                taken = await call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
    path.write_bytes(base64.b64decode(taken["data"]))


async def main(folder):
    os.environ["PATH"] = f"{tools.folder()}{os.pathsep}{os.environ['PATH']}"
    os.environ["GIT_CONFIG_GLOBAL"] = os.devnull
    repo = Repo(folder / "repo")
    repo.root.mkdir()
    os.chdir(repo.root)
    repo.git("init", "-qb", "main")
    repo.git("config", "user.name", "reviewer")
    repo.git("config", "user.email", "reviewer@example.com")
    async with Sandbox.start() as sandbox, Metric.served() as metric, Gitea.served() as gitea:
        await sandbox.start_steppin("--settle-seconds", "4")
        fleet, remote = Fleet(sandbox, repo), gitea.repository()
        await promotion(fleet, metric)
        gitea.call("PATCH", f"repos/{remote.full_name}", {"private": False})
        repo.git("push", "-q", remote.reviewer_url, "main", "promote")
        opened = remote.open("promote")
        os.environ["STEPPIN_FORGE_TOKEN"] = gitea.token
        await fleet.steppin(
            *("plan", "--base=main", "--live", "--comment", f"--pull-request={opened['number']}"),
            *("--forge=gitea", f"--api-url={gitea.api_url}", f"--repository={remote.full_name}"),
        )
        await photograph(opened["html_url"], PICTURE)


if __name__ == "__main__":
    with private_folder() as scratch:
        asyncio.run(main(scratch))
