"""The expected loss of an answer: how much better the best feasible point may yet be."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from krigo.arrays import Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.surrogate import Surrogate
from krigo.optimize import acquisitions
from krigo.optimize.draws import as_fitted, axial_draws, joint_draws, promising
from krigo.search.contexts import Contexts
from krigo.search.domain import LARGEST_GRID
from krigo.search.maximize import Search

_CANDIDATES, _RIVALS, _DRAWS = 2000, 100, 400
_WIDER = 2.0  # sds, for rivals that only the draws' heavy tails can favour


def expected_loss(surrogate: Surrogate, x: Floats, seed: int) -> float:
    """E[f(x) − min f] in the user's units, by joint draws at the most promising points."""
    space, rng = surrogate.space, np.random.default_rng(seed)
    model = as_fitted(surrogate)
    best = model.posterior.mean(x[None]).item()
    score = model.score(acquisitions.expected_improvement(best, _WIDER))
    search = Search(space, rng, lambda x: np.zeros(len(x), bool))
    if (grid := space.grid(LARGEST_GRID)) is not None:
        groups = [grid]
    else:
        found = search.maximize(score, x[None])
        centres = np.array([x, x if found is None else found[0]])
        near = search.perturbed(centres, _CANDIDATES, 1e-3)
        groups = [centres, near, space.sample(_CANDIDATES, rng)]
    points = np.vstack([x, *(promising(score, each, _RIVALS, rng) for each in groups)])
    loss, objective = loss_of_first(model, points[None], _DRAWS, rng)[0].item(), model.objective
    if not objective.deterministic:
        return loss
    room = objective.quantiles(x[None], [0]).item() - objective.possible[0]
    return min(loss, abs(surrogate.runs.unit.item(0)) * room)


def loss_of_first(
    model: FantasyModel, x: Floats, count: int, rng: Generator, contexts: Contexts | None = None
) -> tuple[Floats, Floats]:
    """For each of the (g, k, d) groups, its first point's loss, and the chance that any will do."""
    loss, may_be_met = _under(model, x, count, rng, contexts)
    for rough, chance in model.objective.rougher:
        surrogate = replace(model.surrogate, models=[rough, *model.surrogate.models[1:]])
        loss += chance * (_under(FantasyModel.plain(surrogate), x, count, rng, contexts)[0] - loss)
    return loss, may_be_met


def _under(
    model: FantasyModel, x: Floats, count: int, rng: Generator, contexts: Contexts | None
) -> tuple[Floats, Floats]:
    among_rivals = joint_draws(model, x, count, rng)
    losses = [
        ((values[..., :1] - values) * is_feasible).max(2).mean(1)
        for (values,), is_feasible in (
            among_rivals,
            axial_draws(model, x[:, :1], count, rng, contexts),
        )
    ]
    unit = abs(model.surrogate.runs.unit[0])
    return unit * np.max(losses, 0), among_rivals.is_feasible.any(2).mean(1)
