"""Finds where a target's files spell the version of an image, and spells another there."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from steppin.repo.errors import RepoError
from steppin.repo.git.tree import Tree, is_under
from steppin.repo.release.images import Image
from steppin.repo.render.mounts import is_mounted
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.targets.tracking import source_of
from steppin.repo.yaml.text import plain_value

HINT = re.compile(r"(?i)image|tag|version|digest")
"""A key that is likely to have a version."""


def spellings_of(old: Image, new: Image) -> dict[str, str]:
    """Each way in which a file may have the old version, with the new one in that way."""
    pairs = [(old.version, new.version), (old.tag, new.tag), (old.digest, new.digest)]
    pairs += [(old.tag[1:], new.tag[1:])] * (old.tag[:1] == new.tag[:1] == "v")
    pairs += [(str(old), str(new))]
    return {was: now for was, now in reversed(pairs) if was and now and was != now}


def in_place(
    tree: Tree, desired: DesiredRollout, old: Image, new: Image
) -> Iterator[tuple[str, str]]:
    """Each file with one mention of the version changed, likeliest first."""
    source, found = source_of(desired), []
    paths = (file for each in source.inputs(tree) for file in tree.files(each) or [each])
    for path in (each for each in paths if not is_mounted(each) and tree.is_file(each)):
        text = tree.skim(path)
        is_a_base = not (is_under(path, source.path) or path in source.values)
        for was, now in spellings_of(old, new).items():
            for match in re.finditer(rf"(?<![\w.-]){re.escape(was)}(?![\w.%-])", text):
                line = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
                # Without quotes, 1.10 is the number 1.1.
                is_bare = line.endswith(" ") and not isinstance(plain_value(now), str)
                if not line.lstrip().startswith("#"):
                    rank = not HINT.search(line), is_a_base
                    found.append((rank, path, match.span(), json.dumps(now) if is_bare else now))
    for _, path, (start, end), now in sorted(found, key=lambda each: each[0]):
        with suppress(RepoError):
            text = tree.text(path)
            yield path, text[:start] + now + text[end:]
