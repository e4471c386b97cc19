"""`steppin rollback`: undoes a release, however many promotions followed it."""

from collections.abc import Callable, Sequence
from dataclasses import astuple
from functools import cache

import click

from steppin.cli.options import as_words, editing, values_option
from steppin.cli.options import repo as options
from steppin.cli.options.cluster import ClusterFlags, kubectl_options
from steppin.cli.options.forge import ForgeFlags, forge_options
from steppin.cli.output import findings as finding_report
from steppin.cli.output import plan as plan_report
from steppin.cli.output.proposals import by_hand_text
from steppin.cli.output.text import Failure, show
from steppin.repo.config.patterns import is_pattern
from steppin.repo.config.settings import Config
from steppin.repo.edit.cautions import cautions, refuse_half_a_version
from steppin.repo.edit.commit_message import in_environment, inert, restored, rollback_subject
from steppin.repo.edit.rollback import Rollbacks
from steppin.repo.git.saving import refuse_to_undo_work, save, save_and_commit
from steppin.repo.git.snapshot import Snapshot
from steppin.repo.git.tree import Edited
from steppin.repo.propose.by_hand import open_rollback
from steppin.repo.release.live import LiveState, Readings, states_in
from steppin.repo.targets.desired import DesiredRollout


@click.command("rollback")
@editing.path_argument
@options.selector_option
@click.option(
    "--name", multiple=True, help="The Rollout, if a TARGET has several. May be repeated."
)
@click.option("--to", metavar="REF", help="Go back to this commit. [default: the last stable]")
@click.option("--live", is_flag=True, help="Ask the cluster which version was stable.")
@values_option
@click.option("--dry-run", is_flag=True, help="Print the plan, and change nothing.")
@editing.commit_option
@editing.message_option
@click.option("--propose", is_flag=True, help="Open a pull request, and leave the checkout alone.")
@click.option("--base", metavar="BRANCH", help="With --propose. [default: origin's default branch]")
@kubectl_options
@forge_options
def command(
    path: tuple[str, ...],
    selector: str | None,
    name: tuple[str, ...],
    to: str | None,
    live: bool,
    values: tuple[str, ...],
    dry_run: bool,
    commit: bool,
    message: str | None,
    propose: bool,
    base: str | None,
    cluster: ClusterFlags,
    forge: ForgeFlags,
) -> None:
    """Put back the last stable version of a target, or of several that share its image.

    TARGET is a name in `list`, a path, or a Rollout's NAME or NAMESPACE/NAME.
    """
    if live and to:
        raise click.UsageError("--live and --to both choose the version. Give one.")
    if commit and propose:
        raise click.UsageError("--commit and --propose both save the edit. Give one.")
    if not propose and (base or any(astuple(forge))):
        raise click.UsageError("--base and the forge's flags need --propose.")
    cluster.only_with(live)
    with options.checkout(path, values, needs_git=True) as (finder, repository):
        assert repository is not None
        remote, sha = forge.remote(repository) if propose else None, "HEAD"
        if remote:
            base, sha = remote.tip(base)
            repository.base = f"refs/heads/{base}"
            finder = options.finder_in(Edited(Snapshot.of(repository, sha), {}), path, values)
        chosen = [each.desired for each in editing.chosen_by(finder, path, selector, name)]
        states = _states(cluster, finder.config, chosen, live) if to is None else lambda _: {}
        rollbacks = Rollbacks(repository, finder, states, sha)
        broadly = len(chosen) > 1 and (selector is not None or any(map(is_pattern, path)))
        ways, left = rollbacks.ways(chosen, to, broadly=broadly)
        show(left)
        if not ways:
            raise Failure("none of these can be rolled back. Nothing was changed.")
        flags = ["--propose", f"--base={base}", *as_words(forge)] * propose
        found = rollbacks.alone(ways, to, ["--live", *as_words(cluster)] * live, flags)
        chosen, edits, tree = [*found], [*found.values()], finder.tree
        files, notes = edits[0].files, dict.fromkeys(note for each in edits for note in each.notes)
        if not remote:
            refuse_to_undo_work(repository, tree, files, commits=commit)
        plan, names = rollbacks.plan(found), ", ".join(map(tree.show, files))
        warnings = finder.config.strictness.apply(cautions(finder, files, chosen))
        subject = inert(rollback_subject(chosen, edits) + in_environment(finder, chosen))
        if dry_run:
            outcome = f"Would edit {names}."
        elif remote and base:
            text = by_hand_text(message or subject, plan, (*restored(edits), *notes))
            with forge.client(repository) as client:
                opened = open_rollback(remote, client, base, sha, files, *text)
            outcome = f"Opened {opened.url}. Merge it to roll back."
        elif commit:
            refuse_half_a_version(repository, files, (row.change.desired for row in plan.rows))
            message = message or "\n".join((subject, "", *restored(edits)))
            sha = save_and_commit(repository, tree, files, message)
            outcome = f"Committed {sha[:7]}: {message.splitlines()[0]}"
        else:
            save(tree, files)
            outcome = f"Edited {names}. Commit and push to roll back."
        show(plan_report.as_text(plan))
        show(["", *restored(edits, with_subjects=True), *notes, outcome])
        show(finding_report.as_text(warnings))


def _states(
    cluster: ClusterFlags, config: Config, chosen: Sequence[DesiredRollout], live: bool
) -> Callable[[Sequence[DesiredRollout]], dict[DesiredRollout, LiveState]]:
    """A context in steppin.yaml is asked without --live, and then its silence stops nothing."""
    reader = cache(cluster.reader)

    def read(these: Sequence[DesiredRollout]) -> Readings:
        named = [each for each in these if live or config.context_of(each.source.cluster)]
        return reader()(config, named) if named else {}

    for problem in dict.fromkeys(filter(None, (each.problem for each in read(chosen).values()))):
        if live:
            raise Failure(problem)
        show([f"This goes by the commits, since {problem}"])
    return lambda these: states_in(read(these))
