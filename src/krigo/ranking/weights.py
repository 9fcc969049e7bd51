"""The user's `weights`, as a domain."""

from collections.abc import Callable

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.ranking.domain import Box, Domain, Points
from krigo.space import Space, Table

Weights = Callable[..., float] | Table | None

# A finite space up to this size is summed over exactly.
_LARGEST_GRID = 2048


def domain_of(space: Space, weights: Weights) -> Domain:
    if weights is None or callable(weights):
        density = None if weights is None else _encoded_density(weights, space)
        grid = space.grid(_LARGEST_GRID)
        return Box(space, density) if grid is None else Points.weighted(grid, density)
    x = space.snap(space.encode(weights))
    x = x[space.feasible(x)]
    if not len(x):
        raise ValueError("weights has no row that meets the space's constraints")
    # Sorted, so that draws at even steps through the table are spread over the inputs.
    return Points.weighted(x[np.lexsort(x.T)])


def _encoded_density(function: Callable[..., float], space: Space) -> gp.Field:
    field = gp.field_of(function, space, "weights")
    is_log = np.array([getattr(variable, "log", False) for variable in space.variables.values()])
    stretch = space.widths * is_log

    def density(x: Floats) -> Floats:
        values = field(x)
        if (values < 0).any():
            point = space.decode_point(x[values.argmin()])
            raise ValueError(f"weights must not be negative, but is {values.min()} at {point}")
        # The user's density is per unit of a variable, and a log column's steps are not equal.
        return np.asarray(values * np.exp(np.where(space.active(x), x - 0.5, 0) @ stretch))

    return density
