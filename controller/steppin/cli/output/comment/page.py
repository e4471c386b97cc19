"""Lays the comment out, within limits on each of its parts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from steppin.cli.output import findings as finding_report
from steppin.cli.output.comment.cells import HEADINGS, cells, traffic, who
from steppin.cli.output.comment.groups import Group, Risk, grouped, groups_of, label
from steppin.cli.output.comment.verdict import Note, Topic, extent, topics_of, verdict, was_asked
from steppin.cli.output.facts import evidence, facts
from steppin.cli.output.ladder import draw
from steppin.cli.output.text import count, fenced, markdown, shortened
from steppin.core.model import some_of
from steppin.repo.plan.planner import Plan, Row
from steppin.repo.release.wording import summary

OPEN_LINES, OPEN_NOTES, _LONGEST_TEXT, _LADDERS = 8, 3, 4000, 3
_GIT_ONLY = "**No cluster was asked**, so an abort or a failed sync would not show here."
_GENERAL = ("policy", "unknown")

Fact = tuple[str, str]


@dataclass(frozen=True, slots=True)
class PageLimits:
    details: int
    """Rollouts that have their details."""
    lines: int
    """Of the table."""
    notes: int
    """Of each topic but errors."""
    errors: int
    """Of each code."""
    facts: int
    """Those that are shown in the open."""
    text: int
    """Characters of one message."""


class Page:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.groups, self.topics = plan, groups_of(plan.rows), topics_of(plan)
        self.heading, self._extent = f"### {verdict(plan)}", extent(plan)
        # What holds for most is said once, in the open. So is all the evidence of a lone Rollout.
        told = grouped(((f, row) for row in plan.rows for f in evidence(row)), lambda e: e[0])
        self._common = {
            fact: [row for _, row in own]
            for fact, own in told.items()
            if len(plan.rows) == 1 or (fact[0] in _GENERAL and len(own) * 2 > len(plan.rows))
        }

    @property
    def whole(self) -> PageLimits:
        notes = max((len(each.notes) for each in self.topics), default=0)
        rows, facts = len(self.plan.rows), len(self._common)
        return PageLimits(rows, len(self.groups), notes, notes, facts, _LONGEST_TEXT)

    def lines(self, limits: PageLimits) -> Iterator[str]:
        # Errors are listed anyway, so the table's last room goes to the riskiest changes.
        order = sorted(range(len(self.groups)), key=lambda number: self.groups[number].risk)
        kept = [self.groups[number] for number in sorted(order[: limits.lines])]
        yield from (self.heading, "", *self._opening(limits))
        yield from self._tables(kept)
        if hidden := len(self.plan.rows) - sum(len(each.rows) for each in kept):
            yield from ("", _left_out(f"{count(hidden, 'Rollout')} of no greater risk"))
        for topic in self.topics:
            yield from self._topic(topic, limits)
        common = [(self._scoped(each), each[1]) for each in self._common]
        yield from _bullets(common[: limits.facts], limits)
        if rest := common[limits.facts :]:
            yield from ("", _left_out(f"{len(rest)} more of these"))
        if kept and limits.details:
            yield from _folded("Steps and details", self._all_details(kept, limits))
        if (bare := len(self.plan.rows) - hidden - limits.details) > 0:
            yield from ("", _left_out(f"the details of {count(bare, 'Rollout')}"))
        if limits.text < _LONGEST_TEXT:
            yield from ("", _left_out("the middle of long texts"))

    def _scoped(self, fact: Fact) -> str:
        rows, everyone = self._common[fact], len(self.plan.rows)
        scope = "all" if len(rows) == everyone else markdown(who(rows))
        return fact[0] if everyone == 1 else f"{fact[0]}, for {scope}"

    def _opening(self, limits: PageLimits) -> Iterator[str]:
        rows = self.plan.rows
        sentences = {summary(each.change) for each in rows} if len(self.groups) == 1 else set()
        if len(sentences) == 1:
            everywhere = f" The same in {len(rows)} targets." * (len(rows) > 1)
            yield f"**{_text(sentences.pop(), limits)}**{everywhere}"
        else:
            yield self._extent
        yield from ("", _GIT_ONLY) if rows and not was_asked(self.plan) else ()

    def _tables(self, groups: Sequence[Group]) -> Iterator[str]:
        live = was_asked(self.plan) and len(self.plan.rows) > 1
        headings = HEADINGS if live else HEADINGS[:-1]
        urgent = [each.risk.is_high or each.risk is Risk.ROLLBACK for each in groups]
        parts = grouped(enumerate(groups), lambda each: each[0] < OPEN_LINES or urgent[each[0]])
        for shown, own in parts.items():
            table = _table(headings, (cells(group, live) for _, group in own))
            rest = count(sum(len(group.rows) for _, group in own), "more Rollout")
            yield from table if shown else _folded(rest, table)

    def _topic(self, topic: Topic, limits: PageLimits) -> Iterator[str]:
        notes = topic.notes[: limits.errors if topic.is_error else limits.notes]
        if len(self.plan.rows) <= 1 and [len(each.findings) for each in topic.notes] == [1]:
            (finding,) = topic.notes[0].findings
            brief = replace(finding, message=shortened(finding.message, limits.text))
            yield from ("", finding_report.as_markdown(brief))
            return
        yield from ("", topic.heading, "", *(_note(each, limits) for each in notes[:OPEN_NOTES]))
        if rest := notes[OPEN_NOTES:]:
            yield from _folded(f"{len(rest)} more", ("", *(_note(e, limits) for e in rest)))
        if cut := len(topic.notes) - len(notes):
            yield from ("", _left_out(f"{cut} more of these"))

    def _all_details(self, groups: Sequence[Group], limits: PageLimits) -> Iterator[str]:
        room = limits.details
        for group in groups:
            if rows := group.rows[:room]:
                move = ", ".join(filter(None, (label(rows[0]).capitalize(), traffic(rows[0]))))
                yield from ("", f"#### {move}: {markdown(who(rows))}") if groups[1:] else ()
                yield from self._details(rows, limits)
            room -= len(rows)

    def _details(self, rows: Sequence[Row], limits: PageLimits) -> Iterator[str]:
        told = [
            [each for each in (*facts(row.change), *evidence(row)) if each not in self._common]
            for row in rows
        ]
        shared = [each for each in told[0] if all(each in other for other in told)]
        own = [grouped((e for e in each if e not in shared), lambda e: e[0]) for each in told]
        columns = list(dict.fromkeys(name for each in own for name in each))
        targets = [f"{each.change.desired.title} in {each.where}" for each in rows]
        lines = (
            [_text(target, limits)]
            + ["<br>".join(_text(text, limits) for _, text in each.get(c, ())) for c in columns]
            for target, each in zip(targets, own, strict=True)
        )
        yield from _bullets(shared if rows[1:] else [("target", targets[0]), *shared], limits)
        yield from _table(["Target", *map(str.capitalize, columns)], lines) if rows[1:] else ()
        yield from _ladders(rows)


def _ladders(rows: Sequence[Row]) -> Iterator[str]:
    ladders = grouped(rows, lambda row: _ladder(row, with_pods=len(rows) == 1))
    for ladder, own in list(ladders.items())[:_LADDERS]:
        yield from ("", f"The steps of {markdown(who(own))}:") if len(ladders) > 1 else ()
        yield from ("", *fenced(ladder)) if ladder else ()
    if len(ladders) > _LADDERS:
        yield from ("", f"Not drawn: {count(len(ladders) - _LADDERS, 'other list')} of steps.")


def _ladder(row: Row, with_pods: bool) -> tuple[str, ...]:
    start, stop, after = row.change.start, row.change.stop, row.change.desired
    if not (start and stop):
        return ()
    notes = {start.index: "from", stop.index: "stays" if start.index == stop.index else "to"}
    return tuple(draw(after.rollout, after.replicas if with_pods else None, stop.index, notes))


def _note(note: Note, limits: PageLimits) -> str:
    places = some_of((str(each.place) for each in note.findings), 1)
    subject = f"**{_text(who(note.rows), limits)}**: " if note.rows else ""
    return f"- {subject}{_text(note.text, limits)}" + f" ({_text(places, limits)})" * bool(places)


def _bullets(told: Sequence[Fact], limits: PageLimits) -> Iterator[str]:
    """A bullet of their own keeps them out of a list of findings above."""
    yield from [""] * bool(told)
    yield from (f"* {name[0].upper()}{name[1:]}: {_text(text, limits)}" for name, text in told)


def _table(headings: Sequence[str], lines: Iterable[Iterable[str]]) -> Iterator[str]:
    yield from ("", f"| {' | '.join(headings)} |", "|" + " --- |" * len(headings))
    yield from (f"| {' | '.join(each)} |" for each in lines)


def _folded(title: str, body: Iterable[str]) -> Iterator[str]:
    yield from ("", f"<details><summary>{title}</summary>")
    yield from body
    yield from ("", "</details>")


def _left_out(what: str) -> str:
    return f"*Left out for lack of room: {what}. `steppin plan` prints everything.*"


def _text(text: str, limits: PageLimits) -> str:
    return markdown(shortened(text, limits.text))
