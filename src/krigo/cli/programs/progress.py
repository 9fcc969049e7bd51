"""The line that `krigo run` prints as each trial ends."""

import math
import sys
import threading
from collections.abc import Sequence
from typing import Any

from krigo.checks import check_ranges
from krigo.cli.programs.simulator import Simulator
from krigo.optimize import Maximize, Minimize
from krigo.optimize.run_table import cell
from krigo.study import Study
from krigo.trials import Name, Outcome, Retry, Trial


class ReportingSimulator:
    """Runs trials, and says how each went and how far the study has come."""

    def __init__(self, simulator: Simulator, study: Study[Any], retry_wait: float) -> None:
        self._simulator, self._study, self._retry_wait = simulator, study, retry_wait
        self._lock, self._spent, self._best = threading.Lock(), 0.0, math.inf
        goal, history = study.goal, study.history
        self._sign, self._limits = 0.0, {}  # only a single measured objective has a best run
        if (
            isinstance(goal, Minimize | Maximize)
            and not goal.context
            and goal.objective in study.measured.outputs
        ):
            self._sign, self._limits = goal.sign, check_ranges("limits", goal.limits)
        for trial in history.with_status("ok", "failed"):
            self._count(trial, history.outcomes[trial.id])

    def __call__(self, trial: Trial) -> Outcome:
        try:
            outcome = self._simulator(trial)
        except Retry as reason:
            if not self._simulator.stop.is_set():
                _say(trial, f"not the point's fault, as {reason}")
                self._simulator.stop.wait(self._retry_wait)
            raise
        with self._lock:
            if trial.origin != "probe":
                self._count(trial, outcome)
            _say(trial, self._result(trial, outcome), self._so_far())
        return outcome

    def _count(self, trial: Trial, outcome: Outcome) -> None:
        spec, space = self._study.measured, self._study.space
        self._spent += outcome.samples(trial) * spec.cost_of(trial)
        if not (self._sign and outcome.moments and space.contains(space.encode([trial.params]))[0]):
            return
        value, *others = (outcome.measured(name)[0].item() for name in spec.modelled)
        bands = (self._limits[name] for name in spec.outputs[1:])
        if all(low <= own <= high for own, (low, high) in zip(others, bands, strict=True)):
            self._best = min(self._best, self._sign * value)

    def _result(self, trial: Trial, outcome: Outcome) -> str:
        if outcome.moments is None:
            return f"failed, as {outcome.error}"
        outputs = self._study.measured.modelled
        means = [
            f"{_label(alternative, output, outputs)} = {mean:.6g}"
            for output in outputs
            for alternative, mean in zip(
                trial.alternatives, outcome.measured(output)[0], strict=True
            )
        ]
        return f"{', '.join(means)} ({outcome.seconds:.3g} s)"

    def _so_far(self) -> str:
        budget = f" of {self._study.budget:,}" if self._study.budget else ""
        best = f", best run {self._sign * self._best:.6g}" * math.isfinite(self._best)
        return f"[{self._spent:,.10g}{budget}{best}] "


def _label(alternative: Name, output: str, outputs: Sequence[str]) -> str:
    if alternative == "":
        return output
    return f"{alternative} {output}" if len(outputs) > 1 else str(alternative)


def _say(trial: Trial, text: str, so_far: str = "") -> None:
    point = ", ".join(
        f"{name}={cell(own)}" for name, own in trial.params.items() if own is not None
    )
    again = " (again, to test the program)" * (trial.origin == "probe")
    where = f" at {point}" if point else ""
    sys.stderr.write(f"{so_far}trial {trial.id}{again}{where}: {text}\n")
