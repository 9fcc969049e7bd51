"""A step under noise: the run that best tells the leader from its most promising rival.

The leader has the best posterior mean, and the rival the greatest expected improvement on it.
Their difference is often learned fastest at neither, but further out along the line between them,
where a slope stands out from the noise.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from krigo.arrays import Bools, Floats
from krigo.models.fantasy import FantasyModel, fantasize
from krigo.models.feasibility import log_feasible
from krigo.models.lookahead import Targets
from krigo.optimize import acquisitions
from krigo.search.maximize import Score, Search, Term, climb

_CONTRAST, _MOST_NEIGHBOURS = 2.0, 128
_REACH = np.array(
    [1, 0, 0.5, 1.5, 2, 3, 5, -0.5, -1, -2, -4]
)  # from the leader, with the rival at 1


def noisy_step(model: FantasyModel, search: Search, group: float) -> Floats | None:
    """`group` is that of the next run's random numbers."""
    leader = find_leader(model, search)
    near = np.concatenate([leader[None], model.incumbents[:-1]])
    if (found := search.maximize(improvement_on(leader, model), near)) is None:
        return None
    rival, space = found[0], search.space
    t = leader + _REACH[:, None] * np.where(space.categorical, 0, rival - leader)
    t = np.where(space.categorical & (_REACH[:, None] > 0.5), rival, t.clip(0, 1))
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


def locally(model: FantasyModel, search: Search) -> tuple[FantasyModel, Search] | None:
    """A model of the leader's neighbourhood alone, and a search within it.

    The neighbourhood shrinks only while the mean's spread over it stands well above its sd.
    """
    objective, centre = model.objective, model.incumbents[:1]
    x = objective.sites.x
    nearest = objective.prior.kernel.metric(centre, x)[0].argsort()
    mean, variance = objective.posterior.predict(x[nearest])
    count = 4 * x.shape[1] + 16
    while count <= len(x) / 2 and mean[:count].std() < _CONTRAST * variance[:count].mean() ** 0.5:
        count += count // 2
    if count > min(len(x) / 2, _MOST_NEIGHBOURS):
        return None
    local = objective.take(nearest[:count]).refitted()
    low, high = local.sites.x.min(0), local.sites.x.max(0)

    def is_outside(x: Floats) -> Bools:
        return np.asarray(((x < low) | (x > high)).any(1))

    fantasies = model.fantasies[~is_outside(model.fantasies)]
    surrogate = replace(model.surrogate, models=[local, *model.surrogate.models[1:]])
    posterior = fantasize(local.posterior, fantasies, size=model.replicates)
    within = replace(search, excluded=lambda x: search.excluded(x) | is_outside(x))
    model = replace(model, surrogate=surrogate, posterior=posterior)
    return (model, within) if model.feasible.any() else None


def find_leader(model: FantasyModel, search: Search) -> Floats:
    """The best site, or a better point close by that seems as feasible."""
    space, start = search.space, model.incumbents[:1]
    if not space.continuous.any():
        return np.asarray(start[0])
    mean = Score([Term(model.posterior, acquisitions.lowest())])
    x, _ = climb(space, mean, start, space.movable(start), space.feasible, 1e-6)
    return np.asarray((x if model.feasibility(x) >= math.log(0.5) else start)[0])
