"""Fit the overheads of asking, sending and saving to how long the trials take."""

import math
import time
from collections.abc import Sequence

from krigo.trials.trial import Outcome

_CHEAP = 0.02  # seconds, for proposing and running one trial
_LARGEST_CHUNK = 16
_LONGEST_UNSYNCED = 1.0  # seconds
# Waits for the model, as shares of a trial's time.
_NEGLIGIBLE_WAIT, _LONGEST_WAIT = 0.02, 0.25
_MEMORY = 0.9  # of a running mean, for each new trial


class Batching:
    def __init__(self, workers: int, *, chunks: bool, ahead: bool) -> None:
        # One worker takes one trial at a time, so that timings cannot change its history.
        self._workers = workers
        self._chunks, self._ahead = chunks and workers > 1, ahead and workers > 1
        self._trials = 0
        self._proposing = self._running = 0.0  # seconds for one trial, lately
        self._synced = time.monotonic()

    def chunk_size(self) -> int:
        """How many trials to send a worker at once."""
        if not (self._chunks and self._running):
            return 1
        # Few enough that those pending stay a small share of those that the model has seen.
        affordable = 2 * _CHEAP / (self._proposing + self._running)
        return int(max(1, min(_LARGEST_CHUNK, affordable, self._trials / (8 * self._workers))))

    def prefetch(self) -> int:
        """How many trials to have ready. They miss the latest results, so no more than needed."""
        wait = self._proposing / self._running if self._running > _CHEAP else 0
        if not self._ahead or wait < _NEGLIGIBLE_WAIT:
            return 0
        load = min(1, self._workers * wait)  # the share of its time that the runner proposes
        # Queues are short until the load nears 1, and then grow quickly.
        return math.ceil(load**2 * self._workers)

    def batch(self) -> int:
        """How many to prefetch at once: they share a fit, but keep workers waiting."""
        prefetch = self.prefetch()
        return prefetch and max(
            1, min(prefetch, int(_LONGEST_WAIT * self._running / self._proposing))
        )

    def proposed(self, trials: int, seconds: float) -> None:
        self._proposing = _updated(self._proposing, seconds / trials)

    def must_sync(self, outcomes: Sequence[Outcome]) -> bool:
        """Note these results. Only cheap ones go unsynced, and only for a second."""
        now = time.monotonic()
        times = [_LONGEST_UNSYNCED if o.seconds is None else o.seconds for o in outcomes]
        self._trials += len(times)
        for seconds in times:
            self._running = _updated(self._running, seconds)
        if sum(times) < _CHEAP and now - self._synced < _LONGEST_UNSYNCED:
            return False
        self._synced = now
        return True


def _updated(mean: float, latest: float) -> float:
    return _MEMORY * mean + (1 - _MEMORY) * latest if mean else latest
