"""The one loop that runs a study's trials, built on its public ask and tell."""

import math
import time
from typing import TYPE_CHECKING, Any

from krigo.study.progress import progress_bar
from krigo.study.reading import ResultError
from krigo.study.simulators import Simulators
from krigo.study.trial import Trial

if TYPE_CHECKING:
    from krigo.study.study import Study


class TrialError(RuntimeError):
    """A trial stopped the run. `study` holds every result so far, and can be run again."""

    def __init__(self, message: str, study: "Study[Any]", trial: Trial | None) -> None:
        super().__init__(f"{message}\nThe results so far are in this error's .study.")
        self.study = study
        self.trial = trial


def run(
    study: "Study[Any]", simulators: Simulators, time_limit: float | None, progress: bool | None
) -> str | None:
    """Run trials until the study has a reason to stop, and return that reason."""
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    unfinished = study.pending
    with progress_bar("samples", study.budget, progress) as show:
        while unfinished or not study.stop_reason:
            if time.monotonic() >= deadline:
                return "time limit"
            try:
                trial = unfinished.pop(0) if unfinished else study.ask()
            except Exception as error:
                raise TrialError(f"no trial could be chosen: {error!r}", study, None) from error
            try:
                outcome = simulators(trial)
            except ResultError as error:
                raise TrialError(str(error), study, trial) from error.__cause__
            study.tell(trial, outcome)
            show(study.spent)
    return study.stop_reason
