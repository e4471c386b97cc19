"""Keeps what may be secret out of a renderer's error, which a pull request's comment will show.

Helm and Kustomize quote their input freely. So this looks for each value in what they said.
"""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from steppin.core.model import HIDDEN
from steppin.repo.errors import RepoError
from steppin.repo.git.tree import is_manifest
from steppin.repo.yaml.documents import parse, sequence, spans, under_key
from steppin.repo.yaml.text import skim

_SHORTEST = 3
_LINE_VALUE = re.compile(r"""(?m)[:=] *["']?(\S.*?)["',]* *\r?$""")


def without_secrets(said: str, folder: Path, arguments: Sequence[str]) -> str:
    """Hides Helm's values and each Secret's content. `folder` has all that the renderer read."""
    values = [each.split("=", 2)[-1] for each in arguments if re.match("--set(-string)?=", each)]
    files = {each: skim(each.read_bytes()) for each in folder.rglob("*") if each.is_file()}
    for file, text in files.items():
        if is_manifest(file.name) or file.name == "Kustomization":
            values += _in_file(file, text, files)
    spellings = {each for value in values for each in _spellings(value) if each in said}
    for each in sorted(spellings, key=len, reverse=True):
        # A short or plain word is hidden only where it stands alone, and not in a path or a key.
        alone = rf"(?<![\w/.-]){re.escape(each)}(?![\w/-]|\.\w)"
        said = re.sub(alone if each.isalpha() or len(each) < 6 else re.escape(each), HIDDEN, said)
    return said


def _in_file(file: Path, text: str, files: dict[Path, str]) -> Iterator[str]:
    for span in spans("", text):
        try:
            data = parse(span).data
        except RepoError:
            if "secret" in span.content.lower() and "{{" not in span.content:
                yield from _LINE_VALUE.findall(span.content)
            continue
        if file.stem.lower() == "kustomization" or file.suffix == ".json" or _is_object(data):
            yield from _in_object(data, file.parent, files)
        elif isinstance(data, dict):
            yield from _leaves(data)


def _is_object(data: Any) -> bool:
    return isinstance(data, list) or any(under_key(data, "apiVersion"))


def _in_object(data: Any, folder: Path, files: dict[Path, str]) -> Iterator[str]:
    if not isinstance(data, dict):
        yield from (each for item in sequence(data) for each in _in_object(item, folder, files))
        return
    is_secret = str(data.get("kind")).startswith("Secret")
    for key, value in data.items():
        if key.lower() == "secretgenerator":
            yield from _generated(value, folder, files)
        elif key == "valuesInline" or (is_secret and key.lower() in ("data", "stringdata")):
            yield from _leaves(value)
        elif key.startswith("patches") and "Secret" in str(value):
            patches = (each for each in sequence(value) if "Secret" in str(each))
            texts = (text for each in patches for text in _leaves(each))
            yield from (each for text in texts for each in _LINE_VALUE.findall(text))
        else:
            yield from _in_object(value, folder, files)
    yield from _generated(data, folder, files) if is_secret else ()


def _generated(generators: Any, folder: Path, files: dict[Path, str]) -> Iterator[str]:
    for literal in _leaves(list(under_key(generators, "literals"))):
        yield literal.partition("=")[2].strip("\"'") or literal
    for name in _leaves([*under_key(generators, "envs"), *under_key(generators, "files")]):
        text = files.get(folder / name.rpartition("=")[2], "")
        yield from (text, *_LINE_VALUE.findall(text))


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _spellings(value: str) -> Iterator[str]:
    """As written, in and out of base64, quoted by Go, and cut short by its YAML reader."""
    texts = [value, base64.b64encode(value.encode()).decode()]
    with suppress(ValueError):
        texts.append(base64.b64decode(value, validate=True).decode())
    for line in (line.strip() for text in texts for line in text.splitlines()):
        if len(line) >= _SHORTEST:
            yield from (line, json.dumps(line, ensure_ascii=False)[1:-1], f"{line[:7]}...")
