"""The one loop that runs a study's trials, built on its public ask and tell."""

import math
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, cast

import numpy as np

from krigo.checks import check_positive, check_takes_one
from krigo.study.progress import progress_bar
from krigo.study.reading import ResultError
from krigo.study.simulators import Simulators
from krigo.study.trial import Trial
from krigo.study.watch import FailureWatch

if TYPE_CHECKING:
    from krigo.study.study import Study

T = TypeVar("T")
Callback = Callable[[Any], object]


class RunOptions(TypedDict, total=False):
    time_limit: float | None  # start no trial after this many seconds
    callback: Callback | Sequence[Callback] | None  # gets the result so far; True stops the run
    progress: bool | None  # whether to show a progress bar; by default, only on a terminal


def split_options(options: dict[str, Any]) -> tuple[RunOptions, dict[str, Any]]:
    """The options that concern running, and the rest."""
    running = {name: options[name] for name in RunOptions.__optional_keys__ & options.keys()}
    return cast(RunOptions, running), {n: v for n, v in options.items() if n not in running}


def as_callbacks(given: Any) -> list[Callback]:
    callbacks = list(given) if isinstance(given, list | tuple) else [given] * (given is not None)
    for callback in callbacks:
        check_takes_one("callback", callback, "result")
    return callbacks


class TrialError(RuntimeError):
    """An error stopped the run. `study` holds every result so far, and can be run again."""

    def __init__(self, message: str, study: "Study[Any]", trial: Trial | None) -> None:
        super().__init__(f"{message}\nThe results so far are in this error's .study.")
        self.study = study
        self.trial = trial

    def __reduce__(self) -> tuple[Any, ...]:
        # A study holds the user's functions, so only the message can leave this process.
        return RuntimeError, self.args


class Runner:
    def __init__(
        self,
        study: "Study[Any]",
        simulators: Simulators,
        *,
        time_limit: float | None = None,
        callback: Callback | Sequence[Callback] | None = None,
        progress: bool | None = None,
    ) -> None:
        self._study, self._simulators, self._progress = study, simulators, progress
        limit = math.inf if time_limit is None else check_positive("time_limit", time_limit)
        self._deadline = time.monotonic() + limit
        self._callbacks = as_callbacks(callback)
        self._watch = FailureWatch(study.proven)

    def run(self) -> str | None:
        """Run trials until there is a reason to stop, and return that reason."""
        study, unfinished = self._study, self._study.pending
        with progress_bar("samples", study.budget, self._progress) as show:
            while unfinished or not study.stop_reason:
                if time.monotonic() >= self._deadline:
                    return "time limit"
                trial = (
                    unfinished.pop(0)
                    if unfinished
                    else self._guarded("choosing a trial", study.ask)
                )
                self._run(trial)
                show(study.spent)
                if self._guarded("a callback", self._call_back):
                    return "callback"
        return study.stop_reason

    def _run(self, trial: Trial) -> None:
        try:
            outcome = self._simulators(trial)
            self._watch.check(trial, outcome)
        except ResultError as error:
            raise TrialError(str(error), self._study, trial) from error.__cause__
        self._study.tell(trial, outcome)

    def _call_back(self) -> bool:
        if not self._callbacks:
            return False
        result = self._study.result()
        verdicts = [callback(result) for callback in self._callbacks]
        return any(verdict is True or verdict is np.True_ for verdict in verdicts)

    def _guarded(self, activity: str, action: Callable[[], T]) -> T:
        """These run the user's code too, and an error there must not lose the study."""
        try:
            return action()
        except Exception as error:
            raise TrialError(f"{activity} raised {error!r}", self._study, None) from error
