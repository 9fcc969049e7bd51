"""The levels at which a function can be run, and what a sample costs at each."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from krigo.arrays import Floats
from krigo.checks import check_positive
from krigo.space import Params, Space
from krigo.space.variables import Fidelity, plain

FidelityLike = Mapping[str, Mapping[Any, float | None]] | None
_MOST_LEVELS = 8


@dataclass(frozen=True, eq=False)
class Fidelities:
    name: str  # of the variable
    costs: Mapping[Any, float]  # by level. The last counts, and one at 0 cannot be run.

    @classmethod
    def of(cls, given: Any) -> Self | None:
        if given is None:
            return None
        name, levels = (
            next(iter(given.items())) if isinstance(given, Mapping) and given else ("", 0)
        )
        if not (isinstance(levels, Mapping) and len(given) == 1):
            raise TypeError(
                f"fidelity must be one variable with the cost of a run at each of its levels, such "
                f"as {{'mesh': {{'coarse': 1, 'fine': 20}}}}, not {given!r}"
            )
        if not 2 <= len(levels) <= _MOST_LEVELS:
            raise ValueError(f"fidelity takes 2 to {_MOST_LEVELS} levels, not {len(levels)}")
        costs = {
            plain(level): 0.0
            if cost in (None, 0)
            else check_positive(f"the cost of {level!r}", cost)
            for level, cost in levels.items()
        }
        *_, (last, cost) = costs.items()
        if not cost or cost < max(costs.values()):
            raise ValueError(
                f"the last level of {name!r} is the one that counts, so it needs a cost, and "
                f"no other may cost more: {last!r} has {levels[last]!r}"
            )
        return cls(name, costs)

    @property
    def last(self) -> Any:
        return next(reversed([*self.costs]))

    @property
    def cost(self) -> float:
        """Of a sample at the last level."""
        return self.costs[self.last]

    @cached_property
    def shares(self) -> Floats:
        """Each level's cost over the last one's, by its code in the variable's column."""
        return np.array([cost / self.cost for cost in self.costs.values()][::-1])

    def cost_at(self, params: Params) -> float:
        return self.costs[params[self.name]]

    def added_to(self, space: Space) -> Space:
        """A study's own space has the variable already."""
        if self.name in space.names and not isinstance(space.variables[self.name], Fidelity):
            raise ValueError(f"{self.name!r} is the fidelity, so leave it out of the space")
        variables = {**space.variables, self.name: Fidelity([*self.costs])}
        return space.changed(variables, space.constraints)

    def to_data(self) -> dict[str, Any]:
        return {self.name: dict(self.costs)}
