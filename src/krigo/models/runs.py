"""The runs of a single function with several outputs, and which of them gave a real value."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.models.data import Dataset

# Beyond this the squares in a likelihood overflow.
_LARGEST = 1e100
# A value this many typical ranges above the usual ones is a penalty that stands for a failure.
_PENALTY = 1e4


@dataclass(frozen=True, eq=False)
class TrialArrays:
    """A row for each run, failed ones too. Output 0 is the objective, negated if maximised."""

    id: Floats
    size: Floats
    seconds: Floats  # NaN if not known
    x: Floats
    mean: Floats  # (runs, outputs), NaN for a failed run
    scatter: Floats

    @classmethod
    def of(cls, data: Dataset, count: int, sign: float) -> Self:
        """The first so many runs, in a dataset with a series for each output."""
        outputs = [data.rows(i, 0, count) for i in range(len(data.layout.series))]
        mean = np.column_stack([rows.mean for rows in outputs]).clip(-_LARGEST, _LARGEST)
        mean[:, 0] *= sign
        scatter = np.column_stack([rows.scatter for rows in outputs]).clip(None, _LARGEST)
        rows = outputs[0]
        return cls(rows.id, rows.size, rows.seconds, rows.x, mean, scatter)

    def __len__(self) -> int:
        return len(self.id)

    @cached_property
    def ok(self) -> Bools:
        return np.asarray(~np.isnan(self.mean[:, 0]))

    @cached_property
    def usable(self) -> Bools:
        """The runs that gave a real value, and not a failure or a penalty in its place."""
        values = self.mean[:, 0]
        sound = values < _LARGEST
        early = self._early(0, sound)
        if len(early) < 3:
            return sound
        # Penalties stand far above the usual values, and across a gap from all the others.
        height = np.unique(values[sound]) - values[sound].min()
        usual = np.median(early) - early[0]
        gaps = (height[1:] > _PENALTY * usual) & (height[1:] > 0.1 * _PENALTY * height[:-1])
        gaps[:2] = False
        if not gaps.any():
            return sound
        below = values - values[sound].min() <= height[gaps.argmax()]
        # A cluster of nearby runs has a narrow range of values too, and says nothing of the rest.
        return np.asarray(below if self.x[below].std(0).max() > 0.1 else sound)

    def typical(self, output: int) -> Floats:
        """An output's distinct values, in order, from before the search narrowed."""
        return self._early(output, self.usable)

    def sites(self, output: int) -> gp.Sites:
        columns = self.x, self.size, self.mean[:, output], self.scatter[:, output]
        return gp.Sites(*columns).take(self.usable).merged()

    def _early(self, output: int, rows: Bools) -> Floats:
        return np.unique(self.mean[rows, output][: 10 + 2 * self.x.shape[1]])
