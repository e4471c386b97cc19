"""`steppin doctor`: `facts` gathers, and `checks` judges with no I/O.

A new check is a function from `Facts` to a `Diagnosis`, listed in `checks.judge`.
`in_flight` is the one check of `doctor --uninstall`, and reads for itself.
"""

from dataclasses import dataclass
from functools import partial

REINSTALL = (
    "Apply the manifests of this version again: `steppin manifests`, Kustomize or Helm. "
    "With --webhook-url, start `steppin run` again."
)


@dataclass(frozen=True)
class Diagnosis:
    """The outcome of one check."""

    result: str
    """ok, skip, warn or fail. The last two have a remedy."""
    message: str
    remedy: str | None = None


ok, skip, warn, fail = (partial(Diagnosis, each) for each in ("ok", "skip", "warn", "fail"))
