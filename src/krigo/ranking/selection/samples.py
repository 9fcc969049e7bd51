"""One output's samples, by trial and by alternative, and what they show of its law.

Trials keep only moments, so the law is read from those.

Symbols
    n, m    a trial's size and mean
    q       the sum of its samples' squared distances from their alternative's mean
    σ², κ   the variance of a sample, and its fourth cumulant
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from krigo.arrays import Floats, Ints, are_whole
from krigo.models.gaps import widening
from krigo.models.runs import group_of
from krigo.trials import History, Trial, TrialSpec
from krigo.trials.measures import between_steps
from krigo.trials.trial import GAPS

_ROUNDING = 1e-6  # of a sum of whole numbers, which comes back from a mean


@dataclass(frozen=True, eq=False)
class Samples:
    """The fields have a row for each trial that measured the output."""

    alternatives: int
    alternative: Ints
    block: Floats
    size: Floats
    mean: Floats
    scatter: Floats
    at_gap: Floats  # 1 where the samples leap near their quantile
    is_count: Floats  # 1 where the quantile is of whole numbers

    @classmethod
    def of(cls, trials: Iterable[Trial], history: History, spec: TrialSpec, output: str) -> Self:
        rows, column = [], spec.modelled[spec.outputs.index(output)]
        for trial in trials:
            if (outcome := history.outcomes.get(trial.id)) and (moments := outcome.moments):
                mean, scatter = outcome.measured(column)
                block = group_of(trial.seed, trial.replicates)
                position = spec.positions[trial.alternative]
                at_gap = output in outcome.notes.get(GAPS, ())
                flags = at_gap, spec.is_quantile_of_count(output, moments)
                rows.append((position, block, moments.count, mean.item(), scatter.item(), *flags))
        table = np.reshape(rows, (-1, 7))
        alternative, *others = table[~np.isnan(table[:, 3])].T
        return cls(len(spec.costs), alternative.astype(np.intp), *others)

    def band(self, limits: tuple[float, float]) -> tuple[float, float]:
        """As `models.data.band_of`."""
        return between_steps(*limits) if self.is_count.all() and self.scatter.any() else limits

    @cached_property
    def sizes(self) -> Floats:
        return self._total(self.size)

    @cached_property
    def means(self) -> Floats:
        origin = self._last_means  # so that a large offset cannot cancel
        return self._total(self.size * (self.mean - origin[self.alternative])) / self.sizes + origin

    @cached_property
    def scatters(self) -> Floats:
        """0 where an alternative's samples differ by no more than rounding."""
        scatters = self._total(self._squares)
        return np.where(scatters > self.sizes * (1e-14 * self.means) ** 2, scatters, 0)

    @cached_property
    def law(self) -> Literal["share", "count"] | None:
        """Whether all samples are 0 or 1, or else seem to count events."""
        sums = self.size * self.mean
        squares = self.scatter + sums * self.mean
        has_negatives = (squares > sums * abs(sums) * (1 + _ROUNDING)).any()
        if has_negatives or not are_whole(self.size, self.mean, self.scatter):
            return None
        if (abs(squares - sums) <= _ROUNDING * sums).all():
            return "share"
        # Whole numbers that vary far less than Poisson's, such as a fixed price, count no events.
        return "count" if self.scatters.sum() >= (self.sizes - 1) @ self.means / 2 else None

    @property
    def widening(self) -> Floats:
        return widening(self.alternative, self.size, self.at_gap > 0, self.alternatives)

    def means_of_each(self) -> list[Floats]:
        """Each alternative's trials."""
        ends = np.bincount(self.alternative).cumsum()[:-1]
        return np.split(self.mean[self.alternative.argsort()], ends)

    @cached_property
    def squared_jumps(self) -> tuple[Floats, Floats]:
        """Each alternative's κ/σ², and the weight of that estimate.

        It is the square of a rare event's size, and about 0 for normal noise. It shows in how
        unevenly q falls on the trials, as Var q = n (2σ⁴ + κ), so a single trial shows nothing.
        """
        which, has_varied = self.alternative, self.scatters > 0
        share = self.size / self.sizes[which]
        uneven = self._squares / np.where(has_varied, self.scatters, np.inf)[which] - share
        shown = 1 - self._total(share**2)
        relative = self._total(uneven**2) / np.where(shown > 0, shown, np.inf) - 2 / self.sizes
        return relative * self.scatters, shown * self.scatters

    @cached_property
    def _squares(self) -> Floats:
        return self.scatter + self.size * (self.mean - self.means[self.alternative]) ** 2

    @property
    def _last_means(self) -> Floats:
        last = np.zeros(self.alternatives)
        last[self.alternative] = self.mean
        return last

    def _total(self, values: Floats) -> Floats:
        return np.bincount(self.alternative, values, self.alternatives).astype(float)
