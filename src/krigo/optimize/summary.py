"""An optimization in words: a row for each run, and a closing summary."""

import math
import textwrap
from collections.abc import Mapping
from itertools import compress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from krigo.optimize.result import Optimum

_WIDTH = 12


def summary(optimum: "Optimum") -> str:
    counts = optimum.status_counts
    others = "".join(
        f", {count} {status}" for status, count in counts.most_common() if status != "ok"
    )
    lines = [
        f"{'Maximum' if optimum.maximize else 'Minimum'} of {optimum.objective} "
        f"over {', '.join(optimum.space.names)}",
        f"{counts.get('ok', 0)} runs ok{others}; {optimum.stop_in_words}",
        "",
    ]
    observed = optimum.best("observed")
    if optimum.params is None:
        lines.append(
            "No point is known to be feasible." if "ok" in counts else "No run has succeeded."
        )
    elif optimum.interval[0] == optimum.interval[1]:
        lines.append(f"Best: {optimum.value:.6g} at {_point(optimum, optimum.params)}")
    else:
        low, high = optimum.interval
        lines.append(f"Recommended: {_point(optimum, optimum.params)}")
        lines.append(f"  estimated at {optimum.value:.6g} (90% interval {low:.6g} to {high:.6g})")
    for name, (mean, sd) in optimum.limited_outputs.items():
        lines.append(f"  with {name} = {mean:.6g}" + f" (sd {sd:.2g})" * bool(sd))
    if observed and not optimum.deterministic:
        where = _point(optimum, observed.params)
        lines.append(f"Best single run, perhaps by luck: {observed.value:.6g} at {where}")
    if optimum.params is not None and optimum.stop_reason != "exhausted":
        lines.append(
            f"Expected loss: {optimum.expected_loss:.2g}, by which another point may be better"
        )
    if optimum.has_model and optimum.model_check.verdict == "overconfident":
        lines += textwrap.wrap(str(optimum.model_check), 88)
    return "\n".join([*lines, *optimum.cautions])


class RunTable:
    """A callback that prints a row for each run as it finishes."""

    def __init__(self) -> None:
        self._printed: set[int] = set()

    def __call__(self, optimum: "Optimum") -> None:
        names = [*optimum.limits, *optimum.space.names]
        if not self._printed:
            _print_row("id", "status", "value", "best run", "estimate", "seconds", *names)
        trials, observed = optimum.trials, optimum.best("observed")
        finished = trials[(trials["status"] != "pending") & ~trials["id"].isin(self._printed)]
        seconds = "seconds" + "_" * ("seconds_" in trials)
        for run in finished.to_dict("records"):
            self._printed.add(run["id"])
            status = "best" if observed and observed.trial == run["id"] else run["status"]
            bests = observed.value if observed else math.nan, optimum.value
            _print_row(run["id"], status, run["value"], *bests, run[seconds], *map(run.get, names))


def _print_row(*cells: Any) -> None:
    print("  ".join(f"{_cell(cell):>{_WIDTH}}" for cell in cells), flush=True)


def _cell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _point(optimum: "Optimum", params: Mapping[str, Any]) -> str:
    """Less the variables that are inactive."""
    active = optimum.space.active(optimum.space.encode_point(params)[None])[0]
    return ", ".join(
        f"{name}={_cell(params[name])}" for name in compress(optimum.space.names, active)
    )
