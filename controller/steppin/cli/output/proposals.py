"""What `propose` says: in a pull request, in a terminal and as JSON."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice

from steppin.cli.output import findings as finding_report
from steppin.cli.output.comment import review_lines
from steppin.cli.output.text import markdown, shortened, table, title
from steppin.core.model import Json, timestamp
from steppin.repo.forge.interface import MAX_BODY, fitted
from steppin.repo.git.log import Commit
from steppin.repo.history.timeline import Move
from steppin.repo.plan.planner import Plan
from steppin.repo.propose.actions import ActionResult, ForgeAction, Verb
from steppin.repo.propose.items import (
    MERGES_ITSELF,
    Item,
    asked_in,
    mark_of,
    mark_of_asked,
    without_mark,
)
from steppin.repo.propose.run import RunResult
from steppin.repo.propose.statuses import StatusResult
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.yaml.documents import KeyPath, differing

_MOST_REMARKS, _LONGEST_REMARK = 10, 600
_MOST_COMMITS = 5
_FOOTER = "Opened by `steppin propose`. Close it, and this is not proposed again."
_END_OF_FOLD = "\n\n</details>"
_PAST = {
    Verb.OPEN: "Opened",
    Verb.UPDATE: "Updated",
    Verb.KEEP: "Left as it is",
    Verb.PAUSE: "Marked as not to be merged now",
    Verb.CLOSE: "Closed",
    Verb.MERGE: "Merged",
}


def pull_request_text(action: ForgeAction) -> tuple[str, str]:
    """The title and the body. One that we close has no mark, which tells it from a person's no."""
    asked = asked_in(action.pull_request.body) if action.pull_request else ()
    mark = mark_of(action.items) + mark_of_asked(asked) + MERGES_ITSELF * action.merges
    if proposal := action.proposal:
        notes = (*action.reasons, *proposal.notes)
        end = [*_origin(proposal.releases), *(["", *_bullets(notes)] if notes else []), "", _FOOTER]
        room = MAX_BODY - sum(len(line) + 1 for line in (mark, *end))
        return fitted(title(proposal.title)), "\n".join(
            [mark, *review_lines(proposal.plan, room), *end]
        )
    assert action.pull_request is not None
    old_title, why = action.pull_request.title, _bullets(action.reasons)
    if action.verb is Verb.PAUSE:
        return old_title, "\n".join(
            [mark, "### Do not merge this now: steppin cannot vouch for it", "", *why]
        )
    earlier = [
        "<details><summary>What it said</summary>",
        "",
        without_mark(action.pull_request.body),
    ]
    body = "\n".join(["### Closed by steppin: this is no longer due", "", *why, "", *earlier])
    return old_title, body[: MAX_BODY - len(_END_OF_FOLD)] + _END_OF_FOLD


def by_hand_text(subject: str, plan: Plan, notes: tuple[str, ...]) -> tuple[str, str]:
    """The title and the body for `rollback --propose`."""
    end = ["", *_bullets(notes)]
    room = MAX_BODY - sum(len(line) + 1 for line in end)
    return fitted(title(subject)), "\n".join([*review_lines(plan, room), *end])


def _origin(releases: Sequence[Move]) -> list[str]:
    """The commits that made a release, with the settings of each. A forge links a bare id."""
    settings: dict[Commit, list[str]] = {}
    for each in sorted(releases, key=lambda each: datetime.fromisoformat(each.commit.time)):
        changes = differing(each.before.template if each.before else {}, each.after.template)
        own = settings.setdefault(each.commit, [])
        own += (_setting(path, value) for path, value in changes if path[-1] != "image")
    lines = []
    for commit, own in islice(settings.items(), _MOST_COMMITS):
        lines += [f"- {commit.sha} {markdown(shortened(commit.subject, 100))}"]
        lines += (f"  {each}" for each in _bullets(tuple(dict.fromkeys(own))))
    return ["", "The release is made of:", "", *lines] if lines else []


def _setting(path: KeyPath, value: object) -> str:
    """A variable's value is left out, since a pull request has more readers than a file."""
    name = ".".join(map(str, path))
    if value is None or "env" in path or '"env"' in (text := json.dumps(value, default=str)):
        return f"{name} {'is removed' if value is None else 'changes'}"
    return f"{name} is now {shortened(text, 80)}"


def as_text(result: RunResult, dry_run: bool) -> Iterator[str]:
    rows = [
        (each.where(result.finder.tree), each.name, verdict.due, verdict.reason)
        for each, verdict in result.verdicts.items()
    ]
    yield from (
        table([("TARGET", "NAME", "DUE", "WHY"), *sorted(rows)]) if rows else ["No Rollouts."]
    )
    yield from finding_report.as_text(result.findings)
    yield ""
    for done in result.done:
        action, verb = done.action, done.action.verb
        what = f"Would {verb}" if dry_run and verb is not Verb.KEEP else _PAST.get(verb)
        place = action.pull_request.url if action.pull_request else action.branch
        yield f"{f'Could not {verb}' if done.problem else what}: {_title(action)} ({place})"
        yield from (f"  {each}" for each in (*action.reasons, done.problem) if each)
    yield from [] if result.done else ["Nothing to propose."]
    for each in (each for each in result.statuses if each.is_new or each.problem):
        what = "Could not mark" if each.problem else "Marked"
        yield f"{what} as {each.status.state}: {each.pull_request.url}"
        yield f"  {each.problem or each.status.description}"


def as_json(result: RunResult, dry_run: bool) -> dict[str, object]:
    def branch_of(desired: DesiredRollout) -> str | None:
        item = Item.of(desired, result.verdicts[desired].goal)
        actions = (each.action for each in result.done if each.action.proposal)
        return next((each.branch for each in actions if item in each.items), None)

    targets = [
        {
            "target": desired.where(result.finder.tree),
            "name": desired.name,
            "namespace": desired.manifest.namespace or None,
            "cluster": desired.source.cluster or None,
            "due": verdict.due,
            "reason": verdict.reason,
            "pin": verdict.pin,
            "until": verdict.until and timestamp(verdict.until),
            "branch": branch_of(desired) if verdict.is_due else None,
        }
        for desired, verdict in result.verdicts.items()
    ]
    return {
        "targets": sorted(targets, key=lambda each: (each["target"], each["name"])),
        "pullRequests": list(map(_done_json, result.done)),
        "statuses": list(map(_status_json, result.statuses)),
        "findings": list(map(finding_report.as_json, result.findings)),
        "dryRun": dry_run,
    }


def news(before: dict[str, object], after: dict[str, object]) -> Iterator[tuple[str, Json]]:
    """What one pass's JSON has that the last one's lacked, each with the key of its list."""
    for key, entries in after.items():
        earlier = before.get(key)
        known = set(map(str, earlier)) if isinstance(earlier, list) else set()
        for each in entries if isinstance(entries, list) else ():
            is_kept = each.get("action") == Verb.KEEP and not each["reasons"]
            is_idle = is_kept or each.get("changed") is False
            if str(each) not in known and (each.get("problem") or not is_idle):
                yield key, each


def _done_json(done: ActionResult) -> dict[str, object]:
    action, pull_request = done.action, done.action.pull_request
    return {
        "action": action.verb,
        "title": _title(action),
        "branch": action.branch,
        "number": pull_request and pull_request.number,
        "url": pull_request and pull_request.url,
        "reasons": action.reasons,
        "problem": done.problem,
    }


def _status_json(result: StatusResult) -> dict[str, object]:
    return {
        "number": result.pull_request.number,
        "url": result.pull_request.url,
        "state": result.status.state,
        "description": result.status.description,
        "changed": result.is_new,
        "problem": result.problem,
    }


def _title(action: ForgeAction) -> str:
    about = action.proposal or action.pull_request
    return about.title if about else ""


def _bullets(remarks: tuple[str, ...]) -> list[str]:
    more = [f"- And {len(remarks) - _MOST_REMARKS} more."] if remarks[_MOST_REMARKS:] else []
    return [*(f"- {markdown(each[:_LONGEST_REMARK])}" for each in remarks[:_MOST_REMARKS]), *more]
