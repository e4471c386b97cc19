"""`steppin set`: edits the pin and no other byte."""

from typing import Any

import click

from steppin.cli.options import editing


@click.command("set")
@click.argument(
    "path", nargs=-1, metavar="[TARGET...]", shell_complete=editing.complete_path_or_pin
)
@click.argument("pin", shell_complete=editing.complete_pin)
@click.option("--bind", is_flag=True, help="Also write forImages, from the rendered images.")
@editing.pin_options
def command(**arguments: Any) -> None:
    """Set the standing pin of a target, or of several.

    TARGET is a name in `list`, a Rollout's NAME or NAMESPACE/NAME, or the path of a manifest, a
    Kustomize patch or overlay, or a Helm values file. PIN is an index, a weight such as 40%, a
    step's name, end or now; for blue/green, preview, promote or scaleDown; or next.
    """
    if not (arguments["path"] or arguments["selector"]):
        raise click.UsageError("Give a TARGET and a PIN, or -l SELECTOR and a PIN.")
    editing.change_pin(**arguments)
