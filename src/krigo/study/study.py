"""`Study`: ask for trials, tell their results, and read the answer."""

import math
import secrets
import time
from collections.abc import Mapping
from typing import Any, Generic, TypeVar, Unpack, overload

import numpy as np
import pandas as pd

from krigo.checks import check_between, check_count
from krigo.space import SpaceLike, Table, as_space
from krigo.study.goal import Goal
from krigo.study.history import History
from krigo.study.reading import read_told
from krigo.study.runner import Runner, RunOptions
from krigo.study.simulators import Functions, Simulators
from krigo.study.table import trials_table
from krigo.study.trial import Outcome, Proposal, Trial, derive_seed

R = TypeVar("R")


class Finished(Exception):
    """The study has no further trial to give."""


class Study(Generic[R]):
    """A goal over a space, with all the trials made towards it.

    Args:
        space: The variables, as a dict or a `Space`.
        goal: What to learn, such as `Rank(["wait", "act"])`.
        budget: The study's total number of samples. Without one, it goes on as long as asked.
        seed: Decides all that is random. Without one, a fresh seed is drawn and kept.
    """

    def __init__(
        self, space: SpaceLike, goal: Goal[R], *, budget: int | None = None, seed: int | None = None
    ) -> None:
        self.space = as_space(space)
        self.goal = goal
        self.budget = None if budget is None else check_count("budget", budget, least=1)
        self.seed = secrets.randbits(31) if seed is None else check_count("seed", seed, least=0)
        self._terms = goal.terms
        self._terms.check_names(self.space)
        self._strategy = goal.strategy(self.space, self.budget, self.seed)
        self._history = History()

    @property
    def trials(self) -> pd.DataFrame:
        """A row for each trial and alternative."""
        return trials_table(self._history, self.space, self._terms)

    @property
    def pending(self) -> list[Trial]:
        """The trials asked for and not yet told."""
        return [_copy(trial) for trial in self._history.pending.values()]

    @property
    def spent(self) -> float:
        """How much of the budget is used, pending trials included."""
        return self._terms.spent(self._history)

    @property
    def proven(self) -> set[str]:
        """The alternatives that have had a success."""
        trials, outcomes = self._history.trials, self._history.outcomes
        return {
            name for i, o in outcomes.items() if o.status == "ok" for name in trials[i].alternatives
        }

    @property
    def stop_reason(self) -> str | None:
        """Why the study asks for no more trials, or None while it does."""
        return self._strategy.stop_reason(self._history)

    @overload
    def ask(self) -> Trial: ...
    @overload
    def ask(self, count: int) -> list[Trial]: ...
    def ask(self, count: int | None = None) -> Trial | list[Trial]:
        """The next trial, or a list of up to `count` that complement each other.

        When the study is finished the list is empty, and a single ask raises `Finished`.
        """
        wanted = 1 if count is None else check_count("count", count, least=0)
        reason = self.stop_reason
        proposals = [] if reason else self._strategy.propose(self._history, wanted)
        trials = [self._open(self._numbered(proposal)) for proposal in proposals]
        if count is not None:
            return trials
        if not trials:
            raise Finished(f"the study is finished: {reason}")
        return trials[0]

    def tell(self, trial: Trial | int, value: Any, *, seconds: float | None = None) -> None:
        """Record the result of a trial, given as itself or by its id.

        `value` is a number, an array with one for each replicate, or a dict of named outputs in
        those forms. For a trial of several alternatives, it is a dict of such values by name.
        A failed run is told as NaN, None or its exception. `seconds` is how long it ran.
        """
        trial = self._find(trial)
        outcome = value if isinstance(value, Outcome) else read_told(trial, value, self._terms)
        if seconds is not None:
            outcome = _timed(outcome, seconds)
        if trial.id in self._history.outcomes:
            raise ValueError(f"trial {trial.id} already has a result")
        self._history.record(trial.id, outcome._replace(finished=time.time()))

    def add(
        self,
        params: Mapping[str, Any],
        value: Any,
        alternative: str = "",
        *,
        seconds: float | None = None,
    ) -> Trial:
        """Record a result from elsewhere: one sample, or an array of replicates."""
        trial, outcome = self._read_past(params, value, alternative)
        self.tell(self._open(trial), outcome, seconds=seconds)
        return _copy(trial)

    def add_table(self, table: Table) -> None:
        """Record results from elsewhere, one in each row: all of them, or none if one is wrong.

        The columns are the variables, the outputs that the goal needs, and for a ranking the
        `alternative`. NaN stands for a failed run. `seconds` is read too, and rows whose `status`
        shows that they have no result are skipped, so another study's `trials` will do.
        """
        needed = [*self._terms.outputs, *["alternative"] * (len(self._terms.alternatives) > 1)]
        details = {"status", "seconds"} - {*needed, *self.space.names}
        past: list[tuple[Trial, Outcome]] = []
        for number, row in enumerate(self.space.rows(table, [*needed, *details])):
            status, seconds = (
                row.pop(name, None) if name in details else None for name in ("status", "seconds")
            )
            if status in ("pending", "lost", "withdrawn"):
                continue
            if missing := [name for name in needed if name not in row]:
                raise ValueError(f"the table of results has no column {missing[0]!r}")
            value = {name: row.pop(name) for name in needed}
            alternative = value.pop("alternative", "")
            try:
                trial, outcome = self._read_past(row, value, alternative, len(past))
                past.append((trial, outcome if pd.isna(seconds) else _timed(outcome, seconds)))
            except ValueError as error:
                raise ValueError(f"row {number} of the table of results: {error}") from None
        for trial, outcome in past:
            self.tell(self._open(trial), outcome)

    def run(self, functions: Functions, **options: Unpack[RunOptions]) -> R:
        """Run trials of the objective, or of a simulator for each alternative, until a stop."""
        simulators = Simulators(functions, self.space.names, self._terms)
        reason = Runner(self, simulators, **options).run()
        return self._strategy.conclude(self._history.snapshot(), reason)

    def result(self) -> R:
        """The answer, from the results so far."""
        return self._strategy.conclude(self._history.snapshot(), self.stop_reason)

    def __repr__(self) -> str:
        told, pending = len(self._history.outcomes), len(self._history.pending)
        return f"<Study of {', '.join(self.space.names)}: {told} trials told, {pending} pending>"

    def _read_past(
        self, params: Mapping[str, Any], value: Any, alternative: str, ahead: int = 0
    ) -> tuple[Trial, Outcome]:
        if alternative not in self._terms.alternatives:
            raise ValueError(
                f"alternative must be one of {self._terms.alternatives}, not {alternative!r}"
            )
        objective: Any = value.get(self._terms.outputs[0]) if isinstance(value, Mapping) else value
        replicates = max(1, np.size(objective))
        proposal = Proposal(self.space.check(params), (alternative,), replicates, "added")
        trial = self._numbered(proposal, ahead)
        return trial, read_told(trial, value, self._terms)

    def _numbered(self, proposal: Proposal, ahead: int = 0) -> Trial:
        number = self._history.next_id + ahead
        return Trial(number, *proposal, seed=derive_seed(self.seed, number))

    def _open(self, trial: Trial) -> Trial:
        self._history.open(trial)
        return _copy(trial)

    def _find(self, trial: Trial | int) -> Trial:
        number = trial.id if isinstance(trial, Trial) else trial
        known = self._history.trials.get(number)
        if known is None or (isinstance(trial, Trial) and trial.seed != known.seed):
            raise ValueError(f"trial {number} was not asked for by this study")
        return known


def _timed(outcome: Outcome, seconds: Any) -> Outcome:
    check_between("seconds", seconds, 0, math.inf)
    return outcome._replace(seconds=float(seconds))


def _copy(trial: Trial) -> Trial:
    """Users may change the dict that they are given; the history's own must stay."""
    params = dict(trial.params)
    return Trial(trial.id, params, trial.alternatives, trial.replicates, trial.origin, trial.seed)
