"""The `policy` of steppin.yaml. One that cannot be read stops raises, and nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from steppin.core.duration import EXAMPLES, parse_duration
from steppin.core.model import quoted
from steppin.core.pin.syntax import parse_weight
from steppin.repo.config.selectors import Selector
from steppin.repo.config.settings import Config
from steppin.repo.errors import Place, RepoError
from steppin.repo.yaml.documents import Document, dig

KEY = "policy"
_FIELDS = ("match", "firstWeight", "soak", "after")
_MAX_SOAK = 366 * 86400


@dataclass(frozen=True, slots=True)
class Rule:
    place: Place = field(compare=False)
    match: str | None = None
    first_weight: Decimal | None = None
    soak: float | None = None
    after: str | None = None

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

    written = document.data[KEY][index]
    if not isinstance(written, dict):
        raise refusal(f"a rule must be a map of {', '.join(_FIELDS)}.")
    for key, value in written.items():
        if key not in _FIELDS:
            raise refusal(f"a rule has no {quoted(str(key))}. Use {', '.join(_FIELDS)}.", key)
        if not isinstance(value, str):
            raise refusal(f"{key} must be text, such as env=prod, 10% or 2h.", key)
    for key in written.keys() & {"match", "after"}:
        try:
            Selector.parse(written[key])
        except RepoError as error:
            raise refusal(error.message, key) from None
    weight, soak = written.get("firstWeight"), written.get("soak")
    share, seconds = parse_weight(weight or ""), parse_duration(soak or "")
    if weight is not None and (share is None or share > 100):
        raise refusal(f"{quoted(weight)} is not a weight such as 10%.", "firstWeight")
    if soak is not None and (seconds is None or seconds > _MAX_SOAK):
        raise refusal(f"{quoted(soak)} is not {EXAMPLES}, of a year at most.", "soak")
    place = document.place((KEY, index))
    return Rule(place, written.get("match"), share, seconds, written.get("after"))
