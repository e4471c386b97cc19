"""`steppin status`: where each release stands against its pin."""

import sys
from contextlib import suppress
from functools import partial

import click

from steppin.cli.options import as_one, format_option
from steppin.cli.options.cluster import (
    ClusterFlags,
    complete_name,
    duration,
    kubectl_options,
    object_name,
)
from steppin.cli.output import status as status_report
from steppin.cli.output.text import Failure, json_lines, show, tell, terminal_width
from steppin.cluster.status import Wanted, as_detailed_json
from steppin.cluster.views import Releases, changes
from steppin.kube.client import Client


@click.command("status")
@click.argument("name", required=False, callback=object_name, shell_complete=complete_name)
@click.option("-A", "--all-namespaces", "everywhere", is_flag=True, help="List every namespace.")
@click.option("-l", "--selector", help="List only Rollouts with these labels, as kubectl's.")
@click.option("--in-flight", is_flag=True, help="List only releases that have not ended.")
@click.option(
    "--held-for", metavar="DURATION", callback=duration, help="List only holds this old, as 24h."
)
@as_one("wanted", Wanted)
@click.option("-w", "--watch", is_flag=True, help="Print again on each change, until interrupted.")
@format_option("text", "json")
@kubectl_options
def command(
    name: str | None,
    everywhere: bool,
    wanted: Wanted,
    watch: bool,
    output: str,
    cluster: ClusterFlags,
) -> None:
    """Show the steps, the pin, the traffic and the reason."""
    if name and everywhere:
        raise click.UsageError("A NAME is in one namespace: leave out -A.")
    if name and wanted != Wanted():
        raise click.UsageError("-l, --in-flight and --held-for choose from a list: give no NAME.")
    as_json, indent = output == "json", None if watch else 2

    async def report(releases: Releases, namespace: str) -> list[str]:
        if name:
            if (view := await releases.one(namespace, name)) is None:
                raise Failure(f"there is no Rollout {name} in the namespace {namespace}")
            if as_json:
                return json_lines(as_detailed_json(view), indent)
            return status_report.in_detail(view, terminal_width())
        where = None if everywhere else namespace
        listing = await releases.listing(where, wanted, in_full=as_json and not watch)
        if as_json:
            return json_lines(listing.as_json(), indent)
        return status_report.in_rows(listing, where, terminal_width())

    async def work(client: Client) -> None:
        read = partial(report, Releases(client), cluster.namespace or client.namespace)
        show(first := await read())
        if watch:
            async for seen in changes(read, first):
                _show_again(seen, as_json)

    with suppress(KeyboardInterrupt):
        cluster.run(work)


def _show_again(seen: list[str] | str, as_json: bool) -> None:
    if isinstance(seen, str):
        tell(f"Trying again: {seen}")
        return
    if not as_json:
        click.clear() if sys.stdout.isatty() else show([""])
    show(seen)
