"""Timed commands, and the repositories that they run in."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

STEPPIN = (sys.executable, "-m", "steppin")
PLAN = (*STEPPIN, "plan", "--base", "HEAD~1", "--head", "HEAD")
ROLLOUT = """\
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: {name}
  annotations:
    steppin.dev/pauseAtStep: "{pin}"
spec:
  replicas: 5
  selector:
    matchLabels: {{app: {name}}}
  template:
    metadata:
      labels: {{app: {name}}}
    spec:
      containers:
        - name: main
          image: example.com/{name}:{tag}
          ports:
            - containerPort: 8080
          resources:
            requests: {{cpu: 100m, memory: 128Mi}}
  strategy:
    canary:
      steps:
        - setWeight: 20
        - pause: {{}}
        - setWeight: 40
        - pause: {{duration: 10m}}
        - setWeight: 80
"""


@dataclass(frozen=True)
class Job:
    command: tuple[str, ...]
    folder: Path
    must_say: str = ""
    cache: str = os.devnull
    """For renders. By default there is none, so that every run is a first one."""

    def seconds(self) -> tuple[float, float]:
        """Wall and CPU time, with that of its children."""
        cpu, wall = _child_cpu(), time.perf_counter()
        environment = os.environ | {"XDG_CACHE_HOME": self.cache}
        done = subprocess.run(
            self.command, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        wall, cpu = time.perf_counter() - wall, _child_cpu() - cpu
        if done.returncode or self.must_say not in done.stdout:
            sys.exit(f"{' '.join(self.command)} went wrong:\n{done.stdout}{done.stderr}")
        return wall, cpu


def _child_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def commit(root: Path, *versions: Mapping[str, str]) -> None:
    """Makes a repository with a commit for each. It is packed, as a clone is."""

    def git(*arguments: str) -> None:
        settings = ("user.name=benchmark", "user.email=benchmark@example.com", "gc.auto=0")
        options = [word for each in settings for word in ("-c", each)]
        subprocess.run(["git", *options, *arguments], cwd=root, check=True, capture_output=True)

    root.mkdir()
    git("init")
    for files in versions:
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        git("add", "--all")
        git("commit", "--no-gpg-sign", "--message", "Change")
    git("gc")
