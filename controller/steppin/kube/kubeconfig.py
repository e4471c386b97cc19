"""Picks a context out of kubeconfig files by kubectl's rules.

kubernetes-asyncio's own merge lets the last file choose the context where kubectl lets the first,
and its error messages quote whole entries, credentials included.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from steppin.kube.errors import ConfigError
from steppin.kube.resources import Json

_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True, repr=False)
class Context:
    """One context, with its cluster and user looked up and their file paths made absolute."""

    name: str
    namespace: str
    cluster: Json
    user: Json


def search_path(explicit: Path | None) -> list[Path]:
    if explicit is not None:
        return [explicit]
    listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
    return [Path(entry).expanduser() for entry in listed.split(os.pathsep) if entry]


def has_context(paths: list[Path], name: str) -> bool:
    try:
        return name in _entries({path: _read(path) for path in paths}, "context")
    except ConfigError:
        return False


def read_context(paths: list[Path], name: str | None) -> Context:
    """The named context, or the current one. The first file to define anything wins."""
    files = {path: _read(path) for path in paths}
    where = ", ".join(map(str, paths))
    contexts = _entries(files, "context")
    choices = ", ".join(sorted(contexts)) or "none"

    current = (file.get("current-context") for file in files.values())
    name = name or next(map(str, filter(None, current)), None)
    if name is None:
        raise ConfigError(f"no current-context is set in {where}; contexts: {choices}")
    if name not in contexts:
        raise ConfigError(f"no context named {name!r} in {where}; contexts: {choices}")

    context = contexts[name]
    cluster = _entries(files, "cluster").get(str(context.get("cluster")), {})
    if not str(cluster.get("server")).startswith(("https://", "http://")):
        raise ConfigError(f"context {name!r} in {where} names no cluster with an http(s) server")
    user = _entries(files, "user").get(str(context["user"])) if context.get("user") else {}
    if user is None:
        raise ConfigError(f"context {name!r} in {where} names an unknown user {context['user']!r}")
    return Context(name, str(context.get("namespace") or "default"), cluster, user)


def _read(path: Path) -> Json:
    yaml = YAML(typ="safe", pure=True)
    yaml.version = (1, 1)  # As kubectl reads it: `insecure-skip-tls-verify: no` is false.
    try:
        document = yaml.load(path.read_bytes()) or {}
    except OSError as error:
        raise ConfigError(f"cannot read kubeconfig {path}: {error.strerror}") from error
    except YAMLError as error:
        # The parser's message quotes the line, which may hold a credential.
        mark = error.problem_mark if isinstance(error, MarkedYAMLError) else None
        line = f" at line {mark.line + 1}" if mark else ""
        raise ConfigError(f"kubeconfig {path} is not valid YAML{line}") from None
    if not isinstance(document, dict):
        raise ConfigError(f"{path} is not a kubeconfig: expected a mapping")
    return document


def _entries(files: dict[Path, Json], kind: str) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for path, file in files.items():
        try:
            for entry in file.get(f"{kind}s") or []:
                fields = _anchored(entry.get(kind) or {}, path.absolute().parent)
                found.setdefault(str(entry["name"]), fields)
        except (AttributeError, KeyError, TypeError) as error:
            raise ConfigError(
                f"kubeconfig {path}: `{kind}s` must be a list of entries with `name` and `{kind}`"
            ) from error
    return found


def _anchored(fields: Json, folder: Path) -> Json:
    """Relative paths start at the file that gave them, not at the working directory."""
    fields = {name: value for name, value in fields.items() if value not in (None, "")}
    for name in _FILE_FIELDS:
        if name in fields:
            fields[name] = str(folder / fields[name])
    command = fields.get("exec", {}).get("command", "")
    if os.sep in command:
        fields["exec"] = {**fields["exec"], "command": str(folder / command)}
    return fields
