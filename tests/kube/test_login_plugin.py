import asyncio
import base64
import json
import os
import pty
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from steppin.kube import login_plugin
from steppin.kube.client import connect
from steppin.kube.config import load_credentials
from steppin.kube.errors import ConfigError
from steppin.runtime.certs.pair import issue
from steppin.sandbox.waiting import eventually
from tests.kube.support import write_kubeconfig

VERSION = "client.authentication.k8s.io/v1"
PRELUDE = f"""
import json, os, sys
def answer(**status):
    print(json.dumps({{"apiVersion": "{VERSION}", "kind": "ExecCredential", "status": status}}))
"""
ASKS = (
    "print('Code?', file=sys.stderr, flush=True); answer(token=sys.stdin.readline() or 'unasked')"
)


@pytest.fixture
def kubeconfig(tmp_path, script):
    def write(code, cluster=None, **settings):
        plugin = {"apiVersion": VERSION, "command": sys.executable}
        plugin["args"] = ["-S", "-c", PRELUDE + code]
        path = write_kubeconfig(tmp_path / "config", script.url, user={"exec": plugin | settings})
        config = json.loads(path.read_text())
        config["clusters"][0]["cluster"] |= cluster or {}
        path.write_text(json.dumps(config))
        return path

    return write


@pytest.fixture
def keyboard():
    """Standard input is a terminal, and this types on it."""
    (typed, terminal), before = pty.openpty(), os.dup(0)
    os.dup2(terminal, 0)
    yield lambda text: os.write(typed, text.encode())
    os.dup2(before, 0)
    for each in (typed, terminal, before):
        os.close(each)


async def token_from(path):
    credentials = await load_credentials(path, None)
    return (await credentials.authorization()).removeprefix("Bearer ")


async def test_prompts_are_shown_before_they_are_answered_and_one_at_a_time(
    kubeconfig, keyboard, tmp_path, capfd
):
    alone = f"os.mkdir({str(tmp_path / 'busy')!r}); {ASKS}; os.rmdir({str(tmp_path / 'busy')!r})"
    path = kubeconfig(alone)
    logins = asyncio.gather(token_from(path), token_from(path))
    for code in ("1234", "5678"):
        await eventually(lambda: "Code?" in capfd.readouterr().err)
        keyboard(f"{code}\n")
    assert await logins == ["1234", "5678"]


async def test_a_plugin_that_is_never_interactive_gets_no_keyboard(kubeconfig, keyboard):
    keyboard("1234\n")
    assert await token_from(kubeconfig(ASKS, interactiveMode="Never")) == "unasked"


@pytest.mark.parametrize("provide", [True, False])
async def test_the_cluster_is_described_only_on_request(kubeconfig, script, tmp_path, provide):
    (tmp_path / "ca.crt").write_text("an authority")
    extensions = [
        {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "shop"}},
        {"name": "another", "extension": {}},
    ]
    path = kubeconfig(
        "answer(token=os.environ[os.environ['WHICH']])",
        {"certificate-authority": "ca.crt", "extensions": extensions},
        provideClusterInfo=provide,
        interactiveMode="Never",
        env=[{"name": "WHICH", "value": "KUBERNETES_EXEC_INFO"}],
    )
    cluster = {
        "server": script.url,
        "certificate-authority-data": base64.b64encode(b"an authority").decode(),
        "config": {"audience": "shop"},
    }
    spec = {"interactive": False} | ({"cluster": cluster} if provide else {})
    told = json.loads(await token_from(path))
    assert told == {"apiVersion": VERSION, "kind": "ExecCredential", "spec": spec}


async def test_a_token_with_a_null_expiry_is_kept(kubeconfig, script):
    script.answers = [{}, {}]
    path = kubeconfig("answer(token=os.urandom(8).hex(), expirationTimestamp=None)")
    async with connect(path) as client:
        await client.request("GET", "/version")
        await client.request("GET", "/version")
    assert len({each.headers["Authorization"] for each in script.requests}) == 1


async def test_a_plugin_may_give_a_certificate(kubeconfig):
    pair = issue(["person.test"], datetime.now(UTC), timedelta(days=1))
    status = {
        "clientCertificateData": pair.certificate_pem.decode(),
        "clientKeyData": pair.key_pem.decode(),
    }
    path = kubeconfig(f"answer(**{status!r})", {"server": "https://127.0.0.1:0"})
    loaded = (await load_credentials(path, None)).configuration
    assert Path(loaded.cert_file).read_bytes() == pair.certificate_pem
    assert Path(loaded.key_file).read_bytes() == pair.key_pem


@pytest.mark.parametrize(
    ("code", "settings", "complaint"),
    [
        (
            "",
            {"command": "./absent", "installHint": "Ask Sam."},
            "absent is not installed. Ask Sam",
        ),
        ("", {"apiVersion": None}, "has no `apiVersion`"),
        ("", {"interactiveMode": "Always"}, "standard input is no terminal"),
        ("sys.exit(3)", {}, "exited with 3"),
        ("print('hunter2')", {}, "did not print an ExecCredential"),
        ("answer(token='hunter2', expirationTimestamp='soon')", {}, "did not print an Exec"),
        ("answer(token='hunter2')", {"apiVersion": "v0"}, "answered in .*v1, not v0"),
        ("answer(clientKeyData='hunter2')", {}, "neither a token nor a certificate"),
    ],
)
async def test_a_failure_is_explained_without_its_secrets(
    kubeconfig, monkeypatch, code, settings, complaint
):
    monkeypatch.setattr(os, "isatty", lambda _: False)
    with pytest.raises(ConfigError, match=f"cannot log in with context 'test': .*{complaint}") as e:
        await token_from(kubeconfig(code, **settings))
    assert "hunter2" not in str(e.value)


async def test_a_plugin_that_hangs_is_given_up(kubeconfig, monkeypatch):
    monkeypatch.setattr(login_plugin, "LOGIN_SECONDS", 0.1)
    with pytest.raises(ConfigError, match=r"gave no answer in 0\.1 s"):
        await token_from(kubeconfig("import signal; signal.pause()"))


@pytest.mark.parametrize("in_kubeconfig", [True, False])
async def test_a_socks_proxy_is_refused_with_a_way_round(kubeconfig, monkeypatch, in_kubeconfig):
    proxy, cluster = "socks5://me:hunter2@127.0.0.1:0", {"server": "https://api.example.test"}
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("https_proxy", "" if in_kubeconfig else proxy)
    path = kubeconfig("", cluster | ({"proxy-url": proxy} if in_kubeconfig else {}))
    with pytest.raises(ConfigError, match=r"SOCKS proxy.*kubectl proxy") as raised:
        await load_credentials(path, None)
    assert "hunter2" not in str(raised.value)
