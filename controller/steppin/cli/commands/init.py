"""`steppin init`: adopts the Rollouts of a repository."""

import sys
from dataclasses import replace

import click

from steppin.cli.options import editing
from steppin.cli.options import repo as options
from steppin.cli.options.cluster import ClusterFlags, kubectl_options
from steppin.cli.output import findings as finding_report
from steppin.cli.output.text import Failure, show
from steppin.repo.edit.adopt import adopt, those_at_rest
from steppin.repo.edit.commit_message import adoption_subject
from steppin.repo.findings import has_errors
from steppin.repo.targets.survey import survey

_BLIND = (
    "If a release is in flight now, it will move to the new pin. To keep it where it is, "
    "undo this and run `steppin init --live`."
)


@click.command("init")
@editing.path_argument
@options.selector_option
@click.option("--pin", help="The standing pin. [default: the first weight, or preview]")
@click.option("--add-pauses", is_flag=True, help="Put pause: {} between a routed canary's weights.")
@click.option("--live", is_flag=True, help="Approve a release in flight where it stands.")
@editing.saving_options
@kubectl_options
def command(
    path: tuple[str, ...],
    selector: str | None,
    pin: str | None,
    add_pauses: bool,
    live: bool,
    saving: editing.Saving,
    cluster: ClusterFlags,
) -> None:
    """Give each Rollout that has no pin a standing one, and any patch that this needs.

    With no TARGET, it is for the whole repository. Exits 1 if a Rollout is left without a pin.
    """
    cluster.only_with(live)
    with options.checkout(path, (), needs_git=saving.commit) as (finder, repository):
        found = survey(finder, path, selector)
        chosen, at_rest = found.targets, None
        show(finding_report.as_text(unread := finder.config.strictness.apply(found.findings)))
        if not chosen:
            raise Failure("no Rollout was found, so nothing was changed.")
        readings = cluster.read(finder.config, chosen, all_needed=False) if live else {}
        absent = (desired.title for desired, each in readings.items() if each.is_absent)
        show(f"The cluster has no {each}, so none of it is in flight." for each in absent)
        observed = {desired: each.observed for desired, each in readings.items() if each.observed}
        if add_pauses:
            at_rest = those_at_rest(repository, finder.config, chosen, observed if live else None)
        result = adopt(finder, chosen, pin, observed, at_rest)
        show(result.notes)
        if result.files:
            saving = replace(saving, message=saving.message or adoption_subject(finder, result))
            editing.finish(finder, repository, result.edits, saving, files=result.files)
            show([] if live or not result.edits else [_BLIND])
        elif not result.left:
            show(["Every Rollout has a pin already. Nothing was changed."])
        show(finding_report.as_text(finder.config.strictness.apply(result.faults)))
        show(result.left)
    sys.exit(1 if result.left or has_errors(unread) else 0)
