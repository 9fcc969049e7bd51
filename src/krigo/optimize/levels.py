"""At which level to run a point: the one that teaches most about the last level, for its cost.

A cheap run can only remove the doubt that its level shares with the last one. Once that is gone,
or if the levels prove unrelated, the last level wins.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from krigo.arrays import Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.feasibility import log_feasible
from krigo.models.lookahead import Targets
from krigo.optimize.rules import log_worth
from krigo.search.maximize import Test
import os
E=lambda k,d: float(os.environ.get(k,d))

# However cheap a level, each of its runs takes time to plan, and a place in the model.
_LEAST_SHARE = E("LEAST",0.05)
_DESIGN_SHARE, _DESIGN_RUNS = E("DS",0.1), 10  # of the budget at most, and for each variable


@dataclass(frozen=True, eq=False)
class Levels:
    column: int
    shares: Floats  # by code, a sample's cost over that at the last level; 0 if it cannot be run

    @property
    def cheap(self) -> list[int]:
        return [code for code in np.flatnonzero(self.shares).tolist() if code]

    def at(self, x: Floats, code: int) -> Floats:
        return np.where(np.arange(x.shape[-1]) == self.column, code, x)

    def share(self, x: Floats) -> float:
        return self.shares.item(int(x[self.column]))

    def replicates(self, code: int, size: int, *, is_noisy: bool) -> int:
        """`size` is that of a trial at the last level."""
        return size * (max(1, int(E("REP",0.25) / self.shares[code])) if is_noisy and code else 1)

    def design_size(self, code: int, trials: float, dimension: int) -> int:
        """`trials` is how many at the last level the budget would pay for."""
        affordable = _DESIGN_SHARE * trials / len(self.cheap) / self.shares[code]
        return int(min(_DESIGN_RUNS * dimension, affordable))

    def best(self, x: Floats, model: FantasyModel, sizes: Mapping[int, int], excluded: Test) -> int:
        """`sizes` has the replicates at each level that is open, the last one first."""
        worth = {}
        for code, size in sizes.items():
            if not (code and excluded(run := self.at(x[None], code)).item()):
                run, targets = self.at(x[None], code), _doubts(x[None], model, code)
                gain = log_worth(targets, replace(model, replicates=size), math.nan)(run).item()
                worth[code] = gain - math.log(max(size * self.shares[code], _LEAST_SHARE * sizes[0]))
        return max(worth, key=worth.__getitem__)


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
