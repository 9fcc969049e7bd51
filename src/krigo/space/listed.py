"""Which of a space's candidates may be proposed."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from krigo.arrays import Floats
from krigo.space.candidates import Listing
from krigo.space.constraints import Linear
from krigo.space.region import Region

if TYPE_CHECKING:
    from krigo.space.space import Space


def narrow(space: "Space", listing: Listing) -> None:
    """Leave out the candidates that break a constraint on their own columns."""
    each = zip(space.constraints, space.involved, strict=True)
    own = [
        c for c, names in each if names <= set(listing.own.names) and c is not listing.candidates
    ]
    for constraint, names in zip(space.constraints, space.involved, strict=True):
        is_equality = isinstance(constraint, Linear) and np.ptp(constraint.bounds) == 0
        is_named = np.isin(space.names, list(names))
        if is_equality and (is_named & space.listed).any() and (is_named & space.continuous).any():
            raise ValueError(f"an equality cannot tie candidates to other reals: {constraint}")
    if own:
        rows = listing.is_allowed.copy()
        listing.is_allowed[rows] = Region(listing.own, own).holds(listing.x[rows], as_written=True)
    if not listing.is_allowed.any():
        raise ValueError("no candidate lies on the variables' values and meets the constraints")


def listed_points(space: "Space", listing: Listing, limit: int) -> Floats | None:
    """Each candidate, with each setting of the other variables."""
    if (most := limit // int(listing.is_allowed.sum())) < 1:
        return None
    if (others := space.part(set(space.names) - set(listing.own.names)).grid(most)) is None:
        return None
    rows = listing.x[listing.is_allowed]
    if space.listed.all():
        return np.asarray(rows)
    x = np.empty((len(rows), len(others), space.dimension))
    x[..., space.listed], x[..., ~space.listed] = rows[:, None], others
    x = np.unique(space.snap(x.reshape(-1, space.dimension)), axis=0)
    return np.asarray(x[space.feasible(x)])


def within_limits(space: "Space", limits: Mapping[str, tuple[float, float]]) -> "Space":
    """With only the candidates whose known outputs meet these limits."""
    if not space.listing:
        return space
    table = space.listing.candidates
    if not (names := [name for name in limits if name in table.columns]):
        return space
    values = np.transpose([*map(table.numbers, names)])
    low, high = np.transpose([limits[name] for name in names])
    if not (rows := ((low <= values) & (values <= high)).all(1) & space.listing.is_allowed).any():
        raise ValueError(f"no candidate meets the limits on {', '.join(names)}")
    return space.changed(
        space.variables, [table.take(rows) if c is table else c for c in space.constraints]
    )
