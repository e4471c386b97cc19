"""Label selectors, as kubectl's -l takes them and as an object has them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from steppin.core.model import quoted
from steppin.repo.errors import ArgumentError
from steppin.repo.yaml.documents import dig, mapping, sequence

_KEY, _VALUE = r"[\w./-]+", r"[^\s,()=!]*"
_TERM = re.compile(
    rf"\s*(?:!\s*(?P<absent>{_KEY})|(?P<key>{_KEY})"
    rf"(?:\s*(?P<sign>==?|!=)\s*(?P<value>{_VALUE})|\s+(?P<word>in|notin)\s*\((?P<set>[^()]*)\))?)"
    r"\s*(?:,(?!\s*$)|$)"
)


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    values: frozenset[str] | None
    """None for any value."""
    wanted: bool = True

    def holds(self, labels: Mapping[str, str]) -> bool:
        has = self.key in labels and (self.values is None or labels[self.key] in self.values)
        return has is self.wanted


@dataclass(frozen=True, slots=True)
class Selector:
    requirements: tuple[Requirement, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Selector":
        found: list[Requirement] = []
        position = 0
        while position < len(text) or not found:
            if not (term := _TERM.match(text, position)):
                raise ArgumentError(
                    f"{quoted(text)} is not a selector. Write one such as env=prod,name!=web or "
                    "'env in (dev,qa)'."
                )
            position = term.end()
            listed = term["set"] if term["word"] else term["value"]
            values = None if listed is None else frozenset(map(str.strip, listed.split(",")))
            negated = term["absent"] or term["sign"] == "!=" or term["word"] == "notin"
            found.append(Requirement(term["absent"] or term["key"], values, not negated))
        return cls(tuple(found))

    @classmethod
    def of(cls, selector: object) -> "Selector":
        """From matchLabels and matchExpressions."""
        labels = mapping(selector, "matchLabels")
        found = [Requirement(key, frozenset([str(value)])) for key, value in labels.items()]
        for each in sequence(selector, "matchExpressions"):
            operator = dig(each, "operator")
            values = frozenset(map(str, sequence(each, "values")))
            listed = values if operator in ("In", "NotIn") else None
            found.append(Requirement(str(dig(each, "key")), listed, operator in ("In", "Exists")))
        return cls(tuple(found))

    def matches(self, labels: Mapping[str, str], unknown: Collection[str] = ()) -> bool:
        return all(each.key in unknown or each.holds(labels) for each in self.requirements)
