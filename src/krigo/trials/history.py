"""Every trial of a study, and its outcome if it has one."""

from collections import Counter
from collections.abc import Callable
from copy import copy
from typing import Generic, Self, TypeVar

from krigo.trials.trial import PENDING, Outcome, Status, Trial

T = TypeVar("T")

_FREE_OF_CHARGE = ("lost", "withdrawn")


class History:
    def __init__(self) -> None:
        self.trials: dict[int, Trial] = {}
        self.outcomes: dict[int, Outcome] = {}
        self.superseded: dict[int, tuple[Outcome, ...]] = {}
        self.pending: dict[int, Trial] = {}
        self.told: list[int] = []  # ids, in the order of their first outcomes
        self.samples: Counter[str] = Counter()  # what counts against the budget, by alternative
        self.total = 0  # of those
        self.added = 0  # trials from elsewhere
        self.revisions = 0  # outcomes replaced: what was learned from them is out of date

    @property
    def next_id(self) -> int:
        return len(self.trials)

    def open(self, trial: Trial) -> None:
        self.trials[trial.id] = self.pending[trial.id] = trial
        self.added += trial.origin == "added"
        self._charge(trial, PENDING, 1)

    def record(self, trial_id: int, outcome: Outcome) -> None:
        trial, previous = self.trials[trial_id], self.outcomes.get(trial_id)
        if previous is None:
            del self.pending[trial_id]
            self.told.append(trial_id)
        else:
            self.revisions += 1
            self.superseded[trial_id] = (*self.superseded.get(trial_id, ()), previous)
        self.outcomes[trial_id] = outcome
        self._charge(trial, previous or PENDING, -1)
        self._charge(trial, outcome, 1)

    def with_status(self, *statuses: Status) -> list[Trial]:
        outcomes = self.outcomes
        return [t for i, t in self.trials.items() if outcomes.get(i, PENDING).status in statuses]

    def charged(self, trial_id: int) -> int:
        """How many of its replicates count against the budget."""
        outcome = self.outcomes.get(trial_id, PENDING)
        return 0 if outcome.status in _FREE_OF_CHARGE else outcome.samples(self.trials[trial_id])

    def snapshot(self) -> Self:
        """A copy that later trials leave alone."""
        frozen = copy(self)
        vars(frozen).update({name: copy(value) for name, value in vars(self).items()})
        return frozen

    def _charge(self, trial: Trial, outcome: Outcome, sign: int) -> None:
        if outcome.status not in _FREE_OF_CHARGE:
            for alternative in trial.alternatives:
                self.samples[alternative] += sign * outcome.samples(trial)
                self.total += sign * outcome.samples(trial)


class HistoryCursor(Generic[T]):
    """Keeps a learner up to date with a history, and starts a new one when the past changes."""

    def __init__(self, start: Callable[[], T], teach: Callable[[T, Trial, Outcome], None]) -> None:
        self._start, self._teach = start, teach
        self.learner, self._seen, self._revisions = start(), 0, 0

    def __call__(self, history: History) -> T:
        if history.revisions != self._revisions:
            self.learner, self._seen, self._revisions = self._start(), 0, history.revisions
        # By id, so that the order in which a batch was told makes no difference.
        for number in sorted(history.told[self._seen :]):
            if (outcome := history.outcomes[number]).status not in _FREE_OF_CHARGE:
                self._teach(self.learner, history.trials[number], outcome)
        self._seen = len(history.told)
        return self.learner
