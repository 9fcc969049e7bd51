"""An optimization's finished trials, as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.space import Space
from krigo.trials import Outcome, Trial

# Beyond this the squares in a likelihood overflow.
_LARGEST = 1e100
# A value this many typical ranges above the usual ones is a penalty that stands for a failure.
_PENALTY = 1e4


@dataclass(frozen=True, eq=False)
class Runs:
    """A row for each run, failed ones too. Output 0 is the objective, negated if maximised."""

    id: Floats
    size: Floats
    seconds: Floats  # NaN if not known
    x: Floats
    mean: Floats  # (runs, outputs), NaN for a failed run
    scatter: Floats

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


class RunLog:
    """Gathers runs one at a time, and gives the first so many as arrays."""

    def __init__(self, space: Space, outputs: tuple[str, ...], sign: float) -> None:
        self._space, self._outputs, self._sign = space, outputs, sign
        self._table = np.empty((16, 3 + space.dimension + 2 * len(outputs)))
        self.count = 0

    def add(self, trial: Trial, outcome: Outcome) -> None:
        summaries = np.full((2, len(self._outputs)), np.nan)
        moments = outcome.moments
        if moments is not None:
            if not set(self._outputs) <= set(moments.outputs):
                return  # It is from before a limit was added, and cannot be judged by it.
            for i, output in enumerate(self._outputs):
                mean, comoment = moments.select(output)
                summaries[:, i] = mean[0], comoment[0, 0]
            summaries[0, 0] *= self._sign
            summaries = np.clip(summaries, -_LARGEST, _LARGEST)
            if np.isnan(summaries).any():
                return
        seconds = np.nan if outcome.seconds is None else outcome.seconds
        x = self._space.encode_point(trial.params)
        if self.count == len(self._table):
            self._table = np.concatenate([self._table, self._table])
        self._table[self.count] = trial.id, trial.replicates, seconds, *x, *summaries.ravel()
        self.count += 1

    def head(self, count: int) -> Runs:
        table, end = self._table[:count], 3 + self._space.dimension
        mean, scatter = np.split(table[:, end:], 2, axis=1)
        return Runs(table[:, 0], table[:, 1], table[:, 2], table[:, 3:end], mean, scatter)
