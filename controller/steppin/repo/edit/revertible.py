"""Git cannot revert the commit of an image once the line beside it has been edited."""

import re
from collections.abc import Callable, Sequence
from itertools import takewhile

from steppin.core import keys
from steppin.repo.yaml.documents import Document


def away_from_images(
    write: Callable[..., Document],
    document: Document,
    key: str,
    images: Sequence[str],
    notes: list[str],
) -> Document:
    """`write` puts a new key last in its map, or `first`. If neither will do, a note says so."""
    placed = [write(first=first) for first in (False, True)]
    apart = (each for each in placed if not _touches_an_image(document, each, images))
    if (chosen := next(apart, None)) is None:
        notes.append(
            f"{keys.name_of(key)} is on the line next to the image, so `git revert` of the release "
            "will conflict. Put a line between them."
        )
    return chosen or placed[0]


def _touches_an_image(before: Document, after: Document, images: Sequence[str]) -> bool:
    if not images or before.span.text == after.span.text:
        return False
    old, new = (each.span.text.splitlines() for each in (before, after))
    above, below = _same_lines(old, new), _same_lines(old[::-1], new[::-1])
    versions = "|".join(re.escape(image.rpartition(":")[2]) for image in images)
    # A whole reference, or a chart's or an overlay's key for its last part.
    pattern = rf"""(?i)(\w:|(tag|version)\w*["']?: +["']?)({versions})(?![\w.-])"""
    return any(re.search(pattern, line) for line in (*above[-1:], *below[-1:]))


def _same_lines(old: list[str], new: list[str]) -> list[str]:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))
    return [line for line, _ in pairs]
