"""Means corrected for the winner's curse, by empirical Bayes.

The lowest of many close means is low partly by luck. So we estimate the law G of the true means
from all the observed ones, and give each one's posterior mean under it. G is Kiefer and Wolfowitz's
nonparametric estimate: a normal G would pull a lone winner into the crowd, and would leave a few
that tie far ahead of the rest as they are.

Symbols
    m, v    (k,) the observed means, and their variances
    a, w    G's atoms, and their weights
"""

import numpy as np

from krigo.arrays import Floats
from krigo.models.minimum import TINY

_RANKS, _STEPS = 300, 100
_FAR = 15.0  # sds


def shrunk(m: Floats, v: Floats) -> Floats:
    """Posterior means, for m of which the lowest wins. It still does, and exact means stay."""
    posterior, leader = _posterior_means(m, v), m.argmin()
    lowest = min(posterior[leader], m[v == 0].min(initial=np.inf))
    # A rival with more samples may shrink less. It then comes just after the leader.
    floor = lowest + 1e-6 * (m - m[leader])
    posterior[leader] = lowest
    return np.where(v == 0, m, np.maximum(posterior, floor))


def _posterior_means(m: Floats, v: Floats) -> Floats:
    # The atoms are at the means and halfway between; among many, at all of only the lowest.
    ranks = np.unique(np.geomspace(1, len(m), _RANKS).round()) - 1
    ranks = np.union1d(ranks, (ranks[1:] + ranks[:-1]) / 2)
    offset = np.interp(ranks, np.arange(len(m)), np.sort(m)) - m[:, None]  # a − m
    # A precise mean with no atom nearby must not be drawn to the nearest one.
    blurred = v + 9 * (offset**2).min(1) + TINY
    z = np.minimum(np.abs(offset) / np.sqrt(blurred)[:, None], _FAR)
    likelihood, w = np.exp(-0.5 * z * z) * (z < _FAR), np.gradient(ranks)
    for _ in range(_STEPS):  # of expectation-maximisation
        w *= 1 / (likelihood @ w) @ likelihood
    # Tweedie: E[μ | m] = m + v f′(m)/f(m), for the density f of an observed mean.
    return np.asarray(m + v / blurred * ((likelihood * offset) @ w) / (likelihood @ w))
