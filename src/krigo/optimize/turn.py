"""All that choosing one point may draw on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from krigo.arrays import Floats
from krigo.optimize import acquisitions
from krigo.optimize.acquisitions import Score, Term
from krigo.optimize.outlook import Outlook
from krigo.optimize.search import Search
from krigo.optimize.surrogate import Modeller
from krigo.optimize.warp import Warp
from krigo.space import PointIndex


class Step(NamedTuple):
    x: Floats
    gain: float  # the expected improvement, in the user's units

    @classmethod
    def of(cls, x: Floats, log_gain: float, warp: Warp, best: float) -> "Step":
        return cls(x, float(np.exp(log_gain) / warp.slope(np.array([best]))[0]))


@dataclass(frozen=True, eq=False)
class Turn:
    modeller: Modeller
    outlook: Outlook
    search: Search
    pending: Floats
    taken: PointIndex  # the points that must not be chosen
    rng: np.random.Generator
    most_runs: float  # that the budget allows

    @property
    def count(self) -> int:
        """How many runs have finished."""
        return len(self.outlook.surrogate.runs)

    @property
    def index(self) -> int:
        """How many runs come before this one."""
        return self.count + len(self.pending)

    @cached_property
    def best_value(self) -> float:
        """The lowest mean at a feasible site, in the user's units."""
        return float(
            self.outlook.surrogate.objective.warp.inverse(np.array([self.outlook.best]))[0]
        )

    @cached_property
    def typical_range(self) -> float:
        """From the best value to that of a fairly good early run, which wild values cannot sway."""
        typical = self.outlook.surrogate.runs.typical(0)
        return abs(float(typical[len(typical) // 3]) - self.best_value)

    def best(self, score: Callable[[Floats], Floats]) -> Floats | None:
        found = self.search.best(score, self.outlook.anchors, self.rng, self.taken)
        return None if found is None else found[0]

    def lowest_mean(self, outlook: Outlook) -> float:
        """The objective's lowest posterior mean over the domain that seems feasible."""
        found = lowest_bound(self.search, outlook, self.rng, sds=0.0, least_chance=0.5)
        return outlook.best if found is None else min(found[1], outlook.best)


def lowest_bound(
    search: Search, outlook: Outlook, rng: np.random.Generator, *, sds: float, least_chance: float
) -> tuple[Floats, float] | None:
    """The point and value of the lowest mean + sds·sd, among those likely enough to be feasible."""
    score = Score([Term(outlook.posterior, acquisitions.lowest(sds))])
    found = search.best(
        score,
        outlook.anchors,
        rng,
        lambda x: outlook.feasibility(x) < np.log(least_chance),
        good_enough=1e-10 * outlook.surrogate.objective.sites.spread(),
    )
    return None if found is None else (found[0], -found[1])
