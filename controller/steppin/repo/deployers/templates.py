"""An ApplicationSet's two dialects of template. Each string is filled in by itself."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import or_
from typing import Any

from steppin.core.model import Json, quoted
from steppin.repo.deployers.context import Context, NotRead
from steppin.repo.errors import ProgramFailed, RepoError
from steppin.repo.sources.rendering import has_chance
from steppin.repo.yaml.documents import dig

_TAG = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_FIELD = re.compile(r"\s*(\.[A-Za-z_]\w*)+\s*")
_NORMALIZE = '{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}'
_MARK = "steppin-filled: "


def normalize(name: str) -> str:
    return re.sub(r"[^-a-z0-9.]", "-", name.lower())[:253].strip("-.")


@dataclass(frozen=True)
class Dialect:
    context: Context
    is_go: bool
    strict: bool
    """Whether a missing key is an error wherever it is."""

    def fill(self, template: Any, parameters: Sequence[Json]) -> list[Any]:
        """The template once for each set of parameters."""
        strings = list(dict.fromkeys(each for each in _strings(template) if "{{" in each))
        fill = self._simple if self.is_go else _fast
        rows: list[Json] = [{s: fill(s, each) for s in strings} for each in parameters]
        if hard := [s for s in strings if any(row[s] is None for row in rows)]:
            rows = list(map(or_, rows, self._by_helm(hard, parameters)))
        return [_replaced(template, row) for row in rows]

    def _simple(self, text: str, parameters: Json) -> str | None:
        """Fills a Go template that only names keys with text. Any other is left to helm."""
        values = {tag: dig(parameters, *tag.strip().split(".")[1:]) for tag in _TAG.findall(text)}
        if not all(_FIELD.fullmatch(k) and isinstance(v, str | None) for k, v in values.items()):
            return None
        for key in (key for key, value in values.items() if self.strict and value is None):
            raise RepoError(f"no generator gives the template's key {quoted(key.strip())}.")
        return _TAG.sub(
            lambda tag: "<no value>" if values[tag[1]] is None else values[tag[1]], text
        )

    def _by_helm(self, strings: list[str], parameters: Sequence[Json]) -> list[dict[str, str]]:
        """Fills Go templates through helm, which has Sprig too, and no way to the environment."""
        # Without the keys that no string reads, a new tag or pin gives a row that is known.
        text, known = " ".join(strings), self.context.tree.shared
        reads_all = re.search(r"(?<![\w)])[.$](?![A-Za-z_])", "".join(_TAG.findall(text)))
        rows = [{k: v for k, v in each.items() if reads_all or k in text} for each in parameters]
        keys = [(_MARK, json.dumps([strings, each], sort_keys=True)) for each in rows]
        if fresh := {key: row for key, row in zip(keys, rows, strict=True) if key not in known}:
            output = self._rendered(strings, list(fresh.values()))
            lines = re.findall(rf"(?m)^# {_MARK}(.*)$", output)
            if len(lines) != len(fresh):
                raise NotRead("helm cannot evaluate its template.")
            known.update(zip(fresh, map(json.loads, lines), strict=True))
        return [dict(zip(strings, known[key], strict=True)) for key in keys]

    def _rendered(self, strings: list[str], rows: list[Json]) -> str:
        from steppin.repo.render.cache import Rendered, cached, key_of
        from steppin.repo.render.workspace import new_workspace

        defined = [f'{{{{ define "normalize" }}}}{_NORMALIZE}{{{{ end }}}}']
        defined += [
            f'{{{{ define "t{n}" }}}}{_TAG.sub(_for_helm, each)}{{{{ end }}}}'
            for n, each in enumerate(strings)
        ]
        calls = " ".join(f'(include "t{n}" .)' for n in range(len(strings)))
        row = f"# {_MARK}{{{{ list {calls} | toJson }}}}"
        chart = {
            "Chart.yaml": "apiVersion: v2\nname: template\nversion: 0.0.0\n",
            "values.yaml": json.dumps({"all": rows}, ensure_ascii=False),
            "templates/_strings.tpl": "".join(defined),
            "templates/rows.yaml": "kind: Rows{{ range .Values.all }}\n" + row + "{{ end }}\n",
        }
        tree, files = self.context.tree, {path: text.encode() for path, text in chart.items()}

        def run() -> Rendered:
            with new_workspace(tree, files, self.context.place) as workspace:
                output = workspace.run("helm", ["template", "."], "")
                return Rendered([output], ["helm"], not has_chance(workspace, {}))

        try:
            return cached(tree, key_of(_MARK, files), run)[0]
        except ProgramFailed as failure:
            problem = " ".join(failure.stderr.partition("\n\n")[0].split())[:400]
            raise NotRead(f"helm cannot evaluate its template: {problem}") from None


def unfilled(value: Any) -> str | None:
    """The first string with a key that no generator gave."""
    marks = ("{{", "<no value>", "\\u003cno value")
    return next((each for each in _strings(value) if any(mark in each for mark in marks)), None)


def _fast(text: str, parameters: Json) -> str:
    def value_of(tag: re.Match[str]) -> str:
        value = parameters.get(tag[1].strip())
        return value if isinstance(value, str) else tag[0]

    return _TAG.sub(value_of, text)


def _for_helm(tag: re.Match[str]) -> str:
    """Rewrites Argo CD's own function `normalize` as a call of a named template."""
    pattern = r'"(?:[^"\\]|\\.)*"|`[^`]*`|(?<![\w.$])(normalize)\b'
    return re.sub(pattern, lambda each: 'include "normalize"' if each[1] else each[0], tag[0])


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _strings(each)


def _replaced(value: Any, filled: Json) -> Any:
    if isinstance(value, dict):
        return {filled.get(key, key): _replaced(each, filled) for key, each in value.items()}
    if isinstance(value, list):
        return [_replaced(each, filled) for each in value]
    return filled.get(value, value)
