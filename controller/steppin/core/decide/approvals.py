"""An approval lasts one release or until its abort, and an aborted version stays down.

A new retry token renews both. The history notes the approvals and tokens that each release has had,
and the clearance follows.
"""

from collections.abc import Iterator

from steppin.core.argo.template_id import is_same_id
from steppin.core.decide.observed import Observed
from steppin.core.decide.rollback import tried_versions
from steppin.core.model import digest
from steppin.core.pin.approval import Approval, ApprovalState
from steppin.core.pin.clearance import RETURNED, Clearance, echo_of
from steppin.core.pin.intent import intent_of
from steppin.core.pin.rolloutpin import Outcome, Release, RolloutPinStatus

MAX_NOTED = 64


def on_arrival(observed: Observed, earlier: tuple[Release, ...], release: Release) -> Release:
    """For a release of the present template that has just begun."""
    template_id = observed.template.id
    same = (
        each
        for each in reversed(earlier)
        if release.pod_template_hash == each.pod_template_hash
        or is_same_id(template_id, each.template_id)
    )
    last = next(same, None)
    barred = observed.pinned and last is not None and _stays_down(last)
    noted = {"aborted_before": barred or None, "retries": _with(None, _token(observed))}
    return release.model_copy(update=noted)


def note_approval(observed: Observed, record: RolloutPinStatus) -> RolloutPinStatus:
    """Notes, on the present version's release, the approval and the token that it has now."""
    release = _present(observed, record)
    if release is None:
        return record
    # In half of a commit, either may be meant for the next release.
    whole = observed.settled or not observed.arrives_apart
    is_open = release is record.open_release
    noted = release.model_copy(update={"template_id": observed.template.id})
    if whole or is_open:
        noted = noted.model_copy(update={"approvals": _with(noted.approvals, _matching(observed))})
    if is_open and (whole or release.outcome is Outcome.ABORTED):
        noted = noted.model_copy(update={"retries": _with(noted.retries, _token(observed))})
    if _is_renewed(noted, _before(record, release)):
        noted = noted.model_copy(update={"aborted_before": None})
    return record.with_release(release, noted)


def end_approval_at_abort(
    observed: Observed, record: RolloutPinStatus, stored: RolloutPinStatus
) -> RolloutPinStatus:
    """Whoever approved it did not know of the abort, so a person's retry must not inherit that."""
    release, before, status = record.open_release, stored.open_release, observed.rollout.status
    if release is None or not status.in_flight:
        return record
    if before is None or before.revision != release.revision:
        before = release
    # An approval and a retry that are seen together may have come in that order.
    aborted = status.abort or (before.outcome is Outcome.ABORTED and not stored.retrying)
    ended = release.ended_approvals
    if record.retrying or (before.retries != release.retries and not status.abort):
        ended = None
    elif aborted:
        ended = _with(ended, _matching(observed))
    return record.with_release(release, release.model_copy(update={"ended_approvals": ended}))


def awaits_rest_of_commit(observed: Observed, record: RolloutPinStatus) -> bool:
    """Whether `note_approval` has left something until the commit has settled."""
    release = _present(observed, record)
    if release is None or observed.settled or not observed.arrives_apart:
        return False
    if release is record.open_release:
        return release.retries != _with(release.retries, _token(observed))
    return release.approvals != _with(release.approvals, _matching(observed))


def due_clearance(observed: Observed, record: RolloutPinStatus) -> Clearance | None:
    """For a Rollout whose status is about its present template."""
    pin, rollout = observed.intent.written, observed.rollout
    aborted, tried = tuple(_aborted_versions(record)), tried_versions(observed, record)
    # A health check calls other images a failure only once it is sure that they are no rollback.
    unnamed = rollout.status.kept_down and not observed.intent.approved
    if not (observed.pinned and observed.new and (pin.approved or aborted or tried or unnamed)):
        return None
    return Clearance(
        rollout.status.current_pod_hash,
        observed.new.revision,
        _judge(observed, record, pin.approved) if pin.approved else None,
        pin.approved.digest if pin.approved else "",
        aborted,
        "" if awaits_rest_of_commit(observed, record) else echo_of(rollout),
        tried,
    )


def recalled_releases(observed: Observed, now: str) -> Iterator[Release]:
    """What the clearance still shows of a history that has been lost."""
    clearance, new = observed.clearance, observed.new
    if clearance is None:
        return
    present = new and (new.pod_hash, new.revision)
    past = Release(pod_template_hash="", ended_at=now, retries=_with(None, _token(observed)))
    replaced = clearance.state is ApprovalState.IN_FORCE and (
        present and present != (clearance.hash, clearance.revision)
    )
    if replaced or clearance.state is ApprovalState.USED:
        used = {"approvals": (clearance.digest,), "outcome": Outcome.SUPERSEDED}
        yield past.model_copy(update={"pod_template_hash": clearance.hash, **used})
    for pod_hash, revision in clearance.aborted:
        if (pod_hash, revision) != present:
            aborted = {"revision": revision or None, "outcome": Outcome.ABORTED}
            yield past.model_copy(update={"pod_template_hash": pod_hash, **aborted})
    for pod_hash in clearance.tried:
        if pod_hash not in dict(clearance.aborted):
            left = {"pod_template_hash": pod_hash, "outcome": Outcome.SUPERSEDED}
            yield past.model_copy(update=left)


def with_last_token(record: RolloutPinStatus) -> RolloutPinStatus:
    """A status from before releases noted their tokens has only the last, which is not new."""
    if record.template_id or not (record.retry and record.history):
        return record
    last = record.history[-1]
    noted = last.model_copy(update={"retries": _with(last.retries, digest(record.retry))})
    return record.with_release(last, noted)


def first_user(record: RolloutPinStatus, approval: Approval | None) -> Release | None:
    """The release by which any later one finds this approval used."""
    noted = approval and approval.digest
    return next((each for each in record.history if noted in (each.approvals or ())), None)


def _judge(
    observed: Observed, record: RolloutPinStatus, approval: Approval
) -> ApprovalState | None:
    template, release = observed.template, _present(observed, record)
    others = [each for each in record.history if each is not release]
    had = any(approval.digest in (each.approvals or ()) for each in others)
    used = had and not (release and _is_renewed(release, _before(record, release)))
    used = used or bool(release and approval.digest in (release.ended_approvals or ()))
    intent = intent_of(
        observed.rollout, observed.companion, template.images, template.id, used=used
    )
    if intent.approval not in (ApprovalState.UNMATCHED, ApprovalState.TEMPLATE_NOT_APPROVED):
        return intent.approval
    known = {each.template_id for each in record.history}
    known |= {each.template.id for each in observed.replica_sets}
    is_known = any(is_same_id(approval.template, e) for e in known)
    strange = approval.names(template.images) and not had and not is_known
    in_flight = observed.rollout.status.in_flight
    return ApprovalState.TEMPLATE_NOT_APPROVED if strange and in_flight else ApprovalState.UNMATCHED


def _aborted_versions(record: RolloutPinStatus) -> Iterator[tuple[str, int]]:
    for pod_hash, release in {each.pod_template_hash: each for each in record.history}.items():
        if _stays_down(release) and pod_hash != record.stable:
            yield pod_hash, RETURNED if release.aborted_before else release.revision or RETURNED


def _stays_down(release: Release) -> bool:
    failed = release.outcome is Outcome.ABORTED or bool(release.aborted_before)
    return failed and release.stable_at is None


def _is_renewed(release: Release, earlier: tuple[Release, ...]) -> bool:
    spent = {token for each in earlier for token in each.retries or ()}
    return not spent.issuperset(release.retries or ())


def _present(observed: Observed, record: RolloutPinStatus) -> Release | None:
    return record.latest(observed.rollout.status.current_pod_hash)


def _before(record: RolloutPinStatus, release: Release) -> tuple[Release, ...]:
    return record.history[: next(i for i, each in enumerate(record.history) if each is release)]


def _token(observed: Observed) -> str | None:
    token = observed.intent.pin.retry
    return digest(token) if token else None


def _matching(observed: Observed) -> str | None:
    approval = observed.intent.written.approved
    return approval.digest if approval and observed.intent.approval_matches else None


def _with(noted: tuple[str, ...] | None, one: str | None) -> tuple[str, ...] | None:
    return noted if one is None or one in (noted or ()) else (*(noted or ()), one)[-MAX_NOTED:]
