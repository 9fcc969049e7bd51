"""A worker pool on any `concurrent.futures.Executor`."""

import math
import secrets
import time
from collections.abc import Sequence
from concurrent import futures
from dataclasses import dataclass

from krigo.execution.pool import (
    POLL,
    PickledFunction,
    Report,
    Simulate,
    Unsendable,
    WorkerFailure,
    attempt_remotely,
    lost,
    overdue,
)
from krigo.trials.trial import Outcome, Trial

Results = list[Outcome | WorkerFailure]


@dataclass
class _Job:
    chunk: Sequence[Trial]
    deadline: float
    late: bool = False


class ExecutorPool:
    """It cannot stop a running task, so a result that comes after its time limit is still kept."""

    def __init__(
        self, simulate: Simulate, executor: futures.Executor, size: int, timeout: float | None
    ) -> None:
        self.size = size
        self._executor, self._function = executor, PickledFunction(simulate)
        self._timeout = timeout or math.inf
        self._jobs: dict[futures.Future[Results], _Job] = {}

    @property
    def idle(self) -> int:
        # A late task still holds its worker, and a task queued behind it would time out too.
        return self.size - len(self._jobs)

    @property
    def busy(self) -> int:
        return sum(not job.late for job in self._jobs.values())

    def spawn(self) -> None:
        """The executor sees to its own workers."""

    def start(self, chunk: Sequence[Trial]) -> None:
        future = self._executor.submit(_work, self._function, chunk, secrets.token_hex())
        self._jobs[future] = _Job(chunk, time.monotonic() + self._timeout)

    def collect(self, *, wait: bool) -> list[Report]:
        if wait:
            futures.wait(self._jobs, POLL, futures.FIRST_COMPLETED)
        reports: list[Report] = []
        for future, job in list(self._jobs.items()):
            if future.done():
                del self._jobs[future]
                found = _reports(future, job.chunk)
                reports += [r for r in found if not job.late or isinstance(r[1], Outcome)]
            elif not job.late and time.monotonic() >= job.deadline:
                job.late = True
                reports += overdue(job.chunk, self._timeout)
        return reports

    def shutdown(self) -> None:
        for future in self._jobs:
            future.cancel()


def _work(simulate: Simulate, chunk: Sequence[Trial], ticket: str) -> Results:
    # The ticket makes each call unique: Dask would answer a retry from its cache.
    return attempt_remotely(simulate, chunk)


def _reports(future: futures.Future[Results], chunk: Sequence[Trial]) -> list[Report]:
    error = futures.CancelledError() if future.cancelled() else future.exception()
    if isinstance(error, Unsendable):
        return [(trial, WorkerFailure("mistake", str(error), error)) for trial in chunk]
    if error is not None:
        return lost(chunk, f"its worker was lost: {error!r}")
    return list(zip(chunk, future.result(), strict=True))
