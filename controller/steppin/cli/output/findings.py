"""Findings in each output format."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from steppin.cli.output.text import count, markdown, prose, show_workflow_command, styled
from steppin.repo.findings import Finding, Severity
from steppin.repo.git.tree import repository_root

_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow"}


def as_text(findings: Iterable[Finding], indent: str = "") -> Iterator[str]:
    for each in findings:
        place, rest = f"{indent}{each.place}: ", f": {each.message} [{each.code}]"
        yield styled(place, each.severity, rest, colour=_COLOURS[each.severity], bold=True)
        yield f"{indent}  {each.remedy}"
        yield from (f"{indent}    {line}" for line in each.lines)


def as_json(finding: Finding) -> dict[str, object]:
    return {
        "code": finding.code,
        "severity": finding.severity,
        "file": finding.place.file,
        "line": finding.place.line,
        "message": finding.message,
        "remedy": "\n".join((finding.remedy, *finding.lines)),
    }


def annotate(findings: Iterable[Finding]) -> None:
    """Has GitHub mark each on its line. It takes a path from the root of the repository."""
    here = Path.cwd()
    for each in findings:
        file = os.path.relpath(each.place.file, repository_root(here) or here)
        place = {"file": file, "line": each.place.line, "title": f"steppin {each.code}"}
        show_workflow_command(each.severity, f"{each.message} {each.remedy}", **place)


def as_markdown(finding: Finding) -> str:
    place = markdown(str(finding.place))
    return (
        f"- **{finding.severity.capitalize()}** `{finding.code}` at {place}: "
        f"{markdown(finding.message)} {prose(finding.remedy)}"
    )


def tally(findings: Sequence[Finding]) -> str:
    totals = ((sum(each.severity is level for each in findings), level) for level in Severity)
    return ", ".join(count(total, level) for total, level in totals)
