"""Random walks inside a set of linear constraints: hit-and-run that stays on allowed values.

Each move picks a line, proposes a value for its leader, and lets the followers keep the
equalities. A Metropolis test on the followers keeps the space's law (log-uniform for a log
variable, equal weights on a lattice) and turns down any move that leaves their allowed values.

v   the p constrained variables of n walkers, (p, n), in the user's units
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.space.constraints import LinearRows
from krigo.space.discrete import Discrete, Lattice
from krigo.space.interior import interior_point

NEGLIGIBLE = 1e-11
MAX_STRIDE = 100
WALKERS = 1024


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


class Polytope:
    def __init__(self, rows: LinearRows) -> None:
        self.rows = rows
        self._start = interior_point(rows)
        self.empty = self._start is None

    # What is cached has a seed of its own, so that no draw depends on the calls before it.
    @cached_property
    def _lines(self) -> list[Line]:
        return find_lines(self.rows, np.random.default_rng(0))

    @cached_property
    def _walkers(self) -> Floats:
        """Walkers after their burn-in."""
        assert self._start is not None
        p = len(self._start)
        v = self._start[:, None].repeat(WALKERS, axis=1)
        # Chains such as a ≤ b ≤ c mix slowest, as they move only by diffusion.
        self._hit_and_run(v, min(60 * p + 8 * p**2, 4000 + 20 * p), np.random.default_rng(1))
        return v

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """The constrained columns of n uniform points, encoded: (n, p)."""
        v = self._walkers[:, np.resize(rng.permutation(WALKERS), n)].copy(order="C")
        self._hit_and_run(v, 5 * len(v) + 10, rng)
        return self._encode(v)

    def move(
        self, x: Floats, scale: Floats, move_chance: float, rng: np.random.Generator
    ) -> Floats:
        """The constrained columns of whole rows x after a reversible move, encoded: (n, p)."""
        start = self.rows.values(x).T
        v = start.copy()
        for line in self._some_lines(len(v) + 1, rng):
            column = self.rows.columns[line.leader]
            proposal = column.move(
                column.scale.encode(v[line.leader]),
                scale[:, self.rows.where[line.leader]],
                move_chance if line.stride == 1 else line.stride,
                rng,
            )
            target = column.numbers(proposal)
            low, high = line.chord(v)
            slack = 1e-6 * column.spacing if isinstance(column, Discrete) else 0.0
            self._try(v, line, target, (low - slack <= target) & (target <= high + slack), rng)
        return np.where((v == start).T, x[:, self.rows.where], self._encode(v))

    def _hit_and_run(self, v: Floats, moves: int, rng: np.random.Generator) -> None:
        """Move each leader to anywhere on its chord."""
        everyone = np.ones(v.shape[1], dtype=bool)
        for line in self._some_lines(moves, rng):
            column = self.rows.columns[line.leader]
            low, high = line.chord(v)
            first, last = column.quantiles(low.clip(min=column.low), high)
            u = first + (last - first) * rng.random(len(first))
            self._try(v, line, column.numbers(column.from_quantile(u)), everyone, rng)

    def _try(
        self, v: Floats, line: Line, target: Floats, inside: Bools, rng: np.random.Generator
    ) -> None:
        t = target - v[line.leader]
        proposed, odds = {line.leader: target}, inside.astype(float)
        for i, rate in line.followers.items():
            column = self.rows.columns[i]
            value = (v[i] + rate * t).clip(column.low, column.high)
            odds *= column.density(value) / column.density(v[i])
            proposed[i] = (
                column.value(column.nearest(value)) if isinstance(column, Discrete) else value
            )
        accepted = rng.random(len(t)) < odds
        for i, value in proposed.items():
            np.copyto(v[i], value, where=accepted)

    def _some_lines(self, count: int, rng: np.random.Generator) -> list[Line]:
        """Independent picks, which keep a series of moves reversible. A lone point has no line."""
        if not self._lines:
            return []
        return [self._lines[k] for k in rng.integers(len(self._lines), size=count)]

    def _encode(self, v: Floats) -> Floats:
        columns = zip(self.rows.columns, v, strict=True)
        return np.column_stack([c.snap(c.scale.encode(values)) for c, values in columns])
