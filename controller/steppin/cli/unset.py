"""`steppin unset`: removes the pin and no other byte."""

from typing import Any

import click

from steppin.cli.options import editing


@click.command("unset")
@editing.path_argument
@editing.pin_options
def command(**arguments: Any) -> None:
    """Remove the pin of a Rollout, with its forImages or its approval.

    This finishes a release that is in flight.
    """
    editing.change_pin(pin=None, **arguments)
