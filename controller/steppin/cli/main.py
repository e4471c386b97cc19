"""The `steppin` command, also installed as `kubectl steppin`."""

import atexit
import gc
import os
from functools import cache
from importlib import import_module

import click

# By job, the daily ones first. Each is a module of `commands` that defines `command`.
JOBS = {
    "Release a version": {
        "status": "Show where a release is, and what to do next.",
        "promote": "Approve the version in Git, so that it goes further.",
        "rollback": "Put back the last stable version.",
        "retry": "Try an aborted version again.",
    },
    "Look around": {
        "list": "List the targets that the repository deploys.",
        "history": "Show who moved each pin, and the releases that followed.",
    },
    "Review and automate": {
        "check": "Check the pins in manifests, overlays and charts.",
        "plan": "Say what merging does to each target.",
        "propose": "Open pull requests for promotions and rollbacks, by the policy.",
        "wait": "Wait until a release has reached its pin.",
    },
    "Set the standing pins": {
        "init": "Give each target a standing pin.",
        "set": "Set the standing pin of a target.",
        "unset": "Remove the pin of a target.",
    },
    "Try and install": {
        "demo": "Watch a release be held, promoted and rolled back.",
        "manifests": "Print the install, for kubectl apply or for Git.",
        "doctor": "Check the install, and prove that it answers.",
        "run": "Run the controller.",
        "completion": "Print a script for tab completion.",
    },
}
COMMANDS = {name: summary for job in JOBS.values() for name, summary in job.items()}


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

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for job, commands in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])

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
    """Make the step of an Argo Rollout a value in Git.

    The commands take a TARGET: its name in `steppin list`, a path, or its Rollout's NAME or
    NAMESPACE/NAME.
    """
    # A command keeps most of what it reads, so a search for garbage seldom pays, and not at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
