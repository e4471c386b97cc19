"""What the models of Kubernetes objects share."""

import hashlib
import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

Json = dict[str, Any]
HIDDEN = "***"

# A path that was made from a URL has one slash or none, or has it percent-encoded.
_CREDENTIALS = r"""(?xi)
      (?P<head>\w:/{1,2}) (?!git@) (?:[^\s/"']+ | [^\s/:"']*:(?!\d+/)[^\s"']{1,200}?) (?=@[\w\[])
    | (?P<encoded>%3A%2F%2F) (?:(?!%2F)[\w%.~-])+ (?=%40)
    | (?P<bare>(?<![^\s"'(=])[\w.%-]+:) [^\s/"'@]+ (?=@[\w-]+(?:\.[\w-]+)*(?::\d+)?/)
    | (?P<query>[?&][\w-]*(?:token|key|secret|password|sig|signature|credential|auth)=) [^\s&"']+
"""

# By pydantic's type of error, or the first word of it.
_PROBLEMS = {
    "missing": "is missing",
    "extra_forbidden": "there is no such field",
    "value_error": "{error}",
    "literal_error": "must be {expected}",
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "string_type": "must be text. If it looks like a number, put it in quotes",
    "int": "must be a whole number, not {given}",
    "bool": "must be true or false, not {given}",
    **dict.fromkeys(("tuple", "list"), "must be a list"),
    **dict.fromkeys(("model", "dict"), "must be a map"),
}


class Model(BaseModel):
    """An immutable view of the few fields that we read, under their camelCase names."""

    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        """The API server drops a null, so a manifest that has one must read the same."""
        if isinstance(data, dict) and None in data.values():
            return {key: value for key, value in data.items() if value is not None}
        return data


def first_problem(error: ValidationError) -> str:
    """The field and the fault, in one line."""
    problem = error.errors()[0]
    kind, given = problem["type"], problem["input"]
    # pydantic adds the member of a union that it tried to the path.
    path = (each for each in problem["loc"] if each not in ("int", "str", "constrained-str"))
    words = _PROBLEMS.get(kind) or _PROBLEMS.get(kind.partition("_")[0], "cannot be {given}")
    said = words.format(given=quoted(str(given)), **problem.get("ctx", {}))
    return ": ".join(filter(None, (".".join(map(str, path)), said)))


def digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def without_credentials(text: str) -> str:
    """Hides the password or token of each URL. All output passes through it."""
    if not any(sign in text for sign in ("@", "%40", "?")):
        return text
    return re.sub(_CREDENTIALS, lambda found: found[found.lastgroup or 0] + HIDDEN, text)


def quoted(text: str, limit: int = 80) -> str:
    """A user's value, fit to stand in a one-line message."""
    text = without_credentials(text)  # Once it is cut short, a URL may not look like one.
    return json.dumps(text if len(text) <= limit else f"{text[:limit]}...", ensure_ascii=False)


def some_of(names: Iterable[str], most: int = 3) -> str:
    """The first few, and a count of the rest."""
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:most]) + f" and {len(unique) - most} more" * bool(unique[most:])
