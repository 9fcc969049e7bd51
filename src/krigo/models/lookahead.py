"""How far further runs would lower the variances that a loss depends on.

A run's result y lowers the variance of a target t by Cov(t, y)²/Var y. Every adaptive rule weighs
that by how fast its loss grows with the variance of t, and sums over the targets.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.blas import dgemm

from krigo import gp
from krigo.arrays import Floats, Ints
from krigo.models.minimum import TINY
from krigo.models.output import OutputModel
from krigo.models.surface import Surface


def score(covariance: Floats, variance: Floats, slopes: Floats) -> Floats:
    """The fall in the loss from each run, given its variance and its row of covariances."""
    return np.asarray((covariance * covariance) @ slopes / variance)


class Targets(NamedTuple):
    """Quantities of one function's output that a loss depends on."""

    model: OutputModel
    known: gp.PosteriorAtPoints
    posterior: gp.Posterior  # the model's, after any pending runs
    slopes: Floats
    less: Ints | None = None  # for contrasts: the first points, each less one of the known

    @classmethod
    def at(
        cls,
        model: OutputModel,
        posterior: gp.Posterior,
        x: Floats,
        slopes: Floats,
        less: Ints | None = None,
    ) -> Self:
        return cls(model, posterior.at(x), posterior, slopes, less)

    def gains(self, t: Floats, replicates: int, group: float) -> Floats:
        """From a run at each of t, on the random numbers of this group."""
        noise = self.model.noise_of_runs(self.posterior, t, replicates, group)
        covariance, variance = self.posterior.with_runs(self.known, t, *noise)
        if self.less is not None:
            covariance = covariance[:, : len(self.less)] - covariance[:, self.less]
        return score(covariance, variance, self.slopes)


class Lookahead:
    """One output at points that each have a pair of alternatives. It changes with each run.

    A run is of one alternative, or of two on one seed.

    The targets are at the first points: the first of the pair, less the second if `is_contrast`.
    `variance` is theirs, as the posterior states it.
    """

    def __init__(
        self,
        posterior: Surface,
        x: Floats,
        pairs: Ints,
        variance: Floats,
        *,
        is_contrast: bool,
    ) -> None:
        covariance, self._noise = posterior.of_runs(x, pairs)
        # All the firsts come before all the seconds.
        order = np.arange(pairs.size).reshape(-1, 2).T.ravel()
        self._covariance = np.asfortranarray(covariance[np.ix_(order, order)])
        self._pairs, self._targets, self._is_contrast = len(pairs), len(variance), is_contrast
        self._jitter = 1e-9 * covariance.diagonal().max() + TINY
        self._units = variance / (self._variance(self._cross()) + self._jitter)

    @property
    def variance(self) -> Floats:
        return np.asarray(self._units * self._variance(self._cross()))

    def run(self, point: int, members: Sequence[int], size: int) -> None:
        """Of one or both of a point's pair."""
        rows = [point + member * self._pairs for member in members]
        columns = self._covariance[:, rows]
        total = columns[rows] + self._noise[point][np.ix_(members, members)] / size
        values, vectors = np.linalg.eigh(total)
        moves = columns @ (vectors / np.sqrt(values.clip(0) + self._jitter))
        # Where the means are all but known, rounding would otherwise grow with each run.
        most = np.sqrt(self._covariance.diagonal().clip(0))[:, None]
        moves = moves.clip(-most, most)
        dgemm(-1.0, moves, moves, 1.0, self._covariance, trans_b=1, overwrite_c=1)

    def gains(self, weight: Floats, size: int) -> Floats:
        """(3, points): the fall in Σ weight·variance from a run of the first, second, or both."""
        n, weight, cross = self._pairs, weight * self._units, self._cross()
        first, second = cross[:n], cross[n:]
        variance, noise = self._covariance.diagonal().clip(0) + self._jitter, self._noise / size
        va, vb = variance[:n] + noise[:, 0, 0], variance[n:] + noise[:, 1, 1]
        # The second adds what the first does not show of it.
        slope = (self._covariance.diagonal(n) + noise[:, 0, 1]) / va
        rest = second - slope[:, None] * first, np.maximum(vb - slope**2 * va, self._jitter)
        of_first = score(first, va, weight)
        return np.array([of_first, score(second, vb, weight), of_first + score(*rest, weight)])

    def _cross(self) -> Floats:
        """(rows, targets)."""
        cross = self._covariance[:, : self._targets]
        if self._is_contrast:
            return cross - self._covariance[:, self._pairs : self._pairs + self._targets]
        return cross

    def _variance(self, cross: Floats) -> Floats:
        own = cross.diagonal()
        return np.asarray(
            (own - cross.diagonal(-self._pairs) if self._is_contrast else own).clip(0)
        )
