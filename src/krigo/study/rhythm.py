"""Spare cheap trials the overheads that only costly ones are worth."""

import time
from collections.abc import Sequence

from krigo.study.trial import Outcome

_CHEAP = 0.02  # seconds, for proposing and running one trial
_LARGEST_CHUNK = 16
_LONGEST_UNSYNCED = 1.0  # seconds


class Rhythm:
    def __init__(self, workers: int, *, chunks: bool) -> None:
        self._workers, self._chunks = workers, chunks
        self._trials, self._seconds = 0, 0.0
        self._synced = time.monotonic()

    def chunk(self) -> int:
        """How many trials to send a worker at once."""
        if not (self._chunks and self._seconds):
            return 1
        # Few enough that those pending stay a small share of those that the model has seen.
        affordable = 2 * _CHEAP * self._trials / self._seconds
        return int(max(1, min(_LARGEST_CHUNK, affordable, self._trials / (8 * self._workers))))

    def proposed(self, trials: int, seconds: float) -> None:
        self._seconds += seconds if trials else 0

    def must_sync(self, outcomes: Sequence[Outcome]) -> bool:
        """Note these results. Only cheap ones go unsynced, and only for a second."""
        now = time.monotonic()
        seconds = sum(_LONGEST_UNSYNCED if o.seconds is None else o.seconds for o in outcomes)
        self._trials += len(outcomes)
        self._seconds += seconds
        if seconds < _CHEAP and now - self._synced < _LONGEST_UNSYNCED:
            return False
        self._synced = now
        return True
