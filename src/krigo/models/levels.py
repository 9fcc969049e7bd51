"""The levels of fidelity as a rule sees them: a column of codes, with 0 for the last level."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from krigo.arrays import Floats
from krigo.space import Space
from krigo.trials import TrialSpec, affordable

# However cheap a level, each of its trials takes time to plan, and a place in the model.
_LEAST_SHARE, _MOST_TRIALS = 0.05, 1000
_NOISY_SHARE = 0.25  # what a cheap trial with replicates costs, over one at the last level


@dataclass(frozen=True, eq=False)
class Levels:
    column: int
    shares: Floats  # by code, a sample's cost over that at the last level; 0 if it cannot be run

    @classmethod
    def of(cls, space: Space, spec: TrialSpec) -> Self | None:
        if space.fidelity is None or spec.fidelities is None:
            return None
        return cls(space.fidelity, spec.fidelities.shares)

    @property
    def cheap(self) -> list[int]:
        return [code for code in np.flatnonzero(self.shares).tolist() if code]

    @property
    def labels(self) -> dict[int, int]:
        """As in `gp.Tasks`."""
        return {self.column: len(self.shares)}

    def at(self, x: Floats, code: int) -> Floats:
        return np.where(np.arange(x.shape[-1]) == self.column, code, x)

    def code(self, x: Floats) -> int:
        return int(x[self.column])

    def sizes(self, size: int, room: float, done: int, *, is_free: bool) -> dict[int, int]:
        """The replicates at each level that may be run, if the last level's trial has `size`.

        The room that is left must still pay for one of those. `done` counts the cheap trials.
        """
        sizes = {0: size}
        for code in self.cheap if done < _MOST_TRIALS else ():
            wanted = size * (max(1, int(_NOISY_SHARE / self.shares[code])) if is_free else 1)
            wanted = min(wanted, size * round(1 / _LEAST_SHARE))
            if affordable(self.shares[code], room - size, wanted) == wanted:
                sizes[code] = wanted
        return sizes

    def charge(self, sizes: dict[int, int], code: int) -> float:
        """What a rule weighs a trial's gain against, over that at the last level."""
        return max(self.shares.item(code) * sizes[code] / sizes[0], _LEAST_SHARE)
