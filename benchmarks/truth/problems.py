"""Awkward outputs with exact means. Each seed draws another instance.

A shape is a function of the offset from its centre, which is 0 there and positive elsewhere. A law
turns that into a mean, which rises with it, and into samples.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import special_ortho_group


def bowl(dimension, rng):
    axes = special_ortho_group.rvs(dimension, random_state=rng) * rng.uniform(1, 2.5, dimension)
    return lambda t: ((t @ axes) ** 2).sum(-1) * 2 / dimension


def valley(dimension, rng, steepness=(4, 8)):
    bend, width = rng.uniform(1, 3), rng.uniform(*steepness, dimension - 1)

    def shape(t):
        across = np.log(np.cosh(width * (t[..., 1:] - bend * t[..., :-1] ** 2)))
        return across.mean(-1) * 0.7 + 1.5 * t[..., 0] ** 2

    return shape


def wells(dimension, rng):
    """The deepest of twelve, which differ in width."""
    places = np.vstack([np.zeros(dimension), rng.uniform(-0.6, 0.6, (11, dimension))])
    depths = np.append(1, rng.uniform(0.3, 0.85, 11))
    widths = rng.uniform(0.06, 0.2, (12, dimension)) * np.sqrt(dimension / 2)

    def shape(t):
        squares = (((t[..., None, :] - places) / widths) ** 2).sum(-1)
        return 1.5 * (1 - (depths * np.exp(-squares / 2)).max(-1))

    return shape


def ripples(dimension, rng):
    waves = special_ortho_group.rvs(dimension, random_state=rng) * rng.uniform(10, 20, dimension)
    return lambda t: (1.5 * t**2 + 0.4 * (1 - np.cos(t @ waves))).mean(-1)


def lopsided(dimension, rng):
    """Every variable matters, and some far more than others."""
    weights = rng.permutation(1 / np.arange(1, dimension + 1))
    return lambda t: (np.exp(3 * t) - 3 * t - 1) @ weights * 1.5 / weights.sum()


def chain(dimension, rng):
    weights = rng.uniform(0.2, 1, dimension)
    return lambda t: np.sqrt(1 + 20 * (t - 0.6 * np.roll(t, 1, -1)) ** 2 @ weights / dimension) - 1


class Law(NamedTuple):
    mean: Callable
    samples: Callable  # of a mean, a generator and a size


def _normal(sd):
    return Law(lambda g: g - 0.7, lambda mean, rng, size: rng.normal(mean, sd, size))


def _wins(least, most):
    def samples(mean, rng, size):
        return (rng.random(size) < mean) * 1.0

    return Law(lambda g: least + (most - least) * g / (0.5 + g), samples)


POISSON = Law(lambda g: 1 + 6 * g, lambda mean, rng, size: rng.poisson(mean, size) * 1.0)
CLUSTERED = Law(
    lambda g: 0.5 + 8 * g, lambda mean, rng, size: rng.poisson(rng.gamma(3, mean / 3, size)) * 1.0
)
LOGNORMAL = Law(lambda g: 1 + 3 * g, lambda mean, rng, size: mean * rng.lognormal(-0.32, 0.8, size))
EXPONENTIAL = Law(lambda g: 5 + 20 * g, lambda mean, rng, size: rng.exponential(mean, size))


class Problem(NamedTuple):
    dimension: int
    shape: Callable
    law: Law

    def surface(self, rng):
        """The mean as a function of points and a centre."""
        shape = self.shape(self.dimension, rng)
        return lambda x, centre: self.law.mean(shape(x - centre))

    def centres(self, count, rng):
        return rng.uniform(0.15, 0.85, (count, self.dimension))

    @property
    def space(self):
        return {f"x{i}": (0.0, 1.0) for i in range(self.dimension)}

    def table(self, x):
        return dict(zip(self.space, x.T, strict=False))


# For each kind of output, one to develop on and one that is held out.
PROBLEMS = {
    "0 or 1": (Problem(2, bowl, _wins(0.1, 0.9)), Problem(3, valley, _wins(0.03, 0.6))),
    "counts": (Problem(3, bowl, POISSON), Problem(2, valley, CLUSTERED)),
    "skewed": (Problem(3, bowl, LOGNORMAL), Problem(4, valley, EXPONENTIAL)),
    "multimodal": (Problem(2, wells, _normal(0.15)), Problem(3, ripples, _normal(0.08))),
    "30 variables": (Problem(30, lopsided, _normal(0.05)), Problem(30, chain, _normal(0.03))),
    "multimodal, exact": (Problem(3, wells, _normal(0)), Problem(4, ripples, _normal(0))),
    "30 variables, exact": (Problem(30, lopsided, _normal(0)), Problem(30, chain, _normal(0))),
}
# A valley that runs can miss altogether. Only contexts take it.
NARROW = {"0 or 1, narrow": (Problem(3, partial(valley, steepness=(10, 16)), _wins(0.03, 0.6)),)}
