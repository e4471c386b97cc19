"""`steppin status`: where each release stands against its pin."""

import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial

import click

from steppin.cli.options import as_one, format_option
from steppin.cli.options.cluster import (
    ClusterFlags,
    complete_name,
    duration,
)
from steppin.cli.options.release import locate, release_options
from steppin.cli.output import status as status_report
from steppin.cli.output.text import Failure, json_lines, show, tell, terminal_width
from steppin.cluster.status import Wanted, as_detailed_json
from steppin.cluster.views import Releases, changes
from steppin.kube.client import Client


@click.command("status")
@click.argument("name", required=False, metavar="[TARGET]", shell_complete=complete_name)
@click.option("-A", "--all-namespaces", "everywhere", is_flag=True, help="List every namespace.")
@click.option("-l", "--selector", help="List only Rollouts with these labels, as kubectl's.")
@click.option("--in-flight", is_flag=True, help="List only releases that have not ended.")
@click.option(
    "--held-for", metavar="DURATION", callback=duration, help="List only holds this old, as 24h."
)
@as_one("wanted", Wanted)
@click.option("-w", "--watch", is_flag=True, help="Print again on each change, until interrupted.")
@format_option("text", "json")
@release_options
def command(
    name: str | None,
    rollout: str | None,
    values: tuple[str, ...],
    everywhere: bool,
    wanted: Wanted,
    watch: bool,
    output: str,
    cluster: ClusterFlags,
) -> None:
    """Show where a release is, and what to do next.

    TARGET is a name in `list`, a path, or a Rollout's NAME or NAMESPACE/NAME. In a checkout it
    gives the namespace and the context. With none, the Rollouts of a namespace are listed.
    """
    if name and everywhere:
        raise click.UsageError("A TARGET is in one namespace: leave out -A.")
    if name and wanted != Wanted():
        raise click.UsageError("-l, --in-flight and --held-for choose from a list: give no TARGET.")
    if (rollout or values) and not name:
        raise click.UsageError("--name and --values need a TARGET.")
    release = locate(name, rollout, values, cluster) if name is not None else None
    cluster = release.cluster if release else cluster
    as_json, indent = output == "json", None if watch else 2

    async def report(releases: Releases, namespace: str, context: str) -> list[str]:
        if release:
            if (view := await releases.one(namespace, release.name)) is None:
                raise Failure(f"there is no Rollout {release.name} in the namespace {namespace}")
            view = replace(view, naming=release.naming(namespace, context))
            if as_json:
                return json_lines(as_detailed_json(view), indent)
            return status_report.in_detail(view, terminal_width())
        where = None if everywhere else namespace
        listing = await releases.listing(where, wanted, in_full=as_json and not watch)
        if as_json:
            return json_lines(listing.as_json(), indent)
        return status_report.in_rows(listing, where, terminal_width())

    async def work(client: Client) -> None:
        read = partial(
            report, Releases(client), cluster.namespace or client.namespace, client.context
        )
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
