"""`steppin manifests`: prints the install."""

import re
from collections.abc import Callable
from typing import Any

import click

from steppin.cli.options.cluster import seconds
from steppin.install.objects import objects
from steppin.install.options import Options
from steppin.install.yaml_text import as_yaml

_DEFAULTS = Options()


def _matching(pattern: str, what: str) -> Callable[[click.Context, click.Parameter, Any], Any]:
    def check(_: click.Context, __: click.Parameter, given: str | tuple[str, ...]) -> Any:
        for value in (given,) if isinstance(given, str) else given:
            if not re.fullmatch(pattern, value):
                raise click.BadParameter(f"{value!r} is not {what}")
        return given if isinstance(given, str) else tuple(dict.fromkeys(given))

    return check


_namespace = _matching(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", "the name of a namespace")
_NAME = r"(?!\s)[^\x00-\x1f]+(?<!\s)"


@click.command("manifests", context_settings={"show_default": True})
@click.option(
    "--namespace",
    "-n",
    default=_DEFAULTS.namespace,
    callback=_namespace,
    help="Where steppin runs. Any but the default must exist already.",
)
@click.option(
    "--image",
    default=_DEFAULTS.image,
    callback=_matching(r"\S+", "an image"),
    help="None is published: build it from the Dockerfile.",
)
@click.option("--replicas", default=_DEFAULTS.replicas, type=click.IntRange(1), help="Pods to run.")
@click.option(
    "--watch-namespace",
    "watch_namespaces",
    multiple=True,
    callback=_namespace,
    help="Confine the rights and the webhooks to this namespace; may be repeated.",
)
@click.option(
    "--argo-identity",
    "argo_identities",
    multiple=True,
    default=list(_DEFAULTS.argo_identities),
    # It goes into CEL expressions, as a quoted string.
    callback=_matching(r"[\w:@.#/|+=-]+", "a user name"),
    help="The user that Argo Rollouts runs as; may be repeated, once for each controller.",
)
@click.option(
    "--pin-writer",
    "pin_writers",
    multiple=True,
    metavar="USER",
    callback=_matching(_NAME, "a user name"),
    help="Let only this user change pins, such as Argo CD's or Flux's; may be repeated.",
)
@click.option(
    "--break-glass-group",
    "break_glass_groups",
    multiple=True,
    metavar="GROUP",
    callback=_matching(_NAME, "the name of a group"),
    help="With --pin-writer, let this group suspend a pin too; may be repeated.",
)
@click.option("--settle-seconds", type=float, callback=seconds, help="Passed to `steppin run`.")
@click.option("--cert-manager", is_flag=True, help="Have cert-manager issue the certificate.")
@click.option("--monitoring", is_flag=True, help="Add a PodMonitor, alert rules and a dashboard.")
@click.option(
    "--runbook-url",
    default=_DEFAULTS.runbook_url,
    callback=_matching(r"[^\s{}#]+", "the address of a page"),
    help="Where your copy of the runbook is, for the alerts to link to.",
)
def command(**options: Any) -> None:
    """Print the install, for kubectl apply or for Git."""
    if options["break_glass_groups"] and not options["pin_writers"]:
        raise click.UsageError("--break-glass-group needs --pin-writer: without, anyone suspends.")
    click.echo(as_yaml(*objects(Options(**options))), nl=False)
