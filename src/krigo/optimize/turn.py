"""All that choosing one point may draw on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from krigo.arrays import Floats
from krigo.optimize import acquisitions
from krigo.optimize.acquisitions import Score, Term
from krigo.optimize.outlook import Outlook
from krigo.optimize.search import Search, Taken
from krigo.optimize.surrogate import Modeller


@dataclass(frozen=True, eq=False)
class Turn:
    modeller: Modeller
    outlook: Outlook
    search: Search
    pending: Floats
    taken: Taken  # the points that must not be chosen
    rng: np.random.Generator
    left: float  # how many runs the budget still allows, this one included

    @property
    def count(self) -> int:
        """How many runs have finished."""
        return len(self.outlook.surrogate.runs)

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
