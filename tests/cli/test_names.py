"""Every command takes a target by the same names, and each hint runs as it is printed."""

import re
import shlex
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from steppin.cli.options.repo import checkout
from steppin.repo.targets.selection import choices
from steppin.repo.targets.survey import survey
from steppin.sandbox.waiting import eventually
from tests.support.app import App
from tests.support.commands import changes, listed, steppin, steppin_in_thread
from tests.support.deployers import URL, application, commit_shapes, text
from tests.support.yaml_text import canary, chart, rollout, values

STEPS = canary("- setWeight: 20\n- setWeight: 40\n- setWeight: 80\n")


def in_namespace(namespace, manifest):
    return manifest.replace("metadata:\n", f"metadata:\n  namespace: {namespace}\n", 1)


def hints(output):
    """The commands in backquotes, or on a line of their own, as a shell would split them."""
    found = re.findall(r"`steppin ([^`]+)`|(?:Next|again): steppin (.+)", output)
    return [shlex.split(quoted or bare) for quoted, bare in found]


@pytest.mark.parametrize("name", ["site", "deploy", "deploy/all.yaml", "web", "shop/web"])
def test_each_command_takes_each_name(repo, name):
    repo.git("remote", "add", "origin", URL)
    others = {
        "site.yaml": text(application("site", path="deploy", namespace="shop")),
        "web/main.py": "",
        "api.yaml": rollout("20%", name="api"),
    }
    repo.commit(others | {"deploy/all.yaml": rollout("20%")})
    repo.commit({"deploy/all.yaml": rollout("20%", "web:2")})

    assert [each["target"] for each in listed(name)["items"]] == ["site"]
    assert "Checked 1 Rollout" in steppin("check", name).stdout
    assert "shop/web (site): pin in force 20% → 40%" in steppin("promote", name).stdout
    assert [each["source"] for each in changes(name)] == ["site"]
    assert "web in Git (site)" in steppin("history", name, "--only=git").stdout
    repo.git("checkout", ".")
    assert "shop/web (site): roll back" in steppin("rollback", name, "--dry-run").stdout


def test_a_rollouts_name_means_that_one_alone_and_must_be_unique(repo):
    both = rollout("20%") + "---\n" + rollout("20%", name="api")
    repo.commit({"dev/all.yaml": both, "prod/web.yaml": in_namespace("shop", rollout("20%"))})

    assert [each["name"] for each in listed("api")["items"]] == ["api"]
    # A manifest with no namespace may be deployed to any.
    for name in ("web", "shop/web"):
        said = steppin("set", name, "40%", code=2).output
        assert "Name one: dev/all.yaml --name web, prod/web.yaml." in said
    assert "api (dev/all.yaml): pin in force" in steppin("promote", "prod/web.yaml", "api").stdout

    repo.write({"broken/kustomization.yaml": "resources: [../dev/all.yaml, absent-Rollout.yaml]\n"})
    assert "cannot tell which target" in steppin("set", "api", "40%", code=1).output


def test_the_name_in_list_is_taken_whatever_the_deployer(repo):
    repo.git("remote", "add", "origin", URL)
    commit_shapes(repo)
    with checkout([], []) as (finder, _):
        targets = survey(finder, []).targets
        assert len(targets) > 25
        for each in targets:
            (found,) = choices(finder, each.words[:1], each.words[2:])
            assert found.desired.identity == each.identity


def test_the_hints_of_findings_refusals_and_notes_can_be_pasted(repo):
    def paste(output):
        (hint,) = hints(output)
        return steppin(*hint).stdout

    api = "---\n" + rollout("20%", name="api")
    repo.commit({"my app.yaml": rollout() + api})
    assert "web: pin none → 20%" in paste(steppin("promote", "web", code=1).output)
    repo.commit(
        {"my app.yaml": rollout("20%") + api}, {"my app.yaml": rollout("20%", "web:2") + api}
    )
    steppin("promote", "web", "--commit")
    assert "web: retry token" in paste(steppin("promote", "web", "40%").stdout)
    assert "40% → 80%" in paste(steppin("set", "web", "80%").stdout)

    repo.commit(chart() | {"prod.yaml": values("end")})
    (hint,) = hints(steppin("check", "chart", "-f", "prod.yaml").stdout)
    assert hint == ["promote", "chart", "-f", "prod.yaml", "end"]
    repo.commit({"my app.yaml": rollout("end", "web:3") + api})
    assert "Approved: end web:3" in paste(steppin("check", "my app.yaml").stdout)


@pytest.fixture
async def prod(sandbox, steppin, namespace, repo, tmp_path, monkeypatch):
    """Held in a namespace and a context that only the repository names. Staging has its name."""
    config = YAML().load(sandbox.kubeconfig)
    config["contexts"].append({**config["contexts"][0], "name": "prod-context"})
    config["current-context"] = ""
    YAML().dump(config, kubeconfig := tmp_path / "kubeconfig")
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
    repo.write(
        {
            "steppin.yaml": "clusters: {eu: {context: prod-context}}\n"
            "targets: [{name: prod, path: eu, cluster: eu}]\n",
            "staging/web.yaml": in_namespace("staging", rollout("20%")),
        }
    )
    app = App(sandbox, namespace)
    for image in ("web:1", "web:2"):
        manifest = in_namespace(namespace, rollout("20%", image, strategy=STEPS))
        repo.commit({"eu/web.yaml": manifest})
        await app.sync(manifest)
        await steppin_in_thread("wait", "prod", "--image", image, "--timeout=60s")
    return app


async def test_the_hints_of_status_can_be_pasted(prod, repo, tmp_path, monkeypatch):
    async def said(*arguments):
        return (await steppin_in_thread(*arguments)).stdout

    async def paste(hint):
        await steppin_in_thread(*hint)
        await prod.sync(repo.read("eu/web.yaml"))

    full_name, promote = f"{prod.namespace}/web", ["promote", "prod", "--commit"]
    for name in (["prod"], ["eu/web.yaml"], [full_name], ["web", "--context=prod-context"]):
        assert hints(await said("status", *name)) == [promote]
        assert "InProgress" in await said("history", *name)
    await paste(promote)
    assert "Held" in await said("wait", "eu", "--pin=40%", "--timeout=60s")

    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path)
        (hint,) = hints(await said("status", full_name, "--context=prod-context"))
    await paste(hint)
    await said("wait", "prod", "--pin=80%", "--timeout=60s")

    await prod.set_status(abort=True)
    told = await eventually(
        lambda: said("status", "prod"), lambda told: "(Aborted)" in told and "again:" in told
    )
    roll_back, retry = hints(told)[-2:]
    await steppin_in_thread(*retry)
    await paste(roll_back)
    await said("wait", "prod", "--image=web:1", "--timeout=60s")

    repo.write({"steppin.yaml": "targets: ["})
    assert "web:1" in await said("status", full_name, "--context=prod-context")


def test_status_outside_a_checkout_loads_nothing_that_reads_manifests(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "steppin", "status", "shop/web"]
    loaded = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert ("steppin.cli.options.release" in loaded, "steppin.repo" in loaded) == (True, False)
