"""The `steppin` command, also installed as `kubectl steppin`."""

import atexit
import gc
from importlib import import_module

import click

# Each is a module of `commands` that defines `command`.
COMMANDS = (
    "init",
    "list",
    "plan",
    "check",
    "set",
    "unset",
    "promote",
    "retry",
    "rollback",
    "propose",
    "status",
    "wait",
    "history",
    "run",
    "manifests",
    "doctor",
    "demo",
    "completion",
)


class LazyGroup(click.Group):
    """Loads only the command that runs: `check` must not pay for a Kubernetes client."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"steppin.cli.commands.{cmd_name}").command
        return command


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="steppin")
def main() -> None:
    """Make the step of an Argo Rollout a value in Git."""
    # A command keeps most of what it reads, so a search for garbage seldom pays, and not at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
