"""A ranking from a log that is too long to make each row a trial."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from krigo.arrays import Bools
from krigo.models.check import ModelCheck, checked
from krigo.models.logs import Log
from krigo.ranking.learner import Snapshot
from krigo.ranking.result import Ranking
from krigo.space import PointIndex
from krigo.study import Study
from krigo.study.tables.rows import Rows
from krigo.study.words import settings
from krigo.trials import Name

MOST_TRIALS = 50_000


class LongLogRanking(Ranking):
    """Its answer rests on every row, and its `trials` are a sample of them."""

    def __init__(self, study: Study[Ranking], table: Mapping[str, NDArray[Any]]) -> None:
        rows = Rows(table, study.space, spec := study.measured)
        size, mean, sd = (each[:, 0] for each in rows.summary(np.arange(len(rows))[None]))
        may_share = np.full(len(rows), spec.shares_seeds)
        self._logs = [
            Log.of_rows(rows.x, rows.position, n, m, (n - 1) * s**2, may_share, len(spec.costs))
            for n, m, s in zip(size.T, mean.T, sd.T, strict=True)
        ]
        failed = int(rows.has_failed.sum())
        self.status_counts = +Counter(ok=len(rows) - failed, failed=failed)
        self._dropped = rows.dropped()
        sample = rows.in_table[_sample(rows, self._logs[0])]
        study.add_table({name: column[sample] for name, column in table.items()}, source="log")
        vars(self).update(vars(study.result()))

    @property
    def dropped(self) -> int:
        return self._dropped

    @cached_property
    def sample_counts(self) -> dict[Name, int]:
        counts = self._logs[0].size.sum(0).astype(int).tolist()
        return dict(zip(self.alternatives, counts, strict=True))

    @cached_property
    def _log(self) -> Log | None:
        return self._logs[0] if self.has_answer else None

    def _named(self, trial: int) -> str:
        """Its id is only its place in the sample."""
        held = self._history.trials[trial]
        return f"the row of {held.alternative} at {settings(self.space, held.params)}"

    def _fit_and_check(self) -> tuple[Snapshot, ModelCheck]:
        learner, each = self._learner, zip(self._setup.log_models, self._logs, strict=True)
        fitted = [model.fitted(log, learner.observations) for model, log in each if model]
        surfaces, check = checked(fitted)
        return learner.snapshot_of(surfaces, len(learner.data)), check


def _sample(rows: Rows, log: Log) -> Bools:
    """The rows at some points, and each alternative's extremes, which may be slips."""
    is_kept = PointIndex(log.x[log.judged()])(rows.x)
    for task, values in product(range(log.size.shape[1]), rows.values.T):
        measured = np.flatnonzero((rows.position == task) & ~rows.has_failed & ~np.isnan(values))
        is_kept[measured[values[measured].argsort()[[0, -1] if len(measured) else []]]] = True
    return is_kept
