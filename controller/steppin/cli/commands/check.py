"""`steppin check`: refuses a wrong pin before it merges."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from steppin.cli.options import format_option, values_option
from steppin.cli.options import repo as options
from steppin.cli.output import findings as finding_report
from steppin.cli.output.text import Failure, count, show, show_json
from steppin.repo.check.run import check
from steppin.repo.findings import Strictness, has_errors
from steppin.repo.git.tree import STANDARD_INPUT, Edited, Tree
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.survey import survey
from steppin.repo.yaml.text import MAX_FILE_BYTES

if TYPE_CHECKING:
    from steppin.repo.git.repository import Repository


@click.command("check")
@click.argument("paths", nargs=-1, metavar="[TARGET...]", shell_complete=options.complete_path)
@options.selector_option
@click.option("--changed", is_flag=True, help="Check whatever is made from these files.")
@values_option
@format_option("text", "json", "github")
@options.strictness_options
def command(
    paths: tuple[str, ...],
    selector: str | None,
    changed: bool,
    values: tuple[str, ...],
    output: str,
    strictness: Strictness,
) -> None:
    """Check the pins in manifests, overlays and charts.

    TARGET is a name in `list`, a path, a Rollout's NAME or NAMESPACE/NAME, or - for standard
    input. With none, every target is checked.
    Exits 1 on an error, and 0 on warnings alone.
    """
    with _opened(paths, values, changed) as (opened, repository):
        finder = replace(opened, reads_all=True)
        strictness, files = finder.config.strictness.overridden_by(strictness), []
        if changed and repository:
            named = [each for each in paths if not Path(each).is_dir()]
            files = [*map(finder.tree.path_of, named), *repository.staged_removals()]
            paths = tuple(each for each in paths if each not in named)
        found = survey(finder, paths, selector, files)
        anything = found.manifests or found.findings or finder.deployed()
        if not (paths or changed or selector or anything):
            raise click.UsageError("No Rollout was found here. Give a PATH.")
        rollouts = found.targets or found.rollouts  # A patch counts only if it is checked alone.
        findings = check(finder, repository, found, strictness)

    if output == "json":
        listed = [finding_report.as_json(each) for each in findings]
        show_json({"rollouts": len(rollouts), "findings": listed})
    else:
        if output == "github":
            finding_report.annotate(findings)
        else:
            show(finding_report.as_text(findings))
        show([f"Checked {count(len(rollouts), 'Rollout')}: {finding_report.tally(findings)}."])
    sys.exit(1 if has_errors(findings) else 0)


@contextmanager
def _opened(
    paths: tuple[str, ...], values: tuple[str, ...], changed: bool
) -> Iterator[tuple[Finder, "Repository | None"]]:
    """Opens the files to check. Git is started only if a deployer may have a say."""
    tree = options.whole_disk()
    if "-" in paths:
        piped = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        if not piped.strip():
            # In `helm template | steppin check -`, this is all that shows of a failed helm.
            raise Failure("standard input is empty. Did the command before it fail?")
        tree = Edited(tree, {STANDARD_INPUT: piped})
    with options.reported():
        if "-" in paths or (
            paths and not changed and all(_stands_alone(tree, each) for each in paths)
        ):
            yield options.finder_in(tree, paths, values), None
        else:
            with options.checkout(paths, values, needs_git=changed) as opened:
                yield opened


def _stands_alone(tree: Tree, argument: str) -> bool:
    """Whether it is a file with a whole Rollout, and nothing in it to fill in."""
    text = tree.skim(tree.path_of(argument)) if os.path.lexists(argument) else ""
    return (
        bool(re.search(r"\bkind\W+Rollout\b", text))
        and "selector" in text
        and not re.search(r"[${]\{", text)
    )
