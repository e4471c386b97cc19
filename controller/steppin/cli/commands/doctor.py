"""`steppin doctor`: is the install sound?"""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from steppin.cli.options.cluster import in_cluster
from steppin.cli.options.repo import format_option
from steppin.cli.output.text import plain, show, show_json, table

if TYPE_CHECKING:
    from steppin.cluster.doctor.diagnosis import Diagnosis
    from steppin.kube.client import Client


@click.command("doctor")
@click.option("--kubeconfig", type=click.Path(dir_okay=False, path_type=Path), help="As kubectl's.")
@click.option("--context", help="The kubeconfig context to use.")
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
    uninstall: bool = False,
    namespaces: tuple[str, ...] = (),
) -> None:
    """Check the install, and prove that the gate answers. Changes nothing."""
    from steppin.cluster.doctor.checks import judge
    from steppin.cluster.doctor.facts import gather
    from steppin.cluster.doctor.in_flight import check_uninstall

    if namespaces and not uninstall:
        raise click.UsageError("--namespace needs --uninstall: an install is checked whole.")

    async def examine(client: "Client") -> tuple[str, dict[str, "Diagnosis"]]:
        if uninstall:
            return client.context, {"releases": await check_uninstall(client, namespaces)}
        return client.context, judge(await gather(client))

    context, diagnoses = in_cluster(examine, kubeconfig, context)
    healthy = all(diagnosis.result != "fail" for diagnosis in diagnoses.values())
    if output == "json":
        checks = [{"check": name, **asdict(diagnosis)} for name, diagnosis in diagnoses.items()]
        show_json({"context": context, "healthy": healthy, "checks": checks})
    else:
        show([plain(f"Context: {context}"), *table(_rows(diagnoses))])
    sys.exit(0 if healthy else 1)


def _rows(diagnoses: dict[str, "Diagnosis"]) -> list[list[str]]:
    rows = []
    for name, diagnosis in diagnoses.items():
        rows.append(
            ["FAIL" if diagnosis.result == "fail" else diagnosis.result, name, diagnosis.message]
        )
        if diagnosis.remedy:
            rows.append(["", "", f"Remedy: {diagnosis.remedy}"])
    return rows
