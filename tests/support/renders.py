"""Counts the renders that commands run."""

import os
import shutil


class Renders:
    """Puts a helm and a kustomize first on the PATH that note each render, and then run it."""

    def __init__(self, folder, setenv):
        self._log, programs = folder / "renders.log", folder / "counting"
        programs.mkdir()
        self._log.write_text("")
        for name, verb in (("helm", "template"), ("kustomize", "build")):
            script = f'[ "$1" = {verb} ] && echo >> "{self._log}"\nexec "{shutil.which(name)}" "$@"'
            (programs / name).write_text(f"#!/bin/sh\n{script}\n")
            (programs / name).chmod(0o755)
        setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")

    def taken(self):
        """How many there were since it was last asked."""
        count = len(self._log.read_text())
        self._log.write_text("")
        return count
