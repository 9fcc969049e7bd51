"""What runs the trials, and what comes back from it. Workers never touch the study's file."""

import pickle
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, Protocol

import cloudpickle

from krigo.execution.interrupts import Interrupts
from krigo.trials.results import ResultError
from krigo.trials.trial import Outcome, Retry, Trial

Simulate = Callable[[Trial], Outcome]

# Waits end this often, in seconds, so that Ctrl-C is seen without breaking into anyone's locks.
POLL = 0.05


class WorkerFailure(NamedTuple):
    """Why a trial came back without an outcome."""

    # A "bystander" went down with a whole chunk, and may have had nothing to do with that.
    kind: Literal["retry", "bystander", "timeout", "mistake"]
    message: str
    cause: BaseException | None = None


Report = tuple[Trial, Outcome | WorkerFailure]


class WorkerPool(Protocol):
    size: int

    @property
    def idle(self) -> int:
        """How many chunks could start now."""

    @property
    def busy(self) -> int:
        """How many chunks are running."""

    def spawn(self) -> None:
        """Start any workers that are missing. They become idle in a later `collect`."""

    def start(self, chunk: Sequence[Trial]) -> None: ...

    def collect(self, *, wait: bool) -> list[Report]:
        """What has finished; with `wait`, once something has happened or a moment has passed."""

    def shutdown(self) -> None:
        """Stop whatever can be stopped."""


def lost(chunk: Sequence[Trial], message: str) -> list[Report]:
    return [
        (trial, WorkerFailure("bystander" if len(chunk) > 1 else "retry", message))
        for trial in chunk
    ]


def overdue(chunk: Sequence[Trial], timeout: float) -> list[Report]:
    return [
        (trial, WorkerFailure("timeout", f"it ran past its limit of {timeout:g} s"))
        for trial in chunk
    ]


def attempt(simulate: Simulate, trial: Trial) -> Outcome | WorkerFailure:
    try:
        return simulate(trial)
    except Retry as error:
        return WorkerFailure("retry", f"it raised {error!r}")
    except ResultError as error:
        return WorkerFailure("mistake", str(error), error.__cause__)


def attempt_remotely(simulate: Simulate, chunk: Sequence[Trial]) -> list[Outcome | WorkerFailure]:
    """Results that are sure to survive the trip back."""
    results: list[Outcome | WorkerFailure] = []
    for trial in chunk:
        result = attempt(simulate, trial)
        if isinstance(result, Outcome):
            notes = {name: _portable(note) for name, note in result.notes.items()}
            results.append(result._replace(notes=notes))
        else:
            trace = traceback.format_exception(result.cause) if result.cause else []
            results.append(
                WorkerFailure(result.kind, "\n".join([result.message, "".join(trace)]).strip())
            )
    return results


def _portable(note: Any) -> Any:
    try:
        return pickle.loads(pickle.dumps(note))
    except Exception:  # pickling runs the object's own code, which may raise anything
        return repr(note)


class SerialPool:
    """This process, one trial at a time."""

    size = 1

    def __init__(self, simulate: Simulate, interrupts: Interrupts) -> None:
        self._simulate, self._interrupts = simulate, interrupts
        self._waiting: list[Trial] = []

    @property
    def idle(self) -> int:
        return 1 - self.busy

    @property
    def busy(self) -> int:
        return len(self._waiting)

    def spawn(self) -> None:
        """There is nobody to start."""

    def start(self, chunk: Sequence[Trial]) -> None:
        self._waiting += chunk

    def collect(self, *, wait: bool) -> list[Report]:
        reports: list[Report] = []
        if wait and self._waiting:
            trial = self._waiting.pop(0)
            with self._interrupts.welcome():
                if not self._interrupts.requested:
                    reports.append((trial, attempt(self._simulate, trial)))
        return reports

    def shutdown(self) -> None:
        self._waiting.clear()


class Unsendable(TypeError):
    """A function that cannot be pickled."""


@dataclass(frozen=True, eq=False)
class PickledFunction:
    """The simulators, wrapped so that lambdas and a notebook's functions pickle too."""

    simulate: Simulate

    @cached_property
    def packed(self) -> bytes:
        """A pickle that always loads: if the simulators do not, as a function that says why."""
        return pickle.dumps(self)

    def __call__(self, trial: Trial) -> Outcome:
        return self.simulate(trial)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self._contents,)

    @cached_property
    def _contents(self) -> bytes:
        try:
            return bytes(cloudpickle.dumps(self.simulate))
        except Exception as error:
            raise Unsendable(
                f"the function cannot be sent to a worker ({error}): open files, locks and "
                f"connections must be made inside it"
            ) from error


def _unpack(contents: bytes) -> Simulate:
    # An error here would pass for the worker's death, and break some executors for good.
    try:
        simulate: Simulate = pickle.loads(contents)
    except Exception:
        return partial(_refuse, traceback.format_exc())
    return simulate


def _refuse(trace: str, trial: Trial) -> Outcome:
    raise ResultError(f"a worker cannot load the function:\n{trace}")
