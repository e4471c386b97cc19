"""`steppin doctor`: is the install sound?"""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import click

from steppin.cli.options import format_option
from steppin.cli.options.cluster import ClusterFlags, context_options
from steppin.cli.output.text import show, show_json, table
from steppin.cluster.doctor import Diagnosis
from steppin.cluster.doctor.checks import judge
from steppin.cluster.doctor.facts import gather
from steppin.cluster.doctor.in_flight import check_uninstall
from steppin.kube.client import Client


@click.command("doctor")
@context_options
@click.option(
    "--uninstall", is_flag=True, help="Check only that no release would be left half way by one."
)
@click.option(
    "--namespace",
    "-n",
    "namespaces",
    multiple=True,
    help="With --uninstall, look only in this namespace; may be repeated.",
)
@format_option("text", "json")
def command(
    kubeconfig: Path | None,
    context: str | None,
    output: str,
    uninstall: bool,
    namespaces: tuple[str, ...],
) -> None:
    """Check the install, and prove that the gate answers. Changes nothing."""
    if namespaces and not uninstall:
        raise click.UsageError("--namespace needs --uninstall: an install is checked whole.")

    async def examine(client: Client) -> tuple[str, dict[str, Diagnosis]]:
        if uninstall:
            return client.context, {"releases": await check_uninstall(client, namespaces)}
        return client.context, judge(await gather(client))

    context, diagnoses = ClusterFlags(context, kubeconfig).run(examine)
    healthy = all(diagnosis.result != "fail" for diagnosis in diagnoses.values())
    if output == "json":
        checks = [{"check": name, **asdict(diagnosis)} for name, diagnosis in diagnoses.items()]
        show_json({"context": context, "healthy": healthy, "checks": checks})
    else:
        show([f"Context: {context}", *table(_rows(diagnoses))])
    sys.exit(0 if healthy else 1)


def _rows(diagnoses: dict[str, Diagnosis]) -> Iterator[list[str]]:
    for name, each in diagnoses.items():
        yield ["FAIL" if each.result == "fail" else each.result, name, each.message]
        if each.remedy:
            yield ["", "", f"Remedy: {each.remedy}"]
