"""Gathers what the verdicts need, from the clusters, the history and the forge."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

from steppin.repo.forge.interface import Forge, ForgeError, PullRequest
from steppin.repo.policy.rulebook import Rulebook
from steppin.repo.propose import failures, verdicts
from steppin.repo.propose.following import followed
from steppin.repo.propose.items import Item, is_proposal, items_in
from steppin.repo.propose.verdicts import Due, TargetVerdict, Verdicts
from steppin.repo.release.live import LiveState, Reading, Readings, other_version, states_in
from steppin.repo.targets.desired import DesiredRollout

# A forge's clock need not be the cluster's.
_SKEW = timedelta(days=1)
_WITH_NO_RECORD = timedelta(days=365)


def judge(book: Rulebook, targets: Sequence[DesiredRollout]) -> tuple[Verdicts, Readings]:
    waves, config, reader = book.waves, book.waves.finder.config, book.reader
    assert reader is not None
    from_git = {each: verdicts.by_git(each) for each in targets}
    readings = reader(config, [each for each in targets if not from_git[each]])

    def so_far(desired: DesiredRollout) -> TargetVerdict:
        verdict = from_git[desired] or verdicts.by_the_cluster(
            desired,
            readings[desired],
            binds_id=config.binds_id,
            stops=waves.stops_of(desired),
            earlier=_earlier(book, desired),
        )
        state = readings[desired].state if desired in readings else None
        return (state and _failure(book, desired, state)) or verdict

    def ruled(desired: DesiredRollout, verdict: TargetVerdict) -> TargetVerdict:
        if error := waves.rules.error:
            return verdicts.failed(f"the policy cannot be read: {error}")
        return verdicts.by_the_rules(verdict, book.before_a_raise(desired, readings[desired]))

    found = {each: so_far(each) for each in targets}
    held = {each: verdict for each, verdict in found.items() if verdict.due is Due.PROMOTION}
    book.read_ahead(held)
    found |= {each: ruled(each, verdict) for each, verdict in held.items()}
    return found | followed(book, found, readings), readings


def _earlier(book: Rulebook, desired: DesiredRollout) -> failures.Commits:
    def read() -> list[DesiredRollout]:
        return [each.desired for each in reversed(book.timeline(desired).recent([desired.images]))]

    return partial(book.once, (_earlier, desired), read)


def _failure(book: Rulebook, desired: DesiredRollout, state: LiveState) -> TargetVerdict | None:
    """The verdict on a release in flight, if its version has failed here or in its wave."""
    earlier = _earlier(book, desired)
    if not state.in_flight or state.is_aborted or failures.awaits_retry(desired, state):
        return None
    if other_version(state, desired, earlier, binds_id=False):
        return None
    if outcome := failures.own_failure(desired, state, earlier):
        return verdicts.by_a_failure(desired, outcome, None)
    found = []
    for peer, theirs in states_in(book.read_wave(desired)).items():
        has_failed = failures.has_had_a_failure(theirs) and not failures.awaits_retry(peer, theirs)
        if has_failed and peer.identity != desired.identity:
            settings = book.shared_settings(desired, peer)
            ask = partial(failures.own_failure, peer, theirs, _earlier(book, peer))
            its_own = book.once((failures.own_failure, peer), ask)
            if outcome := failures.shared_failure(desired, state, theirs, settings, its_own):
                found.append(
                    verdicts.by_a_failure(desired, outcome, peer.where(book.waves.finder.tree))
                )
    return min(found, key=lambda each: each.due is not Due.ROLLBACK, default=None)


def proposed_elsewhere(
    judged: Verdicts, open_ones: Sequence[PullRequest], targets: Collection[str]
) -> Verdicts:
    """Makes those wait that a run with another selector has already proposed."""
    due, found = _due(judged), Verdicts()
    for pull_request in open_ones:
        items = items_in(pull_request.body)
        if any(each.target not in targets for each in items):
            verdict = TargetVerdict(Due.WAIT, f"it is in {pull_request.url}.")
            found |= {due[each]: verdict for each in items & due.keys()}
    return found


def turned_down(
    judged: Verdicts, readings: Readings, forge: Forge, open_ones: Sequence[PullRequest], base: str
) -> Verdicts:
    proposed = {item for each in open_ones for item in items_in(each.body)}
    due = {item: each for item, each in _due(judged).items() if item not in proposed}
    if not due:
        return {}
    since = min(_first_released(each, readings[each]) for each in due.values()) - _SKEW
    try:
        closed = forge.unmerged_pull_requests(since)
    except ForgeError as error:  # Asking for a rollback twice is the lesser harm.
        unknown = verdicts.failed(f"a person may have turned it down: {error}")
        return {each: unknown for item, each in due.items() if not item.is_rollback}
    return {
        due[item]: TargetVerdict(
            Due.WAIT, f"a person closed {each.url}. Reopen it, or do this by hand."
        )
        for each in closed
        if is_proposal(each, base)
        for item in items_in(each.body) & due.keys()
    }


def _due(judged: Verdicts) -> dict[Item, DesiredRollout]:
    return {Item.of(each, verdict.goal): each for each, verdict in judged.items() if verdict.is_due}


def _first_released(desired: DesiredRollout, reading: Reading) -> datetime:
    """When this version was first released. No pull request for it is older."""
    releases = reading.state.releases_of(desired) if reading.state else []
    times = [datetime.fromisoformat(each.started_at) for each in releases if each.started_at]
    return min(times, default=datetime.now(UTC) - _WITH_NO_RECORD)
