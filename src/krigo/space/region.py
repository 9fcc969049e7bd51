"""The part of a space that its known constraints allow."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, TypeAlias

import numpy as np

from krigo.arrays import Bools, Floats, Ints
from krigo.space.candidates import Candidates, Listing
from krigo.space.columns import reflect
from krigo.space.constraints import Linear, LinearRows, Predicate
from krigo.space.encoding import Encoding
from krigo.space.exclusion import Exclude, Exclusion
from krigo.space.polytope import Polytope
from krigo.space.sparsity import AtMost, Sparsity

Constraint: TypeAlias = Linear | Exclude | AtMost | Candidates | Callable[..., Any]

_PROBES = 500, 20_000  # random points, to see whether a constraint holds anywhere inside


class Region:
    """Proposes points that meet the linear constraints, and tests points against all of them.

    Which linear constraints apply depends on which variables are active, so each such
    combination has a polytope of its own.
    """

    def __init__(self, encoding: Encoding, constraints: Sequence[Constraint]) -> None:
        self.encoding = encoding
        self.linear = LinearRows([c for c in constraints if isinstance(c, Linear)], encoding)
        self.predicates: list[Predicate | Exclusion | Sparsity] = []
        self.listing: Listing | None = None
        self.involved: list[set[str]] = []  # the names of each constraint's variables
        for number, constraint in enumerate(constraints, start=1):
            self.involved.append(self._bind(constraint, number))
        self._polytopes: dict[bytes, Polytope] = {}
        always = np.array([[not encoding.conditions[j] for j in range(encoding.dimension)]], bool)
        for polytope, _ in self._groups(self.linear.applies(always)):
            if polytope.empty:
                raise ValueError(
                    "no point within the bounds and steps of the variables satisfies "
                    + " and ".join(map(str, polytope.rows.constraints))
                )

    def _bind(self, constraint: Constraint, number: int) -> set[str]:
        encoding = self.encoding
        if isinstance(constraint, Linear):
            return set(constraint.coefficients)
        if isinstance(constraint, Candidates):
            self.listing = Listing(constraint, encoding)
            return set(self.listing.own.names)
        if isinstance(constraint, AtMost):
            self.predicates.append(Sparsity.of(constraint, encoding, self.linear))
        elif isinstance(constraint, Exclude):
            self.predicates.append(Exclusion(constraint, encoding))
        else:
            self.predicates.append(Predicate(constraint, f"constraint {number}", encoding))
        return {encoding.names[j] for j in self.predicates[-1].where}

    def holds(self, x: Floats, *, as_written: bool = False) -> Bools:
        """Whether all the constraints hold at snapped points. One as written may be unlisted."""
        is_written = as_written or (self.listing and len(self.listing.where) == x.shape[1])
        holds = self.linear_holds(x, as_written=bool(is_written))
        if self.listing and not as_written:
            holds &= self.listing.holds(x)
        for predicate in self.predicates:
            holds[holds] = predicate.holds(x[holds])
        return holds

    def holds_unsnapped(self, x: Floats) -> Bools:
        """The same at points as they are, even outside the bounds or between the steps."""
        holds = self.listing.holds(x) if self.listing else np.ones(len(x), dtype=bool)
        if self.linear.constraints:
            each = self.linear.holds(self.linear.values(x, snap=False)) | ~self._applies(x)
            holds &= each.all(axis=1)
        for predicate in self.predicates:
            holds[holds] = predicate.holds(x[holds], snap=False)
        return holds

    def linear_holds(self, x: Floats, *, as_written: bool = False) -> Bools:
        if not self.linear.constraints:
            return np.ones(len(x), dtype=bool)
        holds = self.linear.holds(self.linear.values(x), as_written=as_written) | ~self._applies(x)
        return np.asarray(holds.all(axis=1))

    def propose(self, n: int, rng: np.random.Generator) -> Floats:
        """n snapped points, uniform where the linear constraints hold."""
        return self._propose(n, self.sparse, rng)

    def _propose(self, n: int, sparse: list[Sparsity], rng: np.random.Generator) -> Floats:
        x = _latin_hypercube(self.encoding, n, rng)
        if self.linear.constraints:
            self._draw_inside(x, rng)
        for group in sparse:
            x = group.drawn(x, rng)
        if self.listing:
            x[:, self.listing.where] = self.listing.draw(n, rng)
        return self.encoding.rest(x)

    @cached_property
    def sparse(self) -> list[Sparsity]:
        """The groups of parts that are often absent. A function may allow no other points."""
        groups = [own for own in self.predicates if isinstance(own, Sparsity)]
        named = {j for own in self.predicates if isinstance(own, Predicate) for j in own.where}
        where = [j for j in sorted(named) if self.encoding.continuous[j]]
        if len(where) < 2:
            return groups
        rng = np.random.default_rng(0)
        implied = Sparsity(len(where), where, self.encoding, self.linear)
        for sparse in (groups, [*groups, implied]):
            if any(self.holds(self._propose(n, sparse, rng)).any() for n in _PROBES):
                return sparse
        return groups

    def propose_near(self, x: Floats, scale: Floats, rng: np.random.Generator) -> Floats:
        """A reversible move of each snapped point that keeps the linear constraints."""
        moved = _step(self.encoding, x, scale, rng)
        if self.linear.constraints:
            before, move_chance = self._applies(x), _move_chance(self.encoding)
            for polytope, rows in self._groups(before):
                place = rows[:, None], polytope.rows.where
                moved[place] = polytope.move(x[rows], scale[rows], move_chance, rng)
            # A move into a branch with other constraints lands anywhere in that branch.
            crossed = (self._applies(moved) != before).any(axis=1)
            if crossed.any():
                landed, where = moved[crossed], self.linear.where
                landed[:, where] = _latin_hypercube(self.encoding, len(landed), rng)[:, where]
                self._draw_inside(landed, rng)
                moved[crossed] = landed
        for group in self.sparse:
            moved = group.moved(x, moved, rng)
        if listing := self.listing:
            is_all = len(listing.where) == self.encoding.dimension
            jumps = is_all | (rng.random((len(x), 1)) < 0.2 + 2 * scale[:, listing.where[:1]])
            moved[:, listing.where] = np.where(
                jumps, listing.draw(len(x), rng), x[:, listing.where]
            )
        return self.encoding.rest(moved)

    def _draw_inside(self, x: Floats, rng: np.random.Generator) -> None:
        for polytope, rows in self._groups(self._applies(x)):
            if not polytope.empty:
                x[rows[:, None], polytope.rows.where] = polytope.draw(len(rows), rng)

    def _applies(self, x: Floats) -> Bools:
        return self.linear.applies(self.encoding.active(x))

    def _groups(self, applies: Bools) -> Iterator[tuple[Polytope, Ints]]:
        """Each combination of constraints that occurs, with the rows where it does."""
        left = applies.any(axis=1)
        while left.any():
            pattern = applies[left.argmax()]
            rows = (applies == pattern).all(axis=1)
            left &= ~rows
            key = pattern.tobytes()
            if key not in self._polytopes:
                constraints = list(compress(self.linear.constraints, pattern))
                self._polytopes[key] = Polytope(LinearRows(constraints, self.encoding))
            yield self._polytopes[key], np.flatnonzero(rows)


def _latin_hypercube(encoding: Encoding, n: int, rng: np.random.Generator) -> Floats:
    strata = np.arange(n, dtype=float).repeat(encoding.dimension).reshape(n, encoding.dimension)
    u = (rng.permuted(strata, axis=0) + rng.random(strata.shape)) / n
    return encoding.from_quantiles(u)


def _step(encoding: Encoding, x: Floats, scale: Floats, rng: np.random.Generator) -> Floats:
    """One reversible move of every column; `scale` has the shape of x."""
    moved = reflect(x + scale * rng.standard_normal(x.shape))
    move_chance = _move_chance(encoding)
    for j, column in encoding.uneven_columns:
        moved[:, j] = column.move(x[:, j], scale[:, j], move_chance, rng)
    if any(encoding.conditions.values()):
        # A variable that the move activates has no past value, so it is drawn afresh.
        moved = np.where(encoding.active(x), moved, encoding.from_quantiles(rng.random(x.shape)))
    return moved


def _move_chance(encoding: Encoding) -> float:
    """Shared among discrete columns, so that most small moves leave them all alone."""
    return 0.6 / (1 + sum(column.size > 1 for _, column in encoding.discrete_columns))
