"""Measures of an output other than its mean, and how a trial's samples come to stand for them.

A trial's samples are replaced by the jackknife's pseudo-values of an estimate of the measure. Their
mean is that estimate, and their co-moments give its noise, so every model takes them as they are.

The estimate is a weighted sum of the sorted samples. The usual weights are biased in a small batch,
by an amount that depends on the tail's shape. Ours are corrected to be exact whenever the quantile
is a quadratic in t, which includes the exponential law and is close for most others.

Symbols
    n, a    the samples, in descending order, and the tail's share of them
    t       −log of the chance of exceeding a sample. Of the jth it has the mean Σ 1/i and the
            variance Σ 1/i², for i from j to n (Rényi, 1953).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betainc

from krigo.arrays import Floats
from krigo.checks import check_between

_FEWEST, _AMPLE = 2, 10  # of a trial's samples, those expected in the tail
_RAREST = 1e-5
_GAP = 6.0  # the spacings at a quantile over the typical one, from which they show a gap


@dataclass(frozen=True)
class Quantile:
    """The value below which this share of an output's samples lie: 0.95 for the 95th percentile."""

    level: float

    def __post_init__(self) -> None:
        check_between("a quantile's level", self.level, _RAREST, 1 - _RAREST)


@dataclass(frozen=True)
class CVaR:
    """The mean of an output's worst samples: at a level of 0.95, of the worst 5%.

    The worst are the highest for an output that is minimized or has an upper limit, and otherwise
    the lowest.
    """

    level: float

    def __post_init__(self) -> None:
        check_between("a CVaR's level (0.95 for the worst 5%)", self.level, 0.5, 1 - _RAREST)


Measures = Mapping[str, Quantile | CVaR] | None
_KINDS: dict[str, type[Quantile | CVaR]] = {"quantile": Quantile, "cvar": CVaR}


class Tail(NamedTuple):
    """A measure of one output, with its side settled."""

    output: str
    share: float  # a
    side: float  # 1 for the highest samples, and −1 for the lowest
    is_mean: bool  # of those, as opposed to where they begin

    @property
    def column(self) -> str:
        """The name under which a trial keeps it, beside the output's own mean."""
        level = 1 - self.share if self.side > 0 else self.share
        return f"{self.output} {'cvar' if self.is_mean else 'q'}{level:.10g}"

    def label(self, heading: str) -> str:
        """Such as "95% quantile of wait"."""
        level = 1 - self.share if self.side > 0 or self.is_mean else self.share
        return f"{100 * level:.6g}% {'CVaR' if self.is_mean else 'quantile'} of {heading}"

    def __str__(self) -> str:
        return f"the {self.label(self.output)}"

    @property
    def fewest(self) -> int:
        """The samples that a trial must be planned with."""
        return math.ceil(round(_FEWEST / self.share, 6))

    @property
    def least_left(self) -> int:
        """Of a trial that has lost some samples."""
        return max(4, 3 * self.fewest // 4)

    @property
    def ample(self) -> int:
        return self.fewest * _AMPLE // _FEWEST

    def pseudo_values(self, samples: Floats) -> Floats:
        """One for each sample, in its place, so that paired trials still show what they share."""
        samples = samples if self.is_mean else _spread_over_steps(samples)
        order, n = np.argsort(-self.side * samples, kind="stable"), len(samples)
        y = samples[order] - (origin := samples[order[int(n * self.share)]])
        estimate = np.clip(_weights(n, self.share, self.is_mean) @ y, y.min(), y.max())
        # Leaving out a later sample moves one weight to the sample before it.
        steps = -_weights(n - 1, self.share, self.is_mean) * np.diff(y)
        left_out, values = np.append(0, steps.cumsum()), np.empty(n)
        values[order] = origin + estimate + (n - 1) * (left_out.mean() - left_out)
        return values

    def is_at_gap(self, samples: Floats) -> bool:
        """Whether the samples leap near a quantile, so that no smooth curve gives it."""
        if self.is_mean:
            return False
        y, n = np.sort(-self.side * _spread_over_steps(samples)), len(samples)
        # Times its rank, each spacing of an exponential tail has the same law.
        spacings = np.diff(y) * np.arange(1, n)
        typical = np.median(spacings[: max(math.ceil(3 * n * self.share), 20)])
        return bool(_near(n - 1, self.share) @ spacings > _GAP * typical + 1e-6 * np.ptp(y))


def _spread_over_steps(samples: Floats) -> Floats:
    """Ties of whole numbers, evenly within ±½. That quantile is smooth, and rounds to the true."""
    if (samples % 1).any() or not np.ptp(samples):
        return samples
    _, value, ties = np.unique(samples, return_inverse=True, return_counts=True)
    rank, middle = samples.argsort(kind="stable").argsort(), ties.cumsum() - (ties + 1) / 2
    return np.asarray(samples + (rank - middle[value]) / ties[value])


def _near(n: int, share: float) -> Floats:
    """The chance of each sorted sample to be the quantile."""
    return np.diff(betainc(n * share + 0.5, n * (1 - share), np.arange(n + 1) / n))


@lru_cache(8)
def _weights(n: int, share: float, is_mean: bool) -> Floats:
    steps, start = 1 / np.arange(n, 0, -1), -math.log(share)
    mean, variance = steps.cumsum()[::-1] - start, (steps**2).cumsum()[::-1]
    powers = np.array([np.ones(n), mean, mean**2 + variance])
    # Beyond the tail's start, t exceeds that by an exponential variable.
    exact = np.array([1, is_mean, 2 * is_mean])
    usual = is_mean * np.clip(n * share - np.arange(n), 0, 1) / (n * share)
    near = _near(n, share)  # the correction goes to those
    correction = np.linalg.solve(powers * near @ powers.T, exact - powers @ usual) @ powers
    return np.asarray(usual + near * correction)


def tails_of(measures: Any, worse: Mapping[str, float]) -> dict[str, Tail]:
    """`worse` is 1 for each output whose high values are the bad ones, −1 for low, 0 for both."""
    if not isinstance(measures, Mapping | None):
        raise TypeError(
            f"measures must be a dict such as {{'wait': kg.Quantile(0.95)}}, not {measures!r}"
        )
    tails = {}
    for name, measure in (measures or {}).items():
        if name not in worse:
            raise ValueError(f"measures names {name!r}, but the outputs are {tuple(worse)}")
        if not isinstance(measure, Quantile | CVaR):
            raise TypeError(f"the measure of {name!r} must be a Quantile or CVaR, not {measure!r}")
        share = round(float(min(measure.level, 1 - measure.level)), 12)
        if isinstance(measure, Quantile):
            tails[name] = Tail(name, share, 1.0 if measure.level >= 0.5 else -1.0, is_mean=False)
        elif worse[name]:
            tails[name] = Tail(name, share, worse[name], is_mean=True)
        else:
            raise ValueError(f"{name!r} has limits on both sides, so a CVaR has no worst end")
    return tails


def between_steps(low: float, high: float) -> tuple[float, float]:
    """Limits that the smooth quantile of a count meets just when the true one meets these."""
    return float(np.ceil(low)) - 0.5, float(np.floor(high)) + 0.5


def worse_side(low: float, high: float) -> float:
    """Of an output with these limits."""
    return float(math.isfinite(high) - math.isfinite(low))


def measures_to_data(measures: Measures) -> dict[str, Any] | None:
    kinds = {kind: word for word, kind in _KINDS.items()}
    data = {name: {kinds[type(each)]: each.level} for name, each in (measures or {}).items()}
    return data or None


def measures_from_data(data: Mapping[str, Mapping[str, float]] | None) -> Measures:
    items = (data or {}).items()
    return {n: _KINDS[word](level) for n, each in items for word, level in each.items()} or None
