"""How good the best decisions are, on average over the contexts."""

from typing import NamedTuple

import numpy as np

from krigo.models.surrogate import Surrogate
from krigo.optimize.context.contests import Contests, leaders
from krigo.optimize.draws import as_fitted
from krigo.optimize.loss import loss_of_first
from krigo.search.contexts import Contexts

_CONTEXTS, _DRAWS = 64, 100
_POINTS, _RIVALS, _MOST_DECISIONS = 200, 40, 3  # for each decision, up to so many


class Assessment(NamedTuple):
    """The first three are averages over the contexts that have a decision."""

    value: float
    loss: float  # E[f(decision) − min f] in the user's units
    breaks: float  # the chance that the decision breaks a limit
    decided: float  # the share of contexts with a decision that is sure to be feasible
    missed: float  # the share that have none, although some decision is feasible


def assess(surrogate: Surrogate, contexts: Contexts, seed: int) -> Assessment:
    """By joint draws, in each context, at its decision and the most promising rivals."""
    model, rng = as_fitted(surrogate), np.random.default_rng(seed)
    z, weight = np.unique(contexts.draw(_CONTEXTS, rng), axis=0, return_counts=True)
    leading = leaders(model, contexts, z, rng, thorough=True)
    count = int(np.clip(contexts.decisions.free.sum(), 1, _MOST_DECISIONS))
    contests = Contests.around(leading, model, contexts, count * _POINTS, rng)
    places = np.column_stack([np.zeros(len(z), int), contests.rivals(count * _RIVALS, rng)])
    rows = np.arange(len(z))[:, None]
    places *= contests.allowed[rows, places]  # the leader stands in for one that is ruled out
    loss, may_be_met = loss_of_first(model, contests.x[rows, places], _DRAWS, rng, contexts)
    # The loss goes as the variance near the leaders, where the latest runs test it.
    factor, widening = model.surrogate.recent_error(), surrogate.objective.widening
    loss *= factor if widening == 1 else max(factor, widening)
    may_be_met *= contests.allowed[rows, places].any(1)
    value = surrogate.objective.quantiles(leading[0], [0])[0]
    if (
        np.ptp(surrogate.objective.sites.x[:, contexts.columns], axis=0) < 1e-9 * np.ptp(z, axis=0)
    ).any():
        loss[:] = np.inf  # nothing shows how a context that never varied bears on the decision
    breaks, unit = -np.expm1(contests.log_chance[:, 0]), float(surrogate.runs.unit[0])
    sure, weight = contests.is_sure, weight / weight.sum()
    decided = float(weight[sure].sum() / weight.sum())
    figures = np.array([unit * value, loss, breaks])[:, sure]
    averages = figures @ weight[sure] / decided if decided else np.full(3, np.nan)
    missed = float(weight @ (~sure * may_be_met))
    return Assessment(*averages.tolist(), decided, missed)  # type: ignore[call-arg]


def loss_for_stopping(contexts: Contexts, seed: int, surrogate: Surrogate) -> float:
    """A context that lacks a decision, and may have one, counts for the values' whole spread."""
    # A label's first runs show only its level.
    if contexts.untried(surrogate.objective.sites.x, least=3):
        return np.inf
    found = assess(surrogate, contexts, seed)
    spread = surrogate.objective.data.spread() * abs(float(surrogate.runs.unit[0]))
    return found.loss + found.missed * spread if found.decided else np.inf
