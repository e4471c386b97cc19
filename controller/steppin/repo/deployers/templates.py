"""An ApplicationSet's two dialects of template. Each string is filled in by itself."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from steppin.core.model import Json, quoted
from steppin.repo.deployers.context import Context, NotRead
from steppin.repo.errors import RenderError, RepoError
from steppin.repo.sources.rendering import has_chance
from steppin.repo.yaml.documents import dig

_TAG = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_FIELD = re.compile(r"\s*((?:\.[A-Za-z_]\w*)+)\s*")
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
        if not self.is_go:
            rows = [{s: _fast(s, each) for s in strings} for each in parameters]
        else:
            hard = [s for s in strings if not all(_is_simple(s, each) for each in parameters)]
            rows = self._by_helm(hard, parameters) if hard else [{} for _ in parameters]
            for row, each in zip(rows, parameters, strict=True):
                row |= {s: self._simple(s, each) for s in strings if s not in row}
        return [_replaced(template, lambda s, row=row: row.get(s, s)) for row in rows]  # type: ignore[misc]

    def _simple(self, text: str, parameters: Json) -> str:
        def value_of(tag: re.Match[str]) -> str:
            value = dig(parameters, *tag[1].strip().split(".")[1:])
            if value is None and self.strict:
                raise RepoError(f"no generator gives the template's key {quoted(tag[1].strip())}.")
            return "<no value>" if value is None else str(value)

        return _TAG.sub(value_of, text)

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
        from steppin.repo.render.workspace import ProgramFailed, new_workspace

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
        except RenderError as error:
            raise NotRead(error.message) from None


def unfilled(value: Any) -> str | None:
    """The first string with a key that no generator gave."""
    marks = ("{{", "<no value>", "\\u003cno value")
    return next((each for each in _strings(value) if any(mark in each for mark in marks)), None)


def _fast(text: str, parameters: Json) -> str:
    def value_of(tag: re.Match[str]) -> str:
        value = parameters.get(tag[1].strip())
        return value if isinstance(value, str) else tag[0]

    return _TAG.sub(value_of, text)


def _is_simple(text: str, parameters: Json) -> bool:
    """Whether a string only names keys, and so can be filled without helm."""
    fields = (_FIELD.fullmatch(tag) for tag in _TAG.findall(text))
    return all(
        each and isinstance(dig(parameters, *each[1].split(".")[1:]), str | None) for each in fields
    )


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


def _replaced(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): _replaced(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_replaced(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
