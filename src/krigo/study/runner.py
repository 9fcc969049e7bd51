"""The one loop that runs a study's trials, in this process or on workers."""

import logging
import math
import secrets
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from typing import Literal

import numpy as np

from krigo.checks import check_count, check_positive
from krigo.execution.batching import Batching
from krigo.execution.executors import ExecutorPool
from krigo.execution.failures import FailureLimit, OutageCheck
from krigo.execution.options import Callback, as_callbacks
from krigo.execution.parallel import remote_pool
from krigo.execution.pool import START_WITHIN, Report, SerialPool, WorkerFailure, WorkerPool
from krigo.execution.simulators import Simulate, attempt, attempt_remotely
from krigo.execution.terminal import Interrupts, progress_bar
from krigo.storage.database import StorageError
from krigo.study.queue import TrialQueue
from krigo.trials.results import ResultError, failure
from krigo.trials.table import table_of
from krigo.trials.trial import Outcome, Trial

_log = logging.getLogger("krigo")


class RunStopped(Exception):
    """An error ended the run, at `trial` if it was in one."""

    def __init__(self, message: str, trial: Trial | None) -> None:
        super().__init__(message)
        self.trial = trial


class Runner:
    """`result` gives what the callbacks are shown. With `quiet`, a first failure is no warning."""

    def __init__(
        self,
        queue: TrialQueue,
        simulate: Simulate,
        result: Callable[[], object],
        budget: int | None,
        *,
        quiet: bool = False,
        time_limit: float | None = None,
        callback: Callback | Sequence[Callback] | None = None,
        progress: bool | None = None,
        workers: int | None = None,
        executor: Executor | None = None,
        timeout: float | None = None,
        retries: int = 3,
        least_busy: int = 0,
    ) -> None:
        self._queue, self._result, self._budget, self._progress = queue, result, budget, progress
        limit = math.inf if time_limit is None else check_positive("time_limit", time_limit)
        self._deadline = time.monotonic() + limit
        self._callbacks = as_callbacks(callback)
        self._retries = check_count("retries", retries, least=0)
        self._least_busy = check_count("least_busy", least_busy, least=0)
        self._interrupts = Interrupts()
        if executor is not None and workers is None:
            raise TypeError("with an executor, give workers too: how many trials it runs at once")
        # An executor may keep a trial in its queue for hours.
        last_start = time.time() + limit + START_WITHIN
        self._pool: WorkerPool[Trial, Outcome] = remote_pool(
            partial(attempt_remotely, simulate, last_start), workers, executor, timeout
        ) or SerialPool(partial(attempt, simulate), self._interrupts)
        if self._least_busy > self._pool.size:
            raise ValueError(f"least_busy is {least_busy}, but workers only {self._pool.size}")
        # A run that may be cut short asks for nothing ahead, which it would leave pending.
        ahead = time_limit is None and not self._callbacks
        self._batching = Batching(self._pool.size, chunks=timeout is None, ahead=ahead)
        # A result from elsewhere does not show that the function works.
        succeeded = queue.storage.refresh().with_status("ok")
        succeeded = [trial for trial in succeeded if not trial.is_external]
        self._outage = OutageCheck(succeeded, queue.space)
        self._failure_limit = FailureLimit(self._outage.proven, self._pool.size, quiet=quiet)
        self._name = secrets.token_hex(8)
        self._due: deque[list[Trial]] = deque()  # chunks of ours that wait for a worker
        self._retried: Counter[int] = Counter()
        self._started = False
        self._reason: str | None = None  # why we start nothing more
        self._error: RunStopped | None = None

    def run(self) -> str | None:
        """Run trials until there is a reason to stop, and return that reason."""
        queue, bar = self._queue, progress_bar("samples", self._budget, self._progress)
        with self._interrupts.deferred(), queue.storage.running(self._name), bar as show:
            try:
                self._loop(show)
            except Exception as error:
                self._stop(f"the run raised {error!r}", None, error)
            finally:
                self._pool.shutdown()
                with suppress(StorageError):  # the next runner can do without
                    queue.release(self._name)
                    # One that had timed out may have brought its result since.
                    failed = {trial.id for trial in queue.storage.history.with_status("failed")}
                    if spoilt := failed & {trial.id for trial in self._outage.spoilt()}:
                        queue.withdraw(spoilt, "it failed during an outage")
        if self._error:
            raise self._error
        if self._interrupts.requested:
            _log.warning("Interrupted. The results so far are kept.")
            return "interrupted"
        reason = self._reason or queue.stop_reason()
        if not (self._started or self._reason):
            _log.warning("Nothing was run: the study is already finished (%s).", reason)
        return reason

    def _loop(self, show: Callable[[Callable[[], float]], None]) -> None:
        pool = self._pool
        while not self._interrupts.requested:
            if time.monotonic() >= self._deadline:
                self._reason = self._reason or "time limit"
            try:
                step = "done" if self._reason else self._advance()
            except Exception as error:  # from the user's own rule, say, or a broken executor
                self._stop(f"starting a trial raised {error!r}", None, error)
                step = "done"
            if step == "done" and (not pool.busy or (self._reason and pool.is_stalled)):
                return
            self._receive(pool.collect(wait=step != "more"))
            show(self._finished)
        self._receive(pool.collect(wait=False))

    def _advance(self) -> Literal["more", "wait", "done"]:
        """Start a chunk if a worker is free. Is there more to do now, only later, or nothing?"""
        pool, queue = self._pool, self._queue
        if self._outage.probe and not (self._due and self._due[0][0].origin == "probe"):
            return "wait"
        if not self._due:
            self._due += ([trial] for trial in queue.reclaim(self._name))
        if not pool.idle:
            # Late tasks may hold every worker, and a finished run does not wait to probe.
            is_stuck = self._outage.probe and isinstance(pool, ExecutorPool) and not pool.busy
            if (not self._due or is_stuck) and queue.stop_reason():
                return "done"
            pool.spawn()
            return "more" if len(self._due) < self._batching.prefetch() and self._ask() else "wait"
        if not (self._due or self._ask()) or self._interrupts.requested:
            return "done"
        pool.start(self._due.popleft())
        self._started = True
        return "more" if pool.idle or self._batching.prefetch() else "wait"

    def _ask(self) -> bool:
        """Add new trials to those that are due, if the study has any."""
        size, began = self._batching.chunk_size(), time.monotonic()
        at_random = self._pool.busy + len(self._due) + 1 < self._least_busy
        count = size if at_random else max(size, self._batching.batch())
        trials = self._queue.ask(count, runner=self._name, at_random=at_random)
        self._due += (trials[i : i + size] for i in range(0, len(trials), size))
        if trials and not at_random:
            self._batching.proposed(len(trials), time.monotonic() - began)
        return bool(trials)

    def _finished(self) -> float:
        """How much of the budget has gone on trials that have ended."""
        history, spec = self._queue.storage.history, self._queue.spec
        pending = history.pending.values()
        awaited = sum(spec.cost_of(trial) * trial.replicates for trial in pending)
        return round(spec.spent(history) - awaited, 9)

    def _receive(self, reports: list[Report[Trial, Outcome]]) -> None:
        results = [
            (trial, outcome) for trial, found in reports if (outcome := self._judge(trial, found))
        ]
        if not results:
            return
        try:
            self._queue.record(results, durable=self._batching.must_sync([o for _, o in results]))
        except StorageError as error:
            unsaved = table_of(results, self._queue.space, self._queue.spec).to_dict("records")
            self._stop(f"{error}. These results were not saved: {unsaved}", results[0][0], error)
            return
        if self._callbacks and not self._error:
            try:
                result = self._result()
                answers = [callback(result) for callback in self._callbacks]
            except Exception as error:
                self._stop(f"a callback raised {error!r}", None, error)
                return
            if any(answer is True or answer is np.True_ for answer in answers):
                self._reason = self._reason or "callback"

    def _judge(self, trial: Trial, found: Outcome | WorkerFailure) -> Outcome | None:
        """The outcome to record, if any. Without one, the trial stays pending."""
        try:
            outcome = found if isinstance(found, Outcome) else self._after_failure(trial, found)
            if outcome is None or (self._interrupts.requested and outcome.status != "ok"):
                return None  # The same Ctrl-C may have hit a program that the function ran.
            if probe := self._outage.after(trial, outcome):
                self._due.appendleft([probe])
            if trial.origin == "probe":
                return None
            self._failure_limit.check(trial, outcome)
        except ResultError as error:
            self._stop(str(error), trial, error.__cause__)
            return None
        except RuntimeWarning as warning:  # the user has made warnings errors
            self._stop(str(warning), trial, warning)
        return outcome

    def _after_failure(self, trial: Trial, worker_failure: WorkerFailure) -> Outcome | None:
        if worker_failure.kind == "mistake":
            raise ResultError(worker_failure.message) from worker_failure.cause
        if worker_failure.kind == "timeout":
            return failure(trial, worker_failure.message, self._queue.spec)
        if worker_failure.kind == "unstarted" and time.monotonic() >= self._deadline:
            return None
        self._retried[trial.id] += worker_failure.kind != "bystander"
        if self._retried[trial.id] > self._retries:
            return Outcome("lost", error=worker_failure.message)
        (self._due.appendleft if trial.origin == "probe" else self._due.append)([trial])
        return None

    def _stop(self, message: str, trial: Trial | None, cause: BaseException | None) -> None:
        """Start nothing more, and raise once the trials that are running have been kept."""
        if self._error is None:
            self._reason, self._error = "error", RunStopped(message, trial)
            self._error.__cause__ = cause
