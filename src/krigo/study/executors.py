"""A crew on any `concurrent.futures.Executor`."""

import math
import pickle
import secrets
import time
from collections.abc import Sequence
from concurrent import futures
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cloudpickle

from krigo.study.crew import Mishap, Report, Simulate, attempt_remotely
from krigo.study.trial import Outcome, Trial

Future = futures.Future[Any]

# Waits end this often, so that Ctrl-C is seen without breaking into an executor's own locks.
_POLL = 0.1


@dataclass(frozen=True, eq=False)
class Parcel:
    """The simulators, wrapped so that lambdas and a notebook's functions pickle too."""

    simulate: Simulate

    @cached_property
    def packed(self) -> bytes:
        try:
            return bytes(cloudpickle.dumps(self.simulate))
        except Exception as error:
            raise TypeError(
                f"the function cannot be sent to a worker ({error}): open files, locks and "
                f"connections must be made inside it"
            ) from error

    def __call__(self, trial: Trial) -> Outcome:
        return self.simulate(trial)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.packed,)


def _work(simulate: Simulate, chunk: Sequence[Trial], ticket: str) -> list[Outcome | Mishap]:
    # The ticket makes each call unique: Dask would answer a retry from its cache.
    return attempt_remotely(simulate, chunk)


class ExecutorCrew:
    """It cannot stop a running task, so a result that comes after its time limit is still kept."""

    def __init__(
        self, simulate: Simulate, executor: futures.Executor, size: int, timeout: float | None
    ) -> None:
        self.size = size
        self._executor, self._parcel = executor, Parcel(simulate)
        self.jobs = Jobs(timeout)
        self._overdue = Jobs(None)

    @property
    def idle(self) -> int:
        # An overdue task still holds its worker, and a task queued behind it would time out too.
        return self.size - self.busy - len(self._overdue.chunks)

    @property
    def busy(self) -> int:
        return len(self.jobs.chunks)

    def start(self, chunk: Sequence[Trial]) -> None:
        self.jobs.add(self._executor.submit(_work, self._parcel, chunk, secrets.token_hex()), chunk)

    def collect(self, *, wait: bool) -> list[Report]:
        if wait:
            self.jobs.wait(also=list(self._overdue.chunks))
        reports = []
        for future, chunk, found in self.jobs.ended():
            reports += found
            if not future.done():
                self._overdue.add(future, chunk)
        late = [report for _, _, found in self._overdue.ended() for report in found]
        return reports + [report for report in late if isinstance(report[1], Outcome)]

    def dismiss(self) -> None:
        for future in [*self.jobs.chunks, *self._overdue.chunks]:
            future.cancel()


class Jobs:
    """Chunks that are out, each with its future and its deadline."""

    def __init__(self, timeout: float | None) -> None:
        self.chunks: dict[Future, Sequence[Trial]] = {}
        self._deadlines: dict[Future, float] = {}
        self._timeout = timeout

    def add(self, future: Future, chunk: Sequence[Trial]) -> None:
        self.chunks[future] = chunk
        self._deadlines[future] = time.monotonic() + (self._timeout or math.inf)

    def wait(self, also: Sequence[Future]) -> None:
        """Until a job or one of the other futures ends, or for a moment."""
        left = min(self._deadlines.values(), default=math.inf) - time.monotonic()
        futures.wait([*self.chunks, *also], max(0, min(left, _POLL)), futures.FIRST_COMPLETED)

    def ended(self) -> list[tuple[Future, Sequence[Trial], list[Report]]]:
        """Remove the jobs that are done or overdue, and report on their trials."""
        ended = []
        for future, chunk in list(self.chunks.items()):
            if future.done():
                error = futures.CancelledError() if future.cancelled() else future.exception()
                lost = [Mishap("retry", f"its worker was lost: {error!r}")] * len(chunk)
                results = lost if error else future.result()
            elif time.monotonic() >= self._deadlines[future]:
                results = [
                    Mishap("timeout", f"it ran past its limit of {self._timeout:g} s")
                ] * len(chunk)
            else:
                continue
            del self.chunks[future], self._deadlines[future]
            ended.append((future, chunk, list(zip(chunk, results, strict=True))))
        return ended
