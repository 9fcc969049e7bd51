"""The choice of a worker pool, and a plain `map` over one."""

import pickle
import sys
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from krigo.checks import check_count, check_positive
from krigo.execution.executors import ExecutorPool
from krigo.execution.pickling import dumps
from krigo.execution.pool import J, PickledFunction, R, WorkerFailure, WorkerPool

Map = Callable[[Callable[..., Any], Iterable[Any]], list[Any]]

_RETRIES = 3


class _Raised(NamedTuple):
    error: bytes  # by cloudpickle, which also takes a class from the user's script


def remote_pool(
    function: Callable[[J], R | WorkerFailure],
    workers: int | None,
    executor: Executor | None,
    timeout: float | None = None,
) -> WorkerPool[J, R] | None:
    """None if this process will do."""
    size = 1 if workers is None else check_count("workers", workers, least=1)
    timeout = None if timeout is None else check_positive("timeout", timeout)
    if executor is not None:
        return ExecutorPool(function, executor, sys.maxsize if workers is None else size, timeout)
    if size == 1 and timeout is None:
        return None
    from krigo.execution.processes import ProcessPool  # loky is slow to import

    return ProcessPool(function, size, timeout)


def serial_map(function: Callable[..., Any], items: Iterable[Any]) -> list[Any]:
    return list(map(function, items))


@contextmanager
def parallel_map(workers: int | None, executor: Executor | None) -> Iterator[Map]:
    """A map that raises what its function does, and runs an item again if its worker dies."""
    pool: WorkerPool[tuple[int, PickledFunction], Any] | None = remote_pool(
        _call, workers, executor
    )
    if pool is None:
        yield serial_map
        return
    try:
        yield partial(_map, pool)
    finally:
        pool.shutdown()


def _map(
    pool: WorkerPool[tuple[int, PickledFunction], Any],
    function: Callable[..., Any],
    items: Iterable[Any],
) -> list[Any]:
    due = deque(enumerate(PickledFunction(partial(function, item)) for item in items))
    results, deaths = [None] * len(due), [0] * len(due)
    while due or pool.busy:
        pool.spawn()
        while due and pool.idle:
            pool.start([due.popleft()])
        for job, result in pool.collect(wait=True):
            if isinstance(result, _Raised):
                raise pickle.loads(result.error)
            if not isinstance(result, WorkerFailure):
                results[job[0]] = result
            elif result.kind == "retry" and deaths[job[0]] < _RETRIES:
                deaths[job[0]] += 1
                due.append(job)
            else:
                raise result.cause or RuntimeError(result.message)
    return results


def _call(job: tuple[int, PickledFunction]) -> Any:
    try:
        return job[1]()
    except Exception as error:
        message = f"In a worker:\n{traceback.format_exc()}"
        error.add_note(message)
        with suppress(Exception):
            pickle.loads(sent := dumps(error))
            return _Raised(sent)
        return WorkerFailure("mistake", message)
