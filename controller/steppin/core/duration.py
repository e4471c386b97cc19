"""A length of time as people write it for steppin. Argo's own have no days: see `argo.steps`."""

import re

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "": 1}
_NUMBER = r"[0-9]{1,9}(?:\.[0-9]+)?"
EXAMPLES = "a duration such as 90s, 10m or 1h30m"


def parse_duration(text: str) -> float | None:
    if not re.fullmatch(rf"{_NUMBER}|({_NUMBER}[dhms])+", text):
        return None
    return sum(float(n) * _UNITS[unit] for n, unit in re.findall(rf"({_NUMBER})([dhms]?)", text))
