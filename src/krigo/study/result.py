"""What the results of all goals have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from functools import cached_property
from os import PathLike

import pandas as pd

from krigo.space import Space
from krigo.trials import History, TrialSpec, trials_table
from krigo.trials.trial import PENDING


class Result(ABC):
    """A study's answer. It computes each fact once, for the summary, the JSON and the report."""

    def __init__(
        self, space: Space, spec: TrialSpec, history: History, stop_reason: str | None
    ) -> None:
        self.space = space
        self.stop_reason = stop_reason
        self._spec, self._history = spec, history

    @property
    @abstractmethod
    def has_answer(self) -> bool:
        """Whether the results so far are enough to give one."""

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each trial, and in a ranking each alternative. `value` is the mean."""
        return trials_table(self._history, self.space, self._spec)

    @cached_property
    def status_counts(self) -> Counter[str]:
        """How many trials are "ok", "failed", "pending", "lost" and "withdrawn"."""
        outcomes = self._history.outcomes
        return Counter(outcomes.get(number, PENDING).status for number in self._history.trials)

    def report(self, path: str | PathLike[str], *, title: str | None = None) -> None:
        """Write a self-contained HTML report. Its title is the file's name unless one is given."""
        from krigo.report.page import write_report

        write_report(self, path, title)

    def _repr_html_(self) -> str:
        from krigo.report.markup import notebook_html

        return notebook_html(self)
