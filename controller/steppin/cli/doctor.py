"""`steppin doctor`: is the install sound?"""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from steppin.cli.options.cluster import in_cluster
from steppin.cli.options.repo import format_option
from steppin.cli.report.output import plain, show, show_json, table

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

    context, findings = in_cluster(examine, kubeconfig, context)
    healthy = all(finding.result != "fail" for finding in findings.values())
    if output == "json":
        checks = [{"check": name, **asdict(finding)} for name, finding in findings.items()]
        show_json({"context": context, "healthy": healthy, "checks": checks})
    else:
        show([plain(f"Context: {context}"), *table(_rows(findings))])
    sys.exit(0 if healthy else 1)


def _rows(findings: dict[str, "Diagnosis"]) -> list[list[str]]:
    rows = []
    for name, finding in findings.items():
        rows.append(["FAIL" if finding.result == "fail" else finding.result, name, finding.message])
        if finding.remedy:
            rows.append(["", "", f"Remedy: {finding.remedy}"])
    return rows
