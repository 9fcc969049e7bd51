"""A pool of local processes. They share nothing, so one death costs the rest nothing."""

import math
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing import Pipe, connection, resource_tracker
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Generic, Literal

import loky
from loky.backend import resource_tracker as loky_tracker
from loky.backend.process import LokyProcess
from loky.backend.utils import kill_process_tree

from krigo.execution.pickling import dumps
from krigo.execution.pool import POLL, J, PickledFunction, R, Report, WorkerFailure, lost, overdue

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_MOST_FALSE_STARTS = 3  # in a row, for each worker
# Before Python 3.13, Windows cannot wait on many more at once.
_MOST_PIPES = 60 if os.name == "nt" else sys.maxsize


class ProcessPool(Generic[J, R]):
    is_stalled = False

    def __init__(
        self, function: Callable[[J], R | WorkerFailure], size: int, timeout: float | None
    ) -> None:
        self.size = size
        self._packed, self._timeout = pickle.dumps(PickledFunction(function)), timeout or math.inf
        # Workers share the cores, unless the user has said how many threads to use.
        share = str(max(1, loky.cpu_count() // size))
        chosen = any(name in os.environ for name in _THREAD_LIMITS)
        self._environment = {} if chosen else dict.fromkeys(_THREAD_LIMITS, share)
        self._workers: list[_Worker] = []
        self._false_starts = 0

    @property
    def idle(self) -> int:
        return sum(worker.state == "idle" for worker in self._workers)

    @property
    def busy(self) -> int:
        return sum(worker.state == "busy" for worker in self._workers)

    def spawn(self) -> None:
        if self._false_starts >= _MOST_FALSE_STARTS * self.size:
            raise RuntimeError("workers die as they start, or as they load the function")
        for _ in range(self.size - len(self._workers)):
            self._workers.append(_Worker(self._environment))

    def start(self, chunk: Sequence[J]) -> None:
        # Only a worker that has loaded the function is idle, so a time limit excludes its start.
        worker = next(worker for worker in self._workers if worker.state == "idle")
        worker.send(dumps(chunk))
        worker.state, worker.chunk = "busy", chunk
        worker.deadline = time.monotonic() + self._timeout

    def collect(self, *, wait: bool) -> list[Report[J, R]]:
        heard = _readable([worker.pipe for worker in self._workers], POLL if wait else 0)
        reports: list[Report[J, R]] = []
        for worker in list(self._workers):
            late = time.monotonic() >= worker.deadline
            # The pipe of a dead worker stays open if it has left a forked child.
            if worker.pipe in heard or late or not worker.process.is_alive():
                reports += self._check(worker)
        return reports

    def shutdown(self) -> None:
        while self._workers:
            self._workers.pop().end()

    def _check(self, worker: "_Worker") -> list[Report[J, R]]:
        with suppress(EOFError, OSError):  # it has died, perhaps within a message
            if worker.pipe.poll():
                return self._receive(worker)
        late = time.monotonic() >= worker.deadline and worker.process.is_alive()
        self._workers.remove(worker)
        worker.end()
        self._false_starts += worker.state in ("starting", "loading")
        if late:
            return overdue(worker.chunk, self._timeout)
        return lost(worker.chunk, f"its worker died with exit code {worker.process.exitcode}")

    def _receive(self, worker: "_Worker") -> list[Report[J, R]]:
        results, chunk = worker.pipe.recv(), worker.chunk
        if worker.state == "starting":
            worker.state = "loading"
            worker.send(self._packed)
            return []
        if worker.state == "loading":
            self._false_starts = 0
        worker.state, worker.chunk, worker.deadline = "idle", (), math.inf
        return list(zip(chunk, results or (), strict=True))


class _Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        self.state: Literal["starting", "loading", "idle", "busy"] = "starting"
        self.chunk: Sequence[Any] = ()
        self.deadline = math.inf
        self.pipe, its_pipe = Pipe()
        its_lifeline, self._lifeline = Pipe(duplex=False)
        # Unlike the standard library's, this process neither forks nor runs the user's script.
        self.process = LokyProcess(
            target=serve, args=(its_pipe, its_lifeline, os.getpid()), env=environment
        )
        with its_pipe, its_lifeline, _ctrl_c_blocked():
            self.process.start()

    def send(self, message: bytes) -> None:
        with suppress(ConnectionError):  # its death is dealt with at the next `collect`
            self.pipe.send_bytes(message)

    def end(self) -> None:
        """Along with its descendants, and those of its group whose parents have gone."""
        if self.process.is_alive():
            kill_process_tree(self.process)
        if os.name == "posix":
            with suppress(ProcessLookupError, PermissionError):  # none is left
                os.killpg(self.process.pid, signal.SIGKILL)
        self.pipe.close()
        self._lifeline.close()


def _readable(pipes: list[Connection], timeout: float) -> list[object]:
    groups = [pipes[i : i + _MOST_PIPES] for i in range(0, len(pipes) or 1, _MOST_PIPES)]
    found: list[object] = []
    for group in groups:
        found += connection.wait(group, 0 if found else timeout / len(groups))
    return found


@contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    """A process started inside inherits the block, so Ctrl-C cannot break into its imports."""
    if os.name != "posix":
        yield
        return
    # The first worker would start these helpers, and that lifts the block.
    resource_tracker.ensure_running()
    loky_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def serve(runner: Connection, lifeline: Connection, runner_id: int) -> None:
    """Ask for the function, say when it is loaded, then answer each chunk with its results."""
    _guard = _detach(lifeline) if os.name == "posix" else start_guard(runner_id)
    with suppress(EOFError, ConnectionError):  # the runner has gone
        runner.send(None)
        function = pickle.loads(runner.recv_bytes())
        runner.send(None)
        while True:
            results = [function(job) for job in runner.recv()]
            # A worker ends by being killed, which would lose whatever its buffers hold.
            sys.stdout.flush()
            sys.stderr.flush()
            runner.send(results)


def _detach(lifeline: Connection) -> subprocess.Popen[bytes]:
    """Lead a process group that is spared the terminal's Ctrl-C, and that ends with the runner."""
    os.setsid()
    # SIGINT has been blocked since our start. Ignoring it discards one that came meanwhile.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    signal.signal(signal.SIGINT, handler)
    # The lifeline closes however the runner dies. A thread could not be trusted to watch it:
    # compiled code may hold the interpreter's lock for hours.
    return subprocess.Popen("read _; kill -s KILL 0", shell=True, stdin=lifeline.fileno())


def start_guard(runner_id: int) -> subprocess.Popen[bytes]:
    """Without process groups, have this process and its descendants end with the runner."""
    script = Path(__file__).with_name("guard.py")
    return subprocess.Popen([sys.executable, "-P", script, str(runner_id), str(os.getpid())])
