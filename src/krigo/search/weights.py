"""The user's `weights`, as a domain."""

from collections.abc import Callable
from typing import Any

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.search.domain import LARGEST_GRID, Box, Domain, PointSet
from krigo.space import Space, Table

Weights = Callable[..., float] | Table | None

_STORED_DRAWS = 4096


def domain_of(space: Space, weights: Weights) -> Domain:
    if weights is None or callable(weights):
        density = None if weights is None else _density(weights, space)
        if (grid := space.grid(LARGEST_GRID)) is not None:
            return PointSet.weighted(grid, density)
        return Box(space, density and _per_encoded_unit(density, space))
    x = space.snap(space.encode(weights))
    x = x[space.feasible(x)]
    if not len(x):
        raise ValueError("weights has no row that meets the space's constraints")
    # Sorted, so that draws at even steps through the table are spread over the inputs.
    return PointSet.weighted(x[np.lexsort(x.T)])


def stored_weights(space: Space, weights: Weights) -> dict[str, Any]:
    """For functions, a table of draws stands in, so that a loaded study's answer stays right."""
    if weights is None and not space.function_constraints:
        return {"table": None}
    domain, density = domain_of(space, weights), {"density": weights} if callable(weights) else {}
    if isinstance(domain, PointSet) and not density:
        return {"table": space.decode(domain.x)}
    return {
        "table": space.decode(domain.candidates(_STORED_DRAWS, np.random.default_rng(0)))
    } | density


def _density(function: Callable[..., float], space: Space) -> gp.InputFunction:
    field = gp.input_function(function, space, "weights")

    def density(x: Floats) -> Floats:
        values = field(x)
        if (values < 0).any():
            point = space.decode_point(x[values.argmin()])
            raise ValueError(f"weights must not be negative, but is {values.min()} at {point}")
        return values

    return density


def _per_encoded_unit(density: gp.InputFunction, space: Space) -> gp.InputFunction:
    """The user's density is per unit of a variable, and a log column's steps are not equal."""
    is_log = np.array([getattr(variable, "log", False) for variable in space.variables.values()])
    stretch = space.widths * (is_log & ~space.distributed)
    return lambda x: density(x) * np.exp(np.where(space.active(x), x - 0.5, 0) @ stretch)
