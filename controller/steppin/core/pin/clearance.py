"""The clearance: what the history means for the present release, written on its Rollout.

A webhook sees one request, and a health check one object. Neither can read the history.
"""

import re
from dataclasses import dataclass

from steppin.core import keys
from steppin.core.argo.rollout import Rollout
from steppin.core.pin.approval import Approval, ApprovalState

RETURNED = 0
"""In place of a revision: the version has come back, and no revision of it may go on."""

# Lua and CEL read this with plain string functions. It is stored: only add fields, before `for`.
_FORMAT = re.compile(
    r"hash=(?P<hash>\S*) revision=(?P<revision>\d{1,18}) "
    rf"approval=(?P<state>{'|'.join(ApprovalState)}|) digest=(?P<digest>\S*) "
    r"aborted=(?P<aborted>(?:\w+@\d{1,18},)*) (?:tried=(?P<tried>(?:\w+@0,)*) )?"
    r"(?:\w+=\S* )*?for=(?P<echo>.*)",
    re.ASCII | re.DOTALL,
)


@dataclass(frozen=True, slots=True)
class Clearance:
    hash: str = ""
    revision: int = 0
    """Argo's hash and revision number of the release that was judged."""
    state: ApprovalState | None = None
    digest: str = ""
    """Of the approval that was judged."""
    aborted: tuple[tuple[str, int], ...] = ()
    """Each version that stays down, with the revision at which it was aborted."""
    echo: str = ""
    """The annotations that were judged, as written, for readers that cannot make a digest."""
    tried: tuple[str, ...] = ()
    """Each version that never finished, and that `rollbackWindow` could send to the end."""

    @classmethod
    def of(cls, rollout: Rollout) -> "Clearance | None":
        text = rollout.metadata.annotations.get(keys.CLEARANCE)
        if text is None:
            return None
        found = _FORMAT.fullmatch(text)
        if found is None:
            return cls()  # Clears nothing, until the reconciler has rewritten it.
        aborted = (entry.partition("@") for entry in found["aborted"].split(",")[:-1])
        return cls(
            found["hash"],
            int(found["revision"]),
            ApprovalState(found["state"]) if found["state"] else None,
            found["digest"],
            tuple((pod_hash, int(revision)) for pod_hash, _, revision in aborted),
            found["echo"],
            tuple((found["tried"] or "").split(f"@{RETURNED},")[:-1]),
        )

    @property
    def text(self) -> str:
        aborted = "".join(f"{pod_hash}@{revision}," for pod_hash, revision in self.aborted)
        tried = "".join(f"{pod_hash}@{RETURNED}," for pod_hash in self.tried)
        return (
            f"hash={self.hash} revision={self.revision} approval={self.state or ''} "
            f"digest={self.digest} aborted={aborted} {tried and f'tried={tried} '}for={self.echo}"
        )

    def state_of(self, approval: Approval) -> ApprovalState | None:
        return self.state if self.digest == approval.digest else None

    def bars(self, pod_hash: str, revision: int | None) -> bool:
        return pod_hash in self.tried or self.aborted_before(pod_hash, revision)

    def aborted_before(self, pod_hash: str, revision: int | None) -> bool:
        """Not of the aborted release itself, so a person's retry works as in plain Argo."""
        return any(each == pod_hash and when != revision for each, when in self.aborted)


def echo_of(rollout: Rollout) -> str:
    annotations = rollout.metadata.annotations
    return f"{annotations.get(keys.APPROVED, '')}|{annotations.get(keys.RETRY, '')}"
