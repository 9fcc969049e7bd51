"""At which level to run a point: the one that teaches most about the last level, for its cost.

A cheap run can only remove the doubt that its level shares with the last one. Once that is gone,
or if the levels prove unrelated, the last level wins.
"""

import math
from dataclasses import replace

from krigo.arrays import Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.feasibility import log_feasible
from krigo.models.levels import Levels
from krigo.models.lookahead import Targets
from krigo.optimize.rules import log_worth
from krigo.search.maximize import Test

_DESIGN_SHARE, _DESIGN_RUNS = 0.1, 10  # of the budget at most, and for each variable


def design_size(levels: Levels, code: int, trials: float, dimension: int) -> int:
    """`trials` is how many at the last level the budget would pay for."""
    affordable = _DESIGN_SHARE * trials / len(levels.cheap) / levels.shares[code]
    return int(min(_DESIGN_RUNS * dimension, affordable))


def at_best_level(
    levels: Levels, x: Floats, model: FantasyModel, sizes: dict[int, int], excluded: Test
) -> Floats:
    """`sizes` has the replicates at each level that is open, the last one first."""
    worth = {}
    for code, size in sizes.items():
        run = levels.at(x[None], code)
        if not (code and excluded(run).item()):
            targets = _doubts(x[None], model, code)
            gain = log_worth(targets, replace(model, replicates=size), math.nan)(run).item()
            worth[code] = gain - math.log(levels.charge(sizes, code))
    return levels.at(x, max(worth, key=worth.__getitem__))


def _doubts(x: Floats, model: FantasyModel, code: int) -> list[Targets]:
    """Each output at x, by the share of its variance; a limited one as far as it is in doubt."""
    surrogate = model.surrogate
    weights = [1.0] * len(model.posteriors)
    for limit in model.limits:
        chance = math.exp(log_feasible([limit])(x).item())
        weights.append(2 * min(chance, 1 - chance))
    models = [*surrogate.objectives, *surrogate.limited_models]
    posteriors = [*model.posteriors, *(limit.posterior for limit in model.limits)]
    targets = []
    for output, posterior, weight in zip(models, posteriors, weights, strict=True):
        known, weight = posterior.at(x), weight * (not code or output.spec.fidelity is not None)
        slope = weight / (known.variance + 10 * known.kernel.jitter)
        targets.append(Targets(output, known, posterior, slope))
    return targets
