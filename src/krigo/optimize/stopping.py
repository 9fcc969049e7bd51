"""Why an optimization may stop before its budget: little is left to gain, or nothing to try."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from krigo.arrays import Floats
from krigo.models.feasibility import Output
from krigo.models.output import shown_deterministic
from krigo.models.refits import round_down
from krigo.models.runs import TrialArrays
from krigo.models.surrogate import Surrogate, SurrogateFitter
from krigo.optimize.loss import expected_loss
from krigo.optimize.recommend import recommend
from krigo.search.domain import LARGEST_GRID
from krigo.space import PointIndex, Space

Loss = Callable[[Surrogate], float]

# Stopping at the first low estimate favours those that are too low.
_SAFETY = 0.6


@dataclass(eq=False)
class Tolerance:
    most_loss: float
    loss: Loss
    least_runs: int  # before a model can vouch for itself
    _verdict: tuple[SurrogateFitter, int, bool] | None = None

    def is_met(self, fitter: SurrogateFitter) -> bool:
        """At the last two refits, and by the model that would be reported."""
        count = round_down(len(fitter.data), 4)
        if self._verdict is None or self._verdict[:2] != (fitter, count):
            self._verdict = fitter, count, self._judge(fitter, count)
        return self._verdict[2]

    def _judge(self, fitter: SurrogateFitter, count: int) -> bool:
        if fitter.runs(count).complete.sum() < self.least_runs:
            return False
        if not all(self._holds(fitter.surrogate(n)) for n in (count, round_down(count - 1, 4))):
            return False
        final = fitter.final(count)
        return final is not None and self._holds(final.checked()[0])

    def _holds(self, surrogate: Surrogate | None) -> bool:
        return surrogate is not None and self.loss(surrogate) <= _SAFETY * self.most_loss


def loss_of_answer(criterion: str, alpha: float, seed: int, surrogate: Surrogate) -> float:
    pick = recommend(surrogate, criterion, alpha, seed)
    return np.inf if pick is None else expected_loss(surrogate, pick.x, seed)


def is_exhausted(
    space: Space, outputs: Sequence[Output], runs: TrialArrays, pending: Floats
) -> bool:
    """Whether every point has been run, and would only give the same again."""
    used = np.concatenate([runs.x, pending])
    grid = space.grid(max(LARGEST_GRID, len(used)))
    if grid is None or not len(used) or not PointIndex(used)(grid).all():
        return False

    def repeats_agree(output: int) -> bool:
        return bool(runs.measured(output).any() and shown_deterministic(runs.sites(output)))

    return all(
        repeats_agree(i) if output.deterministic is None else output.deterministic
        for i, output in enumerate(outputs)
    )
