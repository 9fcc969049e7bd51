"""Random walks inside a set of linear constraints: hit-and-run that stays on allowed values.

Each move picks a line, proposes a value for its leader, and lets the followers keep the
equalities. A Metropolis test on the followers keeps the space's law (log-uniform for a log
variable, equal weights on a lattice) and turns down any move that leaves their allowed values.

v   the p constrained variables of n walkers, (p, n), in the user's units
"""

from functools import cached_property

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.space.constraints import LinearRows
from krigo.space.discrete import Discrete
from krigo.space.interior import interior_point
from krigo.space.lines import Line, find_lines

WALKERS = 1024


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
        """Walkers that have forgotten their start."""
        assert self._start is not None
        p = len(self._start)
        v = self._start[:, None].repeat(WALKERS, axis=1)
        # Chains such as a ≤ b ≤ c mix slowest, as they move only by diffusion.
        self._wander(v, min(60 * p + 8 * p**2, 4000 + 20 * p), np.random.default_rng(1))
        return v

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """The constrained columns of n uniform points, encoded: (n, p)."""
        v = self._walkers[:, np.resize(rng.permutation(WALKERS), n)].copy(order="C")
        self._wander(v, 5 * len(v) + 10, rng)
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

    def _wander(self, v: Floats, moves: int, rng: np.random.Generator) -> None:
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
