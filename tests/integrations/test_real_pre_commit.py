"""Opt-in: pre-commit installs the hook from a tag, with pip, and Git runs it on each commit."""

import shutil
import subprocess

from tests.support.deployers import kustomization, text
from tests.support.files import ROOT, outside, run, write
from tests.support.repo import Repo
from tests.support.yaml_text import base, rollout


def published(folder):
    """The files as they are now, under a tag."""
    shutil.copytree(ROOT / "controller", folder / "controller", ignore=lambda *_: ["__pycache__"])
    for name in (".pre-commit-hooks.yaml", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    source = Repo(folder)
    source.git("init", "-q")
    source.commit({})
    source.git("tag", "v1.0.0")
    return str(folder)


def test_the_hook_stops_only_a_commit_that_has_a_wrong_pin(repo, tmp_path, monkeypatch):
    pre_commit = outside("PRE_COMMIT_BINARY")
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
    hooks = [{"id": "steppin-check", "args": ["--require-pin"]}]
    config = {"repos": [{"repo": published(tmp_path / "steppin"), "rev": "v1.0.0", "hooks": hooks}]}
    write(repo.root / ".pre-commit-config.yaml", config)
    run(pre_commit, "install", "--install-hooks")

    def refused(files):
        """Why Git refuses a commit of these, which are then put back."""
        before = {name: repo.read(name) for name in files}
        repo.write(files)
        done = subprocess.run(["git", "commit", "-am", "Wrong"], capture_output=True, text=True)
        assert done.returncode == 1, done.stderr
        repo.write(before)
        return done.stderr

    variables = {"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}
    generator = "{name: vars, envs: [vars.env], options: {disableNameSuffixHash: true}}"
    repo.commit(
        base(pin="20%")
        | {
            "prod/kustomization.yaml": "resources: [../base]\ncomponents: [../pin]\n",
            "pin/kustomization.yaml": (
                "kind: Component\napiVersion: kustomize.config.k8s.io/v1alpha1\n"
                "commonAnnotations: {steppin.dev/pauseAtStep: 40%}\n"
            ),
            "plain/web.yaml": rollout("20%"),
            "flux/web.yaml": rollout("${PIN}"),
            "settings/kustomization.yaml": f"configMapGenerator: [{generator}]\n",
            "settings/vars.env": "PIN=20%\n",
            "clusters/eu/sync.yaml": text(
                kustomization("web", "./flux", postBuild=variables),
                kustomization("settings", "./settings"),
            ),
        }
    )
    assert "[invalid-pin]" in refused({"plain/web.yaml": rollout("9")})
    assert "[missing-pin]" in refused({"plain/web.yaml": rollout()})
    # The pin is in another file than the steps that it names.
    assert "[invalid-pin]" in refused(repo.edit("base/rollout.yaml", ": 40", ": 45"))
    assert "[invalid-pin]" in refused({"settings/vars.env": "PIN=25%\n"})

    # Only what is staged counts.
    repo.write({"plain/web.yaml": rollout("40%")})
    repo.git("add", "plain")
    repo.write({"plain/web.yaml": rollout("9")})
    repo.git("commit", "-m", "Right")
    assert repo.read("plain/web.yaml") == rollout("9")
