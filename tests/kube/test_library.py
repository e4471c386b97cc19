"""kubernetes-asyncio is loaded whole, and only by the commands that reach a cluster."""

import os
import subprocess
import sys

import pytest

from tests.support.yaml_text import rollout

CLIENTS = {"kubernetes_asyncio", "aiohttp"}
WHOLE = """
import sys
import steppin.kube.client

assert "CoreV1Api" in vars(sys.modules["kubernetes_asyncio.client"])
"""


def packages_loaded_by(*arguments, code=0):
    done = subprocess.run(
        [sys.executable, "-m", "steppin", *arguments],
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
    )
    imports = [line for line in done.stderr.splitlines() if line.startswith("import time:")]
    assert done.returncode == code, done.stderr[-2000:]
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in imports}


@pytest.mark.parametrize(
    "command",
    [
        "check web.yaml",
        "plan --base HEAD~1",
        "set web.yaml 40% --commit",
        "unset web.yaml",
        "rollback web.yaml",
        "history web.yaml --only git",
        "manifests",
        "--help",
    ],
)
def test_the_git_side_loads_no_client(repo, command):
    repo.commit(rollout("20%"), rollout("20%", "web:2"))
    assert packages_loaded_by(*command.split()) & CLIENTS == set()


def test_a_command_for_a_cluster_is_seen_to_load_them():
    assert packages_loaded_by("status", code=1) >= CLIENTS


def test_the_library_is_left_whole_for_its_other_users():
    done = subprocess.run([sys.executable, "-c", WHOLE], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
