"""The expected loss of an answer: how much better the best feasible point may yet be."""

import numpy as np
from numpy.random import Generator

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.gp.normal import normal_draws
from krigo.models.fantasy import FantasyModel
from krigo.models.surrogate import Surrogate
from krigo.optimize import acquisitions
from krigo.search.domain import LARGEST_GRID
from krigo.search.maximize import Scorer, Search

_CANDIDATES, _RIVALS, _DRAWS = 2000, 150, 400


def expected_loss(surrogate: Surrogate, x: Floats, seed: int) -> float:
    """E[f(x) − min f] in the user's units, by joint draws at the most promising points."""
    space, rng = surrogate.space, np.random.default_rng(seed)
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
    points = np.vstack([x, *(promising(score, each, _RIVALS, rng) for each in groups)])
    gains, is_feasible = drawn_gains(model, points[None], _DRAWS, rng)
    return float((gains * is_feasible).max(2).mean())


def drawn_gains(model: FantasyModel, x: Floats, count: int, rng: Generator) -> tuple[Floats, Bools]:
    """By how much each of k points beats the first, in the user's units, and if it is feasible.

    x is (groups, k, d), and both results are (groups, count, k). A group's draws are joint.
    """
    values, is_feasible = joint_draws(model, x, count, rng)
    return abs(model.surrogate.runs.unit[0]) * (values[0, ..., :1] - values[0]), is_feasible


def promising(score: Scorer, x: Floats, count: int, rng: Generator) -> Floats:
    """Drawn in proportion to their promise (Gumbel's trick), since the very best are all alike."""
    return np.asarray(x[np.argsort(-score(x) - rng.gumbel(size=len(x)))[:count]])


def joint_draws(model: FantasyModel, x: Floats, count: int, rng: Generator) -> tuple[Floats, Bools]:
    """Of each objective in the runs' units, and of whether a point is feasible.

    x is (groups, k, d), and each objective's draws are (groups, count, k).
    """

    def draws(posterior: gp.Posterior) -> Floats:
        joints = [posterior.at(group).joint() for group in x]
        mean = np.array([joint.mean for joint in joints])
        # Among many close points, some would beat the first by rounding alone.
        mean += np.clip(mean[:, :1] - mean, 0, posterior.rounding())
        return mean[:, None] + normal_draws(np.array([j.covariance for j in joints]), count, rng)

    each = zip(model.surrogate.objectives, model.posteriors, strict=True)
    values = np.array([output.warp.inverse(draws(posterior)) for output, posterior in each])
    is_feasible = np.ones(values.shape[1:], bool)
    for limit in model.limits:
        limited = draws(limit.posterior)
        is_feasible &= (limit.low <= limited) & (limited <= limit.high)
    return values, is_feasible
