"""`steppin set`: edits the pin and no other byte."""

from typing import Any

import click

from steppin.cli.options import editing


@click.command("set")
@click.argument("path", nargs=-1, metavar="[PATH...]", shell_complete=editing.complete_path_or_pin)
@click.argument("pin", shell_complete=editing.complete_pin)
@click.option("--bind", is_flag=True, help="Also write forImages, from the rendered images.")
@editing.pin_options
def command(**arguments: Any) -> None:
    """Set the pin of one Rollout, or of several.

    PATH is a manifest, a Kustomize patch or overlay, a Helm values file, or a target as `list`
    names it. PIN is an index, a weight such as 40%, a step's name, end or now; for blue/green,
    preview, promote or scaleDown; or next.
    """
    if not (arguments["path"] or arguments["selector"]):
        raise click.UsageError("Give a PATH and a PIN, or -l SELECTOR and a PIN.")
    editing.change_pin(**arguments)
