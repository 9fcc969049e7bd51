"""Sparse directions that keep linear equalities, for a random walk to move along."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from krigo.arrays import Floats
from krigo.space.constraints import LinearRows
from krigo.space.discrete import Discrete, Lattice

NEGLIGIBLE = 1e-11
MAX_STRIDE = 100


@dataclass(frozen=True)
class Line:
    """A move of t in the leader moves each follower by t × its rate."""

    leader: int
    followers: dict[int, float]
    stride: int  # the fewest steps of the leader that land every follower on its lattice
    position: Floats  # (r, p): the r bounds and constraints in the way, each rising by t
    behind: Floats  # (r, 1)
    ahead: Floats  # (r, 1)

    def chord(self, v: Floats) -> tuple[Floats, Floats]:
        """The leader's range within the set, through each of the points v (p, n)."""
        position = self.position @ v
        return (
            v[self.leader] + (self.behind - position).max(axis=0).clip(max=0.0),
            v[self.leader] + (self.ahead - position).min(axis=0).clip(min=0.0),
        )


def find_lines(rows: LinearRows, rng: np.random.Generator) -> list[Line]:
    lines = (_line(rows, direction) for direction in _directions(rows, rng))
    return [line for line in lines if line is not None]


def _directions(rows: LinearRows, rng: np.random.Generator) -> Iterator[Floats]:
    reach = rows.ceiling - rows.floor
    discrete = np.array([isinstance(column, Discrete) for column in rows.columns])
    unit = np.array(
        [c.spacing if isinstance(c, Discrete) else c.high - c.low for c in rows.columns]
    )
    for turn in range(2 * len(reach) + 16):
        held = rows.low == rows.high
        if turn % 2:
            # Sliding along an inequality is the only way to travel in a thin slab.
            held[rng.integers(len(held))] = True
        order = rng.permutation(np.flatnonzero(reach))
        if turn % 4 < 2:
            # Continuous variables come first, to make up for any step of a discrete one.
            order = order[np.argsort(discrete[order], kind="stable")]
        reduced = rng.permutation(_null_space((rows.a[held] * unit)[:, order]))
        basis = np.zeros((len(reduced), len(reach)))
        basis[:, order] = reduced * unit[order]
        # The first basis is kept whole, so that the lines span the set.
        yield from basis if turn == 0 else basis[:8]
        if held.any() and len(basis) > 1 and discrete[basis[:2].any(axis=0)].all():
            # Some lattices, such as a + 2b + 3c = 3 in booleans, connect only by joint steps.
            yield from (basis[0] + basis[1], basis[0] - basis[1])


def _null_space(a: Floats) -> Floats:
    """A sparse basis, by Gauss–Jordan elimination that prefers early columns as pivots."""
    a = a[a.any(axis=1)]
    a = a / np.abs(a).max(axis=1, keepdims=True, initial=0.0)
    pivots: list[int] = []
    for j in range(a.shape[1]):
        rank = len(pivots)
        if rank == len(a):
            break
        best = rank + np.abs(a[rank:, j]).argmax()
        if abs(a[best, j]) > NEGLIGIBLE:
            a[[rank, best]] = a[[best, rank]]
            row = a[rank] / a[rank, j]
            a -= np.outer(a[:, j], row)
            a[rank] = row
            pivots.append(j)
    basis = np.eye(a.shape[1])
    basis[:, pivots] = -a[: len(pivots)].T
    return np.delete(basis, pivots, axis=0)


def _line(rows: LinearRows, direction: Floats) -> Line | None:
    columns = rows.columns
    relative = np.abs(direction) / np.where(direction != 0, rows.ceiling - rows.floor, 1.0)
    direction = np.where(relative > 1e-14 * relative.max(), direction, 0.0)
    moved = np.flatnonzero(direction).tolist()

    def coarseness(i: int) -> tuple[float, float]:
        column = columns[i]
        spacing = column.spacing if isinstance(column, Discrete) else 0.0
        return spacing / abs(direction[i]), relative[i]

    leader = max(moved, key=coarseness)
    direction = direction / direction[leader]
    followers = {i: float(direction[i]) for i in moved if i != leader}
    stride = _stride(rows, leader, followers)
    if stride is None:
        return None

    rates = rows.a @ direction
    crossed = np.abs(rates) > NEGLIGIBLE * (np.abs(rows.a) @ np.abs(direction))
    crossed &= rows.low < rows.high
    rates = np.append(direction[moved], rates[crossed])[:, None]
    one = np.append(rows.floor[moved], rows.low[crossed])[:, None] / rates
    other = np.append(rows.ceiling[moved], rows.high[crossed])[:, None] / rates
    position = np.vstack([np.eye(len(columns))[moved], rows.a[crossed]]) / rates
    return Line(leader, followers, stride, position, np.minimum(one, other), np.maximum(one, other))


def _stride(rows: LinearRows, leader: int, followers: dict[int, float]) -> int | None:
    lead = rows.columns[leader]
    if not isinstance(lead, Lattice):
        return 1
    per_step = [
        rate * lead.spacing / column.spacing
        for i, rate in followers.items()
        if isinstance(column := rows.columns[i], Lattice)
    ]
    steps = np.outer(np.arange(1, min(lead.size, MAX_STRIDE)), per_step)
    lands = np.flatnonzero((np.abs(steps - np.rint(steps)) < 1e-6).all(axis=1))
    return int(lands[0]) + 1 if len(lands) else None
