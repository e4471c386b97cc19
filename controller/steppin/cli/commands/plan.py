"""`steppin plan`: what merging does to each release."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path

import click

from steppin.cli.options import format_option, values_option
from steppin.cli.options import repo as options
from steppin.cli.options.cluster import ClusterFlags, kubectl_options
from steppin.cli.options.forge import ForgeFlags, PlanComment, forge_options
from steppin.cli.output import findings as finding_report
from steppin.cli.output import plan as plan_report
from steppin.cli.output.text import show, show_json
from steppin.cluster.targets.state_files import StateFiles
from steppin.repo.config.selectors import Selector
from steppin.repo.findings import Strictness, has_errors
from steppin.repo.git.repository import Repository
from steppin.repo.plan.planner import Plan, Planner, with_present_config
from steppin.repo.release.live import Reader


@click.command("plan")
@click.argument("paths", nargs=-1, metavar="[TARGET...]", shell_complete=options.complete_path)
@click.option(
    "--base", metavar="REF", default="HEAD", show_default=True, help="What is merged into."
)
@click.option("--head", metavar="REF", help="What is merged. [default: the working tree]")
@click.option("--live", is_flag=True, help="Hold the plan against each target's cluster.")
@click.option(
    "--state",
    metavar="[CLUSTER=]FILE",
    multiple=True,
    help="As --live, from what `steppin status -A -o json` wrote. May be repeated.",
)
@click.option("--comment", is_flag=True, help="Keep the plan in one comment on the pull request.")
@click.option(
    "--pull-request", metavar="NUMBER", type=click.IntRange(1), help="[default: this CI job's]"
)
@options.selector_option
@values_option
@format_option("text", "json", "markdown", "github")
@options.strictness_options
@kubectl_options
@forge_options
def command(
    paths: tuple[str, ...],
    base: str,
    head: str | None,
    selector: str | None,
    values: tuple[str, ...],
    output: str,
    live: bool,
    state: tuple[str, ...],
    comment: bool,
    pull_request: int | None,
    cluster: ClusterFlags,
    forge: ForgeFlags,
    strictness: Strictness,
) -> None:
    """Say what merging does to each Rollout.

    Reads Git, and with --live the clusters. Exits 1 if a changed Rollout has an error.
    """
    reader = _reader(live, state, cluster)
    if pull_request and not comment:
        raise click.UsageError("--pull-request needs --comment.")
    with options.reported(), Repository.around(options.starting_point(paths)) as repository:
        post = PlanComment(repository, forge, pull_request) if comment else None
        # CI names the base by a commit as often as by its branch.
        branch = base.removeprefix("origin/") if base.startswith("origin/") else None
        with (
            post.on_failure() if post else nullcontext(),
            forge.merges(repository, branch) as merges,
        ):
            repository.base, base = base, repository.resolve(base)
            tip = repository.resolve(head or "HEAD")
            merged = repository.merged(base, head and tip)
            finder = options.finder_in(merged, paths, values)
            if head:
                finder = with_present_config(repository, finder, options.starting_point(paths))
            config, strictness = finder.config, finder.config.strictness.overridden_by(strictness)
            planner = Planner(
                repository, base, merged, config, strictness, finder.values, tip, reader, merges
            )
            plan = planner.plan(paths, None if selector is None else Selector.parse(selector))
        _show(plan, output)
        if post:
            post.keep(plan)
    sys.exit(1 if has_errors(plan.all_findings) else 0)


def _show(plan: Plan, output: str) -> None:
    if output == "json":
        show_json(plan_report.as_json(plan))
    elif output == "markdown":
        show(plan_report.as_markdown(plan))
    else:
        show(plan_report.as_text(plan))
    if output == "github":
        finding_report.annotate(plan.all_findings)
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with Path(summary).open("a", encoding="utf-8") as file:
                file.writelines(f"{line}\n" for line in plan_report.as_markdown(plan))


def _reader(live: bool, state: tuple[str, ...], cluster: ClusterFlags) -> Reader | None:
    if not state:
        cluster.only_with(live)
        return cluster.reader() if live else None
    if live or cluster.context or cluster.kubeconfig:
        raise click.UsageError("--state stands in for the clusters: give no --live or context.")
    return StateFiles(state, cluster.namespace)
