"""What the commands share that edit files, and may commit them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import click
from click.shell_completion import CompletionItem

from steppin.cli.options import all_of, as_one, name_option, values_option
from steppin.cli.options import repo as options
from steppin.cli.output import findings as finding_report
from steppin.cli.output.text import show, tell
from steppin.repo.edit.cautions import cautions, refuse_half_a_version
from steppin.repo.edit.commit_message import pins_subject
from steppin.repo.edit.editor import EditRequest, PinEdit, files_of
from steppin.repo.edit.promote import IN_FORCE, Subject
from steppin.repo.edit.set_pin import edit_blind, edit_pins, out_of_sight
from steppin.repo.errors import ArgumentError
from steppin.repo.git.repository import Repository
from steppin.repo.git.saving import save, save_and_commit
from steppin.repo.git.tree import Files, Tree
from steppin.repo.history.timeline import histories
from steppin.repo.targets.discovery import Finder
from steppin.repo.targets.selection import Choice, choices, selected

PIN_WORDS = ("next", "end", "now", "preview", "promote", "scaleDown")


def complete_pin(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    return [word for word in PIN_WORDS if word.startswith(typed)]


def complete_path_or_pin(
    context: click.Context, parameter: click.Parameter, typed: str
) -> list[CompletionItem] | list[str]:
    after_a_path = any(context.params.get(each) for each in ("path", "pin", "selector"))
    pins = complete_pin(context, parameter, typed) if after_a_path else []
    return pins or options.complete_path(context, parameter, typed)


path_argument = click.argument(
    "path", nargs=-1, metavar="[TARGET...]", shell_complete=options.complete_path
)
commit_option = click.option(
    "--commit", is_flag=True, help="Commit the edited files, and no others."
)
message_option = click.option("-m", "--message", help="With --commit, use this message.")


@dataclass(frozen=True)
class Saving:
    commit: bool
    message: str | None


saving_options = as_one("saving", Saving, commit_option, message_option)
approval_options = all_of(
    options.selector_option,
    name_option(),
    click.option("--key", help="The pin's key in a Helm values file, such as rollout.pin."),
    values_option,
    saving_options,
)
pin_options = all_of(
    approval_options,
    click.option("--images-key", help="The key for forImages. [default: forImages beside --key]"),
)


def chosen_by(
    finder: Finder, paths: Sequence[str], selector: str | None, names: Sequence[str]
) -> list[Choice]:
    if bool(paths) == (selector is not None):
        raise click.UsageError("Give either a TARGET or -l SELECTOR.")
    if selector is None:
        return choices(finder, paths, names)
    chosen = [Choice(each) for each in selected(finder, selector, names)]
    unread = {
        each.unread
        for each in finder.deployed()
        if each.deployer and each.deployer.kind == "ApplicationSet"
    }
    for finding in filter(None, unread):
        tell(f"{finding.place}: warning: {finding.message}")
    return chosen


def change_pin(
    path: Sequence[str], selector: str | None, values: Sequence[str], saving: Saving, **request: Any
) -> None:
    """Runs `set` or `unset`."""
    asked = EditRequest(" ".join(path), **request)
    with options.checkout(path, values, needs_git=saving.commit) as (finder, repository):
        if len(path) == 1 and selector is None and (pin_field := out_of_sight(finder, asked)):
            edits = [edit_blind(finder.tree, pin_field, asked)]
        else:
            edits = edit_pins(finder, chosen_by(finder, path, selector, _names(asked)), asked)
        wording = "Unpin {names}" if asked.pin is None else "Pin {names} at {pins}"
        finish(finder, repository, edits, saving, wording)


def subjects_of(
    finder: Finder,
    repository: Repository | None,
    paths: Sequence[str],
    selector: str | None,
    request: EditRequest,
) -> list[Subject]:
    """The Rollouts that the arguments of `promote` or `retry` name."""
    if len(paths) == 1 and out_of_sight(finder, request):
        raise ArgumentError(
            f"this needs the Rollout, and none is in sight of {request.argument}. Name its chart "
            "or overlay, or list a target in steppin.yaml."
        )
    chosen = chosen_by(finder, paths, selector, _names(request))
    earlier = histories(repository, finder.config, [each.desired for each in chosen])
    return [Subject(each.desired, each.file, earlier[each.desired]) for each in chosen]


def finish(
    finder: Finder,
    repository: Repository | None,
    edits: Sequence[PinEdit],
    saving: Saving,
    wording: str = "",
    files: Files | None = None,
) -> None:
    """Saves the edits, and says what they were. `wording` is for a commit with no message."""
    tree, files = finder.tree, files or files_of(edits)
    lines = list(_described(tree, edits, files))
    findings = [*(f for each in edits for f in each.findings), *cautions(finder, files)]
    if files and saving.commit and repository:
        approved = (each.result for each in edits if each.result and each.what == IN_FORCE)
        refuse_half_a_version(repository, files, approved)
        text = saving.message or pins_subject(repository, finder, edits, wording)
        lines.append(f"Committed {save_and_commit(repository, tree, files, text)[:7]}: {text}")
    elif files:
        save(tree, files)
    show(lines)
    show(finding_report.as_text(finder.config.strictness.apply(findings)))


def _described(tree: Tree, edits: Sequence[PinEdit], files: Files) -> Iterator[str]:
    said: set[str] = set()
    for edit in edits:
        notes = [each for each in edit.notes if each not in said]
        # Targets that share a file, as they do a chart, have the same note about it.
        said.update(each for each in notes if any(tree.show(path) in each for path in edit.files))
        name, source = edit.name, edit.result and edit.result.source
        if edit.result and source and (edits[1:] or source.deployer or source.target):
            name += f" ({edit.result.where(tree)})"
        if edit.files or (files and edit.old != edit.new):
            where = f" in {', '.join(map(tree.show, edit.files))}" * bool(edit.files)
            yield from (f"{name}: {edit.what} {edit.old} → {edit.new}{where}", *notes)
        else:
            verb = "approved up to" if edit.what == IN_FORCE else "pinned at"
            already = "has no pin" if edit.unpins else f"is already {verb} {edit.new}"
            yield from (f"{name} {already}." + " Nothing was changed." * (not files), *notes)


def _names(request: EditRequest) -> list[str]:
    return [request.name] if request.name else []
