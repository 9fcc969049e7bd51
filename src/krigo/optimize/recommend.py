"""Which point to call best."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from krigo.arrays import Bools, Floats
from krigo.optimize.acquisitions import Score
from krigo.optimize.outlook import Outlook
from krigo.optimize.planner import Planner
from krigo.optimize.runs import Runs
from krigo.optimize.surrogate import Surrogate
from krigo.optimize.turn import lowest_bound

CRITERIA = ("auto", "observed", "visited-mean", "visited-bound", "mean", "bound")
# How sure a model must be that a point is feasible, where runs alone cannot show it.
_SURE = 0.95


class Pick(NamedTuple):
    x: Floats
    run: int | None  # a row of the runs that was made there
    observed: float | None  # the value, if it is to be taken as it was seen


@dataclass(frozen=True, eq=False)
class Recommender:
    planner: Planner
    criterion: str
    alpha: float

    def observed_feasible(self, runs: Runs) -> Bools:
        """The runs that gave a value, met the limits, and lie in today's space."""
        outputs = self.planner.outputs
        low, high = np.array([(output.low, output.high) for output in outputs]).T
        within = ((low <= runs.mean) & (runs.mean <= high)).all(1)
        return np.asarray(runs.usable & within & self._allowed(runs.x))

    def pick(self, surrogate: Surrogate, criterion: str, alpha: float) -> Pick | None:
        runs, objective = surrogate.runs, surrogate.objective
        if criterion == "observed" or (criterion == "auto" and objective.exact):
            feasible = (
                self.observed_feasible(runs)
                if criterion == "observed"
                else self._believed_feasible(surrogate)
            )
            if not feasible.any():
                return None
            run = int(np.where(feasible, runs.mean[:, 0], np.inf).argmin())
            return Pick(runs.x[run], run, float(runs.mean[run, 0]))

        sds = -float(ndtri(alpha)) if criterion.endswith("bound") else 0.0
        rows, best = np.flatnonzero(self._believed_feasible(surrogate)), None
        if len(rows):
            mean, variance = objective.posterior.predict(runs.x[rows])
            bound = mean + sds * np.sqrt(variance)
            run = int(rows[bound.argmin()])
            best = Pick(runs.x[run], run, None)
        if criterion in ("mean", "bound"):
            outlook = Outlook(surrogate, "mean", objective.posterior, surrogate.bands())
            rng = np.random.default_rng(self.planner.seed)
            found = lowest_bound(self.planner.search, outlook, rng, sds=sds, least_chance=_SURE)
            if found is not None and (best is None or found[1] < bound.min()):
                best = Pick(found[0], None, None)
        return best

    def _believed_feasible(self, surrogate: Surrogate) -> Bools:
        """As observed for outputs without noise, and by their models for the others."""
        runs = surrogate.runs
        feasible = runs.usable & self._allowed(runs.x)
        outlook = Outlook(surrogate, "mean", surrogate.objective.posterior, surrogate.bands())
        doubtful = []
        for i, term in enumerate(outlook.feasibility.terms[: len(surrogate.outputs) - 1], 1):
            output, exact = surrogate.outputs[i], surrogate.surfaces[i].exact
            if exact is False:
                doubtful.append(term)
            else:
                feasible &= (output.low <= runs.mean[:, i]) & (runs.mean[:, i] <= output.high)
        return np.asarray(feasible & (Score(doubtful)(runs.x) >= np.log(_SURE)))

    def _allowed(self, x: Floats) -> Bools:
        """Inside the bounds and the known constraints. A past result may lie off the steps."""
        space = self.planner.space
        inside = (space.categorical | (np.abs(x - 0.5) <= 0.5 + 1e-12)).all(1)
        on_constants = np.isclose(x, space.snap(x))[:, ~space.free].all(1)
        return np.asarray(inside & on_constants & space.feasible(space.snap(x)))
