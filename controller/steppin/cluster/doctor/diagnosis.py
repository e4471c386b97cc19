"""The outcome of one of `doctor`'s checks."""

from dataclasses import dataclass
from typing import Literal

REINSTALL = (
    "Apply the manifests of this version again: `steppin manifests`, Kustomize or Helm. "
    "With --webhook-url, start `steppin run` again."
)


@dataclass(frozen=True)
class Diagnosis:
    result: Literal["ok", "skip", "warn", "fail"]
    message: str
    remedy: str | None = None


def ok(message: str) -> Diagnosis:
    return Diagnosis("ok", message)


def skip(message: str) -> Diagnosis:
    return Diagnosis("skip", message)


def warn(message: str, remedy: str) -> Diagnosis:
    return Diagnosis("warn", message, remedy)


def fail(message: str, remedy: str) -> Diagnosis:
    return Diagnosis("fail", message, remedy)
