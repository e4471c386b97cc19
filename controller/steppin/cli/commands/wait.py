"""`steppin wait`: lets a pipeline go on once a release has reached its pin."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from steppin.cli.options import cluster as cluster_options
from steppin.cli.options.cluster import duration
from steppin.cli.output.text import plain, show

if TYPE_CHECKING:
    from steppin.kube.client import Client

ARRIVED, STALLED, TIMED_OUT = 0, 3, 4


@click.command("wait")
@click.argument(
    "name", callback=cluster_options.object_name, shell_complete=cluster_options.complete_name
)
@click.option("--pin", help="First wait for this pin to reach the cluster; none for its removal.")
@click.option("--image", "images", multiple=True, help="The same for an image; may be repeated.")
@click.option(
    "--timeout",
    metavar="DURATION",
    default="30m",
    show_default=True,
    callback=duration,
    help="0 looks once.",
)
@cluster_options.kubectl_options
def command(
    name: str,
    pin: str | None,
    images: tuple[str, ...],
    timeout: float,
    namespace: str | None,
    context: str | None,
    kubeconfig: Path | None,
) -> None:
    """Wait until a release has reached its pin.

    Exits 0 on arrival, 3 if the release has stalled and needs a person, and 4 on the timeout. After
    a push, give the --pin and --image that you committed: until the sync, the cluster is rightly at
    the earlier ones.
    """
    import asyncio
    import time

    from steppin.cluster.polling import poll
    from steppin.cluster.status import View
    from steppin.cluster.views import view_one
    from steppin.core.decide.readiness import unmet
    from steppin.core.pin.reasons import State

    async def work(client: "Client") -> tuple[int, str]:
        where, last = namespace or client.namespace, "The API server has not answered."
        deadline = time.monotonic() + timeout
        try:
            # The margin lets one look finish, however short the timeout is.
            async with asyncio.timeout(timeout + 5):
                async for seen in poll(lambda: view_one(client, where, name)):
                    if not isinstance(seen, View):
                        news = str(seen or f"There is no Rollout {name} in the namespace {where}.")
                    elif not (news := unmet(seen.observed, pin, images) or ""):
                        state = seen.readiness.state
                        news = f"{seen.readiness.reason}: {seen.readiness.message}"
                        if state is not State.RECONCILING:
                            return ARRIVED if state is State.READY else STALLED, news
                    if time.monotonic() >= deadline:
                        return TIMED_OUT, news
                    if news != last:
                        click.echo(plain(news), err=True)
                    last = news
        except TimeoutError:
            pass
        return TIMED_OUT, last

    code, news = cluster_options.in_cluster(work, kubeconfig, context)
    outcome = {ARRIVED: "arrived", STALLED: "stalled", TIMED_OUT: "timed out"}[code]
    show([plain(f"{name} {outcome}. {news}")])
    sys.exit(code)
