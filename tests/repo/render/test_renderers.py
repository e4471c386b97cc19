"""The choice of a renderer, and what a plain file does without."""

import os
import sys

import pytest

from steppin.repo.errors import RenderError
from steppin.repo.git.tree import Disk
from steppin.repo.render.renderers import Renderer, renderer_in
from steppin.repo.sources.rendering import renders
from steppin.repo.sources.source import Source
from tests.support.files import run
from tests.support.yaml_text import rollout


@pytest.mark.parametrize(
    ("files", "renderer"),
    [
        (["web.yaml"], "plain"),
        (["Kustomization"], "kustomize"),
        (["Chart.yaml"], "helm"),
        (["kustomization.yaml", "Chart.yaml"], "kustomize"),
    ],
)
def test_a_folder_goes_to_the_first_renderer_whose_file_it_has(repo, files, renderer):
    repo.write({f"app/{name}": "" for name in files})
    assert renderer_in(Disk(repo.root), "app") is Renderer(renderer)


def test_checking_a_plain_file_loads_nothing_that_runs_a_program_or_reads_steppin_yaml(repo):
    repo.write(rollout("20%"))
    program = (
        "import atexit, sys; from steppin.cli.main import main;"
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    loaded = set(run(sys.executable, "-c", program, "check", "web.yaml").split())
    assert "steppin.repo.sources.manifests" in loaded
    assert not loaded & {"subprocess", "git", "steppin.repo.config.schema"}


@pytest.mark.parametrize("missing", [True, False])
def test_a_repository_is_added_if_helm_misses_it_however_much_else_it_says(
    repo, tmp_path, monkeypatch, missing
):
    complaint = "warning " * 200 + ("no repository definition" if missing else "other")
    helm = tmp_path / "helm-program/helm"
    helm.parent.mkdir()
    helm.write_text(
        f'#!/bin/sh\ncase "$*" in "dependency build") echo {complaint} >&2; exit 1;;\n'
        "template*) echo rendered;; esac\n"
    )
    helm.chmod(0o755)
    monkeypatch.setenv("PATH", f"{helm.parent}{os.pathsep}{os.environ['PATH']}")
    repo.write({"chart/Chart.yaml": "dependencies: [{name: a, repository: http://a.test}]"})
    arguments = Disk(repo.root), Source(Renderer.HELM, "chart")

    if missing:
        assert renders(*arguments) == ["rendered\n"]
    else:
        with pytest.raises(RenderError, match="helm failed: warning"):
            renders(*arguments)
