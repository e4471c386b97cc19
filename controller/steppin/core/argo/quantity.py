"""Kubernetes quantities, which the API server spells in its own way."""

import re
from decimal import ROUND_CEILING, Decimal

_QUANTITY = re.compile(
    r"\+?((?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:[eE][-+]?\d{1,2})?)([numkMGTPE]|[KMGTPE]i)?",
    re.ASCII,
)
_UNITS: dict[str | None, Decimal] = {
    None: Decimal(1),
    **{unit: Decimal(1000) ** -power for power, unit in enumerate("mun", 1)},
    **{unit: Decimal(1000**power) for power, unit in enumerate("kMGTPE", 1)},
    **{f"{unit}i": Decimal(1024**power) for power, unit in enumerate("KMGTPE", 1)},
}


def amount(value: object) -> object:
    """`0.5` and `500m` are one amount. The API server rounds up to thousandths."""
    match = _QUANTITY.fullmatch(str(value).strip())
    if match is None:
        return value
    thousandths = (Decimal(match[1]) * _UNITS[match[2]] * 1000).to_integral_value(ROUND_CEILING)
    return str((thousandths / 1000).normalize())
