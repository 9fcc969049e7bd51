"""Tell a function that fails in places from one that is broken."""

import inspect
import warnings
from collections import Counter
from collections.abc import Iterable

from krigo.study.reading import ResultError, describe
from krigo.study.trial import Outcome, Trial

# If an eighth of the space works, a space-filling search all but surely finds it by then.
_PATIENCE = 30
_MOST_LOST = 10


class FailureWatch:
    """Watches the alternatives that have never had a success."""

    def __init__(self, proven: Iterable[str], workers: int) -> None:
        self._proven = set(proven)
        self._failures: Counter[str] = Counter()
        self._lost, self._most_lost = 0, _MOST_LOST + workers
        self._first_error: dict[str, str] = {}

    def check(self, trial: Trial, outcome: Outcome) -> None:
        """Warn of a first failure, and raise a ResultError when there is no point going on."""
        # Lost trials cost no budget, so nothing else would end a run in which all are lost.
        self._lost = self._lost + 1 if outcome.status == "lost" else 0
        if self._lost >= self._most_lost:
            raise ResultError(f"{self._lost} trials in a row were lost. Last: {outcome.error}")
        if outcome.status == "ok":
            self._proven.update(trial.alternatives)
        name = next((name for name in trial.alternatives if name not in self._proven), None)
        if outcome.status != "failed" or name is None:
            return
        error = f"{describe(trial, name)} failed:\n{outcome.error}"
        if outcome.everywhere:
            raise ResultError(f"{error}\nNo other point would fare better, so the study stops.")
        self._failures[name] += 1
        if name not in self._first_error:
            self._first_error[name] = error
            _warn(f"nothing has succeeded yet, and {error}")
        if self._failures[name] >= _PATIENCE:
            raise ResultError(
                f"{_PATIENCE} trials in a row have failed. First, {self._first_error[name]}"
            )


def _warn(message: str) -> None:
    """Point at the user's own call, however many of ours lie between."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("krigo."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)
