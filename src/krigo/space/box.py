"""Drawing and moving points with no regard to known constraints.

Inactive columns come back holding allowed values, for the caller to put to rest.
"""

import numpy as np

from krigo.arrays import Floats
from krigo.space.columns import reflect
from krigo.space.encoding import Encoding


def latin_hypercube(encoding: Encoding, n: int, rng: np.random.Generator) -> Floats:
    strata = np.arange(n, dtype=float).repeat(encoding.dimension).reshape(n, encoding.dimension)
    u = (rng.permuted(strata, axis=0) + rng.random(strata.shape)) / n
    return encoding.from_quantiles(u)


def step(encoding: Encoding, x: Floats, scale: Floats, rng: np.random.Generator) -> Floats:
    """One reversible move of every column; `scale` has the shape of x."""
    moved = reflect(x + scale * rng.standard_normal(x.shape))
    unrest = unrest_of(encoding)
    for j, column in encoding.discrete_columns:
        moved[:, j] = column.move(x[:, j], scale[:, j], unrest, rng)
    if any(encoding.conditions.values()):
        # A variable that the move awakens has no past value, so it is drawn afresh.
        moved = np.where(encoding.active(x), moved, encoding.from_quantiles(rng.random(x.shape)))
    return moved


def unrest_of(encoding: Encoding) -> float:
    """Shared among discrete columns, so that most small moves leave them all alone."""
    return 0.6 / (1 + sum(column.size > 1 for _, column in encoding.discrete_columns))
