"""What the commands share that edit files, and may commit them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from steppin.cli.options import repo as options
from steppin.cli.report.output import plain, show

if TYPE_CHECKING:
    from steppin.repo.edit.promote import Subject
    from steppin.repo.edit.set_pin import EditRequest, PinEdit
    from steppin.repo.git.repository import Repository
    from steppin.repo.sources.discovery import Finder

path_argument = click.argument("path", shell_complete=options.complete_path)
commit_option = click.option("--commit", is_flag=True, help="Commit the edit, and nothing else.")
message_option = click.option("-m", "--message", help="With --commit, use this message.")
_key_option = click.option(
    "--key", help="The pin's key in a Helm values file, such as rollout.pin."
)
approval_options = options.all_of(
    options.name_option, _key_option, options.values_option, commit_option, message_option
)
pin_options = options.all_of(
    options.name_option,
    _key_option,
    click.option("--images-key", help="The key for forImages. [default: forImages beside --key]"),
    options.values_option,
    commit_option,
    message_option,
)


@contextmanager
def checkout(
    path: str, values: Sequence[str], *, needs_git: bool
) -> Iterator[tuple["Finder", "Repository | None"]]:
    from steppin.repo.git.repository import Repository
    from steppin.repo.git.snapshot import Checkout
    from steppin.repo.git.tree import repository_root

    start = options.starting_point([path])
    with options.reported():
        if not needs_git and repository_root(start) is None:
            yield options.finder_in(options.whole_disk(), [path], values), None
            return
        with Repository.around(start) as repository:
            yield options.finder_in(Checkout(repository), [path], values), repository


def complete_pin(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    words = ("next", "end", "now", "preview", "promote", "scaleDown")
    return [word for word in words if word.startswith(typed)]


def change_pin(
    path: str, values: Sequence[str], commit: bool, message: str | None, **request: Any
) -> None:
    from steppin.repo.edit.set_pin import EditRequest, edit_pin

    with checkout(path, values, needs_git=commit) as (finder, repository):
        finish(finder, repository, edit_pin(finder, EditRequest(path, **request)), commit, message)


def subject_of(
    finder: "Finder", repository: "Repository | None", request: "EditRequest"
) -> "Subject":
    from steppin.repo.edit.promote import Subject
    from steppin.repo.edit.set_pin import locate
    from steppin.repo.errors import ArgumentError
    from steppin.repo.plan.planner import recent_states
    from steppin.repo.sources.desired import DesiredRollout

    found, file = locate(finder, request)
    if not isinstance(found, DesiredRollout):
        raise ArgumentError(
            f"this needs the Rollout, and none is in sight of {request.argument}. Name its chart "
            "or overlay, or list a target in steppin.yaml."
        )
    head = repository and repository.find("HEAD")
    if not (repository and head):
        return Subject(finder.tree, found, file)
    return Subject(
        finder.tree, found, file, recent_states(repository, finder.config, head, found)[0]
    )


def finish(
    finder: "Finder",
    repository: "Repository | None",
    edit: "PinEdit",
    commit: bool,
    message: str | None,
) -> None:
    """Saves the edit, and says what it was."""
    from steppin.cli.report import findings as finding_report
    from steppin.repo.edit.commit_message import subject_for
    from steppin.repo.git.saving import save, save_and_commit

    if not edit.files:
        already = "has no pin" if edit.unpins else f"is already pinned at {edit.new}"
        lines = [f"{edit.name} {already}. Nothing was changed."]
    else:
        files = ", ".join(map(finder.tree.show, edit.files))
        lines = [f"{edit.name}: {edit.what} {edit.old} → {edit.new} in {files}", *edit.notes]
        if commit and repository:
            message = message or plain(subject_for(repository, finder, edit))
            sha = save_and_commit(repository, finder.tree, edit.files, message)
            lines.append(f"Committed {sha[:7]}: {message}")
        else:
            save(finder.tree, edit.files)
    show(map(plain, lines))
    for finding in finder.config.policy.apply(edit.findings):
        show(finding_report.as_text(finding))
