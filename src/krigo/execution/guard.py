"""End a worker and its descendants once its runner has gone, where there are no process groups.

This file runs as a script, with the ids of those two processes.
"""

import signal
import sys
import time
from contextlib import suppress

import psutil

_POLL = 0.2  # seconds


def _guard(runner_id: int, worker_id: int) -> None:
    worker = psutil.Process(worker_id)
    with suppress(psutil.NoSuchProcess):
        runner = psutil.Process(runner_id)
        while runner.is_running() and worker.is_running():
            time.sleep(_POLL)
    # On Windows, a virtual environment's Python is the child of a launcher, and dies with it.
    guard = psutil.Process()
    spared = {guard, guard.parent()}
    for process in [*set(worker.children(recursive=True)) - spared, worker]:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(psutil.NoSuchProcess):  # the worker has gone first
        _guard(*map(int, sys.argv[1:]))
