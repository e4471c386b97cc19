"""`steppin status`: where each release stands against its pin."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from steppin.cli.options import cluster as cluster_options
from steppin.cli.options.cluster import duration
from steppin.cli.options.repo import format_option
from steppin.cli.output.text import Failure, plain, show

if TYPE_CHECKING:
    from steppin.cluster.liveness import LivenessCheck
    from steppin.cluster.status import View
    from steppin.kube.client import Client


@click.command("status")
@click.argument(
    "name",
    required=False,
    callback=cluster_options.object_name,
    shell_complete=cluster_options.complete_name,
)
@click.option("-A", "--all-namespaces", "everywhere", is_flag=True, help="List every namespace.")
@click.option("-l", "--selector", help="List only Rollouts with these labels, as kubectl's.")
@click.option("--in-flight", is_flag=True, help="List only releases that have not ended.")
@click.option(
    "--held-for", metavar="DURATION", callback=duration, help="List only holds this old, as 24h."
)
@click.option("-w", "--watch", is_flag=True, help="Print again on each change, until interrupted.")
@format_option("text", "json")
@cluster_options.kubectl_options
def command(
    name: str | None,
    everywhere: bool,
    selector: str | None,
    in_flight: bool,
    held_for: float | None,
    watch: bool,
    output: str,
    namespace: str | None,
    context: str | None,
    kubeconfig: Path | None,
) -> None:
    """Show the steps, the pin, the traffic and the reason."""
    from steppin.cluster.liveness import LivenessCheck
    from steppin.cluster.polling import poll

    if name and everywhere:
        raise click.UsageError("A NAME is in one namespace: leave out -A.")
    if name and (selector or in_flight or held_for is not None):
        raise click.UsageError("-l, --in-flight and --held-for choose from a list: give no NAME.")
    query = _Query(name, selector, in_flight, held_for, output, watch)

    async def work(client: "Client") -> None:
        check = LivenessCheck(client)

        async def read() -> list[str]:
            where = namespace or client.namespace
            return await _report(client, check, None if everywhere else where, query)

        last = await read()
        show(last)
        if not watch:
            return
        async for seen in poll(read):
            lines = seen if isinstance(seen, list) else [plain(f"Trying again: {seen}")]
            if lines != last and not isinstance(seen, list):
                click.echo(lines[0], err=True)
            elif lines != last:
                if output == "text":
                    click.clear() if sys.stdout.isatty() else click.echo()
                show(lines)
            last = lines

    with suppress(KeyboardInterrupt):
        cluster_options.in_cluster(work, kubeconfig, context)


@dataclass(frozen=True)
class _Query:
    name: str | None
    selector: str | None
    in_flight: bool
    held_for: float | None
    output: str
    watch: bool


async def _report(
    client: "Client", check: "LivenessCheck", namespace: str | None, query: _Query
) -> list[str]:
    import json

    from steppin.cli.output import status as status_report
    from steppin.cli.output.fit import terminal_width
    from steppin.cluster.status import as_detailed_json, as_json
    from steppin.cluster.views import view_one, with_analyses, with_liveness

    indent, width = None if query.watch else 2, terminal_width()
    if query.name and namespace:
        view = await view_one(client, namespace, query.name)
        if view is None:
            raise Failure(f"there is no Rollout {query.name} in the namespace {namespace}")
        view = await with_liveness(check, await with_analyses(client, view))
        if query.output == "json":
            return [json.dumps(as_detailed_json(view), indent=indent)]
        return status_report.in_detail(view, width)
    found, problems, heading = await _listing(client, namespace, query)
    views = [await with_liveness(check, each) for each in found if _is_asked_for(each, query)]
    if query.output == "json":
        draw = as_detailed_json if heading else as_json
        whole = {"items": list(map(draw, views)), "unreadable": problems} | heading
        return [json.dumps(whole, indent=indent)]
    such = "matching " * bool(found or query.selector)
    nothing = (
        f"No {such}Rollouts in {f'the namespace {namespace}' if namespace else 'any namespace'}."
    )
    rows = status_report.in_rows(views, namespace is None, width) if views else [plain(nothing)]
    return [*rows, *map(plain, problems)]


async def _listing(
    client: "Client", namespace: str | None, query: _Query
) -> tuple[list["View"], list[str], dict[str, str]]:
    """With a heading, it is in full, and serves as the --state of a plan."""
    from steppin.cluster.views import view_all, view_all_in_full
    from steppin.core.model import timestamp
    from steppin.kube.errors import Denied

    if query.output == "json" and not query.watch:
        with suppress(Denied):  # The short list takes no right to ReplicaSets.
            read_at = timestamp(await client.now())
            views, unreadable = await view_all_in_full(client, namespace, query.selector)
            heading = {"context": client.context, "defaultNamespace": client.namespace}
            return views, [each.problem for each in unreadable], heading | {"readAt": read_at}
    return *await view_all(client, namespace, query.selector), {}


def _is_asked_for(view: "View", query: _Query) -> bool:
    from steppin.cli.output.handover import seconds_since

    if query.in_flight and not (view.observed.rollout.status.in_flight or view.held_since):
        return False
    if query.held_for is None:
        return True
    since = view.held_since
    return since is not None and seconds_since(since, datetime.now(UTC)) >= query.held_for
