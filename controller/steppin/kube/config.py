"""Finds the cluster, and keeps the credentials for it fresh."""

import asyncio
import contextlib
import ipaddress
import math
import os
import time
import urllib.request
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import (
    ConfigException,
    load_incluster_config,
    load_kube_config_from_dict,
)

from steppin.kube.errors import ConfigError
from steppin.kube.kubeconfig import Context, read_context, search_path
from steppin.kube.login_plugin import LOGIN_SECONDS, run_plugin
from steppin.kube.resources import Json

SERVICE_ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_TOKEN_FILE_SECONDS = 60.0

# Puts credentials into a configuration, and returns for how many seconds to use them.
Login = Callable[[Configuration], Awaitable[float]]


class Credentials:
    """Where the API server is and how to prove who we are. Nothing is ever written back."""

    def __init__(self, context: str, namespace: str, login: Login) -> None:
        self.context = context
        self.namespace = namespace
        self.configuration = Configuration()
        self._login = login
        self._good_until = -math.inf
        self._logging_in = asyncio.Lock()

    async def authorization(self) -> str | None:
        """The value of the Authorization header, renewed first if it is due."""
        async with self._logging_in:
            if time.monotonic() >= self._good_until:
                good_for = await self._login(self.configuration)
                self._good_until = time.monotonic() + good_for
        return self._header

    async def renew(self, refused: str | None) -> bool:
        """Log in again after a 401. Returns whether there is now something else to try."""
        if refused == self._header:
            self._good_until = -math.inf
        return await self.authorization() != refused

    @property
    def _header(self) -> str | None:
        header: str | None = self.configuration.api_key.get("BearerToken")
        # A token file often ends in a newline, which no header may hold.
        return header.strip() if header else None


async def load_credentials(kubeconfig: Path | None, context: str | None) -> Credentials:
    """From a kubeconfig, chosen as kubectl would; failing that, from the pod's service account."""
    candidates = search_path(kubeconfig)
    paths = [path for path in candidates if kubeconfig is not None or path.exists()]
    if paths:
        chosen = read_context(paths, context)
        credentials = Credentials(chosen.name, chosen.namespace, partial(_log_in_as_user, chosen))
    elif context is None and os.environ.get("KUBERNETES_SERVICE_HOST"):
        credentials = Credentials("in-cluster", _pod_namespace(), _log_in_as_pod)
    else:
        raise ConfigError(
            f"no kubeconfig at {', '.join(map(str, candidates))}; "
            "pass --kubeconfig or set KUBECONFIG"
        )
    await credentials.authorization()
    _tune_transport(credentials.configuration)
    return credentials


async def _log_in_as_user(context: Context, configuration: Configuration) -> float:
    if "as" in context.user:
        # The library would ignore it, and act with the rights of the user behind it.
        raise ConfigError(f"context {context.name!r} impersonates a user, which is not supported")
    _refuse_socks(context.cluster.get("proxy-url") or proxy_for(context.cluster["server"]))
    user = {name: value for name, value in context.user.items() if name != "exec"}
    good_for = _TOKEN_FILE_SECONDS if "tokenFile" in user else math.inf
    try:
        if "exec" in context.user:
            issued = await run_plugin(context.user["exec"], context.cluster)
            # Early, so that a token does not expire on its way to the server.
            user, good_for = user | issued.user, 0.9 * issued.seconds_left
        async with asyncio.timeout(LOGIN_SECONDS):
            document = _kubeconfig_of(context.cluster, user)
            await load_kube_config_from_dict(document, client_configuration=configuration)
    except Exception as error:  # Plugins and providers fail in ways that share no base class.
        cause = str(error) or type(error).__name__
        raise ConfigError(f"cannot log in with context {context.name!r}: {cause}") from error
    return good_for


def _kubeconfig_of(cluster: Json, user: Json) -> Json:
    return {
        "current-context": "chosen",
        "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
        "clusters": [{"name": "chosen", "cluster": cluster}],
        "users": [{"name": "chosen", "user": user}],
    }


def _refuse_socks(proxy: str | None) -> None:
    """aiohttp would speak HTTP to it, and the library takes no other connector."""
    if str(proxy).lower().startswith("socks"):
        raise ConfigError(
            "the cluster is behind a SOCKS proxy, and steppin can use only an HTTP one. Run "
            "`kubectl proxy`, and use a context whose server is http://127.0.0.1:8001"
        )


async def _log_in_as_pod(configuration: Configuration) -> float:
    try:
        load_incluster_config(
            configuration,
            try_refresh_token=False,
            token_filename=str(SERVICE_ACCOUNT_FOLDER / "token"),
            cert_filename=str(SERVICE_ACCOUNT_FOLDER / "ca.crt"),
        )
    except (ConfigException, OSError) as error:
        raise ConfigError(
            f"cannot use the pod's service account in {SERVICE_ACCOUNT_FOLDER}: {error}"
        ) from error
    _refuse_socks(proxy_for(str(configuration.host)))
    return _TOKEN_FILE_SECONDS


def _pod_namespace() -> str:
    try:
        return (SERVICE_ACCOUNT_FOLDER / "namespace").read_text().strip()
    except OSError:
        return "default"


def _tune_transport(configuration: Configuration) -> None:
    # No limit: each watch holds a connection, and a lease renewal must never queue behind them.
    configuration.connection_pool_maxsize = 0
    # Python 3.13 rejects cluster CAs that lack optional extensions; kubectl accepts them.
    configuration.disable_strict_ssl_verification = True
    # aiohttp would consult the environment on every request, and by other rules than kubectl's.
    configuration.trust_env = False
    configuration.proxy = configuration.proxy or proxy_for(str(configuration.host))


def proxy_for(server: str) -> str | None:
    """The environment's proxy for a URL. Loopback has none, and NO_PROXY may list networks."""
    url = urlsplit(server)
    proxies = urllib.request.getproxies_environment()
    if url.hostname == "localhost" or urllib.request.proxy_bypass(url.netloc):
        return None
    for network in ("127.0.0.0/8", "::1", *proxies.get("no", "").split(",")):
        with contextlib.suppress(ValueError):  # One of the two is a name, not an address.
            address = ipaddress.ip_address(url.hostname or "")
            if address in ipaddress.ip_network(network.strip(), strict=False):
                return None
    return proxies.get(url.scheme)
