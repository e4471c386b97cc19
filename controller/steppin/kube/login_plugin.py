"""Runs a kubeconfig's `exec` plugin as kubectl does.

kubernetes-asyncio's own runner hides the plugin's prompts, tells it nothing of the cluster, and
fails on a null expiry. So it is given only the token or the certificate that comes of this.
"""

import asyncio
import base64
import json
import math
import os
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from weakref import WeakKeyDictionary

from steppin.kube.errors import ConfigError
from steppin.kube.resources import Json

_CLUSTER_FIELDS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
    "disable-compression",
)
_EXTENSION = "client.authentication.k8s.io/exec"
LOGIN_SECONDS = 120.0  # It may be waiting for a person at a browser.

# Several clusters are read at once, and only one of their plugins can have the keyboard.
_keyboards: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


@dataclass(frozen=True, repr=False)
class Issued:
    user: Json
    """As a kubeconfig would have it."""
    seconds_left: float


async def run_plugin(plugin: Json, cluster: Json) -> Issued:
    for required in ("command", "apiVersion"):
        if not plugin.get(required):
            raise ConfigError(f"its `exec` has no `{required}`")
    interactive = _is_interactive(plugin)
    spec: Json = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = _cluster_info(cluster)
    request = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
    keyboard = _keyboards.setdefault(asyncio.get_running_loop(), asyncio.Lock())
    async with keyboard if interactive else nullcontext():
        return _issued(plugin, await _output(plugin, request, interactive))


def _is_interactive(plugin: Json) -> bool:
    mode, terminal = plugin.get("interactiveMode"), os.isatty(0)
    if mode == "Always" and not terminal:
        raise ConfigError(
            f"{plugin['command']} has `interactiveMode: Always`, and standard input is no terminal"
        )
    return terminal and mode != "Never"


def _cluster_info(cluster: Json) -> Json:
    info = {name: cluster[name] for name in _CLUSTER_FIELDS if name in cluster}
    if path := cluster.get("certificate-authority"):
        info.setdefault("certificate-authority-data", _base64(Path(path).read_bytes()))
    for each in cluster.get("extensions", ()):
        if each.get("name") == _EXTENSION:
            info["config"] = each.get("extension")
    return info


async def _output(plugin: Json, request: Json, interactive: bool) -> bytes:
    """Its standard error is ours, because that is where it talks to the person."""
    command = plugin["command"]
    variables = {each["name"]: str(each.get("value", "")) for each in plugin.get("env") or ()}
    variables["KUBERNETES_EXEC_INFO"] = json.dumps(request, default=str)
    try:
        process = await asyncio.create_subprocess_exec(
            command,
            *map(str, plugin.get("args") or ()),
            env=os.environ | variables,
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except FileNotFoundError as error:
        hint = plugin.get("installHint") or ""
        raise ConfigError(f"{command} is not installed. {hint}".strip()) from error
    try:
        async with asyncio.timeout(LOGIN_SECONDS):
            output, _ = await process.communicate()
    except TimeoutError:
        raise ConfigError(f"{command} gave no answer in {LOGIN_SECONDS:g} s") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
            await process.wait()
    if process.returncode:
        raise ConfigError(f"{command} exited with {process.returncode}")
    return output


def _issued(plugin: Json, output: bytes) -> Issued:
    """No message quotes the output, which may hold a credential."""
    command = plugin["command"]
    try:
        answer = json.loads(output)
        version, status = answer["apiVersion"], answer["status"]
        expiry = status.get("expirationTimestamp")
        expires = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ConfigError(f"{command} did not print an ExecCredential") from None
    if version != plugin["apiVersion"]:
        raise ConfigError(f"{command} answered in {version}, not {plugin['apiVersion']}")
    user = {"token": status["token"]} if status.get("token") else {}
    certificate, key = status.get("clientCertificateData"), status.get("clientKeyData")
    if certificate and key:
        user["client-certificate-data"] = _base64(certificate.encode())
        user["client-key-data"] = _base64(key.encode())
    if not user:
        raise ConfigError(f"{command} gave neither a token nor a certificate with its key")
    # The client loads a certificate once, so only a token is worth asking for again.
    return Issued(user, expires - time.time() if "token" in user else math.inf)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
