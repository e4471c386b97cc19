"""`steppin propose`: opens the pull request for each next step, and for each rollback."""

import os
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

from steppin.cli.options import format_option
from steppin.cli.options import repo as options
from steppin.cli.options.cluster import ClusterFlags, kubectl_options
from steppin.cli.options.forge import ForgeFlags, forge_options
from steppin.cli.output import proposals as report
from steppin.cli.output.text import show, show_json, tell
from steppin.repo.errors import RepoError
from steppin.repo.forge.connect import connect
from steppin.repo.forge.location import git_settings, token_for
from steppin.repo.git.remote import Remote
from steppin.repo.git.repository import UNSHALLOW, Repository
from steppin.repo.propose.old_branches import delete_old_branches
from steppin.repo.propose.run import Run


@click.command("propose")
@options.selector_option
@click.option("--base", metavar="BRANCH", help="The branch of origin. [default: its default one]")
@click.option("--dry-run", is_flag=True, help="Say what it would do, and change nothing.")
@format_option("text", "json")
@forge_options
@kubectl_options
def command(
    selector: str | None,
    base: str | None,
    dry_run: bool,
    output: str,
    cluster: ClusterFlags,
    forge: ForgeFlags,
) -> None:
    """Open, update and close the pull requests for promotions and rollbacks.

    It makes one pass, for a schedule, and never merges. It reads the branch from origin, and leaves
    the checkout alone. Exits 1 if something could not be read or done, after doing the rest.
    """
    reader = cluster.reader()
    with options.reported(), Repository.around(Path.cwd()) as repository, ExitStack() as stack:
        if repository.shallow:
            raise RepoError(f"a shallow clone cannot tell which version was stable. {UNSHALLOW}")
        client, remote = None, Remote(repository)
        try:
            location = forge.location(repository)
            token = token_for(location, os.environ)
        except RepoError as error:
            if not dry_run:
                raise
            tell(f"warning: existing pull requests were not checked: {error}")
        else:
            client = stack.enter_context(connect(location, token))
            remote = Remote(repository, partial(git_settings, location, token))
        run = Run(repository, remote, client, reader, report.pull_request_text, dry_run)
        result = run.propose(lambda tree: options.finder_in(tree, ()), base, selector)
        if output == "json":
            show_json(report.as_json(result, dry_run))
        else:
            show(report.as_text(result, dry_run))
        if client and not dry_run:
            try:
                for name in delete_old_branches(remote, client, base):
                    tell(f"Deleted the old branch {name}.")
            except RepoError as error:
                tell(f"warning: old branches were left: {error}")
    sys.exit(1 if result.has_failed else 0)
