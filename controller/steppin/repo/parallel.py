"""Runs renders side by side, and shows progress on a terminal."""

import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_QUIET_SECONDS = 1
_WORKER = "steppin-worker"


def side_by_side(work: Callable[[T], R], items: Sequence[T], doing: str) -> list[R]:
    """In order. Threads are enough, since the time goes to kustomize, helm and git."""
    if len(items) < 2 or threading.current_thread().name.startswith(_WORKER):
        return [work(each) for each in items]
    from concurrent.futures import ThreadPoolExecutor

    results: list[R] = []
    start, shown = time.monotonic(), False
    pool = ThreadPoolExecutor(min((os.cpu_count() or 1) + 1, 32), _WORKER)
    try:
        for result in pool.map(work, items):
            results.append(result)
            if sys.stderr.isatty() and time.monotonic() - start > _QUIET_SECONDS:
                shown = _show(f"{doing}: {len(results)} of {len(items)}")
    finally:
        pool.shutdown(cancel_futures=True)
        if shown:
            _show("")
    return results


def _show(line: str) -> bool:
    sys.stderr.write(f"\r\x1b[K{line}")
    sys.stderr.flush()
    return True
