"""`steppin list`: every Rollout that the repository deploys."""

import sys

import click

from steppin.cli.options import repo as options
from steppin.cli.report.output import show, show_json


@click.command("list")
@click.argument("paths", nargs=-1, metavar="[PATH...]", shell_complete=options.complete_path)
@options.selector_option
@click.option("--show-labels", is_flag=True, help="Add the labels that -l selects by.")
@options.format_option("text", "json")
def command(paths: tuple[str, ...], selector: str | None, show_labels: bool, output: str) -> None:
    """List the targets: each Rollout, as one deployer sends it to one cluster.

    It also names what it could not read, and exits 1 if that is an error.
    """
    options.import_quickly("steppin.repo.check.survey")
    from steppin.cli.report import findings as finding_report
    from steppin.cli.report import targets as target_report
    from steppin.repo.check.findings import has_errors
    from steppin.repo.check.survey import survey

    with options.checkout(paths, ()) as (finder, _):
        found = survey(finder, paths, selector)
        items = target_report.items(finder, found.targets)
        unreadable = finder.config.policy.apply(found.findings)
    if output == "json":
        show_json({"items": items, "unreadable": list(map(finding_report.as_json, unreadable))})
    else:
        show(target_report.as_text(items, show_labels))
        for finding in unreadable:
            show(finding_report.as_text(finding))
    sys.exit(1 if has_errors(unreadable) else 0)
