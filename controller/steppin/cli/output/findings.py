"""Findings in each output format."""

from collections.abc import Iterator, Sequence

import click

from steppin.cli.output.text import count, markdown, plain, workflow_command
from steppin.repo.findings import Finding, Severity

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow"}


def as_text(finding: Finding, indent: str = "") -> Iterator[str]:
    label = click.style(f"{finding.severity}", fg=_COLOURS[finding.severity], bold=True)
    yield f"{indent}{plain(str(finding.place))}: {label}: {plain(finding.message)} [{finding.code}]"
    yield f"{indent}  {finding.remedy}"


def as_json(finding: Finding) -> dict[str, object]:
    return {
        "code": finding.code,
        "severity": finding.severity,
        "file": finding.place.file,
        "line": finding.place.line,
        "message": finding.message,
        "remedy": finding.remedy,
    }


def as_annotation(finding: Finding) -> str:
    return workflow_command(
        finding.severity,
        f"{finding.message} {finding.remedy}",
        file=finding.place.file,
        line=finding.place.line,
        title=f"steppin {finding.code}",
    )


def as_markdown(finding: Finding) -> str:
    place = markdown(str(finding.place))
    return (
        f"- **{finding.severity.capitalize()}** `{finding.code}` at {place}: "
        f"{markdown(finding.message)} {finding.remedy}"
    )


def tally(findings: Sequence[Finding]) -> str:
    totals = ((sum(each.severity is level for each in findings), level) for level in Severity)
    return ", ".join(count(total, level) for total, level in totals)
