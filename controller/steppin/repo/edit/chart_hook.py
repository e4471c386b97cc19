"""Which of a chart's values may become its Rollout's pin, and the lines that give it one."""

import json
import re
from collections.abc import Iterator

from steppin.core import keys
from steppin.repo.edit.pin_field import pin_key
from steppin.repo.git.tree import Tree, join
from steppin.repo.render.helm import Helm, template_of
from steppin.repo.render.mounts import is_mounted
from steppin.repo.sources.manifests import Manifest
from steppin.repo.sources.source import Source
from steppin.repo.targets.desired import DesiredRollout
from steppin.repo.yaml.documents import KeyPath
from steppin.repo.yaml.text import newline_of

_VALUE = re.compile(r"\.Values\.([\w.]+)")
_ROOT = re.compile(r"([$.][\w.]+)\.Values\b")
_DEFINE = re.compile(r"\{\{-?\s*define\b")
_METADATA = re.compile(
    r"(?m)^kind: *[\"']?Rollout[\"']?\s*\n(?:(?!metadata:|---).*\n)*?metadata:[ \t]*\r?\n"
    r"(?P<body>(?:(?![A-Za-z]).*\n)+)"
)


def pin_keys(tree: Tree, holder: Manifest, annotation: str) -> Iterator[KeyPath]:
    """Guesses from the templates which value becomes the pin, likeliest first."""
    source, field = holder.source, keys.name_of(annotation)
    every = map(source.view(tree).skim, _templates(tree, source))
    texts = (text for text in every if "Rollout" in text or "steppin" in text)
    lines = [line for text in texts for line in text.splitlines()]
    under, _ = template_of(holder.document)
    found: list[tuple[int, KeyPath]] = []
    for line in lines:
        for path in (tuple(each.split(".")) for each in _VALUE.findall(line)):
            if f"{field}:" in line or path[-1] == field:
                found.append((0, path))
            elif "steppin" in line or re.search(r"(?i)\bpin|Pin\b", path[-1]):
                found += [(1, (*path, field)), (1, (*path, holder.name, field)), (2, path)]
            elif re.search(r"(?i)^(?!.*(pod|service|ingress)).*annotations$", ".".join(path)):
                found.append((3, (*path, annotation)))
    return ((*under, *path) for _, path in sorted(found, key=lambda each: each[0]))


def hooked_templates(tree: Tree, desired: DesiredRollout) -> Iterator[tuple[str, bytes, KeyPath]]:
    """Gives the lines to each template that may make the Rollout, a library's `define` included.

    Yields its path, its new content, and the pin's key.
    """
    under, written = template_of(desired.manifest.document)
    chart = Helm(tree, desired.source.path).folder_of(under)
    # Where the chart has several Rollouts, each has its values under its name.
    by_name = sum(each.is_rollout for each in desired.neighbours) > 1
    key = (*under, "steppin", *[desired.name] * by_name, keys.name_of(pin_key(desired)))
    defining = (p for p in _templates(tree, desired.source) if _DEFINE.search(tree.skim(p)))
    for path in dict.fromkeys(map(tree.real, (join(chart, written), *defining))):
        if path is None or is_mounted(path) or not _METADATA.search(tree.skim(path)):
            continue
        text = tree.text(path)
        # In a `define`, `$` is its argument, which may have the chart's root under some key.
        roots = (each if each[:1] == "$" else f"${each}" for each in _ROOT.findall(text))
        for root in dict.fromkeys(("$", *roots)) if ".Values.steppin" not in text else ():
            if hooked := _hooked(text, f"{root}.Values.steppin", by_name=by_name):
                yield path, tree.encoded(path, hooked), key


def _hooked(original: str, ours: str, *, by_name: bool) -> str | None:
    """A template that makes annotations of the map `ours`. None if its shape is not a plain one."""
    text = original
    for block in reversed(list(_METADATA.finditer(text))):
        name = re.search(r"(?m)^( +)name: *(.+?)\s*$", block["body"])
        if name is None:
            return None
        indent, values = name[1], ours
        if by_name:
            values = f"(index ({ours} | default dict) {_as_expression(name[2])})"
        lines = [
            f"{indent * 2}{{{{- range $key, $value := {values} }}}}",
            f"{indent * 2}{keys.PREFIX}{{{{ $key }}}}: {{{{ $value | toString | quote }}}}",
            f"{indent * 2}{{{{- end }}}}",
        ]
        there = re.search(rf"(?m)^{indent}annotations:[ \t]*\r?\n", block["body"])
        lines = lines if there else [f"{indent}annotations:", *lines]
        at = block.start("body") + (
            there.end() if there else block["body"].index("\n", name.start()) + 1
        )
        # Only a Rollout with a pin is made to wait for it.
        strategy = re.compile(r"(?m)^( +)blueGreen:[ \t]*\r?\n").search(text, at)
        if strategy and "autoPromotionEnabled" not in original:
            waits = (f"{{{{- if {values} }}}}", "autoPromotionEnabled: false", "{{- end }}")
            added = "".join(strategy[1] + indent + line + newline_of(text) for line in waits)
            text = text[: strategy.end()] + added + text[strategy.end() :]
        text = text[:at] + "".join(line + newline_of(text) for line in lines) + text[at:]
    return text


def _templates(tree: Tree, source: Source) -> list[str]:
    view = source.view(tree)
    return [p for each in source.closure(tree) for p in view.files(each) if "templates/" in p]


def _as_expression(name: str) -> str:
    parts = re.split(r"\{\{-?(.*?)-?\}\}", name.strip("\"'"))
    words = [
        f"({re.sub(r'[|] *quote', '', each).strip()})" if number % 2 else json.dumps(each)
        for number, each in enumerate(parts)
        if each
    ]
    return f"(print {' '.join(words)})"
