"""Counts, means and sds: the form in which rows and trials are compared."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.trials import Outcome, Trial

# Relative. Some readers count the zeros after the point among the 17 digits that they keep.
_FLOAT_ERROR = 2e-12
_ALL_DIGITS = 15


class Statistics(NamedTuple):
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
            # A note has no sd, so it cannot stand for several samples.
            is_kept = output in outcome.moments.outputs or outcome.moments.count == 1
            is_measured = np.isfinite(means) & is_kept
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

    def is_restated_by(self, given: "Statistics", rounding: "Rounding") -> Bools:
        """For each result, whether the given one agrees with it. That may measure more outputs."""
        slack = rounding.most(abs(self.mean) + 2 * np.nan_to_num(self.sd, posinf=0))
        agrees = (self.number == given.number) & (abs(self.mean - given.mean) <= slack)
        agrees &= (self.sd <= given.sd + 2 * slack) & (given.sd <= self.sd + 2 * slack)
        agrees[..., 1:] |= self.number[..., 1:] == 0
        return np.asarray(agrees.all((1, 2)))


class Precision(NamedTuple):
    """How a column of numbers is written."""

    digits: int  # the most significant ones
    decimals: int

    @classmethod
    def of(cls, values: Floats) -> Self:
        values = abs(values[np.isfinite(values) & (abs(values) > 1e-300)])
        exponents, decimals = np.floor(np.log10(values)), 0
        left = values / 10.0**exponents
        for digits in range(1, _ALL_DIGITS if len(values) else 0):
            scaled = left * 10.0 ** (digits - 1)
            is_longer = abs(scaled - scaled.round()) > 1e-15 * scaled
            decimals = int((digits - 1 - exponents[~is_longer]).max(initial=decimals))
            left, exponents = left[is_longer], exponents[is_longer]
            if not len(left):
                return cls(digits, decimals)
        return cls(_ALL_DIGITS, 0)

    def rounding(self, least_digits: int) -> "Rounding":
        """What it may have done to numbers, if their trailing zeros run to so many digits."""
        if self.digits == _ALL_DIGITS:
            return EXACT
        has_fixed_decimals = self.digits >= least_digits
        return Rounding(
            max(self.digits, least_digits), has_fixed_decimals * 0.5 / 10**self.decimals
        )


class Rounding(NamedTuple):
    """To significant digits, or to decimals. Each field is a number, or an array over outputs."""

    digits: Any
    absolute: Any

    def most(self, size: Any) -> Any:
        """The most by which it moves numbers of this size."""
        size = np.clip(np.abs(size), 1e-300, 1e300)
        in_last_digit = 10.0 ** (np.floor(np.log10(size)) - self.digits + 1) / 2
        return np.maximum(in_last_digit, self.absolute) + _FLOAT_ERROR * size


EXACT = Rounding(math.inf, 0.0)
