"""The flags that several commands share, and what opens the repository or cluster they name."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def all_of(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def as_one(name: str, kind: type, *options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Hands these options to the command as one dataclass, which has a field for each."""

    def decorate(command: Callable[..., Any]) -> Any:
        @wraps(command)
        def gathered(**given: Any) -> Any:
            own = kind(**{each.name: given.pop(each.name) for each in fields(kind)})
            return command(**given, **{name: own})

        return all_of(*options)(gathered)

    return decorate


def as_words(flags: Any) -> list[str]:
    """Spells out again the options that `as_one` gathered, for a command that the user may run."""
    given = ((each.name, getattr(flags, each.name)) for each in fields(flags))
    return [f"--{name.replace('_', '-')}={value}" for name, value in given if value]


def format_option(*formats: str) -> Callable[[F], F]:
    choice = click.Choice(formats)
    return click.option(
        "-o", "--output", "--format", "output", type=choice, default=formats[0], show_default=True
    )


values_option = click.option(
    "-f",
    "--values",
    multiple=True,
    type=click.Path(dir_okay=False),
    help="A values file for a Helm chart; may be repeated.",
)


def name_option(parameter: str = "name") -> Callable[[F], F]:
    about = "The Rollout, as NAME or NAMESPACE/NAME, if TARGET has several."
    return click.option("--name", parameter, metavar="NAME", help=about)
