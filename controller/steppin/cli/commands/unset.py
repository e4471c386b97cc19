"""`steppin unset`: removes the pin and no other byte."""

from typing import Any

import click

from steppin.cli.options import editing


@click.command("unset")
@editing.path_argument
@editing.pin_options
def command(**arguments: Any) -> None:
    """Remove the pin of a target, and its approval.

    A release that is in flight runs on to Argo's next `pause: {}`, or waits at blue/green's own
    pause. It finishes only if there is none. To pass those pauses, use `promote TARGET end`.
    """
    editing.change_pin(pin=None, **arguments)
