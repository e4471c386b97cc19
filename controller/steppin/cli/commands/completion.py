"""`steppin completion`: tab completion for shells, and for `kubectl steppin`."""

import click
from click.shell_completion import ShellComplete, get_completion_class

_KUBECTL_SCRIPT = """\
#!/bin/sh
exec kubectl-steppin completion kubectl -- "$@"
"""
# The last line of an answer to kubectl says whether the shell may also offer files.
_WITH_FILES, _WITHOUT_FILES = ":0", ":4"


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish", "kubectl"]))
@click.argument("words", nargs=-1, metavar="")
@click.pass_context
def command(context: click.Context, shell: str, words: tuple[str, ...]) -> None:
    """Print a script for tab completion.

    \b
    bash     source <(steppin completion bash)
    zsh      source <(steppin completion zsh)
    fish     steppin completion fish | source
    kubectl  save it on the PATH as kubectl_complete-steppin, and make it executable
    """
    completer = (get_completion_class(shell) or ShellComplete)(
        context.find_root().command, {}, "steppin", "_STEPPIN_COMPLETE"
    )
    if shell != "kubectl":
        click.echo(completer.source())
    elif not words:
        click.echo(_KUBECTL_SCRIPT, nl=False)
    else:
        items = completer.get_completions(list(words[:-1]), words[-1])
        offers = [item.value for item in items if item.type == "plain"]
        files = len(offers) < len(items)
        click.echo("\n".join((*offers, _WITH_FILES if files else _WITHOUT_FILES)))
