"""`steppin propose`: opens the pull request for each next step, and for each rollback."""

import asyncio
import logging
import os
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import click

from steppin.cli.options import format_option
from steppin.cli.options import repo as options
from steppin.cli.options.cluster import ClusterFlags, duration, kubectl_options
from steppin.cli.options.forge import ForgeFlags, forge_options
from steppin.cli.output import proposals as report
from steppin.cli.output.text import Failure, show, show_json, tell
from steppin.repo.errors import ArgumentError, RepoError
from steppin.repo.forge.connect import connect
from steppin.repo.forge.interface import StatusState
from steppin.repo.forge.location import git_settings, token_for
from steppin.repo.git.remote import Remote
from steppin.repo.git.repository import UNSHALLOW, Repository
from steppin.repo.git.tree import Tree
from steppin.repo.propose.old_branches import delete_old_branches
from steppin.repo.propose.run import Run
from steppin.repo.propose.verdicts import Due
from steppin.repo.targets.discovery import Finder
from steppin.runtime.errors import StartupError
from steppin.runtime.logs import configure_logging
from steppin.runtime.watch import Outcome, Watch

log = logging.getLogger(__name__)

_TIDY_SECONDS = 3600.0


@click.command("propose")
@options.selector_option
@click.option("--base", metavar="BRANCH", help="The branch of origin. [default: its default one]")
@click.option("--dry-run", is_flag=True, help="Say what it would do, and change nothing.")
@click.option("--watch", is_flag=True, help="Keep running, and make a pass at each change.")
@click.option(
    "--interval",
    metavar="DURATION",
    callback=duration,
    help="With --watch, the longest wait between passes. [default: 30s]",
)
@click.option(
    "--probe-port",
    type=click.IntRange(1, 65535),
    help="With --watch, serve /healthz, /readyz and /metrics there.",
)
@click.option("--bind-address", help="Where to serve them. [default: everywhere]")
@format_option("text", "json")
@forge_options
@kubectl_options
def command(
    selector: str | None,
    base: str | None,
    dry_run: bool,
    watch: bool,
    interval: float | None,
    probe_port: int | None,
    bind_address: str | None,
    output: str,
    cluster: ClusterFlags,
    forge: ForgeFlags,
) -> None:
    """Open, update and close the pull requests for promotions and rollbacks.

    It makes one pass, or with --watch keeps going. It reads the branch from origin, and leaves the
    checkout alone. Exits 1 if something could not be read or done, after doing the rest.
    """
    if not watch and (interval is not None or probe_port or bind_address):
        raise click.UsageError("--interval, --probe-port and --bind-address need --watch.")
    if interval is not None and interval <= 0:
        raise click.UsageError("--interval must be more than 0.")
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
        run = Run(repository, remote, client, cluster.reader(), report.pull_request_text, dry_run)
        if watch:
            configure_logging("info", as_json=output == "json")
            loop = Watch(_Passes(run, cluster, base, selector), cluster.kubeconfig, interval or 30)
            try:
                asyncio.run(loop.run(bind_address, probe_port))
            except StartupError as error:
                raise Failure(error) from None
            return
        result = run.propose(_finder_in, base, selector)
        if output == "json":
            show_json(report.as_json(result, dry_run))
        else:
            show(report.as_text(result, dry_run))
        _tidy(run, base, tell)
    sys.exit(1 if result.has_failed else 0)


def _finder_in(tree: Tree) -> Finder:
    return options.finder_in(tree, ())


def _tidy(run: Run, base: str | None, say: Callable[[str], None]) -> None:
    if run.forge and not run.dry_run:
        try:
            for name in delete_old_branches(run.remote, run.forge, base):
                say(f"Deleted the old branch {name}.")
        except RepoError as error:
            say(f"warning: old branches were left: {error}")


@dataclass
class _Passes:
    """Makes a pass for the loop, and logs what is new in it."""

    run: Run
    cluster: ClusterFlags
    base: str | None
    selector: str | None
    said: dict[str, object] = field(default_factory=dict)
    tidy_at: float = 0.0

    def __call__(self) -> Outcome:
        reader = self.cluster.reader()
        try:
            result = replace(self.run, reader=reader).propose(_finder_in, self.base, self.selector)
        except RepoError as error:
            if isinstance(error, ArgumentError) and not self.said:
                raise StartupError(str(error)) from None
            log.warning("A pass could not be made", extra={"error": str(error)})
            return Outcome(has_failed=True)
        before, self.said = self.said, report.as_json(result, self.run.dry_run)
        news = list(report.news(before, self.said))
        for key, entry in news:
            is_bad = entry.get("problem") or entry.get("due") == Due.UNKNOWN or key == "findings"
            log.log(logging.WARNING if is_bad else logging.INFO, key, extra={"detail": entry})
        if not news and time.monotonic() > self.tidy_at:
            self.tidy_at = time.monotonic() + _TIDY_SECONDS
            _tidy(self.run, self.base, log.info)
        soaks = (each.until for each in result.verdicts.values() if each.until)
        until, now = min(soaks, default=None), reader.now
        targets = Counter(dict.fromkeys(map(str, Due), 0))
        targets.update(str(each.due) for each in result.verdicts.values())
        statuses = Counter(dict.fromkeys(map(str, StatusState), 0))
        statuses.update(str(each.status.state) for each in result.statuses)
        return Outcome(
            result.has_failed,
            any(key != "targets" for key, _ in news),
            reader.answered,
            (until - now).total_seconds() if until and now else None,
            targets,
            statuses,
        )
