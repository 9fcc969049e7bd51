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
from krigo.models.tolerance import Tolerance
from krigo.optimize.loss import expected_loss
from krigo.optimize.recommend import recommend
from krigo.search.domain import LARGEST_GRID
from krigo.space import PointIndex, Space

Loss = Callable[[Surrogate], float]


@dataclass(eq=False)
class FunctionTolerance(Tolerance[SurrogateFitter]):
    rough_share = final_share = 0.6

    loss: Loss
    least_runs: int

    def last_refit(self, learner: SurrogateFitter, observed: int) -> int:
        return round_down(observed, 4)

    def has_evidence(self, learner: SurrogateFitter, count: int) -> bool:
        runs = learner.runs(count)
        return bool((runs.complete & runs.at_last_level).sum() >= self.least_runs)

    def rough_loss(self, learner: SurrogateFitter, count: int) -> float:
        return np.inf if (surrogate := learner.surrogate(count)) is None else self.loss(surrogate)

    def final_loss(self, learner: SurrogateFitter, count: int) -> float:
        return np.inf if (final := learner.final(count)) is None else self.loss(final.checked()[0])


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
