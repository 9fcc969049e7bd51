"""Every trial of a study, and its outcome if it has one."""

from collections import Counter
from copy import copy
from typing import Self

from krigo.study.trial import Outcome, Trial

_FREE_OF_CHARGE = ("lost", "withdrawn")


class History:
    def __init__(self) -> None:
        self.trials: dict[int, Trial] = {}
        self.outcomes: dict[int, Outcome] = {}
        self.pending: dict[int, Trial] = {}
        self.told: list[int] = []  # ids, in the order of their first outcomes
        self.samples: Counter[str] = Counter()  # what counts against the budget, by alternative
        self.revisions = 0  # outcomes replaced: what was learned from them is out of date

    @property
    def next_id(self) -> int:
        return len(self.trials)

    def open(self, trial: Trial) -> None:
        self.trials[trial.id] = self.pending[trial.id] = trial
        self._charge(trial, 1)

    def record(self, trial_id: int, outcome: Outcome) -> None:
        trial, previous = self.trials[trial_id], self.outcomes.get(trial_id)
        if previous is None:
            del self.pending[trial_id]
            self.told.append(trial_id)
        else:
            self.revisions += 1
        self.outcomes[trial_id] = outcome
        was_free = previous is not None and previous.status in _FREE_OF_CHARGE
        self._charge(trial, was_free - (outcome.status in _FREE_OF_CHARGE))

    def told_since(self, count: int) -> list[tuple[Trial, Outcome]]:
        """What was told after the first `count`, by id, so that the order of tells is moot."""
        return [(self.trials[i], self.outcomes[i]) for i in sorted(self.told[count:])]

    def snapshot(self) -> Self:
        """A copy that later trials leave alone."""
        frozen = copy(self)
        vars(frozen).update({name: copy(value) for name, value in vars(self).items()})
        return frozen

    def _charge(self, trial: Trial, sign: int) -> None:
        for alternative in trial.alternatives:
            self.samples[alternative] += sign * trial.replicates
