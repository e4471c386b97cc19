"""Fills in a shipped PromotionTask as Kargo would, as far as these tasks need."""

import re

from ruamel.yaml import YAML

from tests.support.files import EXAMPLES, MANIFESTS, documents

COMMIT = "0" * 40
_EXPRESSION = re.compile(r"\$\{\{ (.*?) \}\}")


def stages():
    return documents(EXAMPLES / "kargo" / "stages.yaml")


def steps_of(stage, tag, task=None, **more_vars):
    """The steps of a Stage's task, or of another task in its place, for an image with this tag."""
    (call,) = stage["spec"]["promotionTemplate"]["spec"]["steps"]
    (definition,) = documents(MANIFESTS / "kargo" / f"{task or call['task']['name']}.yaml")
    desired = {each["name"]: each.get("value") for each in definition["spec"]["vars"]}
    given = {each["name"]: each["value"] for each in call["vars"]} | more_vars
    values = _fill(desired | given, {'imageFrom("web").Tag': tag})
    assert values.keys() == desired.keys()
    assert None not in values.values()

    known = {f"vars.{name}": value for name, value in values.items()}
    known |= {f"quote({name})": value for name, value in known.items()}
    steps = []
    for step in definition["spec"]["steps"]:
        steps.append(step | {"config": _fill(step["config"], known)})
        if step["uses"] == "git-push":
            known[f"task.outputs.{step['as']}.commit"] = COMMIT
    return steps


def _fill(value, known):
    if isinstance(value, dict):
        return {key: _fill(item, known) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill(item, known) for item in value]
    if isinstance(value, str):
        return _EXPRESSION.sub(lambda match: known[match[1]], value)
    return value


def edit(folder, steps, checkout):
    """Carries out the steps that edit one of the task's checkouts."""
    for step in steps:
        if step["uses"] == "yaml-update" and step["config"]["path"].startswith(f"./{checkout}/"):
            _update_yaml(folder, step["config"])


def _update_yaml(folder, config):
    """`yaml-update` replaces existing scalars of a file's first document, and adds nothing."""
    path, yaml = folder / config["path"], YAML()
    document = yaml.load(path)
    for update in config["updates"]:
        keys = [key.replace("\\.", ".") for key in re.split(r"(?<!\\)\.", update["key"])]
        *parents, last = (int(key) if key.isdigit() else key for key in keys)
        node = document
        for key in parents:
            node = node[key]
        assert isinstance(node[last], str | int)
        node[last] = update["value"]
    yaml.dump(document, path)
