"""Which point to call best."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from krigo.arrays import Bools, Floats
from krigo.optimize.acquisitions import all_within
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
    score: float  # the criterion's value, in the user's units with lower better
    observed: bool = False  # the score is the value as it was seen


@dataclass(frozen=True, eq=False)
class Recommender:
    planner: Planner
    criterion: str
    alpha: float

    def observed_feasible(self, runs: Runs) -> Bools:
        """The runs that gave a value, met the limits, and lie in today's space."""
        each = zip(self.planner.outputs, runs.mean.T, strict=True)
        within = np.all([output.holds(values) for output, values in each], axis=0)
        return np.asarray(runs.usable & within & self.planner.space.contains(runs.x))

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
            return Pick(runs.x[run], run, float(runs.mean[run, 0]), observed=True)

        sds = -float(ndtri(alpha)) if criterion.endswith("bound") else 0.0
        rows, best = np.flatnonzero(self._believed_feasible(surrogate)), None
        if len(rows):
            mean, variance = objective.posterior.predict(runs.x[rows])
            bound = mean + sds * np.sqrt(variance)
            run = int(rows[bound.argmin()])
            best = Pick(runs.x[run], run, float(bound.min()))
        if criterion in ("mean", "bound"):
            outlook = Outlook(surrogate, "mean", objective.posterior, surrogate.bands())
            rng = np.random.default_rng(self.planner.seed)
            found = lowest_bound(self.planner.search, outlook, rng, sds=sds, least_chance=_SURE)
            if found is not None and (best is None or found[1] < best.score):
                best = Pick(found[0], None, found[1])
        return best and best._replace(score=objective.warp.inverse(np.array([best.score])).item())

    def _believed_feasible(self, surrogate: Surrogate) -> Bools:
        """As observed for outputs without noise, by their models under noise, or else by both."""
        runs = surrogate.runs
        feasible = runs.usable & self.planner.space.contains(runs.x)
        for i, band in enumerate(surrogate.bands()[: len(surrogate.outputs) - 1], 1):
            output, exact = surrogate.outputs[i], surrogate.surfaces[i].exact
            if exact is not False:
                feasible &= output.holds(runs.mean[:, i])
            if not exact:
                log_chance = all_within([band])(runs.x)
                feasible &= log_chance >= np.log(_SURE if exact is False else 0.5)
        return np.asarray(feasible)
