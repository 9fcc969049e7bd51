"""What a Dask cluster needs beyond the `Executor` interface."""

import math
import sys
import time
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any

_ASK_EVERY, _ANSWER_WITHIN = 1.0, 10.0  # seconds


def client_of(executor: object) -> Any:
    """The Dask client that this is, or whose executor it is; otherwise None."""
    distributed = sys.modules.get("distributed")
    client = getattr(executor, "_client", executor)
    return client if distributed and isinstance(client, distributed.Client) else None


class DaskCluster:
    """Dask's futures never say that they are running, so the scheduler has to be asked."""

    def __init__(self, client: Any) -> None:
        if client.asynchronous:
            raise TypeError("a run blocks, so it needs a Dask Client that is not asynchronous")
        self._client, self._keeps_workers = client, False
        self._threads, self._asked = 0, -math.inf

    def executor(self) -> Executor:
        executor: Executor = self._client.get_executor()
        return executor

    def threads(self) -> int:
        """How many tasks its workers can run at once."""
        if time.monotonic() >= self._asked + _ASK_EVERY:
            # A scheduler that is busy may answer later. One that is lost cancels the tasks.
            with suppress(Exception):
                counts = self._client.nthreads(callback_timeout=_ANSWER_WITHIN)
                self._threads = sum(counts.values())
            self._asked = time.monotonic()
        return self._threads

    def keep_silent_workers(self, keep: bool) -> None:
        """Suspend `worker-ttl`, or restore it once no run needs that.

        Compiled code that holds the interpreter's lock stops a worker's heartbeats, and Dask would
        kill it. A worker that has died is still noticed, by its connection.
        """

        def count(dask_scheduler: Any) -> None:  # nested, so that the scheduler need not import it
            runs, ttl = vars(dask_scheduler).get("krigo_runs", (0, None))
            ttl = ttl if runs else dask_scheduler.worker_ttl
            runs += 1 if keep else -1
            dask_scheduler.krigo_runs = runs, ttl
            dask_scheduler.worker_ttl = math.inf if runs else ttl

        if keep != self._keeps_workers:
            self._keeps_workers = keep
            with suppress(Exception):  # the scheduler has gone, which `submit` will report
                self._client.run_on_scheduler(count)
