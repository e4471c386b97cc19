"""`steppin history`: who moved each pin, and what the cluster then did."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import click

from steppin.cli.options import format_option, name_option, values_option
from steppin.cli.options import repo as options
from steppin.cli.options.cluster import ClusterFlags, kubectl_options
from steppin.cli.options.forge import ForgeFlags, forge_options
from steppin.cli.options.release import locate
from steppin.cli.output.history import Entry, as_text, move_entry
from steppin.cli.output.text import Failure, show, show_json, tell, terminal_width
from steppin.repo.forge.interface import ForgeError
from steppin.repo.git.repository import UNSHALLOW
from steppin.repo.history.timeline import Timeline, moves
from steppin.repo.targets.selection import targets_named

if TYPE_CHECKING:
    from steppin.kube.client import Client


@click.command("history")
@click.argument("subject", required=False, metavar="[TARGET]", shell_complete=options.complete_path)
@name_option()
@values_option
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

    TARGET is as for `status`. If only one of Git and the cluster can be read, it shows that one
    and says why.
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
        for flags, keys in _places(commits, subject, name, values, cluster).items():
            try:
                named = {"context": flags.context if flags != cluster else None}
                found = flags.run(partial(_from_cluster, keys=keys))
                releases += (each | named for each in found)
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


def _places(
    commits: Sequence[Entry],
    subject: str | None,
    name: str | None,
    values: Sequence[str],
    given: ClusterFlags,
) -> dict[ClusterFlags, list[tuple[str | None, str | None]]]:
    """The namespaces and names to read in each cluster."""
    if subject and len(commits) < 2:
        with suppress(Failure, click.BadParameter):  # What Git cannot do has been noted.
            one = locate(subject, name, values, given)
            return {
                replace(given, context=one.cluster.context): [(one.cluster.namespace, one.name)]
            }
    places: dict[ClusterFlags, list[tuple[str | None, str | None]]] = {}
    for each in commits:
        flags = replace(given, context=given.context or each["context"])
        places.setdefault(flags, []).append((given.namespace or each["namespace"], each["name"]))
    return places or {given: [(given.namespace, name or subject)]}


def _from_git(
    subject: str | None, name: str | None, values: Sequence[str], limit: int, forge: ForgeFlags
) -> list[Entry]:
    with options.checkout([subject or "."], values, needs_git=True) as (finder, repository):
        assert repository is not None
        entries = []
        for desired in targets_named(finder, subject, name):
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
                    "context": finder.config.context_of(desired.source.cluster),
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
