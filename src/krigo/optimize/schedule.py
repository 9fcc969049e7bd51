"""How many replicates a trial takes under noise, and which trials share their random numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from krigo.trials import History, Trial
from krigo.trials.trial import derive_seed

# Up to this many samples, each goes to a point of its own: that teaches a model most.
SINGLE_SAMPLES = 250
_GROWTH = 16.0  # the last trial's replicates over the first one's


@dataclass(frozen=True)
class Schedule:
    budget: float
    dimension: int
    given: int | None  # the user's replicates, which hold
    paired: bool
    seed: int

    @property
    def is_free(self) -> bool:
        """Whether replicates are krigo's to choose, and the budget calls for them."""
        return self.given is None and self.budget > SINGLE_SAMPLES

    def after(self, history: History) -> Self:
        """One who has told a single value for several replicates is asked for single values."""
        each = ((history.trials[number], outcome) for number, outcome in history.outcomes.items())
        is_single = any(outcome.samples(trial) < trial.replicates for trial, outcome in each)
        return replace(self, given=1) if is_single and self.given is None else self

    def replicates(self, spent: float) -> int:
        """They grow in proportion to the samples taken, so that trials grow as log(budget)."""
        if not self.is_free:
            return self.given or 1
        if math.isinf(self.budget):
            return 1 + self.paired + int(spent // SINGLE_SAMPLES)
        trials = (30 + 6 * self.dimension) * math.log10(self.budget)
        # With n = n₀ (1 + (g − 1) spent/budget), there are budget·log g/((g − 1) n₀) trials.
        first = self.budget * math.log(_GROWTH) / ((_GROWTH - 1) * trials)
        return max(1 + self.paired, round(first * (1 + (_GROWTH - 1) * spent / self.budget)))

    def common(self, earlier: Sequence[Trial], spent: float) -> tuple[int, int]:
        """The replicates and the seed of a paired trial, after these paired ones."""
        # A group is long enough to show the slopes on its seeds. The first holds the design too.
        length = 3 * self.dimension + 8
        seed = derive_seed(self.seed, -1, max(1, len(earlier) // length))
        goes_on = self.given is None and earlier and earlier[-1].seed == seed
        return earlier[-1].replicates if goes_on else self.replicates(spent), seed

    def confirming(self, total: float) -> int:
        """How many of so many samples go to confirm the answer."""
        return 0 if math.isinf(total) else int(max(min(total, SINGLE_SAMPLES) / 10, total / 20))
