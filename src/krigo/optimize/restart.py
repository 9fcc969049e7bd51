"""A restart: search on outside the basins that are resolved.

A GP that has learned one basin's shape and depth sees little hope anywhere else. So this step fits
a new one to the other sites, and aims to improve on the best of those.
"""

from dataclasses import dataclass, replace

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.models.fantasy import FantasyModel, fantasize
from krigo.models.output import OutputModel
from krigo.models.surrogate import noiseless_spec
from krigo.models.warp import Warp
from krigo.optimize import acquisitions
from krigo.optimize.rules import Step
from krigo.search.maximize import Score, Search, Term
from krigo.space import Space

_MOST_BASINS = 5
_FEWEST_SITES = 3
_MOST_SITES = 48  # of the best, and as many of the rest
_CORRELATED = 0.1


@dataclass(frozen=True, eq=False)
class _Basin:
    """The points correlated with a minimum, and the low ones from which it is downhill."""

    centre: Floats  # (1, d)
    kernel: gp.Kernel
    surface: gp.Posterior
    rim: float  # the surface's usual height, less a little

    def near(self, x: Floats) -> Bools:
        correlation = self.kernel.family.correlation(self.kernel.metric(self.centre, x))
        return np.asarray(correlation[0] > _CORRELATED)

    def holds(self, x: Floats, height: Floats) -> Bools:
        """`height` is the surface's at x."""
        inside = self.near(x)
        rows = np.flatnonzero(~inside & (height < self.rim))
        height = height[rows]
        for share in (0.25, 0.5):
            closer = self.surface.mean(x[rows] + share * (self.centre - x[rows]))
            rows, height = rows[closer < height], closer[closer < height]
        inside[rows] = True
        return inside


def restart_step(model: FantasyModel, search: Search, negligible: float) -> Step | None:
    """None if the best basin fills the space, or if the next few are resolved too."""
    objective = model.objective
    kernel = objective.prior.kernel
    sites = objective.sites._replace(mean=objective.warp.inverse(objective.sites.mean))
    usual = np.median(model.surrogate.runs.typical(0))
    rim = objective.warp(np.array([usual - 0.15 * max(0, usual - model.best_value)]))[0]
    basins = [_Basin(model.incumbents[:1], kernel, objective.posterior, rim)]
    if kernel.curve or (~basins[0].near(sites.x)).sum() < _FEWEST_SITES:
        return None

    def resolved(x: Floats) -> Bools:
        height = objective.posterior.mean(x)
        return np.asarray(np.any([basin.holds(x, height) for basin in basins], axis=0))

    outside = ~basins[0].holds(sites.x, objective.fitted) & search.space.at_last_level(sites.x)
    for _ in range(_MOST_BASINS):
        rivals = sites.take(outside & model.feasible)
        if len(rivals.x) < _FEWEST_SITES:
            return None
        rivals = rivals.take(rivals.mean.argsort())
        basin = _Basin(rivals.x[:1], kernel, objective.posterior, rim)
        # A minimum that several of its neighbours all but equal is resolved too.
        level = rivals.x[rivals.mean < rivals.mean[0] + 10 * negligible]
        if basin.near(level).sum() <= max(3, search.space.free.sum()):
            break
        basins.append(basin)
        outside &= ~basin.holds(sites.x, objective.fitted)
    else:
        return None
    outer = _fit_outside(search.space, sites.take(outside), basins)
    posterior = fantasize(outer.posterior, model.pending[-_MOST_SITES:])
    improvement = acquisitions.expected_improvement(float(outer.warp(rivals.mean)[0]))
    score = Score([Term(posterior, improvement), *model.feasibility.terms])
    elsewhere = replace(search, excluded=lambda x: search.excluded(x) | resolved(x))
    found = elsewhere.maximize(score, rivals.x[:4])
    return found and Step.of(*found, outer.warp, rivals.mean[0])


def _fit_outside(space: Space, sites: gp.Sites, basins: list[_Basin]) -> OutputModel:
    """A model of these sites, in which each resolved minimum is as bad as the worst of them."""
    centres = np.concatenate([basin.centre for basin in basins])
    filled = gp.Sites.from_samples(centres, np.full(len(centres), sites.mean.max()))
    sites = sites.take(sites.mean.argsort())
    best, rest = sites.take(slice(_MOST_SITES)), sites.take(slice(_MOST_SITES, None))
    sites = best.joined(rest.thinned(_MOST_SITES)).joined(filled)
    warp = Warp(origin=float(sites.mean.min())).standardising(sites)
    spec = replace(noiseless_spec(space), bends=False)
    return OutputModel.fit(spec, sites, warp, "typical")
