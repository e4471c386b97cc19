"""`steppin rollback`: undoes a release, however many promotions followed it."""

from collections.abc import Sequence

import click

from steppin.cli.options import editing
from steppin.cli.options import repo as options
from steppin.cli.options.cluster import ClusterFlags, kubectl_options
from steppin.cli.output import findings as finding_report
from steppin.cli.output import plan as plan_report
from steppin.cli.output.text import Failure, plain, show
from steppin.repo.config.patterns import is_pattern
from steppin.repo.edit.cautions import cautions
from steppin.repo.edit.commit_message import in_environment, inert, rollback_subject
from steppin.repo.edit.rollback import Rollback, Rollbacks
from steppin.repo.git.saving import refuse_to_undo_work, save, save_and_commit
from steppin.repo.release.live import Readings, states_in
from steppin.repo.targets.desired import DesiredRollout


@click.command("rollback")
@editing.path_argument
@options.selector_option
@click.option("--name", multiple=True, help="The Rollout, if a PATH has several. May be repeated.")
@click.option("--to", metavar="REF", help="Go back to this commit. [default: the last stable]")
@click.option("--live", is_flag=True, help="Ask the cluster which version was stable.")
@options.values_option
@click.option("--dry-run", is_flag=True, help="Print the plan, and change nothing.")
@editing.commit_option
@editing.message_option
@kubectl_options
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
    cluster: ClusterFlags,
) -> None:
    """Put back the last stable version of a Rollout, or of several that share its image."""
    if live and to:
        raise click.UsageError("--live and --to both choose the version. Give one.")
    cluster.only_with(live)
    with options.checkout(path, values, needs_git=True) as (finder, repository):
        assert repository is not None
        tree = finder.tree
        chosen = [each.desired for each in editing.chosen_by(finder, path, selector, name)]
        reader, config = cluster.reader(), finder.config

        def ask(these: Sequence[DesiredRollout]) -> Readings:
            """A context in steppin.yaml is asked without --live, and its silence stops nothing."""
            named = (e for e in these if live or config.context_of(e.source.cluster))
            return reader(config, [] if to else [*named])

        for problem in dict.fromkeys(filter(None, (e.problem for e in ask(chosen).values()))):
            if live:
                raise Failure(problem)
            show([plain(f"This goes by the commits, since {problem}")])
        way_finder = Rollbacks(repository, finder, lambda these: states_in(ask(these)))
        broadly = len(chosen) > 1 and (selector is not None or any(map(is_pattern, path)))
        ways, left = way_finder.ways(chosen, to, broadly=broadly)
        show(map(plain, left))
        if not (chosen := list(ways)):
            raise Failure("none of these can be rolled back. Nothing was changed.")
        found = way_finder.alone(ways, to, cluster.as_words() if live else [])
        rollbacks = [*found.values()]
        files = rollbacks[0].files
        refuse_to_undo_work(repository, tree, files)
        if commit and (dirty := set(repository.uncommitted()).intersection(files)):
            raise Failure(
                f"{tree.show(min(dirty))} has uncommitted changes, which would go into the "
                "rollback. Commit or stash them, or leave out --commit."
            )
        plan = way_finder.plan(found)
        restores = list(dict.fromkeys(map(_restores, rollbacks)))
        notes = dict.fromkeys(note for each in rollbacks for note in each.notes)
        warnings = finder.config.strictness.apply(cautions(finder, files, chosen))
        edits = ", ".join(map(tree.show, files))
        if dry_run:
            outcome = f"Would edit {edits}."
        elif commit:
            subject = rollback_subject(chosen, rollbacks) + in_environment(finder, chosen)
            body = dict.fromkeys(_restores(each, with_subject=False) for each in rollbacks)
            message = message or "\n".join((inert(subject), "", *body))
            sha = save_and_commit(repository, tree, files, message)
            outcome = f"Committed {sha[:7]}: {message.splitlines()[0]}"
        else:
            save(tree, files)
            outcome = f"Edited {edits}. Commit and push to roll back."
        show(plan_report.as_text(plan))
        show(map(plain, ["", *restores, *notes, outcome]))
        show(finding_report.as_text(warnings))


def _restores(rollback: Rollback, *, with_subject: bool = True) -> str:
    """Names the commits. In a message, a forge would obey the old subject a second time."""
    before = ""
    if release := rollback.release:
        before = f", from before {release.short}" + f" ({release.subject})" * with_subject
    return f"Puts back the template of {rollback.goal.commit.short}{before}."
