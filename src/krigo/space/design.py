"""Choosing well-spread points from a uniform pool.

Each pick is the candidate least crowded by the points so far, on the maximum projection criterion

    crowding(c) = Σ_points Π_columns 1 / (δ² + resolution²)

which keeps points apart in every subset of the variables. δ is a difference of ranks within the
pool, measured round a circle. A circle has no ends, so nothing piles up at the bounds, and ranks
keep the pool's own density under constraints, conditions and log scales.
"""

import numpy as np

from krigo.arrays import Floats, Ints
from krigo.space.encoding import Encoding


def least_crowded(encoding: Encoding, pool: Floats, n: int, avoid: Floats) -> Floats:
    """n rows of the pool. None repeats, or equals a row of `avoid`, until all have been used."""
    first, uses = _distinct(pool, avoid)
    candidates = pool[first]
    ranks, categorical = _ranks(pool, candidates), encoding.categorical
    sizes = np.array([column.size for column in encoding.columns], dtype=float)
    resolution = np.maximum(1.0 / max(n + len(avoid), 4), 0.25 / sizes)[:, None]
    # Dividing by a typical factor keeps a product of 200 of them within the range of floats.
    typical = (0.2 + resolution) ** 2

    def crowding_by(point: Floats) -> Floats:
        gap = np.abs(ranks - point[:, None])
        gap = np.minimum(gap, 1.0 - gap)
        gap[categorical] = 0.5 * (gap[categorical] > 0)
        return np.asarray(1.0 / (((gap**2 + resolution**2) / typical).prod(axis=0) + 1e-300))

    crowding = np.zeros(len(candidates))
    for point in _ranks(pool, avoid).T:
        crowding += crowding_by(point)
    picks = []
    for _ in range(n):
        pick = np.where(uses == uses.min(), crowding, np.inf).argmin()
        picks.append(pick)
        uses[pick] += 1
        crowding += crowding_by(ranks[:, pick])
    return candidates[picks]


def count_unused(pool: Floats, avoid: Floats) -> int:
    """How many distinct rows of the pool are not in `avoid`."""
    _, uses = _distinct(pool, avoid)
    return int((uses == 0).sum())


def _distinct(pool: Floats, avoid: Floats) -> tuple[Ints, Ints]:
    """Where each distinct row of the pool first occurs, in order, and its count in `avoid`."""
    rows = np.vstack([pool, avoid]).round(13) + 0.0
    keys = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    first = np.sort(first[first < len(pool)])
    return first, np.bincount(kind[len(pool) :], minlength=len(rows))[kind[first]]


def _ranks(pool: Floats, x: Floats) -> Floats:
    """(d, n): the share of the pool below each value, counting half of any ties."""
    columns = zip(np.sort(pool.T), x.T, strict=True)
    twice = [known.searchsorted(v) + known.searchsorted(v, side="right") for known, v in columns]
    return np.asarray(np.divide(twice, 2.0 * len(pool)))
