"""Tells by their paths which files belong together, where many environments use one name."""

import posixpath
import re
from collections.abc import Sequence

_ENVIRONMENTS = {"prod", "staging", "dev", "test", "preprod", "qa", "uat", "sandbox"}
_SYNONYMS = {"production": "prod", "prd": "prod", "stage": "staging", "stg": "staging"}
_SYNONYMS |= {"development": "dev", "develop": "dev", "testing": "test"}
# These say what a file holds, and nothing of where it is deployed.
_KINDS = {"pin", "pins", "rollout", "rollouts", "rolloutpin", "rolloutpins", "steppin"}
_HOLDERS = ("overlays", "envs", "environments", "clusters", "regions", "stages")


def words_in(path: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"\.(ya?ml|json)\b", "", path.lower()))


def words_of(path: str) -> set[str]:
    """Those that say where it belongs, each in one spelling."""
    return {_SYNONYMS.get(each, each) for each in words_in(path)} - _KINDS


def environments_in(path: str) -> set[str]:
    return words_of(path) & _ENVIRONMENTS


def closeness(one: str, other: str) -> tuple[int, int] | None:
    """Greater for paths that belong together. None if they name different environments."""
    shared = posixpath.commonpath([one.lstrip("/"), other.lstrip("/")])
    rest = [each.lstrip("/").removeprefix(shared) for each in (one, other)]
    ours, theirs = map(environments_in, rest)
    if ours and theirs and ours.isdisjoint(theirs):
        return None
    return len(words_of(one) & words_of(other)), len(shared)


def nearest_paths(path: str, others: Sequence[str]) -> list[str]:
    scores = {each: score for each in others if (score := closeness(path, each)) is not None}
    return [each for each, score in scores.items() if score == max(scores.values())]


def in_other_environments(one: str, other: str) -> bool:
    """By their words, or as two folders of one that holds environments."""
    ours, theirs = one.split("/"), other.split("/")
    same = len(posixpath.commonprefix([ours, theirs]))
    siblings = 0 < same < min(len(ours), len(theirs)) and ours[same - 1] in _HOLDERS
    differ = siblings and words_of(ours[same]) != words_of(theirs[same])
    return differ or closeness(one, other) is None
