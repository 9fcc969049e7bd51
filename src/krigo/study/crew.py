"""Who runs the trials, and what comes back from them. Workers never touch the study's file."""

import pickle
import traceback
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from krigo.study.interrupts import Interrupts
from krigo.study.reading import ResultError
from krigo.study.trial import Outcome, Retry, Trial

Simulate = Callable[[Trial], Outcome]


class Mishap(NamedTuple):
    """Why a trial came back without an outcome."""

    kind: Literal["retry", "timeout", "mistake"]
    message: str
    cause: BaseException | None = None


Report = tuple[Trial, Outcome | Mishap]


class Crew(Protocol):
    size: int

    @property
    def idle(self) -> int:
        """How many chunks could start now."""

    @property
    def busy(self) -> int:
        """How many chunks are running."""

    def start(self, chunk: Sequence[Trial]) -> None: ...

    def collect(self, *, wait: bool) -> list[Report]:
        """What has finished; with `wait`, after something has happened or Ctrl-C is pressed."""

    def dismiss(self) -> None:
        """Stop whatever can be stopped."""


def attempt(simulate: Simulate, trial: Trial) -> Outcome | Mishap:
    try:
        return simulate(trial)
    except Retry as error:
        return Mishap("retry", f"it raised {error!r}")
    except ResultError as error:
        return Mishap("mistake", str(error), error.__cause__)


def attempt_remotely(simulate: Simulate, chunk: Sequence[Trial]) -> list[Outcome | Mishap]:
    """Results that are sure to survive the trip back."""
    results: list[Outcome | Mishap] = []
    for trial in chunk:
        result = attempt(simulate, trial)
        if isinstance(result, Outcome):
            notes = {name: _portable(note) for name, note in result.notes.items()}
            results.append(result._replace(notes=notes))
        else:
            trace = traceback.format_exception(result.cause) if result.cause else []
            results.append(Mishap(result.kind, "\n".join([result.message, "".join(trace)]).strip()))
    return results


def _portable(note: Any) -> Any:
    try:
        return pickle.loads(pickle.dumps(note))
    except Exception:  # pickling runs the object's own code, which may raise anything
        return repr(note)


class Inline:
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

    def start(self, chunk: Sequence[Trial]) -> None:
        self._waiting += chunk

    def collect(self, *, wait: bool) -> list[Report]:
        reports: list[Report] = []
        if wait and self._waiting:
            trial = self._waiting.pop(0)
            with self._interrupts.welcome():
                reports.append((trial, attempt(self._simulate, trial)))
        return reports

    def dismiss(self) -> None:
        self._waiting.clear()
