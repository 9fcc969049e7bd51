"""Integration over F that closes in on the boundaries between decisions.

With many samples, all the doubt lies in a band far thinner than any fixed grid's step. So we
split, as in subset simulation: keep the quarter of the points that are most in doubt, multiply
them by four with random steps that stay in that quarter's region, and repeat until the band
holds enough points. Every point keeps its due weight, in any dimension.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from krigo.arrays import Bools, Floats, Ints
from krigo.search.domain import Domain, resample

_IN_DOUBT = 2.5  # a margin, in sds, that takes in 99% of the loss at a boundary
_MOST_LEVELS = 10


class Quadrature(NamedTuple):
    """Weighted points, and the predictions there with a row for each point."""

    x: Floats
    weight: Floats
    mean: Floats
    variance: Floats
    margin: Floats

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(*(column[rows] for column in self))


def refined(
    domain: Domain,
    predict: Callable[[Floats], tuple[Floats, Floats]],
    margin_of: Callable[[Floats, Floats], Floats],
    n: int,
    enough: int,
    rng: Generator,
) -> Quadrature:
    """Work with n points at each level, until `enough` of them are in doubt.

    `predict` gives means and variances with a column for each point. `margin_of` those says by
    how many sds the decision there is clear.
    """

    def assess(x: Floats, weight: Floats) -> Quadrature:
        mean, variance = predict(x)
        return Quadrature(x, weight, mean.T, variance.T, margin_of(mean, variance))

    level, settled, previous = assess(*domain.draw(n, rng)), [], np.inf
    for _ in range(_MOST_LEVELS):
        margin = level.margin
        if np.count_nonzero(margin < _IN_DOUBT) >= enough:
            break
        limit = np.partition(margin, len(margin) // 4)[len(margin) // 4]
        # Near a boundary the limit falls fourfold at each level. If it stalls, there is none.
        if limit > 0.8 * previous:
            break
        inside = level.take(margin <= limit)
        mass = inside.weight.sum()
        parents = inside.take(resample(inside.weight, n, rng))._replace(weight=np.full(n, mass / n))
        # The region is about as thick as its mass; steps of several sizes cover our doubt of that.
        moved = domain.move(parents.x, mass * 0.5 * 25.0 ** -rng.random((n, 1)), rng)
        if moved is None:
            break
        settled.append(level.take(margin > limit))
        level, previous = assess(moved, parents.weight), limit
        strayed = level.margin > limit
        for column, original in zip(level, parents, strict=True):
            column[strayed] = original[strayed]
    return Quadrature(*map(np.concatenate, zip(*settled, level, strict=True)))
