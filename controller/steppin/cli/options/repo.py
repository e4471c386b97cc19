"""What the commands that read a repository share."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.shell_completion import CompletionItem

from steppin.cli.options import as_one
from steppin.cli.output.text import Failure
from steppin.repo.config.settings import Config, find_config
from steppin.repo.errors import ArgumentError, RepoError
from steppin.repo.findings import Strictness, unknown_warning
from steppin.repo.git.tree import Disk, Tree, repository_root
from steppin.repo.targets.discovery import Finder

if TYPE_CHECKING:
    from steppin.repo.git.repository import Repository


def _warning_codes(_: click.Context, __: click.Parameter, given: Sequence[str]) -> frozenset[str]:
    codes = [code.strip() for each in given for code in each.split(",")]
    if problem := unknown_warning(codes):
        raise click.BadParameter(problem)
    return frozenset(codes)


_codes_option = partial(click.option, metavar="CODE", multiple=True, callback=_warning_codes)
selector_option = click.option(
    "-l", "--selector", help="Choose targets by their labels, such as env=prod."
)
strictness_options = as_one(
    "strictness",
    Strictness,
    click.option("--require-pin", is_flag=True, help="Fail on a Rollout that has no pin."),
    _codes_option("--ignore", help="Silence a warning."),
    _codes_option("--fail-on", help="Fail on a warning."),
    click.option("--strict", is_flag=True, help="Fail on every warning."),
)


@contextmanager
def reported() -> Iterator[None]:
    try:
        yield
    except RepoError as error:
        raise Failure(error, 2 if isinstance(error, ArgumentError) else 1) from None


def starting_point(arguments: Sequence[str]) -> Path:
    """The folder whose repository is meant: that of the first path, or else the present one."""
    for each in map(Path, arguments[:1]):
        if len(str(each)) < 4096 and all(len(part) < 256 for part in each.parts) and each.exists():
            return each.resolve() if each.is_dir() else each.parent.resolve()
    return Path.cwd()


def whole_disk() -> Tree:
    return Disk(Path(Path.cwd().anchor))


@contextmanager
def checkout(
    paths: Sequence[str], values: Sequence[str], *, needs_git: bool = False
) -> Iterator[tuple[Finder, "Repository | None"]]:
    """The working tree of the paths' repository. If they are not all in one, the whole disk."""
    start = starting_point(paths)
    root = repository_root(start)
    present = (Path(each) for each in (*paths, *values) if os.path.lexists(each))
    places = ((each if each.is_dir() else each.parent).resolve() for each in present)
    apart = root and not all(each.is_relative_to(root) for each in places)
    with reported():
        if not needs_git and (root is None or apart or shutil.which("git") is None):
            yield finder_in(whole_disk(), paths, values), None
            return
        # Imported on use: `check` of a plain file starts no program.
        from steppin.repo.git.repository import Repository
        from steppin.repo.git.snapshot import Checkout

        with Repository.around(start) as repository:
            yield finder_in(Checkout(repository), paths, values), repository


def finder_in(tree: Tree, arguments: Sequence[str], values: Sequence[str] = ()) -> Finder:
    starts = (
        each for each in (Path.cwd(), starting_point(arguments)) if each.is_relative_to(tree.root)
    )
    configs = (find_config(tree, tree.path_of(start)) for start in starts)
    config = next((each for each in configs if each.path), Config())
    return Finder(tree, config, tuple(map(tree.path_of, values)))


def complete_path(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    try:
        names = [each.name for each in finder_in(whole_disk(), ()).config.targets]
    except RepoError:
        names = []
    # A shell drops the other suggestions once it is asked to list files.
    targets = [CompletionItem(name) for name in names if typed and name.startswith(typed)]
    return targets or [CompletionItem(typed, type="file")]
