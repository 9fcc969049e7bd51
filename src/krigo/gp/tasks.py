"""Labels in categorical columns that stand for tasks, such as the sites of a study in contexts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from krigo.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Tasks:
    labels: Mapping[int, int]  # how many there are, by column

    def __len__(self) -> int:
        return sum(self.labels.values())

    def __call__(self, x: Floats) -> Floats:
        """(p, tasks): 1 where a point has the label, and otherwise 0."""
        return np.asarray((self.of(x)[..., None] == np.arange(len(self))).sum(0), float)

    def of(self, x: Floats) -> Ints:
        """(columns, p): the number of each point's task, or −1 where a variable is inactive."""
        columns, starts = self._columns
        codes = x.T[columns].astype(np.intp)
        return np.where(codes < 0, -1, codes + starts)

    def in_common(self, a: Floats, b: Floats) -> Floats:
        """How many labels each row of a shares with each row of b."""
        return np.asarray(sum(a[:, column, None] == b[:, column] for column in self.labels))

    @cached_property
    def _columns(self) -> tuple[Ints, Ints]:
        return np.array([*self.labels]), np.cumsum([0, *self.labels.values()])[:-1, None]


@dataclass(frozen=True, eq=False)
class ByTask:
    """A function of the input: a common factor, times one for each of a point's labels."""

    tasks: Tasks
    logs: Floats
    common: float = 1.0

    def __call__(self, x: Floats) -> Floats:
        return np.asarray(self.common * np.exp(np.append(self.logs, 0)[self.tasks.of(x)].sum(0)))
