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
from tests.support.judge.progress import judge_progress
from tests.support.judge.reports import ReportJudge
from tests.support.judge.shares import ShareJudge

__all__ = [
    "UNLIMITED",
    "Commit",
    "is_aborted",
    "is_kept_down",
    "is_parked",
    "judge",
    "limit_of",
    "started_index",
]


def judge(moments, commits, outages=(), by_hand=()):
    """The last two are spans of resourceVersions: in `outages` a test had steppin down on purpose,
    and in `by_hand` a person wrote the Rollout's status.
    """
    ledger = Ledger(moments, commits, outages, by_hand)
    shares, reports = ShareJudge(ledger), ReportJudge(ledger)
    for moment in moments:
        ledger.turn_to(moment)
        judge_progress(ledger)
        ledger.note_stable()
        shares.judge()
        reports.judge(shares.within_approval())
