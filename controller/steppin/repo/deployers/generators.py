"""An ApplicationSet's generators. Each gives sets of parameters."""

import json
import posixpath
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from steppin.core.argo.application import IN_CLUSTER_SERVER
from steppin.core.model import Json, quoted
from steppin.repo.config import patterns
from steppin.repo.config.selectors import Selector
from steppin.repo.deployers.context import NotRead, text
from steppin.repo.deployers.templates import Dialect, normalize
from steppin.repo.errors import RepoError
from steppin.repo.git.tree import with_ancestors
from steppin.repo.render.mounts import is_mounted, with_mounts
from steppin.repo.yaml.documents import data_of, dig, mapping, merged_maps, sequence

MAX_APPLICATIONS = 5000
_SECRET_TYPE = "argocd.argoproj.io/secret-type"


class Generated(NamedTuple):
    parameters: Json
    files: tuple[str, ...] = ()
    """Those that the parameters were read from."""


def kind_of(generator: Json) -> str:
    return next((key for key in generator if key != "selector"), "")


def generate(generator: Json, dialect: Dialect) -> list[Generated]:
    kind = kind_of(generator)
    readers = {
        "list": _list,
        "git": _git,
        "clusters": _clusters,
        "matrix": _matrix,
        "merge": _merge,
    }
    if kind not in readers:
        raise NotRead(f"steppin cannot evaluate the generator {quoted(kind)}.")
    found = list(readers[kind](mapping(generator, kind), dialect))
    refuse_too_many(len(found))
    selector = Selector.of(generator.get("selector"))
    return [each for each in found if selector.matches(_flat(each.parameters))]


def refuse_too_many(count: int) -> None:
    if count > MAX_APPLICATIONS:
        raise RepoError(f"it expands past the limit of {MAX_APPLICATIONS} Applications.")


def _list(settings: Json, dialect: Dialect) -> Iterator[Generated]:
    more = data_of("elementsYaml", text(settings.get("elementsYaml")))
    for element in (*sequence(settings, "elements"), *sequence(more)):
        yield Generated(mapping(element) if dialect.is_go else _flat(mapping(element)))


def _clusters(settings: Json, dialect: Dialect) -> Iterator[Generated]:
    clusters = dialect.context.config.clusters
    if not clusters:
        raise NotRead("Git does not say which clusters there are. List them in steppin.yaml.")
    if settings.get("flatList"):
        raise NotRead("steppin cannot evaluate flatList.")
    selector, found = Selector.of(settings.get("selector")), []
    for cluster in clusters:
        # Argo CD's own cluster has no Secret, unless it was given one for its labels.
        has_secret = cluster.server != IN_CLUSTER_SERVER or cluster.labels or cluster.annotations
        labels = dict(cluster.labels) | ({_SECRET_TYPE: "cluster"} if has_secret else {})
        parameters = {
            "name": cluster.name,
            "nameNormalized": normalize(cluster.name),
            "server": cluster.server,
            "project": "",
            "metadata": {"labels": labels, "annotations": dict(cluster.annotations)},
        }
        if selector.matches(labels) and (
            has_secret or not any(mapping(settings, "selector").values())
        ):
            found.append(Generated(parameters if dialect.is_go else _flat(parameters)))
    return _with_values(found, settings, dialect)


def _git(settings: Json, dialect: Dialect) -> Iterator[Generated]:
    context, url = dialect.context, text(settings.get("repoURL"))
    root = context.root_of(url, text(settings.get("revision")))
    if root is None:
        raise NotRead(
            f"its generator reads another repository, {quoted(url, 200)}. If that is this one, "
            "list it under `repositories` in steppin.yaml."
        )
    tree, by_folder = with_mounts(context.tree), bool(settings.get("directories"))
    chosen: dict[bool, set[str]] = {False: set(), True: set()}
    for item in sequence(settings, "directories" if by_folder else "files"):
        pattern = context.inside(root, text(dig(item, "path")))
        only = None if by_folder or root else context.only
        files = (
            patterns.files_near(tree, pattern) if only is None else [*filter(tree.is_file, only)]
        )
        if by_folder:
            folders = with_ancestors(map(posixpath.dirname, files))
            visible = (each for each in folders if each and "/." not in f"/{each}")
            matches = {each for each in visible if patterns.fits(each, pattern.replace("**", "*"))}
        else:  # As `git ls-files` has it, a star takes in slashes.
            matches = {each for each in files if fnmatchcase(each, pattern)}
        chosen[bool(dig(item, "exclude"))] |= matches
    refuse_too_many(len(chosen[False] - chosen[True]))

    found = []
    for path in sorted(chosen[False] - chosen[True]):
        about = _about_path(path.removeprefix(root).lstrip("/"), by_folder, settings, dialect)
        data = None if by_folder else data_of(tree.show(path), tree.text(path))
        uses = () if by_folder or is_mounted(path) else (path,)
        for each in map(mapping, data if isinstance(data, list) else [data]):
            found.append(Generated((each if dialect.is_go else _flat(each)) | about, uses))
    return _with_values(found, settings, dialect)


def _about_path(path: str, is_folder: bool, settings: Json, dialect: Dialect) -> Json:
    folder = path if is_folder else posixpath.dirname(path) or "."
    names = {"basename": posixpath.basename(folder)}
    names |= {} if is_folder else {"filename": posixpath.basename(path)}
    names |= {f"{key}Normalized": normalize(name) for key, name in names.items()}
    segments, prefix = folder.split("/"), text(settings.get("pathParamPrefix"))
    if dialect.is_go:
        about = {"path": {"path": folder, "segments": segments, **names}}
        return {prefix: about} if prefix else about
    key = f"{prefix}.path" if prefix else "path"
    indexed = {f"{key}[{index}]": each for index, each in enumerate(segments)}
    return {key: folder} | {f"{key}.{name}": each for name, each in names.items()} | indexed


def _with_values(found: list[Generated], settings: Json, dialect: Dialect) -> Iterator[Generated]:
    filled = dialect.fill(mapping(settings, "values"), [each.parameters for each in found])
    for each, values in zip(found, filled, strict=True):
        extra = {"values": values} if values else {}
        yield each._replace(parameters=each.parameters | (extra if dialect.is_go else _flat(extra)))


def _matrix(settings: Json, dialect: Dialect) -> Iterator[Generated]:
    parts = [mapping(each) for each in sequence(settings, "generators")]
    if len(parts) != 2:
        raise RepoError("a matrix takes two generators.")
    firsts = generate(parts[0], dialect)
    # The second may use the parameters of the first, and its `values` its own too.
    kind = kind_of(parts[1])
    values = mapping(parts[1], kind, "values")
    template = parts[1] | {kind: mapping(parts[1], kind) | {"values": None, "template": None}}
    results: dict[str, list[Generated]] = {}
    filled = dialect.fill(template, [each.parameters for each in firsts])
    joined, winners = list[Generated](), list[Generated]()
    for first, generator in zip(firsts, filled, strict=True):
        if (key := json.dumps(generator)) not in results:
            results[key] = generate(generator, dialect)
        refuse_too_many(len(joined) + len(results[key]))
        joined += [_over(first, second) for second in results[key]]
        winners += [first._replace(files=())] * len(results[key])
    return map(_over, winners, _with_values(joined, {"values": values}, dialect))


def _over(above: Generated, below: Generated) -> Generated:
    return Generated(merged_maps(below.parameters, above.parameters), above.files + below.files)


def _merge(settings: Json, dialect: Dialect) -> Iterator[Generated]:
    keys = [text(each) for each in sequence(settings, "mergeKeys")]
    dialect = replace(dialect, context=replace(dialect.context, only=None))  # Any may override.
    parts = [generate(mapping(each), dialect) for each in sequence(settings, "generators")]
    if len(parts) < 2 or not keys:
        raise RepoError("a merge takes mergeKeys, and two generators or more.")

    def key_of(each: Generated) -> str:
        return json.dumps([each.parameters.get(key) for key in keys])

    found = {key_of(each): each for each in parts[0]}
    for each in (each for part in parts[1:] for each in part):
        if base := found.get(key_of(each)):
            found[key_of(each)] = _over(each, base)
    return iter(found.values())


def _flat(value: Any, prefix: str = "") -> dict[str, str]:
    if not isinstance(value, dict | list):
        return {prefix: value if isinstance(value, str) else json.dumps(value)}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    inner = (_flat(each, f"{prefix}.{key}" if prefix else str(key)) for key, each in items)
    return {key: each for part in inner for key, each in part.items()}
