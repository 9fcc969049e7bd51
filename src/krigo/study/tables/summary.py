"""Counts, means and sds: the form in which rows and trials are compared."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.trials import Outcome, Trial

# Relative. Some readers count the zeros after the point among the 17 digits that they keep.
FLOAT_ERROR = 2e-12
_ALL_DIGITS = 15


class Summary(NamedTuple):
    """Arrays of shape (results, alternatives, outputs). Where the count is 0, so is the rest."""

    number: Floats  # of samples that measured the output
    mean: Floats
    sd: Floats

    @classmethod
    def of(cls, trial: Trial, outcome: Outcome, outputs: Sequence[str]) -> Self:
        number, mean, sd = np.zeros((3, 1, len(trial.alternatives), len(outputs)))
        for i, output in enumerate(outputs if outcome.moments else ()):
            assert outcome.moments is not None
            means, comoment = outcome.measured(output)
            is_measured = np.isfinite(means)
            number[..., i] = outcome.moments.count * is_measured
            mean[..., i] = np.where(is_measured, means, 0)
            scatter = np.where(is_measured, comoment.diagonal(), 0)
            sd[..., i] = np.sqrt(scatter / max(1, outcome.moments.count - 1))
        return cls(number, mean, sd)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, results: Any) -> Self:
        return type(self)(self.number[results], self.mean[results], self.sd[results])

    def pooled(self) -> Self:
        """As one result."""
        total = self.number.sum(0, keepdims=True)
        mean = (self.number / total.clip(1) * self.mean).sum(0, keepdims=True)
        with np.errstate(over="ignore", invalid="ignore"):
            scatter = self.number * (self.mean - mean) ** 2 + (self.number - 1) * self.sd**2
        return type(self)(total, mean, np.sqrt(scatter.sum(0, keepdims=True) / (total - 1).clip(1)))

    def is_restated_by(self, given: "Summary", rounding: Floats) -> Bools:
        """For each result, whether the given one agrees with it. That may measure more outputs."""
        slack = rounding + FLOAT_ERROR * (abs(self.mean) + np.nan_to_num(self.sd, posinf=0))
        agrees = (self.number == given.number) & (abs(self.mean - given.mean) <= slack)
        agrees &= (self.sd <= given.sd + 2 * slack) & (given.sd <= self.sd + 2 * slack)
        agrees[..., 1:] |= self.number[..., 1:] == 0
        return np.asarray(agrees.all((1, 2)))


class Precision(NamedTuple):
    """How a column of numbers is written."""

    digits: int  # significant ones
    exponent: int  # of its largest number

    @classmethod
    def of(cls, values: Floats) -> Self:
        values = abs(values[np.isfinite(values) & (abs(values) > 1e-300)])
        if not len(values):
            return cls(_ALL_DIGITS, 0)
        exponents = np.floor(np.log10(values))
        left, digits = values / 10.0**exponents, 1
        while digits < _ALL_DIGITS:
            scaled = left * 10.0 ** (digits - 1)
            left = left[abs(scaled - scaled.round()) > 1e-15 * scaled]
            if not len(left):
                break
            digits += 1
        return cls(digits, int(exponents.max()))

    def half_unit(self, least_digits: int) -> float:
        """In the last place, with trailing zeros written out to so many digits."""
        if self.digits == _ALL_DIGITS:
            return 0.0
        return math.pow(10, self.exponent - max(self.digits, least_digits) + 1) / 2
