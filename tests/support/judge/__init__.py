"""Judges a whole recording against the commits that were made. It shares no code with `core`.

No version may get a greater share of traffic than a live commit approved for it. One that
must stay down gets no pod either. `excuses.py` has every exception.
"""

from tests.support.judge.commits import (
    UNLIMITED,
    Commit,
    is_aborted,
    is_kept_down,
    is_parked,
    limit_of,
    started_index,
)
from tests.support.judge.ledger import Ledger
from tests.support.judge.overwrites import left_overwritten
from tests.support.judge.progress import judge_progress
from tests.support.judge.reports import ReportJudge
from tests.support.judge.shares import ShareJudge
from tests.support.judge.sight import SightJudge

__all__ = [
    "UNLIMITED",
    "Commit",
    "is_aborted",
    "is_kept_down",
    "is_parked",
    "judge",
    "left_overwritten",
    "limit_of",
    "started_index",
]


def judge(moments, commits, outages=(), by_hand=(), overwrites=()):
    """In `outages` a test had steppin down on purpose, and in `by_hand` a person wrote the
    Rollout's status. Both are spans of resourceVersions. `overwrites` are the resourceVersions
    at which a sync wrote a router or a Service.
    """
    ledger = Ledger(moments, commits, outages, by_hand, overwrites)
    shares, reports, sight = ShareJudge(ledger), ReportJudge(ledger), SightJudge(ledger)
    for moment in moments:
        ledger.turn_to(moment)
        judge_progress(ledger)
        ledger.note_stable()
        shares.judge()
        reports.judge(shares.within_approval())
        sight.judge()
    left = left_overwritten(moments, overwrites)
    assert not left, f"never put right: {left}"
