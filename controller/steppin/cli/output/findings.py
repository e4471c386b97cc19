"""Findings in each output format."""

from collections.abc import Iterable, Iterator, Sequence

import click

from steppin.cli.output.text import count, markdown, plain, workflow_command
from steppin.repo.findings import Finding, Severity

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow"}


def as_text(findings: Iterable[Finding], indent: str = "") -> Iterator[str]:
    for each in findings:
        label = click.style(f"{each.severity}", fg=_COLOURS[each.severity], bold=True)
        yield f"{indent}{plain(str(each.place))}: {label}: {plain(each.message)} [{each.code}]"
        yield f"{indent}  {each.remedy}"
        yield from (f"{indent}    {plain(line)}" for line in each.lines)


def as_json(finding: Finding) -> dict[str, object]:
    return {
        "code": finding.code,
        "severity": finding.severity,
        "file": finding.place.file,
        "line": finding.place.line,
        "message": finding.message,
        "remedy": "\n".join((finding.remedy, *finding.lines)),
    }


def as_annotations(findings: Iterable[Finding]) -> Iterator[str]:
    for each in findings:
        place = {"file": each.place.file, "line": each.place.line, "title": f"steppin {each.code}"}
        yield workflow_command(each.severity, f"{each.message} {each.remedy}", **place)


def as_markdown(finding: Finding) -> str:
    place = markdown(str(finding.place))
    return (
        f"- **{finding.severity.capitalize()}** `{finding.code}` at {place}: "
        f"{markdown(finding.message)} {finding.remedy}"
    )


def tally(findings: Sequence[Finding]) -> str:
    totals = ((sum(each.severity is level for each in findings), level) for level in Severity)
    return ", ".join(count(total, level) for total, level in totals)
