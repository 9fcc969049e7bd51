"""A search space: variables, and the constraints known before any run."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, Self, TypeAlias

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.plain import unpack
from krigo.space.candidates import Candidates
from krigo.space.data import (
    constraints_from_data,
    constraints_to_data,
    variable_from_data,
    variable_to_data,
)
from krigo.space.design import count_unused, least_crowded, list_points
from krigo.space.encoding import Encoding
from krigo.space.index import PointIndex
from krigo.space.listed import listed_points, narrow
from krigo.space.region import Constraint, Region
from krigo.space.tables import Table
from krigo.space.variables import Params

# How many random points are tried against constraints given as functions, for one sample.
MAX_TRIES = 200_000


class Space(Encoding):
    """Named variables, and known constraints on them.

    A constraint is a `Linear`, an `Exclude`, an `AtMost`, or a function of some of the variables
    that returns True where a point is allowed. One that names an inactive variable does not apply.
    With a table of `candidates`, the variables that it has take only the values of its rows.
    """

    def __init__(
        self,
        variables: Mapping[str, Any],
        constraints: Iterable[Constraint] = (),
        *,
        candidates: Table | None = None,
    ) -> None:
        super().__init__(variables)
        if isinstance(constraints, str | Mapping) or not isinstance(constraints, Iterable):
            raise TypeError(f"constraints must be a list, got {constraints!r}")
        listed = [] if candidates is None else [Candidates.of(candidates, self)]
        self.constraints = (*constraints, *listed)
        self.missing_constraints = 0
        self.ruled_out: PointIndex | None = None  # by those missing constraints
        self._region = Region(self, self.constraints)
        self._grids: dict[int, Floats | None] = {}
        self.listing, self.involved = self._region.listing, self._region.involved
        self.listed = np.isin(self.names, self.listing.own.names if self.listing else [])
        if self.listing:
            self.continuous = self.continuous & ~self.listed
            narrow(self, self.listing)

    def __repr__(self) -> str:
        constraints = f", constraints={list(self.constraints)}" if self.constraints else ""
        return f"Space({self.variables}{constraints})"

    @property
    def function_constraints(self) -> int:
        """How many of the constraints are functions, which a file cannot hold."""
        return sum(map(callable, self.constraints)) + self.missing_constraints

    def changed(self, variables: Mapping[str, Any], constraints: Iterable[Constraint]) -> "Space":
        space = Space(variables, constraints)
        space.missing_constraints, space.ruled_out = self.missing_constraints, self.ruled_out
        return space

    def decode_point(self, x: Floats) -> Params:
        return super().decode_point(x) | (self.listing.as_listed(x) if self.listing else {})

    def movable(self, x: Floats) -> Bools:
        """(n, d): the entries that a gradient may move."""
        movable = self.continuous & self.active(x)
        for group in self._region.sparse:
            movable[:, group.where] &= group.present(x)
        return np.asarray(movable)

    def joined(self, other: "Space") -> "Space":
        """With the other's variables and constraints too."""
        if shared := set(self.names) & set(other.names):
            raise ValueError(f"{min(shared)!r} cannot be both a decision and a context")
        return Space({**self.variables, **other.variables}, self.constraints + other.constraints)

    def part(self, names: Collection[str]) -> "Space":
        """Some of the variables, with the constraints and conditions that name no others."""
        variables = {
            name: replace(own, when={k: v for k, v in (own.when or {}).items() if k in names})
            for name, own in self.variables.items()
            if name in names
        }
        each = zip(self.constraints, self.involved, strict=True)
        return Space(variables, [own for own, involved in each if involved <= set(names)])

    def feasible(self, x: Floats) -> Bools:
        """Whether each row is inside the bounds, on allowed values, and meets the constraints."""
        snapped = self.snap(x)
        feasible = np.asarray((np.abs(snapped - x) <= 1e-13).all(axis=1))
        if self.constraints:
            feasible[feasible] = self._region.holds(snapped[feasible])
        return feasible

    def contains(self, x: Floats) -> Bools:
        """Like `feasible`, but a point may be off the steps, or rounded, as a past result may."""
        snapped = self.snap(x)
        inside = np.where(self.free, np.abs(x - 0.5) <= 0.5 + 1e-12, np.abs(x - snapped) < 1e-12)
        within = np.asarray((inside | self.categorical | self.distributed).all(axis=1))
        within &= self.at_last_level(x)
        if self.ruled_out:
            within &= ~self.ruled_out(x)
        if self.constraints:
            within[within] = self._region.holds(snapped[within], as_written=True)
        return within

    def check_points(self, table: Table | None) -> list[Params]:
        """Points that a user wants to have run."""
        is_level = np.arange(self.dimension) == self.fidelity
        rows = [] if table is None else self.rows(table)
        points = [self.check(self.last_level | row) for row in rows]
        for point in points:
            x = self.encode_point(point)[None]
            if not self.feasible(np.where(self.distributed | is_level, self.snap(x), x))[0]:
                raise ValueError(f"the initial point {point} is outside the space")
        return points

    def meets_constraints(self, x: Floats) -> Bools:
        """Whatever the bounds and the steps."""
        return self._region.holds_unsnapped(x)

    def beyond_range(self, x: Floats, margin: float) -> Bools:
        """(n, d): where a number lies outside its range by more than this share of the range."""
        return np.asarray(
            (np.abs(x - 0.5) > 0.5 + margin) & self.free & ~(self.categorical | self.distributed)
        )

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        """n uniform feasible points; without constraints, a Latin hypercube in random order."""
        if not self.constraints or n == 0:
            return self._region.propose(n, rng)
        found, tried, batch = np.empty((0, self.dimension)), 0, n
        while len(found) < n and tried < MAX_TRIES + n:
            x = self._region.propose(batch, rng)
            found, tried = np.vstack([found, x[self._region.holds(x)]]), tried + batch
            expected = (n - len(found)) * tried / (len(found) + 1)
            batch = min(int(1.2 * expected) + 16, MAX_TRIES // 10)
        return found[:n] if len(found) >= n else self._walk_from(found, n, rng)

    def _walk_from(self, found: Floats, n: int, rng: np.random.Generator) -> Floats:
        """Fill a set too small to hit often by chance, by walking from the few points found."""
        starts = found if len(found) else self.grid(MAX_TRIES)
        if starts is None or not len(starts):
            raise ValueError(
                f"no point that meets the known constraints was found in {MAX_TRIES:,} tries. "
                f"If there are any, narrow the bounds, or state sums and equalities with Linear"
            )
        x = starts[np.resize(rng.permutation(len(starts)), n)]
        for _ in range(50):
            x = self.perturb(x, 10.0 ** rng.uniform(-4.0, -0.5, (n, 1)), rng)
        return x

    def spread(self, n: int, rng: np.random.Generator, avoid: Floats | None = None) -> Floats:
        """n feasible points that keep apart from each other and from the rows of `avoid`.

        They are distinct while the space has unused points, and then repeat evenly.
        """
        avoid = np.empty((0, self.dimension)) if avoid is None else avoid
        pool = self.sample(1000 + 4 * n, rng)
        if count_unused(pool, avoid) < n:
            everything = self.grid(MAX_TRIES)
            more = self.sample(20 * (n + len(avoid)), rng) if everything is None else everything
            pool = np.vstack([pool, rng.permutation(more)])
        return least_crowded(self, pool, n, avoid)

    def perturb(self, x: Floats, scale: float | Floats, rng: np.random.Generator) -> Floats:
        """One random-walk move per row, of about `scale` in each column.

        The move is symmetric with respect to the law of `sample`, so a Metropolis test needs no
        correction for it. A row whose move is infeasible stays where it was.
        """
        x = self.snap(x)
        moved = self._region.propose_near(x, np.broadcast_to(scale, x.shape), rng)
        if not self.constraints:
            return moved
        return np.where(self._region.holds(moved)[:, None], moved, x)

    def linear_system(self) -> tuple[Floats, Floats, Floats] | None:
        """(A, low, high) with low ≤ A @ x ≤ high, for a local optimizer.

        Constraints on log or conditional variables are left out: only `feasible` tests them.
        """
        return self._region.linear.encoded(self)

    def grid(self, limit: int) -> Floats | None:
        """Every feasible point, if the space is finite and has at most `limit` of them."""
        if limit not in self._grids:
            self._grids[limit] = (
                listed_points(self, self.listing, limit)
                if self.listing
                else list_points(self._region, limit)
            )
        points = self._grids[limit]
        return None if points is None else points.copy()

    def rule_out(self, packed_points: list[Any]) -> None:
        """Note the points that the missing constraints forbid, or may."""
        if self.missing_constraints:
            x = [self.encode_point(point) for point in unpack(packed_points)]
            self.ruled_out = PointIndex(np.reshape(x, (-1, self.dimension)))

    def to_data(self) -> dict[str, Any]:
        """The space as JSON data. Of constraints given as functions, only the number is kept."""
        data = constraints_to_data(self.constraints)
        data["functions"] += self.missing_constraints
        return {"variables": [variable_to_data(*item) for item in self.variables.items()], **data}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        """The space that `to_data` described. `missing_constraints` counts the functions lost."""
        variables = {item["name"]: variable_from_data(item) for item in data["variables"]}
        space = cls(variables, constraints_from_data(data))
        space.missing_constraints = data["functions"]
        if "ruled_out" in data:
            space.rule_out(data["ruled_out"])
        return space


SpaceLike: TypeAlias = Space | Mapping[str, Any]


def as_space(space: SpaceLike | None) -> Space:
    return space if isinstance(space, Space) else Space({} if space is None else space)
