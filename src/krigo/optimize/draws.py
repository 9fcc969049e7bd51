"""Draws of what the outputs may be, from which every optimization's expected loss follows.

A posterior alone would understate that loss in two ways. It takes a surface to be as rough
everywhere as where it has been seen, and a few hundred points cannot find a draw's minimum in many
variables.

Symbols
    g, k    groups, within which draws are joint, and the points in each
    z       (outputs, g, draws, k) on the models' scales: the objectives, and then the limits
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.gp import priors
from krigo.gp.normal import normal_draws
from krigo.models.fantasy import FantasyModel
from krigo.models.surrogate import Surrogate
from krigo.search.contexts import MOST_AT_RANDOM, Contexts
from krigo.search.maximize import Scorer

_STEPS = np.array([-0.5, -0.15, -0.04, 0.04, 0.15, 0.5])  # along an axis of the cube


class Draws(NamedTuple):
    values: Floats  # (objectives, g, draws, points), in the runs' units
    is_feasible: Bools  # (g, draws, points)


def as_fitted(surrogate: Surrogate) -> FantasyModel:
    """Without any widening of the objectives. The draws allow for what mostly fails a check."""
    objectives = [replace(model, widening=1.0) for model in surrogate.objectives]
    models = objectives + surrogate.models[surrogate.limited]
    return FantasyModel.plain(replace(surrogate, models=models))


def promising(score: Scorer, x: Floats, count: int, rng: Generator) -> Floats:
    """Drawn in proportion to their promise (Gumbel's trick), since the very best are all alike."""
    return np.asarray(x[np.argsort(-score(x) - rng.gumbel(size=len(x)))[:count]])


def joint_draws(model: FantasyModel, x: Floats, count: int, rng: Generator) -> Draws:
    """At (g, k, d) points."""
    return _in_units(model, _latent_draws(model, x, count, rng))


def axial_draws(
    model: FantasyModel, x: Floats, count: int, rng: Generator, contexts: Contexts | None = None
) -> Draws:
    """The same, and then where the best steps along all the axes would lead from each point."""
    z = _latent_draws(model, x, count, rng)
    changes = [_along_axes(model, start, count, rng, contexts) for start in x.swapaxes(0, 1)]
    return _in_units(model, np.concatenate([z, z + np.stack(changes, -1)], -1))


def _in_units(model: FantasyModel, z: Floats) -> Draws:
    each = zip(model.surrogate.objectives, z, strict=False)
    values = [objective.values(draws).clip(objective.floor) for objective, draws in each]
    return Draws(np.array(values), _meets_limits(model, z))


def _along_axes(
    model: FantasyModel, x: Floats, count: int, rng: Generator, contexts: Contexts | None
) -> Floats:
    """(outputs, g, draws): the change from the best step along every axis, if those add up."""
    space = model.surrogate.space
    is_axis = space.free & ~space.categorical & (~contexts.columns if contexts else True)
    if len(axes := np.eye(space.dimension)[is_axis]) <= MOST_AT_RANDOM:
        return np.zeros((len(model.posteriors) + len(model.limits), len(x), count))
    steps = (_STEPS[:, None, None] * axes).reshape(-1, space.dimension)
    moved = space.snap((x[:, None] + steps).reshape(-1, space.dimension))
    moved = moved.reshape(len(x), len(steps), -1)
    if contexts:
        moved = contexts.join(moved, x[:, None, contexts.columns])
    allowed = (contexts.allows if contexts else space.feasible)(moved.reshape(-1, space.dimension))
    z = _latent_draws(model, np.concatenate([x[:, None], moved], 1), count, rng)
    is_open = _meets_limits(model, z[..., 1:]) & allowed.reshape(len(x), 1, -1)
    changes = ((z[..., 1:] - z[..., :1]) * is_open).reshape(*z.shape[:-1], len(_STEPS), -1)
    total = changes[: len(model.posteriors)].sum(0, keepdims=True)
    best = np.take_along_axis(changes * (total < 0), total.argmin(-2, keepdims=True), -2)
    return np.asarray(best.sum((-2, -1)))


def _meets_limits(model: FantasyModel, z: Floats) -> Bools:
    each = zip(model.limits, z[len(model.posteriors) :], strict=True)
    inside = [(limit.low <= draws) & (draws <= limit.high) for limit, draws in each]
    return np.asarray(np.all([np.ones(z.shape[1:], bool), *inside], 0))


def _latent_draws(model: FantasyModel, x: Floats, count: int, rng: Generator) -> Floats:
    posteriors = [*model.posteriors, *(limit.posterior for limit in model.limits)]
    return np.array([_uneven_draws(posterior, x, count, rng) for posterior in posteriors])


def _uneven_draws(posterior: gp.Posterior, x: Floats, count: int, rng: Generator) -> Floats:
    """m + e·exp(κ e′/σ), for two draws e and e′ of the posterior's error and the prior's sd σ.

    So the surface's log amplitude varies as it does itself, and is in doubt where it is.
    """
    joints, kernel = [posterior.at(group).joint() for group in x], posterior.prior.kernel
    mean = np.array([joint.mean for joint in joints])
    # Among many close points, some would beat the first by rounding alone.
    mean += np.clip(mean[:, :1] - mean, 0, posterior.rounding())
    errors = normal_draws(np.array([joint.covariance for joint in joints]), count, rng)
    variance = np.array([np.broadcast_to(kernel.diagonal(group), len(group)) for group in x])
    sd = np.sqrt((variance - kernel.level).clip(kernel.variance))[:, None]
    log_amplitude = priors.LOCAL_AMPLITUDE_SD * (np.roll(errors, 1, 1) / sd).clip(-5, 5)
    return np.asarray(mean[:, None] + errors * np.exp(log_amplitude))
