"""`steppin list`: every Rollout that the repository deploys."""

import sys

import click

from steppin.cli.options import format_option
from steppin.cli.options import repo as options
from steppin.cli.options.cluster import ClusterFlags, kubectl_options
from steppin.cli.output import findings as finding_report
from steppin.cli.output import targets as target_report
from steppin.cli.output.text import show, show_json
from steppin.repo.findings import has_errors
from steppin.repo.history.timeline import drifts
from steppin.repo.targets.survey import survey


@click.command("list")
@click.argument("paths", nargs=-1, metavar="[TARGET...]", shell_complete=options.complete_path)
@options.selector_option
@click.option("--show-labels", is_flag=True, help="Add the labels that -l selects by.")
@click.option("--live", is_flag=True, help="Add each release's state, and where Git differs.")
@format_option("text", "json")
@kubectl_options
def command(
    paths: tuple[str, ...],
    selector: str | None,
    show_labels: bool,
    live: bool,
    output: str,
    cluster: ClusterFlags,
) -> None:
    """List the targets: each Rollout, as one deployer sends it to one cluster.

    It also names what it could not read, and exits 1 if that is an error, or a cluster.
    """
    cluster.only_with(live)
    with options.checkout(paths, ()) as (finder, repository):
        found = survey(finder, paths, selector)
        readings = cluster.reader()(finder.config, found.targets) if live else {}
        items = target_report.items(
            finder, found.targets, readings, drifts(repository, finder.config, readings)
        )
        unreadable = finder.config.strictness.apply(found.findings)
    if output == "json":
        show_json({"items": items, "unreadable": list(map(finding_report.as_json, unreadable))})
    else:
        show(target_report.as_text(items, show_labels))
        show(finding_report.as_text(unreadable))
    blind = any(each.problem and not each.is_absent for each in readings.values())
    sys.exit(1 if blind or has_errors(unreadable) else 0)
