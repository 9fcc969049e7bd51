"""Points with one variable at a time drawn anew, to see how much each variable matters."""

import numpy as np

from krigo.arrays import Floats
from krigo.space import Space


def one_at_a_time(space: Space, points: Floats, other: Floats) -> dict[int, Floats]:
    """For each free column, the points with that column from the other sample."""
    rng = np.random.default_rng(1)
    # A variable that the change makes active needs a value of its own.
    x, other = (
        np.where(space.active(each), each, space.from_quantiles(rng.random(each.shape)))
        for each in (points, other)
    )
    columns = np.arange(space.dimension)
    return {j: space.rest(np.where(columns == j, other, x)) for j in columns[space.free]}
