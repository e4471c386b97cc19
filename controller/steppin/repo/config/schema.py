"""The schema of steppin.yaml, which only a repository that has the file needs to load."""

import posixpath
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import PydanticKnownError

from steppin.core.model import Model, first_problem, quoted
from steppin.repo.config import patterns
from steppin.repo.errors import Place, RepoError
from steppin.repo.findings import Strictness, unknown_warning
from steppin.repo.git.tree import Tree, join, leaves
from steppin.repo.yaml.documents import Document, map_strings

Text = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]


def _pairs(value: object) -> object:
    """A map that can be hashed."""
    if not isinstance(value, dict | tuple):
        raise PydanticKnownError("dict_type")
    spelt = {True: "true", False: "false"}
    items = value.items() if isinstance(value, dict) else value
    return [(k, spelt[v] if isinstance(v, bool) else str(v)) for k, v in items]


Labels = Annotated[tuple[tuple[str, str], ...], BeforeValidator(_pairs)]
# steppin does what these ask for whether or not they are given, within the repository.
_KUSTOMIZE_OPTIONS = ("--load-restrictor", "LoadRestrictionsNone", "--enable-helm")


class _Strict(Model):
    model_config = ConfigDict(extra="forbid")


class PinLocation(_Strict):
    file: Text | None = None
    key: Text | None = None
    images_key: Text | None = None


class Target(_Strict):
    name: Text
    path: Text
    values: tuple[Text, ...] = ()
    release: Text | None = None
    namespace: Text | None = None
    application: Text | None = None
    rollout: Text | None = None
    pin: PinLocation = Field(default_factory=PinLocation)
    cluster: Text | None = None
    labels: Labels = ()
    is_written_out: ClassVar[bool] = True


class MatchedTarget(Target):
    """One match of a pattern. It need not have a Rollout."""

    is_written_out: ClassVar[bool] = False


class _ClusterSettings(_Strict):
    context: Text | None = None
    server: str = ""
    labels: Labels = ()
    annotations: Labels = ()


class Cluster(_ClusterSettings):
    name: str


class _File(_Strict):
    targets: tuple[Target, ...] = ()
    require_pin: bool = False
    ignore: tuple[str, ...] = ()
    fail_on: tuple[str, ...] = ()
    bind: Literal["template", "images"] = "template"
    exclude: tuple[Text, ...] = ()
    repositories: tuple[Text, ...] = ()
    kustomize_options: tuple[Text, ...] = ()
    clusters: dict[str, _ClusterSettings | None] = Field(default_factory=dict)
    policy: Any = None


def read_settings(tree: Tree, path: str, document: Document, *, must_match: bool) -> dict[str, Any]:
    """Validates the file, and gives the fields of its `Config`."""
    try:
        file = _File.model_validate(document.data or {})
    except ValidationError as error:
        raise RepoError(first_problem(error), document.place(error.errors()[0]["loc"])) from None
    for key, codes in (("ignore", file.ignore), ("failOn", file.fail_on)):
        if problem := unknown_warning(codes):
            raise RepoError(problem, document.place((key,)))
    for word in " ".join(file.kustomize_options).replace("=", " ").split():
        if word not in _KUSTOMIZE_OPTIONS:
            problem = (
                f"kustomizeOptions takes only {', '.join(_KUSTOMIZE_OPTIONS)}, not {quoted(word)}."
            )
            raise RepoError(problem, document.place(("kustomizeOptions",)))
    folder, targets = posixpath.dirname(path), dict[str, Target]()
    for index, written in enumerate(file.targets):
        place = document.place(("targets", index))
        found = list(_expanded(tree, _rooted(written, folder), place))
        if must_match and not found:
            raise RepoError(f"the pattern {quoted(written.name)} matches nothing.", place)
        for target in found:
            if targets.setdefault(target.name, target) is not target:
                raise RepoError(f"two targets have the name {quoted(target.name)}", place)
    return {
        "targets": tuple(targets.values()),
        "strictness": Strictness(file.require_pin, frozenset(file.ignore), frozenset(file.fail_on)),
        "binds_id": file.bind == "template",
        "exclude": tuple(join(folder, each) for each in file.exclude),
        "repositories": file.repositories,
        "clusters": tuple(_cluster(k, v or _ClusterSettings()) for k, v in file.clusters.items()),
    }


def _cluster(name: str, settings: _ClusterSettings) -> Cluster:
    # A template that sends to `{{server}}` still names the cluster.
    server = settings.server.rstrip("/") or f"https://{name}"
    return Cluster.model_validate(settings.model_dump() | {"name": name, "server": server})


def _expanded(tree: Tree, target: Target, place: Place) -> Iterator[Target]:
    paths = (target.path, *target.values)
    if outside := next((p for p in (*paths, target.pin.file or "") if leaves(p)), None):
        raise RepoError(f"the path {quoted(outside, 200)} leaves the repository.", place)
    if not (variables := patterns.variables_in(" ".join(paths))):
        yield target
        return
    if unknown := patterns.variables_in(target.model_dump_json()) - variables:
        raise RepoError(
            f"{{{min(unknown)}}} is in neither the target's path nor its values.", place
        )

    written = target.model_dump(mode="json", by_alias=True)
    for match in patterns.matches(tree, target.path, target.values):
        fields = map_strings(written, partial(patterns.filled, match=match))
        yield MatchedTarget.model_validate(fields | {"labels": match | dict(fields["labels"])})


def _rooted(target: Target, folder: str) -> Target:
    pin = target.pin.model_copy(update={"file": target.pin.file and join(folder, target.pin.file)})
    values = tuple(join(folder, each) for each in target.values)
    return target.model_copy(
        update={"path": join(folder, target.path), "values": values, "pin": pin}
    )
