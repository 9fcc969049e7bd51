"""Points with one variable at a time drawn anew, to see how much each variable matters."""

from collections.abc import Callable

import numpy as np

from krigo.arrays import Floats
from krigo.space import Space


def one_at_a_time(
    space: Space, draw: Callable[[np.random.Generator], Floats]
) -> tuple[Floats, dict[int, Floats]]:
    """Some points, and for each free column the same points with that column drawn anew."""
    rng = np.random.default_rng(0)
    points, other = draw(rng), draw(rng)
    # A variable that the change makes active needs a value of its own.
    x, other = (
        np.where(space.active(each), each, space.from_quantiles(rng.random(each.shape)))
        for each in (points, other)
    )
    columns = np.arange(space.dimension)
    return points, {j: space.rest(np.where(columns == j, other, x)) for j in columns[space.free]}
