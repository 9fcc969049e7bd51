"""The expected loss of an answer: how much better the best feasible point may yet be."""

import numpy as np
from numpy.random import Generator

from krigo import gp
from krigo.arrays import Floats
from krigo.gp.normal import normal_draws
from krigo.models.fantasy import FantasyModel
from krigo.models.surrogate import Surrogate
from krigo.optimize import acquisitions
from krigo.search.domain import LARGEST_GRID
from krigo.search.maximize import Search

_CANDIDATES, _RIVALS, _DRAWS = 2000, 150, 400


def expected_loss(surrogate: Surrogate, x: Floats, seed: int) -> float:
    """E[f(x) − min f] in the user's units, by joint draws at the most promising points."""
    space, objective, rng = surrogate.space, surrogate.objective, np.random.default_rng(seed)
    model = FantasyModel.plain(surrogate)
    score = model.score(acquisitions.expected_improvement(model.posterior.mean(x[None]).item()))
    search = Search(space, rng, lambda x: np.zeros(len(x), bool))
    if (grid := space.grid(LARGEST_GRID)) is not None:
        groups = [grid]
    else:
        found = search.maximize(score, x[None])
        centres = np.array([x, x if found is None else found[0]])
        near = search.perturbed(centres, _CANDIDATES, 1e-3)
        groups = [centres, near, space.sample(_CANDIDATES, rng)]
    # Drawn in proportion to their promise (Gumbel's trick), since the very best are all alike.
    orders = (np.argsort(-score(own) - rng.gumbel(size=len(own))) for own in groups)
    each = zip(groups, orders, strict=True)
    points = np.concatenate([x[None], *(own[order[:_RIVALS]] for own, order in each)])
    values = objective.warp.inverse(_draws(model.posterior, points, rng))
    gains = values[:, :1] - values
    for limit in model.limits:
        draws = _draws(limit.posterior, points, rng)
        gains *= (limit.low <= draws) & (draws <= limit.high)
    return float(gains.max(1).mean() * abs(surrogate.runs.unit[0]))


def _draws(posterior: gp.Posterior, x: Floats, rng: Generator) -> Floats:
    joint = posterior.at(x).joint()
    return joint.mean + normal_draws(joint.covariance, _DRAWS, rng)
