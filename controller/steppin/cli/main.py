"""The `steppin` command, also installed as `kubectl steppin`."""

import atexit
import gc
import os
from functools import cache
from importlib import import_module

import click

# Each is a module of `commands` that defines `command`.
COMMANDS = {
    "init": "Give each Rollout a standing pin.",
    "list": "List the targets that the repository deploys.",
    "plan": "Say what merging does to each Rollout.",
    "check": "Check the pins in manifests, overlays and charts.",
    "set": "Set the pin of one Rollout, or of several.",
    "unset": "Remove the pin of a Rollout.",
    "promote": "Approve the version that the files render, up to PIN.",
    "retry": "Try an aborted version again, or renew an approval.",
    "rollback": "Put back the last stable version of a Rollout.",
    "propose": "Keep pull requests open for promotions and rollbacks.",
    "status": "Show the steps, the pin, the traffic and the reason.",
    "wait": "Wait until a release has reached its pin.",
    "history": "Show who moved each pin, and the releases that followed.",
    "run": "Run the controller.",
    "manifests": "Print the install, for kubectl apply or for Git.",
    "doctor": "Check the install, and prove that the gate answers.",
    "demo": "Play releases commit by commit, on a private cluster.",
    "completion": "Print a script for tab completion.",
}


@cache
def command_named(name: str) -> click.Command:
    """Imports one command, and all that it uses."""
    # Otherwise the first model reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Imports make many objects and no garbage. Looking for some took a fifth of a `check`.
    gc.disable()
    command: click.Command = import_module(f"steppin.cli.commands.{name}").command
    gc.freeze()
    gc.enable()
    return command


class LazyGroup(click.Group):
    """Loads only the command that runs: `check` must not pay for a Kubernetes client."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, command_named(name) if name else None, rest


@click.group(
    cls=LazyGroup,
    commands=[click.Command(name, short_help=summary) for name, summary in COMMANDS.items()],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="steppin")
def main() -> None:
    """Make the step of an Argo Rollout a value in Git."""
    # A command keeps most of what it reads, so a search for garbage seldom pays, and not at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
