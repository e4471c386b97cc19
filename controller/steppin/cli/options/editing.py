"""What the commands share that edit files, and may commit them."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from steppin.cli.options import repo as options
from steppin.cli.output.text import plain, show

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from steppin.repo.edit.editor import EditRequest, Goal, PinEdit
    from steppin.repo.edit.promote import Subject
    from steppin.repo.git.repository import Repository
    from steppin.repo.git.tree import Files
    from steppin.repo.targets.discovery import Finder
    from steppin.repo.targets.selection import Choice

PIN_WORDS = ("next", "end", "now", "preview", "promote", "scaleDown")


def complete_pin(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    return [word for word in PIN_WORDS if word.startswith(typed)]


def complete_path_or_pin(
    context: click.Context, parameter: click.Parameter, typed: str
) -> "list[CompletionItem] | list[str]":
    after_a_path = any(context.params.get(each) for each in ("path", "pin", "selector"))
    pins = complete_pin(context, parameter, typed) if after_a_path else []
    return pins or options.complete_path(context, parameter, typed)


path_argument = click.argument(
    "path", nargs=-1, metavar="[PATH...]", shell_complete=options.complete_path
)
path_before_pin = click.argument(
    "path", nargs=-1, metavar="[PATH...]", shell_complete=complete_path_or_pin
)
commit_option = click.option("--commit", is_flag=True, help="Commit the edit, and nothing else.")
message_option = click.option("-m", "--message", help="With --commit, use this message.")
_key_option = click.option(
    "--key", help="The pin's key in a Helm values file, such as rollout.pin."
)
approval_options = options.all_of(
    options.selector_option,
    options.name_option,
    _key_option,
    options.values_option,
    commit_option,
    message_option,
)
pin_options = options.all_of(
    options.selector_option,
    options.name_option,
    _key_option,
    click.option("--images-key", help="The key for forImages. [default: forImages beside --key]"),
    options.values_option,
    commit_option,
    message_option,
)


def chosen_by(
    finder: "Finder", paths: Sequence[str], selector: str | None, names: Sequence[str]
) -> list["Choice"]:
    from steppin.repo.targets.selection import Choice, choices, selected

    if bool(paths) == (selector is not None):
        raise click.UsageError("Give either a PATH or a target, or -l SELECTOR.")
    if selector is None:
        return choices(finder, paths, names)
    chosen = [Choice(each) for each in selected(finder, selector, names)]
    unread = {
        each.unread
        for each in finder.deployed()
        if each.deployer and each.deployer.kind == "ApplicationSet"
    }
    for finding in filter(None, unread):
        click.echo(plain(f"{finding.place}: warning: {finding.message}"), err=True)
    return chosen


def change_pin(
    path: str | Sequence[str],
    values: Sequence[str],
    commit: bool,
    message: str | None,
    **request: Any,
) -> None:
    from steppin.repo.edit.editor import EditRequest
    from steppin.repo.edit.set_pin import edit_blind, edit_pins, out_of_sight

    paths, selector = [path] if isinstance(path, str) else path, request.pop("selector", None)
    asked = EditRequest(" ".join(paths), **request)
    with options.checkout(paths, values, needs_git=commit) as (finder, repository):
        if len(paths) == 1 and selector is None and (pin_field := out_of_sight(finder, asked)):
            edits = [edit_blind(finder.tree, pin_field, asked)]
        else:
            edits = edit_pins(finder, chosen_by(finder, paths, selector, _names(asked)), asked)
        wording = "Unpin {names}" if asked.pin is None else "Pin {names} at {pins}"
        finish(
            finder,
            repository,
            edits,
            commit,
            message or _subject(finder, repository, edits, wording),
        )


def approve(
    finder: "Finder",
    repository: "Repository | None",
    goals: Sequence["Goal"],
    wording: str,
    commit: bool,
    message: str | None,
) -> None:
    from steppin.repo.edit.editor import edit_all

    edits = edit_all(finder, goals)
    finish(
        finder, repository, edits, commit, message or _subject(finder, repository, edits, wording)
    )


def subjects_of(
    finder: "Finder",
    repository: "Repository | None",
    paths: Sequence[str],
    selector: str | None,
    request: "EditRequest",
) -> list["Subject"]:
    from steppin.repo.edit.promote import Subject
    from steppin.repo.edit.set_pin import out_of_sight
    from steppin.repo.errors import ArgumentError
    from steppin.repo.history.timeline import histories

    if len(paths) == 1 and out_of_sight(finder, request):
        raise ArgumentError(
            f"this needs the Rollout, and none is in sight of {request.argument}. Name its chart "
            "or overlay, or list a target in steppin.yaml."
        )
    chosen = chosen_by(finder, paths, selector, _names(request))
    earlier = histories(repository, finder.config, [each.desired for each in chosen])
    return [Subject(each.desired, each.file, earlier[each.desired]) for each in chosen]


def finish(
    finder: "Finder",
    repository: "Repository | None",
    edits: Sequence["PinEdit"],
    commit: bool,
    message: str | Callable[[], str],
    files: "Files | None" = None,
) -> None:
    """Saves the edits, and says what they were."""
    from steppin.cli.output import findings as finding_report
    from steppin.repo.edit.editor import files_of
    from steppin.repo.git.saving import save, save_and_commit

    tree, files, lines = finder.tree, files or files_of(edits), []
    for edit in edits:
        name = (
            f"{edit.name} ({edit.result.where(tree)})"
            if edit.result and len(edits) > 1
            else edit.name
        )
        if edit.files or (files and edit.old != edit.new):
            where = f" in {', '.join(map(tree.show, edit.files))}" * bool(edit.files)
            lines += [f"{name}: {edit.what} {edit.old} → {edit.new}{where}", *edit.notes]
        else:
            already = "has no pin" if edit.unpins else f"is already pinned at {edit.new}"
            lines.append(f"{name} {already}." + " Nothing was changed." * (not files))
    if files and commit and repository:
        text = message if isinstance(message, str) else plain(message())
        sha = save_and_commit(repository, tree, files, text)
        lines.append(f"Committed {sha[:7]}: {text}")
    elif files:
        save(tree, files)
    show(map(plain, lines))
    for finding in finder.config.strictness.apply(f for each in edits for f in each.findings):
        show(finding_report.as_text(finding))


def _names(request: "EditRequest") -> list[str]:
    return [request.name] if request.name else []


def _subject(
    finder: "Finder", repository: "Repository | None", edits: Sequence["PinEdit"], wording: str
) -> Callable[[], str]:
    """Makes the commit's subject on demand, since that may read the history."""
    from steppin.repo.edit.commit_message import pins_subject

    return lambda: pins_subject(repository, finder, edits, wording) if repository else ""
