"""Opt-in: the shipped settings in Argo CD's own Lua and RBAC, and against its own Rollout check."""

import copy
import subprocess

import pytest

from steppin.core.keys import NEVER
from tests.integrations.support import argocd
from tests.integrations.support.cases import CASES, at_ten
from tests.support.files import MANIFESTS, documents, outside, run, write
from tests.support.health import lua
from tests.support.pins import at

STOCK = "resource_customizations/argoproj.io/Rollout"


@pytest.fixture(scope="session")
def binary():
    return outside("ARGOCD_BINARY")


@pytest.fixture
def settings(binary, control_plane, tmp_path):
    """The start of an `argocd admin settings` command, and the options to run it with."""
    environment = {"HOME": tmp_path, "ARGOCD_BINARY_NAME": "argocd"}
    # It wants a kubeconfig even when it reads only files.
    return [binary, "admin", "settings"], {
        "env": environment | {"KUBECONFIG": control_plane.kubeconfig}
    }


def test_argo_cds_lua_gives_the_same_answers(settings, tmp_path):
    command, options = settings
    config_map = write(tmp_path / "argocd-cm.yaml", argocd.config_map())
    longest = at_ten(at("0", forImages=f"web:green,{' ' * 4000}"))
    for obj in (longest, *(obj for obj, _, _ in CASES.values())):
        arguments = [
            "health",
            write(tmp_path / "rollout.yaml", obj),
            "--argocd-cm-path",
            config_map,
        ]
        printed = run(*command, "resource-overrides", *arguments, **options)
        assert "STATUS: {}\nMESSAGE: {}\n".format(*lua.shipped("Rollout")(obj)) in printed


def test_unpinned_rollouts_get_the_stock_answers():
    folder = outside("ARGOCD_SOURCE") / STOCK
    stock = lua.Script((folder / "health.lua").read_text(), open_libs=True)
    samples = documents(*(folder / "testdata").rglob("*.yaml"))
    assert samples
    for obj, _, _ in CASES.values():
        # steppin is about to lift a hold of its own that has lost its pin.
        if "StepPinned" not in str(obj) and obj["status"].get("abortedAt") != NEVER:
            samples.append(copy.deepcopy(obj))
            samples[-1]["metadata"]["annotations"] = {}
    for obj in samples:
        obj = _plain(obj)
        ours, theirs = lua.shipped("Rollout")(obj), stock(obj)
        assert ours[0] == theirs[0], obj
        if theirs[1] == obj.get("status", {}).get("message"):
            assert ours == theirs


def _plain(value):
    """As JSON would have it: YAML reads timestamps as objects."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value if isinstance(value, int | float | str | None) else str(value)


def test_the_policy_denies_promotion_and_leaves_the_ways_out(settings):
    command, options = settings
    actions = outside("ARGOCD_SOURCE") / STOCK / "actions"

    def allowed(action):
        request = [
            "role:admin",
            f"action/argoproj.io/Rollout/{action}",
            "applications",
            "default/web",
        ]
        policy = ["--policy-file", MANIFESTS / "argocd" / "policy.csv"]
        asked = [*command, "rbac", "can", *request, *policy]
        answer = subprocess.run(asked, capture_output=True, text=True, check=False, **options)
        return {"Yes\n": True, "No\n": False}[answer.stdout]

    names = (path.parent.name for path in actions.glob("*/action.lua"))
    assert set(filter(allowed, names)) == {"abort", "pause", "restart", "retry"}
