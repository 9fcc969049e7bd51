"""Pools of workers, which run one function on chunks of jobs. They never touch a study's file."""

import pickle
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeVar

from krigo.execution.pickling import dumps
from krigo.execution.terminal import Interrupts

J = TypeVar("J")  # a job, such as a trial
R = TypeVar("R")  # its result

# Waits end this often, in seconds, so that Ctrl-C is seen without breaking into anyone's locks.
POLL = 0.05
# Seconds that a task may take to start, before it counts as waiting for a worker.
START_WITHIN = 5.0


class WorkerFailure(NamedTuple):
    """Why a job came back without a result."""

    # A "bystander" went down with a whole chunk, and may have had nothing to do with that.
    # An "unstarted" job reached its worker after the run's time limit.
    kind: Literal["retry", "bystander", "unstarted", "timeout", "mistake"]
    message: str
    cause: BaseException | None = None


Report = tuple[J, R | WorkerFailure]


class WorkerPool(Protocol[J, R]):
    size: int

    @property
    def idle(self) -> int:
        """How many chunks could start now."""

    @property
    def busy(self) -> int:
        """How many chunks have been given out, and are awaited."""

    @property
    def is_stalled(self) -> bool:
        """Whether chunks have been waiting for a while, with none of them running."""

    def spawn(self) -> None:
        """Start any workers that are missing. They become idle in a later `collect`."""

    def start(self, chunk: Sequence[J]) -> None: ...

    def collect(self, *, wait: bool) -> list[Report[J, R]]:
        """What has finished; with `wait`, once something has happened or a moment has passed."""

    def shutdown(self) -> None:
        """Stop whatever can be stopped."""


def lost(chunk: Sequence[J], message: str) -> list[Report[J, Any]]:
    failure = WorkerFailure("bystander" if len(chunk) > 1 else "retry", message)
    return [(job, failure) for job in chunk]


def overdue(chunk: Sequence[J], timeout: float) -> list[Report[J, Any]]:
    failure = WorkerFailure("timeout", f"it ran past its limit of {timeout:g} s")
    return [(job, failure) for job in chunk]


class SerialPool(Generic[J, R]):
    """This process, one job at a time."""

    size, is_stalled = 1, False

    def __init__(self, function: Callable[[J], R | WorkerFailure], interrupts: Interrupts) -> None:
        self._function, self._interrupts = function, interrupts
        self._waiting: list[J] = []

    @property
    def idle(self) -> int:
        return 1 - self.busy

    @property
    def busy(self) -> int:
        return len(self._waiting)

    def spawn(self) -> None:
        """There are no workers to start."""

    def start(self, chunk: Sequence[J]) -> None:
        self._waiting += chunk

    def collect(self, *, wait: bool) -> list[Report[J, R]]:
        reports: list[Report[J, R]] = []
        if wait and self._waiting:
            job = self._waiting.pop(0)
            with self._interrupts.immediate():
                if not self._interrupts.requested:
                    reports.append((job, self._function(job)))
        return reports

    def shutdown(self) -> None:
        self._waiting.clear()


class Unsendable(TypeError):
    """A function that cannot be pickled."""


@dataclass(frozen=True, eq=False)
class PickledFunction:
    """A function, wrapped so that lambdas and a notebook's functions pickle too.

    If a worker cannot load the function, it gets one that returns a `WorkerFailure` saying why.
    """

    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._contents,)

    @property
    def pickled_size(self) -> int:
        """0 until it has been pickled, which an executor of threads never does."""
        return len(vars(self).get("_contents", b""))

    @cached_property
    def _contents(self) -> bytes:
        try:
            return dumps(self.function)
        except Exception as error:
            advice = ": open files, locks and connections must be made inside it"
            raise Unsendable(
                f"the function cannot be sent to a worker ({error!r})"
                + advice * isinstance(error, TypeError | pickle.PicklingError)
            ) from error


def _unpickle(contents: bytes) -> Any:
    # An error here would pass for the worker's death, and break some executors for good.
    try:
        return pickle.loads(contents)
    except Exception:
        message = f"a worker cannot load the function:\n{traceback.format_exc()}"
        return lambda *arguments: WorkerFailure("mistake", message)
