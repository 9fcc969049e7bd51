"""A worker pool on any `concurrent.futures.Executor`."""

import logging
import math
import secrets
import time
from collections.abc import Callable, Sequence
from concurrent import futures
from dataclasses import dataclass
from typing import Any, Generic

from krigo.execution.dask import DaskCluster, client_of
from krigo.execution.pool import (
    POLL,
    START_WITHIN,
    J,
    PickledFunction,
    R,
    Report,
    Unsendable,
    WorkerFailure,
    lost,
    overdue,
)

_log = logging.getLogger("krigo")

_LARGE = 100_000  # bytes of a function, from which it is not sent with every task
_kept: dict[str, Callable[[Any], Any]] = {}  # in a worker, the latest such function


@dataclass
class _Task:
    chunk: Sequence[Any]
    deadline: float
    late: bool = False


class ExecutorPool(Generic[J, R]):
    """It cannot stop a running task, so a result that comes after its time limit is still kept."""

    def __init__(
        self,
        function: Callable[[J], R | WorkerFailure],
        executor: futures.Executor,
        size: int,
        timeout: float | None,
    ) -> None:
        client = client_of(executor)
        self._cluster = None if client is None else DaskCluster(client)
        if self._cluster and executor is client:
            executor = self._cluster.executor()
        # Other objects with a `submit`, such as submitit's, return jobs that cannot be waited for.
        if not isinstance(executor, futures.Executor):
            raise TypeError(
                f"executor must be a concurrent.futures.Executor or a Dask Client, not {executor!r}"
            )
        self.size = size
        self._executor, self._function = executor, PickledFunction(function)
        self._name = secrets.token_hex()  # by which workers keep a large function
        self._timeout = timeout or math.inf
        self._tasks: dict[futures.Future[Any], _Task] = {}
        self._last_active, self.is_stalled = time.monotonic(), False

    @property
    def idle(self) -> int:
        # A late task still holds its worker, and a task queued behind it would time out too.
        return self.size - len(self._tasks)

    @property
    def busy(self) -> int:
        return sum(not task.late for task in self._tasks.values())

    def spawn(self) -> None:
        """The executor sees to its own workers."""

    def start(self, chunk: Sequence[J], *, resend: bool = False) -> None:
        if self._cluster:
            self._cluster.keep_silent_workers(True)
        if not self._tasks:
            self._last_active = time.monotonic()
        is_large = self._function.pickled_size > _LARGE
        function = None if is_large and not resend else self._function
        name = self._name if is_large else None
        future = self._executor.submit(_work, function, name, chunk, secrets.token_hex())
        self._tasks[future] = _Task(chunk, time.monotonic() + self._timeout)

    def collect(self, *, wait: bool) -> list[Report[J, R]]:
        if wait:
            futures.wait(self._tasks, POLL, futures.FIRST_COMPLETED)
        self._note_waiting()
        reports: list[Report[J, R]] = []
        for future, task in list(self._tasks.items()):
            if future.done():
                del self._tasks[future]
                if not (future.cancelled() or future.exception()) and future.result() is None:
                    if not task.late:
                        self.start(task.chunk, resend=True)
                    continue
                found = _reports(future, task.chunk)
                reports += [
                    r for r in found if not task.late or not isinstance(r[1], WorkerFailure)
                ]
            elif not task.late and time.monotonic() >= task.deadline:
                task.late = True
                reports += overdue(task.chunk, self._timeout)
        return reports

    def shutdown(self) -> None:
        for future in self._tasks:
            future.cancel()
        if self._cluster:
            self._cluster.keep_silent_workers(False)

    def _note_waiting(self) -> None:
        """Hold the clock of each task that has no worker, and say so if none has."""
        unfinished = [future for future in self._tasks if not future.done()]
        if self._cluster:  # it starts tasks in about the order that they came
            waiting = unfinished[self._cluster.threads() :]
        else:
            waiting = [future for future in unfinished if not future.running()]
        now = time.monotonic()
        for future in waiting:
            self._tasks[future].deadline = now + self._timeout
        late = [future for future in unfinished if self._tasks[future].late]
        if not self._tasks or self._tasks.keys() - {*waiting, *late}:
            self._last_active, self.is_stalled = now, False
        elif not self.is_stalled and now - self._last_active >= START_WITHIN:
            self.is_stalled = True
            _log.warning(
                "Waiting for workers: %s. The run goes on when one is free.",
                "tasks that ran past their timeout still hold them"
                if late
                else "the executor is running none of the tasks that it was given",
            )


def _work(
    function: Callable[[J], R] | None, name: str | None, chunk: Sequence[J], nonce: str
) -> list[R] | None:
    """None if this worker lacks the function. The nonce keeps Dask from caching a retry."""
    if function and name:
        _kept.clear()
        _kept[name] = function
    function = function or _kept.get(name or "")
    return None if function is None else [function(job) for job in chunk]


def _reports(future: futures.Future[Any], chunk: Sequence[J]) -> list[Report[J, Any]]:
    error = futures.CancelledError() if future.cancelled() else future.exception()
    if isinstance(error, Unsendable):
        return [(job, WorkerFailure("mistake", str(error), error)) for job in chunk]
    if error is not None:
        return lost(chunk, f"its worker was lost: {error!r}")
    return list(zip(chunk, future.result(), strict=True))
