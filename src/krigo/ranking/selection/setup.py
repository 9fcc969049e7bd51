"""What is fixed about a selection before its first trial."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from krigo.arrays import Floats
from krigo.space import Space
from krigo.trials import TrialSpec

_FIRST_SAMPLES = 5  # of each alternative, unless a budget says otherwise
_TO_SHOW_RARE = 150  # samples, which show an event of 1 in 50 in 95% of studies
_FEWEST = 20  # as in the first stage of Kim and Nelson's procedure


@dataclass(frozen=True, eq=False)
class SelectionSetup:
    space: Space
    spec: TrialSpec
    sign: float  # −1 if the highest mean wins
    limits: Mapping[str, tuple[float, float]]
    paired: bool
    budget: float
    initial: int | None  # samples, over all alternatives
    replicates: int | None
    confidence: float | None
    indifference: float
    seed: int

    def __post_init__(self) -> None:
        size = self.replicates or 1
        least = math.ceil(self.first / size) * size
        if self.budget < (needed := least * self.costs.sum()):
            raise ValueError(
                f"a budget of {self.budget} is too small to start ranking {len(self.costs)} "
                f"alternatives: it takes at least {math.ceil(needed)}, for {least} samples of each"
                + "".join(f", which show {tail}" for tail in self.spec.tails.values())
            )

    @cached_property
    def first(self) -> int:
        """How many samples each alternative starts with."""
        if self.initial is not None:
            return max(2, self.smallest, self.initial // len(self.costs))
        each = self.budget / float(self.costs.sum())
        # With a confidence, the budget is only a ceiling.
        is_open = self.confidence is not None or math.isinf(each)
        return max(2, self.smallest, int(min(_FIRST_SAMPLES, each) if is_open else 0.2 * each))

    @cached_property
    def smallest(self) -> int:
        """Of any trial, so that it shows a tail."""
        return self.spec.least_replicates(self.budget / float(self.costs.sum()), _FIRST_SAMPLES)

    @property
    def least(self) -> tuple[int, int]:
        """The samples before a confidence is reached: of the winner, and of each rival."""
        if self.initial is not None:
            return max(self.first, _FEWEST), self.first
        most = max(_TO_SHOW_RARE, _FEWEST * self.spec.fewest_replicates)
        return most, max(_FEWEST, most // (len(self.costs) - 1))

    @cached_property
    def costs(self) -> Floats:
        return np.array(list(self.spec.costs.values()), dtype=float)

    def block(self, number: int) -> int:
        """The size of each alternative's trial with this number, on common random numbers."""
        total, size = 0, self.replicates or max(self.smallest, self.first // _FIRST_SAMPLES)
        for _ in range(number * (self.replicates is None)):
            total += size
            size = max(size, total // 6)
        return size
