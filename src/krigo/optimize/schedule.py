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
    budget: float  # in samples at the last level
    dimension: int
    points: float  # in the space, or more
    given: int | None  # the user's replicates, which hold
    paired: bool
    seed: int
    smallest: int = 1  # of the trials that krigo chooses, so that they show a tail

    @property
    def is_free(self) -> bool:
        """Whether replicates are krigo's to choose, and the budget calls for them."""
        return self.given is None and (self.budget > SINGLE_SAMPLES or self.smallest > 1)

    @property
    def most_trials(self) -> float:
        return self.budget / (self.given or self.smallest)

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
            return max(self.smallest, 1 + self.paired + int(spent // SINGLE_SAMPLES))
        trials = (30 + 6 * self.dimension) * math.log10(self.budget)
        # With n = n₀ (1 + (g − 1) spent/budget), there are budget·log g/((g − 1) n₀) trials.
        first = self.budget * math.log(_GROWTH) / ((_GROWTH - 1) * trials)
        size = round(first * (1 + (_GROWTH - 1) * spent / self.budget))
        return max(1 + self.paired, self.smallest, size)

    def common(self, earlier: Sequence[Trial], spent: float) -> tuple[int, int]:
        """The replicates and the seed of a paired trial, after these paired ones."""
        groups = {trial.seed: trial.replicates for trial in earlier}
        if earlier:
            last = earlier[-1]
            # Long groups show the slopes on their seeds. But only many seeds show the noise.
            seeds = sum(groups.values()) * min(last.replicates, 2)
            length = min(3 * self.dimension + 8, max(2, seeds), self.points)
            if sum(trial.seed == last.seed for trial in earlier) < length:
                return self.given or last.replicates, last.seed
        return self.replicates(spent), derive_seed(self.seed, -1, len(groups))

    def confirming(self, total: float) -> int:
        """How many of so many samples go to confirm the answer."""
        if math.isinf(total):
            return 0
        one_trial = self.given if self.given and total >= 5 * self.given > 5 else 0
        return int(max(min(total, SINGLE_SAMPLES) / 10, total / 20, one_trial))
