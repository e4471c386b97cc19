"""The moves in Git and the releases in the cluster, as JSON and text. Pure."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any

from steppin.cli.output.text import fitted_table, table

if TYPE_CHECKING:
    from steppin.repo.forge.interface import Merge
    from steppin.repo.history.timeline import Move
    from steppin.repo.targets.desired import DesiredRollout

Entry = dict[str, Any]


def move_entry(move: "Move", merge: "Merge | None") -> Entry:
    def side(desired: "DesiredRollout | None") -> Entry | None:
        if desired is None:
            return None
        pin = desired.standing_pin
        return {
            "pin": pin.label if pin.is_set else None,
            "forImages": pin.for_images,
            "approved": pin.approved and pin.approved.text,
            "pinInForce": desired.pin.label if pin.is_set else None,
            "retry": pin.retry,
            "images": desired.images,
            "suspended": desired.rollout.suspended,
        }

    commit = move.commit
    about: Entry = {"commit": commit.sha, "author": commit.author, "time": commit.time}
    about |= {"mergedBy": merge and merge.by, "pullRequest": merge and merge.url}
    return about | {"subject": commit.subject, "from": side(move.before), "to": side(move.after)}


def as_text(commits: list[Entry], releases: list[Entry], width: int | None = None) -> Iterator[str]:
    for entry in commits:
        yield from ("", f"{entry['name']} in Git ({entry['source']})")
        rows = [_move_row(move, brief=width is not None) for move in entry["moves"]]
        rows.insert(0, ("WHEN", "WHO", "COMMIT", "PIN", "IMAGES", "SUBJECT"))
        yield from fitted_table(rows, width, cut=["SUBJECT", "IMAGES", "WHO"], drop=["SUBJECT"])
        yield from entry["gaps"]
    for entry in releases:
        yield from ("", f"{entry['namespace']}/{entry['name']} in {_cluster(entry)}")
        rows = [
            (
                _time(each["startedAt"] or "-", brief=width is not None),
                str(each["revision"] or "-"),
                each["kind"],
                "AbortedBefore" if each["abortedBefore"] else each["outcome"],
                " → ".join(move["pin"] for move in each["pins"]) or "-",
                ", ".join(each["images"]),
            )
            for each in entry["releases"]
        ]
        rows.insert(0, ("STARTED", "REVISION", "KIND", "OUTCOME", "PINS", "IMAGES"))
        yield from fitted_table(rows, width, cut=["IMAGES", "PINS"], drop=["REVISION"])
        for number, release in enumerate(entry["releases"]):
            if not number or release["interruptions"]:
                which = (
                    f"The release of {', '.join(release['images'])}"
                    if number
                    else "The latest release"
                )
                yield from _course(release, which)


def _cluster(entry: Entry) -> str:
    return f"the context {entry['context']}" if entry.get("context") else "the cluster"


def _course(release: Entry, title: str) -> list[str]:
    happened = [(each["at"], each["type"].lower()) for each in release["interruptions"] or ()]
    happened += [
        (move["at"], f"pin {move['pin']}" + (f", by {move['by']}" if move["by"] else ""))
        for move in release["pins"]
    ]
    lines = table(sorted(happened, key=lambda each: each[0]))
    return ["", title, *lines] if lines else []


def _time(moment: str, *, brief: bool) -> str:
    """To the minute, in the reader's time zone."""
    if not brief or moment == "-":
        return moment
    return datetime.fromisoformat(moment).astimezone().strftime("%Y-%m-%d %H:%M")


def _spell_pin(side: Entry) -> str:
    return str(side["pinInForce"] or "none") + " (suspended)" * bool(side["suspended"])


def _move_row(move: Entry, *, brief: bool) -> tuple[str, ...]:
    sides = [side for side in (move["from"], move["to"]) if side]
    pins = [_spell_pin(side) for side in sides]
    if len(sides) == 2 and sides[1]["retry"] not in (None, sides[0]["retry"]):
        pins = [pins[1] + " (retry)"] if pins[0] == pins[1] else pins
    images = (", ".join(side["images"]) for side in sides)
    changes = (" → ".join(dict.fromkeys(each)) for each in (pins, images))
    return (
        _time(move["time"], brief=brief),
        move["author"] + f", merged by {move['mergedBy']}" * bool(move["mergedBy"]),
        move["commit"][:7],
        *changes,
        move["subject"],
    )
