"""`steppin run`: the controller."""

import asyncio
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from steppin.cli.options.cluster import context_options, seconds
from steppin.cluster.installation import PROBE_PORT, WEBHOOK_PORT
from steppin.core.keys import DEFAULT_ARGO_IDENTITY
from steppin.kube.errors import KubeError
from steppin.runtime.certs.pair import CertificateError
from steppin.runtime.errors import StartupError
from steppin.runtime.logs import configure_logging
from steppin.runtime.manager import run
from steppin.runtime.settings import Settings

_PORT = click.IntRange(1, 65535)


def _webhook_url(_: click.Context, __: click.Parameter, url: str | None) -> str | None:
    if url is None:
        return None
    try:
        parts = urlsplit(url)
        bare = parts.path in ("", "/") and not (parts.query or parts.fragment or parts.username)
        if parts.scheme == "https" and parts.hostname and parts.port != 0 and bare:
            return url
    except ValueError:
        pass
    raise click.BadParameter(f"{url!r} is not of the form https://HOST:PORT")


@click.command("run", context_settings={"show_default": True})
@context_options
@click.option(
    "--namespace",
    "-n",
    "namespaces",
    multiple=True,
    help="Watch only this namespace; may be repeated. The default is all of them.",
)
@click.option(
    "--argo-identity",
    "argo_identities",
    multiple=True,
    default=[DEFAULT_ARGO_IDENTITY],
    help="The user that Argo Rollouts runs as; may be repeated, once for each controller.",
)
@click.option(
    "--settle-seconds",
    default=10.0,
    callback=seconds,
    help="How long a looser pin waits when it arrives apart from its template.",
)
@click.option(
    "--webhook-url",
    metavar="https://HOST:PORT",
    callback=_webhook_url,
    help="Run alone: listen there, make a certificate, and register the webhooks.",
)
@click.option("--bind-address", help="Where to listen. [default: the URL's host, or everywhere]")
@click.option("--webhook-port", type=_PORT, help="[default: the URL's port, or 9443]")
@click.option(
    "--probe-port",
    type=_PORT,
    help="For /healthz, /readyz and /metrics. [default: 8080; none with --webhook-url]",
)
@click.option(
    "--drain-seconds",
    type=float,
    callback=seconds,
    help="How long to go on answering after SIGTERM. [default: 5; 0 with --webhook-url]",
)
@click.option(
    "--leader-elect/--no-leader-elect",
    default=None,
    help="Reconcile only while holding a Lease. [default: on; off with --webhook-url]",
)
@click.option(
    "--lease-seconds",
    type=click.IntRange(3, 3600),
    default=15,
    help="How long a standby waits for a leader that has gone silent.",
)
@click.option("--own-namespace", help="Holds the Lease and the Secret. [default: the pod's]")
@click.option(
    "--cert-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Serve tls.crt and tls.key from this folder, instead of making a certificate.",
)
@click.option(
    "--cert-host",
    "cert_hosts",
    multiple=True,
    help="A name for the shared certificate; may be repeated. [default: steppin.NAMESPACE.svc]",
)
@click.option(
    "--cert-lifetime-seconds",
    default=365 * 86400.0,
    callback=seconds,
    help="Of the shared certificate.",
)
@click.option("--log-level", type=click.Choice(["debug", "info", "warning"]), default="info")
@click.option("--log-format", type=click.Choice(["json", "text"]), default="json")
def command(log_level: str, log_format: str, **options: Any) -> None:
    """Run the controller."""

    if options["webhook_url"] and (options["cert_dir"] or options["cert_hosts"]):
        raise click.UsageError("--webhook-url makes its own certificate: drop the --cert options.")
    defaults = _defaults(options["webhook_url"])
    options |= {name: value for name, value in defaults.items() if options[name] is None}
    configure_logging(log_level, as_json=log_format == "json")
    try:
        asyncio.run(run(Settings(**options)))
    except* (StartupError, CertificateError, KubeError) as errors:
        raise click.ClickException(str(_first(errors))) from None


def _defaults(webhook_url: str | None) -> dict[str, object]:
    if webhook_url is None:
        return {
            "webhook_port": WEBHOOK_PORT,
            "probe_port": PROBE_PORT,
            "drain_seconds": 5,
            "leader_elect": True,
        }
    url = urlsplit(webhook_url)
    return {
        "bind_address": url.hostname,
        "webhook_port": url.port or 443,
        "drain_seconds": 0,
        "leader_elect": False,
    }


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
