"""`steppin propose`: opens the pull request for each next step, and for each rollback."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from steppin.cli.options import cluster as cluster_options
from steppin.cli.options import repo as options
from steppin.cli.options.forge import ForgeFlags, forge_options
from steppin.cli.output.text import plain, show, show_json
from steppin.repo.errors import RepoError


@click.command("propose")
@options.selector_option
@click.option("--base", metavar="BRANCH", help="The branch of origin. [default: its default one]")
@click.option("--dry-run", is_flag=True, help="Say what it would do, and change nothing.")
@options.format_option("text", "json")
@forge_options
@cluster_options.kubectl_options
def command(
    selector: str | None,
    base: str | None,
    dry_run: bool,
    output: str,
    namespace: str | None,
    context: str | None,
    kubeconfig: Path | None,
    **flags: Any,
) -> None:
    """Open, update and close the pull requests for promotions and rollbacks.

    It makes one pass, for a schedule, and never merges. It reads the branch from origin, and leaves
    the checkout alone. Exits 1 if something could not be read or done, after doing the rest.
    """
    options.import_quickly("steppin.cli.output.proposals")
    from steppin.cli.output import proposals as report
    from steppin.repo.forge.connect import connect
    from steppin.repo.forge.location import git_authorization, token_for
    from steppin.repo.git.remote import NAME, Remote
    from steppin.repo.git.repository import UNSHALLOW, Repository
    from steppin.repo.propose.run import Run

    reader = cluster_options.ClusterFlags(namespace, context, kubeconfig).reader()
    with options.reported(), Repository.around(Path.cwd()) as repository, ExitStack() as stack:
        if repository.shallow:
            raise RepoError(f"a shallow clone cannot tell which version was stable. {UNSHALLOW}")
        forge, remote = None, Remote(repository)
        try:
            location = ForgeFlags.taken_from(flags).location(repository)
            token = token_for(location, os.environ)
        except RepoError as error:
            if not dry_run:
                raise
            click.echo(
                plain(f"warning: existing pull requests were not checked: {error}"), err=True
            )
        else:
            forge = stack.enter_context(connect(location, token))
            remote = Remote(
                repository, git_authorization(location, token, repository.remotes[NAME][-1])
            )
        run = Run(repository, remote, forge, reader, report.pull_request_text, dry_run)
        result = run.propose(lambda tree: options.finder_in(tree, ()), base, selector)
        if output == "json":
            show_json(report.as_json(result, dry_run))
        else:
            show(report.as_text(result, dry_run))
    sys.exit(1 if result.has_failed else 0)
