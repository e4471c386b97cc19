"""`steppin plan`: what merging does to each release."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from steppin.cli.options import repo as options
from steppin.cli.report.output import show, show_json

if TYPE_CHECKING:
    from steppin.repo.git.repository import Repository
    from steppin.repo.sources.discovery import Finder


@click.command("plan")
@click.argument("paths", nargs=-1, metavar="[PATH...]", shell_complete=options.complete_path)
@click.option(
    "--base", metavar="REF", default="HEAD", show_default=True, help="What is merged into."
)
@click.option("--head", metavar="REF", help="What is merged. [default: the working tree]")
@options.selector_option
@options.values_option
@options.format_option("text", "json", "markdown")
@options.policy_options
def command(
    paths: tuple[str, ...],
    base: str,
    head: str | None,
    selector: str | None,
    values: tuple[str, ...],
    output: str,
    **flags: Any,
) -> None:
    """Say what merging does to each Rollout.

    Reads only Git, and changes nothing. Exits 1 if a changed Rollout has an error.
    """
    options.import_quickly("steppin.repo.plan.planner")
    from steppin.cli.report import plan as plan_report
    from steppin.repo.check.findings import has_errors
    from steppin.repo.git.repository import Repository
    from steppin.repo.plan.planner import Planner
    from steppin.repo.sources.labels import Selector

    with options.reported(), Repository.around(options.starting_point(paths)) as repository:
        repository.base, base = base, repository.resolve(base)
        tip = repository.resolve(head or "HEAD")
        merged = repository.merged(base, head and tip)
        finder = options.finder_in(merged, paths, values)
        if head:
            finder = _with_uncommitted_config(repository, finder, paths)
        policy = options.policy_of(finder, flags)
        planner = Planner(repository, base, merged, finder.config, policy, finder.values, tip)
        plan = planner.plan(paths, None if selector is None else Selector.parse(selector))
        if output == "json":
            show_json(plan_report.as_json(plan))
        else:
            show(
                plan_report.as_markdown(plan) if output == "markdown" else plan_report.as_text(plan)
            )
    sys.exit(1 if has_errors(plan.all_findings) else 0)


def _with_uncommitted_config(
    repository: "Repository", finder: "Finder", paths: tuple[str, ...]
) -> "Finder":
    """So that a steppin.yaml can be tried on past commits before it is committed."""
    from steppin.repo.git.snapshot import Checkout, Snapshot
    from steppin.repo.git.tree import Edited
    from steppin.repo.sources.config import config_path, read_config

    disk = Checkout(repository)
    path = config_path(disk, disk.path_of(options.starting_point(paths)))
    content = disk.as_committed(path, disk.read(path) or b"") if path else None
    if path is None or content == Snapshot.of(repository, repository.resolve("HEAD")).read(path):
        return finder
    config = read_config(Edited(finder.tree, {path: content}), path)
    return replace(finder, config=replace(config, committed=False))
