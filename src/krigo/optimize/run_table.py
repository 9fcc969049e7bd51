"""What `verbose=True` prints as a study goes."""

import math
from typing import Any

from krigo.optimize.modelled import ModelledResult
from krigo.optimize.result import Optimum

_WIDTH = 12


class RunTable:
    """A callback that prints a row for each run as it finishes."""

    def __init__(self, outputs: tuple[str, ...]) -> None:
        self._others = outputs[1:]
        self._printed: set[int] = set()

    def __call__(self, result: ModelledResult) -> None:
        names, bests, leader = [*self._others, *result.space.names], {}, None
        if isinstance(result, Optimum):
            observed = result.best("observed")
            bests = {"best run": observed.value if observed else math.nan, "estimate": result.value}
            leader = observed and observed.trial
        if not self._printed:
            _print_row(
                "id", "status", "value" if bests else result.objective, *bests, "seconds", *names
            )
        trials = result.measured_trials
        finished = trials[(trials["status"] != "pending") & ~trials["id"].isin(self._printed)]
        seconds = "seconds" + "_" * ("seconds_" in trials)
        for run in finished.to_dict("records"):
            self._printed.add(run["id"])
            status = "best" if leader == run["id"] else run["status"]
            values = run["value"], *bests.values(), run[seconds], *map(run.get, names)
            _print_row(run["id"], status, *values)


def cell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _print_row(*cells: Any) -> None:
    print("  ".join(f"{cell(each):>{_WIDTH}}" for each in cells), flush=True)
