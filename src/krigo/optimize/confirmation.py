"""Confirm a noisy answer on fresh runs.

The point that seems best has usually been lucky, and a model fitted to the same runs shares some of
that luck. So the last runs of a study go to one point, chosen before they are seen.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from krigo import gp
from krigo.arrays import Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.feasibility import SURE, log_feasible
from krigo.models.output import OutputModel
from krigo.models.surrogate import Surrogate, SurrogateFitter
from krigo.models.warp import LinkScale
from krigo.optimize import acquisitions
from krigo.search.maximize import Score, Search, Term
from krigo.space import Params
from krigo.trials import History, Trial

CONFIRM = "confirm"  # the origin of such a trial
# A point is chosen with a margin, so that it is still sure to be feasible after its runs.
WITH_MARGIN = 0.99
_CAUTION = (1, 6, 30)  # powers of the chance of feasibility, which lead ever further inside
_TAILS = 3  # degrees of freedom of the model's error, so that fresh runs can overrule it
_NOISE_FREEDOM = 6  # what the model's noise counts for, beside the fresh runs' own


def confirming(history: History) -> list[Trial]:
    """The trials that have gone to confirmation since the search last took a step."""
    trials: list[Trial] = []
    for trial in reversed(history.with_status("pending", "ok", "failed")):
        if trial.origin == CONFIRM:
            trials.append(trial)
        elif not trial.is_external:
            break
    return trials[::-1]


def point_to_confirm(surrogate: Surrogate, history: History, rng: Generator) -> Params | None:
    """None unless some point is sure to be feasible."""
    if surrogate.limits():
        surrogate, _ = surrogate.checked()
    for trial in confirming(history)[-1:]:
        if still_stands(surrogate, surrogate.space.encode_point(trial.params)):
            return trial.params
    for sureness in (WITH_MARGIN, SURE):
        if (x := best_point(surrogate, rng, sureness)) is not None:
            return surrogate.space.decode_point(x)
    return None


def best_point(surrogate: Surrogate, rng: Generator, sureness: float) -> Floats | None:
    """The point with the best posterior mean, among those this sure to be feasible."""
    space, runs = surrogate.space, surrogate.runs
    model = FantasyModel.plain(surrogate)
    posterior, search = model.posterior, Search(space, rng, lambda x: np.zeros(len(x), bool))

    def best_of(x: Floats) -> Floats:
        x = x[space.contains(x) & (model.feasibility(x) >= math.log(sureness))]
        return x[posterior.mean(x).argsort()[:1]]

    def sought(score: Score, near: Floats, good_enough: float) -> Floats:
        found = search.maximize(score, near, good_enough)
        return runs.x[:0] if found is None else found[0][None]

    best = best_of(runs.x[runs.usable])
    if not len(best) and not len(
        best := best_of(sought(model.feasibility, model.incumbents, 1e-3))
    ):
        return None
    # Where the model knows little, its mean may dip by chance.
    lowest = Score([Term(posterior, acquisitions.lowest(0.5))])
    tried = [best, sought(lowest, np.concatenate([best, model.incumbents]), 1e-7)]
    if not model.limits:
        return np.asarray(tried[-1][0] if len(tried[-1]) else best[0])
    gain = acquisitions.expected_improvement(posterior.mean(best).item(), 0.01)
    for power in _CAUTION:
        score = Score([Term(posterior, gain), *(t.times(power) for t in model.feasibility.terms)])
        tried.append(sought(score, best, 1e-3))
    # The answer is where the line from an allowed point to a better one leaves the allowed ones.
    x = np.concatenate(tried)
    start, steps = best_of(x), np.linspace(0, 1, 33)[:, None, None]
    lines = np.where(space.categorical, x, start + steps * (x - start)).reshape(-1, x.shape[1])
    lines = space.as_seen(space.snap(lines))
    return np.asarray(best_of(np.concatenate([start, lines[space.feasible(lines)]]))[0])


def still_stands(surrogate: Surrogate, x: Floats) -> bool:
    """Whether a chosen point is still sure to be feasible, and no site is clearly better."""
    posterior, runs = surrogate.objective.posterior, surrogate.runs
    sites = np.concatenate([x[None], runs.x[runs.usable]])
    sureness = np.append(SURE, np.full(len(sites) - 1, WITH_MARGIN))
    is_sure = log_feasible(surrogate.limits())(sites) >= np.log(sureness)
    if not (is_sure := is_sure & surrogate.space.contains(sites))[0]:
        return False
    mean, variance = posterior.predict(sites[is_sure])
    return bool((mean[0] - mean <= 2 * np.sqrt(variance[0] + variance) + 1e-9).all())


class Estimate(NamedTuple):
    value: float
    low: float  # of a 90% interval
    high: float


def confirmed(
    history: History, fitter: SurrogateFitter, surrogate: Surrogate
) -> tuple[Trial, Estimate] | None:
    """The last confirming trial, with the value there, unless the results speak against it."""
    trials, runs = confirming(history), surrogate.runs
    numbers = [trial.id for trial in trials if trial.params == trials[-1].params]
    rows = np.flatnonzero(np.isin(runs.id, numbers) & runs.usable)
    if not (len(rows) and still_stands(surrogate, runs.x[rows[0]])):
        return None
    fresh = gp.Sites(runs.x, runs.size, runs.mean[:, 0], runs.scatter[:, 0]).take(rows).merged()
    before = None if surrogate.objective.deterministic else fitter.surrogate(int(rows[0]))
    estimate = _estimate(before.objective, fresh) if before else [fresh.mean.item()] * 3
    value, *ends = (float(runs.unit[0]) * each for each in estimate)
    return trials[-1], Estimate(value, min(ends), max(ends))


def _estimate(before: OutputModel, fresh: gp.Sites) -> Estimate:
    """The mean at a point from its fresh samples. While they are few, the model helps."""
    (size,), (mean,) = fresh.size, fresh.mean
    low, predicted, high = before.quantiles(fresh.x, [-1, 0, 1])[:, 0]
    modelled = before.noise_sd(fresh.x).item() ** 2
    # Samples that lack a rare large value understate their variance just when they are too low.
    noise, freedom = max(fresh.sample_variance().item(), modelled), size - 1 + _NOISE_FREEDOM
    error = math.sqrt(noise / size) + 1e-14 * abs(mean) + 1e-150
    doubt = max((2 + size / 10) * (high - low) / 2, 1.5 * error)
    steps = np.sinh(np.linspace(-3, 3, 401))
    values = np.sort(np.concatenate([mean + error * steps, predicted + doubt * steps]))
    if isinstance(before.warp, LinkScale):
        link = before.warp.link
        values = np.sort(link.bound + link.reach * link.relative(np.append(values, mean)))
    values = values.clip(*before.possible)
    middles = (values[1:] + values[:-1]) / 2
    log_density = _student((middles - mean) / error, freedom)
    log_density += _student((middles - predicted) / doubt, _TAILS)
    mass = np.exp(log_density - log_density.max()) * np.diff(values) + 1e-300
    below = np.append(0, mass.cumsum()) / mass.sum()
    return Estimate(*np.interp([0.5, 0.05, 0.95], below, values).tolist())


def _student(t: Floats, freedom: float) -> Floats:
    return -0.5 * (freedom + 1) * np.log1p(t * t / freedom)
