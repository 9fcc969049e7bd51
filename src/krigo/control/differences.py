"""A Gaussian process for the difference of each pair of actions, and where to sample them next.

On common paths a difference may be far less noisy than either total, and how much less varies from
pair to pair and from state to state. A model for each pair follows all of that.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from krigo import gp
from krigo.arrays import Bools, Floats, Ints
from krigo.models.lookahead import score
from krigo.models.minimum import as_independent
from krigo.models.stakes import loss_slope
from krigo.ranking.integrated import where_loss_lies

Pairs = Sequence[tuple[int, int]]

_BARRED = 1e100  # the regret of an action that is not allowed; infinity would give NaN


def regrets(differences: Floats, pairs: Pairs, allowed: Bools) -> Floats:
    """The most by which each action exceeds another that is allowed.

    Each contest is decided by its own pair's model, and never by a poorly known third party.
    """
    regret = np.where(allowed, 0.0, _BARRED)
    for (i, j), difference in zip(pairs, differences, strict=True):
        np.maximum(regret[i], difference * allowed[j], out=regret[i])
        np.maximum(regret[j], -difference * allowed[i], out=regret[j])
    return regret


def next_sites(
    posteriors: Sequence[gp.Posterior],
    pairs: Pairs,
    points: tuple[Floats, Floats, Bools],
    replicates: int,
    count: int,
    rng: Generator,
) -> Ints:
    """Where further paths lower the loss most, among points with their weights and actions."""
    x, weight, allowed = points
    mean, variance = np.array([each.predict(x) for each in posteriors]).swapaxes(0, 1)
    # A wider band suits so few rounds, which must also find the boundaries.
    loss = (_slopes(pairs, mean, 2 * variance, allowed) * variance).sum(0)
    chosen, weight = where_loss_lies(loss, weight, min(256, 96 * x.shape[1]), rng)
    x, mean, allowed = x[chosen], mean[:, chosen], allowed[:, chosen]
    views, found = [each.at(x).joint() for each in posteriors], []
    noises = [each.prior.noise(x) / replicates for each in posteriors]
    for _ in range(count):
        stakes = weight * _slopes(pairs, mean, np.array([v.variance for v in views]), allowed)
        each = zip(views, stakes, noises, strict=True)
        gains = [score(v.covariance, v.variance + n + v.kernel.jitter, w) for v, w, n in each]
        found.append(point := int(np.sum(gains, 0).argmax()))
        views = [
            view.updated(point, np.nan, noise[point]) if allowed[[*pair], point].all() else view
            for view, noise, pair in zip(views, noises, pairs, strict=True)
        ]
    return np.asarray(chosen[found])


def _slopes(pairs: Pairs, mean: Floats, variance: Floats, allowed: Bools) -> Floats:
    """How fast the loss grows with each pair's variance: as far as both are close to the best."""
    (first, second), regret = np.transpose(pairs), regrets(-mean, pairs, allowed)
    between = np.zeros((len(allowed), *allowed.shape))
    between[first, second] = between[second, first] = variance
    apart = allowed * as_independent(regret, between)
    gap = np.maximum(regret[first], regret[second]) - regret.min(0)
    return np.asarray(loss_slope(gap, apart[first] + apart[second]) * (gap < _BARRED / 2))
