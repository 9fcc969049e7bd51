"""A crew of local processes, with an executor each so that one death costs the rest nothing."""

import os
import pickle
import signal
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import loky

from krigo.study.crew import Mishap, Report, Simulate, attempt_remotely
from krigo.study.executors import Future, Jobs, Parcel
from krigo.study.trial import Outcome, Trial

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_MOST_FALSE_STARTS = 3

_simulate: Simulate  # in a worker, set once


def _settle(packed: bytes, runner: int) -> int:
    """Prepare a worker, and give its process id."""
    global _simulate
    if os.name == "posix":
        # In a session of its own, it is spared the terminal's Ctrl-C and ends with its children.
        os.setsid()
        threading.Thread(target=_follow, args=[runner], daemon=True).start()
    _simulate = pickle.loads(packed)
    return os.getpid()


def _follow(runner: int) -> None:
    """End with the runner, however it dies: its successor will run this trial again."""
    while os.getppid() == runner:
        time.sleep(0.2)
    os.killpg(0, signal.SIGKILL)


def _work(chunk: Sequence[Trial]) -> list[Outcome | Mishap]:
    return attempt_remotely(_simulate, chunk)


class _Worker:
    def __init__(self, packed: bytes, environment: dict[str, str]) -> None:
        self.executor = loky.ProcessPoolExecutor(1, env=environment)
        self.settled: Future = self.executor.submit(_settle, packed, os.getpid())
        self.job: Future | None = None

    def end(self) -> None:
        """Along with all the processes that it started."""
        settled = self.settled.done() and not self.settled.exception()
        self.executor.shutdown(kill_workers=True)
        if settled and os.name == "posix":
            with suppress(ProcessLookupError, PermissionError):  # none is left
                os.killpg(self.settled.result(), signal.SIGKILL)


class ProcessCrew:
    def __init__(self, simulate: Simulate, size: int, timeout: float | None) -> None:
        self.size = size
        self._packed, self._jobs = Parcel(simulate).packed, Jobs(timeout)
        # Workers share the cores, unless the user has said how many threads to use.
        share = str(max(1, loky.cpu_count() // size))
        chosen = any(name in os.environ for name in _THREAD_LIMITS)
        self._environment = {} if chosen else dict.fromkeys(_THREAD_LIMITS, share)
        self._workers: list[_Worker] = []
        self._false_starts = 0

    @property
    def idle(self) -> int:
        return len(self._ready())

    @property
    def busy(self) -> int:
        return len(self._jobs.chunks)

    def start(self, chunk: Sequence[Trial]) -> None:
        worker = self._ready()[0]
        try:
            worker.job = worker.executor.submit(_work, chunk)
        except loky.BrokenProcessPool as error:  # it died while idle
            worker.job = Future()
            worker.job.set_exception(error)
        self._jobs.add(worker.job, chunk)

    def collect(self, *, wait: bool) -> list[Report]:
        if wait:
            self._hire()
            self._jobs.wait(also=[w.settled for w in self._workers if not w.settled.done()])
        reports = []
        for job, _, found in self._jobs.ended():
            reports += found
            worker = next(worker for worker in self._workers if worker.job is job)
            worker.job = None
            if not job.done() or job.exception():
                self._workers.remove(worker)
                worker.end()
        return reports

    def dismiss(self) -> None:
        for worker in self._workers:
            worker.end()
        self._workers.clear()

    def _ready(self) -> list[_Worker]:
        """A time limit must not include a worker's start, so it gets work only once settled."""
        waiting = [w for w in self._workers if w.job is None and w.settled.done()]
        return [worker for worker in waiting if not worker.settled.exception()]

    def _hire(self) -> None:
        for worker in list(self._workers):
            if worker.settled.done() and (error := worker.settled.exception()):
                self._workers.remove(worker)
                worker.end()
                self._false_starts += 1
                if self._false_starts >= _MOST_FALSE_STARTS * self.size:
                    raise RuntimeError(f"workers cannot load the function: {error!r}") from error
        for _ in range(self.size - len(self._workers)):
            self._workers.append(_Worker(self._packed, self._environment))
