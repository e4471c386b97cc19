"""`steppin wait`: lets a pipeline go on once a release has reached its pin."""

import sys

import click

from steppin.cli.options.cluster import (
    ClusterFlags,
    complete_name,
    duration,
)
from steppin.cli.options.release import locate, release_options
from steppin.cli.output.text import show, spell_age, tell
from steppin.cluster.views import arrival
from steppin.core.pin.reasons import State

_OUTCOMES = {
    State.READY: ("arrived", 0),
    State.STALLED: ("stalled", 3),
    State.RECONCILING: ("timed out", 4),
}


@click.command("wait")
@click.argument("name", metavar="TARGET", shell_complete=complete_name)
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
@release_options
def command(
    name: str,
    rollout: str | None,
    values: tuple[str, ...],
    pin: str | None,
    images: tuple[str, ...],
    timeout: float,
    cluster: ClusterFlags,
) -> None:
    """Wait until a release has reached its pin.

    Exits 0 on arrival, 3 if the release has stalled and needs a person, and 4 on the timeout. After
    a push, give the --pin and --image that you committed: until the sync, the cluster is rightly at
    the earlier ones.

    TARGET is as for `status`.
    """
    release = locate(name, rollout, values, cluster)
    once = iter([f" Waiting up to {spell_age(timeout)}."])

    def progress(news: str) -> None:
        tell(news + next(once, ""))

    state, news = release.cluster.run(
        lambda client: arrival(
            client, release.cluster.namespace, release.name, pin, images, timeout, progress
        )
    )
    outcome, code = _OUTCOMES[state]
    show([f"{name} {outcome}. {news}"])
    sys.exit(code)
