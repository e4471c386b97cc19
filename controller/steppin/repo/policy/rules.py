"""The `policy` of steppin.yaml. One that cannot be read stops raises, and nothing else."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from typing import Any

from pydantic.alias_generators import to_snake

from steppin.core.duration import EXAMPLES, parse_duration
from steppin.core.model import quoted
from steppin.core.pin.syntax import NAME_PATTERN, parse_weight
from steppin.repo.config.selectors import Selector
from steppin.repo.config.settings import Config
from steppin.repo.errors import Place, RepoError
from steppin.repo.yaml.documents import Document, dig

KEY = "policy"
_MAX_SOAK = 366 * 86400


class Merging(StrEnum):
    """Who merges a proposal. The most manual comes first."""

    MANUAL = "manual"
    AFTER_FIRST = "after-first"
    AUTO = "auto"


@dataclass(frozen=True, slots=True)
class Rule:
    place: Place = field(compare=False)
    match: str | None = None
    first_weight: Decimal | None = None
    soak: float | None = None
    after: str | None = None
    stops: tuple[str, ...] = ()
    follow: bool = False
    merge: Merging | None = None
    reviewers: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"the rule for {self.match or 'every target'}"

    def applies_to(self, labels: Mapping[str, str]) -> bool:
        return self.match is None or Selector.parse(self.match).matches(labels)


@dataclass(frozen=True, slots=True)
class Rules:
    listed: tuple[Rule, ...] = ()
    error: RepoError | None = None

    def __bool__(self) -> bool:
        return bool(self.listed or self.error)


def read_rules(config: Config) -> Rules:
    if not isinstance(document := config.policy, Document):
        return Rules(error=document)
    written = dig(document.data, KEY)
    try:
        if not isinstance(written, list | None):
            raise RepoError("policy must be a list of rules.", document.place((KEY,)))
        return Rules(tuple(_rule(document, index) for index in range(len(written or ()))))
    except RepoError as error:
        return Rules(error=error)


def _rule(document: Document, index: int) -> Rule:
    def refusal(problem: str, *key: str) -> RepoError:
        return RepoError(f"policy: {problem}", document.place((KEY, index, *key)))

    written, fields = document.data[KEY][index], {}
    if not isinstance(written, dict):
        raise refusal(f"a rule must be a map of {', '.join(_READERS)}.")
    for key, value in written.items():
        if key not in _READERS:
            raise refusal(f"a rule has no {quoted(str(key))}. Use {', '.join(_READERS)}.", key)
        try:
            fields[to_snake(key)] = _READERS[key](key, value)
        except RepoError as error:
            raise refusal(error.message, key) from None
    rule = Rule(document.place((KEY, index)), **fields)
    if rule.follow and not rule.after:
        raise refusal("follow needs `after` in the same rule, to name the earlier wave.", "follow")
    return rule


def _text(key: str, value: object, example: str) -> str:
    if not isinstance(value, str):
        raise RepoError(f"{key} must be text, such as {example}.")
    return value


def _words(key: str, value: object, example: str) -> tuple[str, ...]:
    if not (isinstance(value, list) and value and all(isinstance(each, str) for each in value)):
        raise RepoError(f"{key} must be a list of text, such as {example}.")
    return tuple(value)


def _selector(key: str, value: object) -> str:
    Selector.parse(text := _text(key, value, "env=prod"))
    return text


def _weight(key: str, value: object) -> Decimal:
    share = parse_weight(text := _text(key, value, "10%"))
    if share is None or share > 100:
        raise RepoError(f"{quoted(text)} is not a weight such as 10%.")
    return share


def _duration(key: str, value: object) -> float:
    seconds = parse_duration(text := _text(key, value, "2h"))
    if seconds is None or seconds > _MAX_SOAK:
        raise RepoError(f"{quoted(text)} is not {EXAMPLES}, of a year at most.")
    return seconds


def _stops(key: str, value: object) -> tuple[str, ...]:
    # No step's number: 50 for 50% would be passed over, and the release would go to its end.
    for each in (stops := _words(key, value, "[50%, end]")):
        share = parse_weight(each)
        is_name = re.fullmatch(NAME_PATTERN, each) and each.lower() != "now"
        if not (is_name or (share is not None and share <= 100)):
            raise RepoError(
                f"{quoted(each)} is no stop. Use a weight such as 50%, a step's name, preview, "
                "promote or end."
            )
    return stops


def _flag(key: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise RepoError(f"{key} must be true or false.")
    return value


def _merging(key: str, value: object) -> Merging:
    if value not in [*Merging]:
        raise RepoError(f"{key} must be manual, after-first or auto, not {quoted(str(value))}.")
    return Merging(str(value))


def _reviewers(key: str, value: object) -> tuple[str, ...]:
    for each in (names := _words(key, value, "[sre]")):
        if not re.fullmatch(r"@?\w[\w.-]*(/\w[\w.-]*)*", each, re.ASCII):
            raise RepoError(f"{quoted(each)} is not the name of a user or a team.")
    return tuple(each.removeprefix("@") for each in names)


def _labels(key: str, value: object) -> tuple[str, ...]:
    for each in (labels := _words(key, value, "[release]")):
        if "," in each or not (each.strip() and each.isprintable()):
            raise RepoError(f"{quoted(each)} is no label. Give each as one line with no comma.")
    return tuple(map(str.strip, labels))


_READERS: dict[str, Callable[[str, object], Any]] = {
    "match": _selector,
    "firstWeight": _weight,
    "soak": _duration,
    "after": _selector,
    "stops": _stops,
    "follow": _flag,
    "merge": _merging,
    "reviewers": _reviewers,
    "labels": _labels,
}
