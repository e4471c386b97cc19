"""A length of time on the command line."""

import click

from steppin.core.duration import EXAMPLES, parse_duration


def duration(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if (seconds := parse_duration(text)) is None:
        raise click.BadParameter(f"{text!r} is not {EXAMPLES}")
    return seconds
