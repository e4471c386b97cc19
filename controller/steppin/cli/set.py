"""`steppin set`: edits the pin and no other byte."""

from typing import Any

import click

from steppin.cli.options import editing


@click.command("set")
@editing.path_argument
@click.argument("pin", shell_complete=editing.complete_pin)
@click.option("--bind", is_flag=True, help="Also write forImages, from the rendered images.")
@editing.pin_options
def command(**arguments: Any) -> None:
    """Set the pin of a Rollout.

    PATH is a manifest, a Kustomize patch or overlay, a Helm values file, or a target of
    steppin.yaml. PIN is an index, a weight such as 40%, a step's name, end or now; for blue/green,
    preview, promote or scaleDown; or next.
    """
    editing.change_pin(**arguments)
