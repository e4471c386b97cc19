"""From bytes to text and back, and from an unquoted word to the value that kubectl reads."""

import json
import re

from steppin.repo.errors import Place, RepoError

MAX_FILE_BYTES = 8 * 2**20

_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes on true"), (False, "n no off false"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.capitalize(), word.upper())
} | {"": None}
_OCTAL = re.compile(r"[-+]?0[0-7]{1,21}")
_INTEGER = re.compile(
    r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,21}|0[bB][01]{1,64}|[1-9][0-9]{,18})"
)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def decode(content: bytes, file: str) -> str:
    """The text of a file, or an error that says where it has none."""
    if len(content) > MAX_FILE_BYTES:
        raise RepoError(f"the file is over the limit of {MAX_FILE_BYTES >> 20} MiB", Place(file))
    try:
        return skim(content, "strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"this is not valid {error.encoding.upper()}. Save the file as UTF-8."
        raise RepoError(problem, Place(file, line)) from None


def skim(content: bytes, errors: str = "replace") -> str:
    """Decodes as kubectl does. By default the text is only good enough to search for a word."""
    return content.decode(json.detect_encoding(content), errors)


def encode_like(original: bytes, text: str) -> bytes:
    """Encodes an edited file as it was, so that only the edit shows in a diff."""
    return text.encode(json.detect_encoding(original))


def newline_of(text: str) -> str:
    return next((ending for ending in ("\r\n", "\n", "\r") if ending in text), "\n")


def plain_value(text: str) -> str | bool | int | float | None:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if not _FLOAT.fullmatch(digits) or abs(number := float(digits)) == float("inf"):
        return text
    # It reaches the API server as JSON, where 3.0 is 3.
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
