"""`steppin history`: who moved each pin, and what the cluster then did."""

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

import click

from steppin.cli.options import format_option
from steppin.cli.options import repo as options
from steppin.cli.options.cluster import ClusterFlags, kubectl_options
from steppin.cli.options.forge import ForgeFlags, forge_options
from steppin.cli.output.history import Entry, as_text, move_entry
from steppin.cli.output.text import Failure, show, show_json, tell, terminal_width
from steppin.repo.forge.interface import ForgeError
from steppin.repo.git.repository import UNSHALLOW
from steppin.repo.history.timeline import Timeline, moves
from steppin.repo.targets.selection import by_path_or_name

if TYPE_CHECKING:
    from steppin.kube.client import Client


@click.command("history")
@click.argument(
    "subject", required=False, metavar="[PATH|NAME]", shell_complete=options.complete_path
)
@options.name_option
@options.values_option
@click.option("--only", type=click.Choice(["git", "cluster"]), help="Leave out the other half.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    default=20,
    show_default=True,
    help="Moves and releases to show.",
)
@format_option("text", "json")
@kubectl_options
@forge_options
def command(
    subject: str | None,
    name: str | None,
    values: tuple[str, ...],
    only: str | None,
    limit: int,
    output: str,
    cluster: ClusterFlags,
    forge: ForgeFlags,
) -> None:
    """Show who moved each pin and when, and the releases that the cluster recorded.

    If only one of Git and the cluster can be read, it shows that one and says why.
    """
    commits: list[Entry] = []
    releases: list[Entry] = []
    failures: list[Failure] = []
    if only != "cluster":
        try:
            commits = _from_git(subject, name, values, limit, forge)
        except Failure as failure:
            failures.append(failure)
    if only != "git":
        keys = [(cluster.namespace or each["namespace"], each["name"]) for each in commits]
        keys = keys or [(cluster.namespace, name or subject)]
        try:
            releases = cluster.run(lambda client: _from_cluster(client, keys))
        except Failure as failure:
            failures.append(failure)
    releases = [each | {"releases": each["releases"][:limit]} for each in releases]
    if failures and not (commits or releases):
        raise Failure("\n".join(each.message for each in failures))

    if output == "json":
        show_json({"git": commits, "cluster": releases})
    else:
        show(list(as_text(commits, releases, terminal_width()))[1:] or ["No pinned Rollouts."])
    for each in failures:
        tell(f"Left out: {each.message}")


def _from_git(
    subject: str | None, name: str | None, values: Sequence[str], limit: int, forge: ForgeFlags
) -> list[Entry]:
    with options.checkout([subject or "."], values, needs_git=True) as (finder, repository):
        assert repository is not None
        entries = []
        for desired in by_path_or_name(finder, subject, name):
            timeline = Timeline(repository, finder.config, repository.resolve("HEAD"), desired)
            own, merged, gaps = [*islice(moves(timeline), limit)], {}, []
            try:
                with forge.merges(repository) as merges:
                    merged = {each: merges(each.commit.sha) for each in own}
            except ForgeError as error:
                gaps.append(f"Who merged these is not known: {error}")
            found = [move_entry(each, merged.get(each)) for each in own]
            gaps += [f"Passed over {each}" for each in timeline.unreadable]
            gaps += [f"This is a shallow clone. {UNSHALLOW}"] * repository.shallow
            entries.append(
                {
                    "name": desired.name,
                    "namespace": desired.manifest.namespace or None,
                    "source": desired.where(finder.tree),
                    "moves": found,
                    "gaps": gaps,
                }
            )
        return entries


async def _from_cluster(
    client: "Client", keys: Sequence[tuple[str | None, str | None]]
) -> list[Entry]:
    from steppin.cluster.views import recorded_releases

    entries = await recorded_releases(client, keys)
    if not entries:
        raise Failure(f"the context {client.context} has no record of such a release")
    return entries
