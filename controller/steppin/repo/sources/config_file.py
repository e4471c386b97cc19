"""The schema of steppin.yaml. Apart from `config`, so that only a repository with one loads it."""

import posixpath
from collections import Counter
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, ValidationError

from steppin.core.model import Model, first_problem, quoted
from steppin.repo.check.findings import Policy, unknown_warning
from steppin.repo.errors import RepoError
from steppin.repo.git.tree import Tree, join
from steppin.repo.yaml.documents import parse_first

Text = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]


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


class _File(_Strict):
    targets: tuple[Target, ...] = ()
    require_pin: bool = False
    ignore: tuple[str, ...] = ()
    fail_on: tuple[str, ...] = ()
    bind: Literal["template", "images"] = "template"


def read_settings(tree: Tree, path: str) -> tuple[tuple[Target, ...], Policy, bool]:
    document = parse_first(tree.show(path), tree.text(path))
    document.refuse_duplicates()
    try:
        file = _File.model_validate(document.data or {})
    except ValidationError as error:
        raise RepoError(first_problem(error), document.place(error.errors()[0]["loc"])) from None
    for key, codes in (("ignore", file.ignore), ("failOn", file.fail_on)):
        if problem := unknown_warning(codes):
            raise RepoError(problem, document.place((key,)))
    counts = Counter(each.name for each in file.targets)
    for index, target in enumerate(file.targets):
        if counts[target.name] > 1:
            problem = f"two targets have the name {quoted(target.name)}"
            raise RepoError(problem, document.place(("targets", index)))
    folder = posixpath.dirname(path)
    targets = tuple(_rooted(each, folder) for each in file.targets)
    policy = Policy(file.require_pin, frozenset(file.ignore), frozenset(file.fail_on))
    return targets, policy, file.bind == "template"


def _rooted(target: Target, folder: str) -> Target:
    pin = target.pin.model_copy(update={"file": target.pin.file and join(folder, target.pin.file)})
    values = tuple(join(folder, each) for each in target.values)
    return target.model_copy(
        update={"path": join(folder, target.path), "values": values, "pin": pin}
    )
