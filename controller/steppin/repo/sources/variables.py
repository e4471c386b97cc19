"""Variables in manifests and in a deployer's settings."""

import re
from collections.abc import Callable, Mapping

from steppin.core.model import Json
from steppin.repo.yaml.documents import map_strings, mapping
from steppin.repo.yaml.text import plain_value

_FLUX = re.compile(r"\$\$(?=\{)|\$\{(#?)([A-Za-z_]\w*)((?:[^{}]|\$\{[^{}]*\})*)\}")
_DEFAULT = re.compile(r"\$\{\w+:?[=-]([^{}]*)\}")
_OPTED_OUT = re.compile(r"""kustomize\.toolkit\.fluxcd\.io/substitute["']?:\s*["']?disabled""")


def substitute(text: str, variables: Mapping[str, str], *, complete: bool) -> tuple[str, set[str]]:
    """Fills in one object's variables as Flux does, and names those that were not known.

    Unless the variables are `complete`, one that is missing and has no default is left as it is.
    """
    unknown: set[str] = set()

    def value_of(match: re.Match[str]) -> str:
        length, name, rest = match.groups()
        if name is None:
            return "$"
        if name not in variables and not complete:
            unknown.add(name)
        value = variables.get(name, "")
        if default := re.fullmatch(r"(?s):?[=-](.*)", rest):
            return value or _FLUX.sub(value_of, default[1])
        result = None if name in unknown else _applied(value, rest)
        if result is None:
            unknown.add(name)
            return match[0]
        if name not in variables:  # Flux 1.9 then applies nothing, and older ones an empty text.
            unknown.add(name)
        return str(len(value)) if length else result

    return (text if _OPTED_OUT.search(text) else _FLUX.sub(value_of, text)), unknown


def _applied(value: str, operation: str) -> str | None:
    cases = {"": value, "^^": value.upper(), ",,": value.lower()}
    if part := re.fullmatch(r":(\d{1,6})(?::(\d{1,6}))?", operation):
        return value[int(part[1]) :][: int(part[2]) if part[2] else None]
    if swap := re.fullmatch(r"/(/?)([^/#%*?]+)/([^/]*)", operation):
        return value.replace(swap[2], swap[3], -1 if swap[1] else 1)
    return cases.get(operation)


def with_defaults(data: Json) -> Json:
    """Gives unset variables their defaults, everywhere but in the pod template."""

    def filled(section: str, read: Callable[[str], object]) -> Json:
        def default(text: str) -> object:
            return read(match[1]) if (match := _DEFAULT.fullmatch(text)) else text

        fields = mapping(data, section).items()
        return {k: v if k == "template" else map_strings(v, default) for k, v in fields}

    spec = filled("spec", plain_value)
    if "${" in str(spec.get("replicas")):
        del spec["replicas"]
    found = {"metadata": filled("metadata", lambda text: text.strip("\"'")), "spec": spec}
    return data | {key: value for key, value in found.items() if value}


def in_build_environment(text: str, environment: Mapping[str, str]) -> str:
    """Fills in a parameter as Argo CD does. The commit's own id is left as its variable."""

    def value_of(match: re.Match[str]) -> str:
        name = match[1] or match[2] or ""
        if name == "$":
            return "$"
        return match[0] if name.startswith("ARGOCD_APP_REVISION") else environment.get(name, "")

    # As Go's os.Expand: a digit or one of a few signs is a whole name.
    return re.sub(r"(?a)\$(?:\{([^}]*)\}|\{|([-*#$@!?\d]|\w+))", value_of, text)
