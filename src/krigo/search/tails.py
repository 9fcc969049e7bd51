"""Integration over the rare inputs at which a function is negative.

Subset simulation finds them: keep the quarter of the points where the function is lowest, multiply
those by random steps that stay in that quarter's region, and repeat. Its own estimate is rough, so
importance sampling about the points found gives the chance itself.

Symbols
    z   (n, d) standard normal scores, which `Space.from_scores` turns into inputs
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp, ndtri, softmax

from krigo.arrays import Floats

Margin = Callable[[Floats], Floats]

RAREST = 1e-12
_KEPT, _MOVES = 4, 3  # one point in so many is kept, and makes so many steps for each successor
_CENTRES, _ROUNDS = 8, 12  # of the mixture, and of its fit


class Sample(NamedTuple):
    z: Floats
    weight: Floats

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def descend(margin: Margin, sample: Sample, rng: Generator) -> tuple[list[Sample], Sample]:
    """Split equally weighted points until many have a margin of at most 0.

    It gives the points that were left behind at each level, and those of the last. Together they
    stand for the same law as the sample did. Steps keep to where the margin is finite.
    """
    (z, weight), behind, size = sample, [], 0.6
    value = margin(z)
    while weight.sum() > RAREST and (level := np.quantile(value, 1 / _KEPT, method="lower")) > 0:
        if (inside := value <= level).mean() > 0.9:  # a plateau, which no step leads down from
            break
        behind.append(Sample(z[~inside], weight[~inside]))
        parents = np.resize(rng.permutation(np.flatnonzero(inside)), len(z))
        z, value, weight = z[parents], value[parents], weight * inside.mean()
        for _ in range(_MOVES):
            moved = np.sqrt(1 - size**2) * z + size * rng.standard_normal(z.shape)
            stays = (new := margin(moved)) <= level
            z, value = np.where(stays[:, None], moved, z), np.where(stays, new, value)
            size = min(size * np.exp(stays.mean() - 0.4), 1.0)
    return behind, Sample(z, weight)


def chance_below(margin: Margin, near: Floats, count: int, seed: int) -> tuple[float, float]:
    """P(margin ≤ 0) and its standard error, given some draws from that region."""
    from scipy.stats import qmc

    rng = np.random.default_rng(seed)
    shocks = ndtri(qmc.Sobol(near.shape[1], seed=rng).random(count).clip(1e-12))
    centres, shares = _mixture(near, rng)
    z = shocks + centres[np.searchsorted(shares.cumsum(), (np.arange(count) + 0.5) / count)]
    # The mixture's density over the standard one is Σ share·exp(z·c − |c|²/2).
    ratio = np.exp(-logsumexp(_log_ratios(z, centres, shares), axis=1))
    terms = ratio * (margin(z) <= 0)
    return float(terms.mean()), float(terms.std() / np.sqrt(count))


def _mixture(z: Floats, rng: Generator) -> tuple[Floats, Floats]:
    """Normal laws of unit variance, by expectation-maximization from far-apart points."""
    centres = [z[rng.integers(len(z))]]
    for _ in range(_CENTRES - 1):
        centres.append(z[np.min([((z - each) ** 2).sum(1) for each in centres], 0).argmax()])
    means, shares = np.array(centres), np.full(_CENTRES, 1 / _CENTRES)
    for _ in range(_ROUNDS):
        belongs = softmax(_log_ratios(z, means, shares), axis=1) + 1e-12
        means, shares = belongs.T @ z / belongs.sum(0)[:, None], belongs.mean(0)
    # A region that few draws found may hold more than they suggest.
    return means, 0.8 * shares / shares.sum() + 0.2 / _CENTRES


def _log_ratios(z: Floats, centres: Floats, shares: Floats) -> Floats:
    return np.asarray(z @ centres.T - (centres**2).sum(1) / 2 + np.log(shares))
