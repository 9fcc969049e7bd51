"""A step under noise: the run that best tells the leader from its most promising rival.

The leader is the site with the best posterior mean, and the rival has the greatest expected
improvement on it. Their difference is often learned fastest at neither, but further out along the
line between them, where a slope stands out from the noise.
"""

import math

import numpy as np
from scipy.special import ndtr

from krigo.arrays import Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.feasibility import log_feasible
from krigo.models.lookahead import Targets
from krigo.optimize import acquisitions
from krigo.search.maximize import Score, Search, Term

_REACH = np.array(
    [1, 0, 0.5, 1.5, 2, 3, 5, -0.5, -1, -2, -4]
)  # from the leader, with the rival at 1


def noisy_step(
    model: FantasyModel, search: Search, group: float, *, is_local: bool
) -> Floats | None:
    """`group` is that of the next run's random numbers."""
    promise = improvement_on(leader := model.incumbents[0], model)
    # On a wild surface the far corners always promise most, and the leader would never improve.
    found = search.nearby(promise, leader) if is_local else None
    if (found := found or search.maximize(promise, model.incumbents)) is None:
        return None
    rival, space = found[0], search.space
    choices = np.where(_REACH[:, None] > 0.5, rival, leader)
    t = np.where(
        space.categorical, choices, (leader + _REACH[:, None] * (rival - leader)).clip(0, 1)
    )
    t = np.concatenate([rival[None], space.as_seen(space.snap(t[1:]))])
    t = t[space.feasible(t) & ~search.excluded(t) | (np.arange(len(t)) == 0)]

    # Each doubt counts by the share of its variance that a run removes.
    ends = np.array([rival, leader])
    gap, variance = (each[0, 1:] for each in model.posterior.at(ends).from_first(2))
    slope = ndtr(-abs(gap) / np.sqrt(variance)) / variance
    targets = [Targets.at(model.objective, model.posterior, ends, slope, less=np.array([1]))]
    for output, limit in zip(model.surrogate.models[1:], model.limits, strict=False):
        chance, known = np.exp(log_feasible([limit])(ends[:1])), limit.posterior.at(ends[:1])
        slope = np.minimum(chance, 1 - chance) / (known.variance + 10 * known.kernel.jitter)
        targets.append(Targets(output, known, limit.posterior, slope))
    worth = np.sum([each.gains(t, model.replicates, group) for each in targets], axis=0)
    if model.surrogate.failure:
        worth *= np.exp(log_feasible(model.limits[-1:])(t))
    return np.asarray(t[worth.argmax()])


def improvement_on(leader: Floats, model: FantasyModel) -> Score:
    """The score of a rival."""
    # Only differences from the leader count, so suppose that its own value is known.
    anchored = model.posterior.updated(leader, math.nan, math.inf)
    formula = acquisitions.expected_improvement(model.posterior.mean(leader[None]).item())
    return Score([Term(anchored, formula), *model.feasibility.terms])
