"""Several surfaces that have a part in common: μᵢ = f + gᵢ, for independent processes f and gᵢ.

A sample of one surface then informs them all, and f, however rough, drops out of their differences.

Symbols
    k, p    surfaces, and points to predict at
    n       sites, those of the first surface first
    L       (n, n) the lower Cholesky factor of the covariance of the sites' means
    Wᵢ      (n, p) L⁻¹ Cov(sites' means, gᵢ at the points)
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np
from scipy.linalg.lapack import dtrtri

from krigo.arrays import Floats
from krigo.gp.kernel import Covariance, Kernel
from krigo.gp.posterior import Constant, InputFunction, Posterior, Prior
from krigo.gp.sites import Sites
from krigo.gp.views import PosteriorAtPoints

_BLOCK_ENTRIES = 1 << 20


def labelled(points: Sequence[Floats]) -> Floats:
    """Each surface's points in turn, with its number in a further column."""
    return np.vstack([np.column_stack([x, np.full(len(x), i)]) for i, x in enumerate(points)])


class SameLabel(Covariance):
    """1 between `labelled` points of one surface, and 0 between the others."""

    jitter = 0.0

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return np.asarray(a[:, -1, None] == b[:, -1], dtype=float)

    def diagonal(self, a: Floats) -> float:
        return 1.0


@dataclass(frozen=True, eq=False)
class AnyLabel(Covariance):
    """A kernel of the inputs alone, between `labelled` points."""

    kernel: Kernel

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return self.kernel(a[:, :-1], b[:, :-1])

    def diagonal(self, a: Floats) -> Floats | float:
        return self.kernel.diagonal(a[:, :-1])

    @property
    def jitter(self) -> float:
        return self.kernel.jitter


@dataclass(frozen=True, eq=False)
class SharedPrior:
    common: Kernel  # of f
    own: Kernel  # of each gᵢ
    trend: float
    noises: Sequence[InputFunction]  # the variance of one sample of each surface

    def condition(self, sites: Sequence[Sites]) -> "SharedPosterior":
        kernel = AnyLabel(self.own) * SameLabel() + AnyLabel(self.common)
        joined = reduce(Sites.joined, sites)._replace(x=labelled([each.x for each in sites]))
        joint = Prior(kernel, Constant(self.trend), self._noise).condition(joined)
        return SharedPosterior(self, joint)

    def _noise(self, x: Floats) -> Floats:
        noise = np.empty(len(x))
        for label in np.unique(x[:, -1]).astype(int).tolist():
            rows = x[:, -1] == label
            noise[rows] = self.noises[label](x[rows, :-1])
        return noise


@dataclass(frozen=True, eq=False)
class SharedPosterior:
    """A posterior over `labelled` points, with a way to predict all k surfaces for one solve."""

    prior: SharedPrior
    joint: Posterior[Covariance]

    def own_means(self, x: Floats) -> Floats:
        """(k, p) the mean of each gᵢ."""
        sites, weights = self.joint.x[:, :-1], self.joint.weights
        return np.array([self.prior.own.times(x, sites[r], weights[r]) for r in self._rows])

    def differences(self, x: Floats) -> tuple[Floats, Floats]:
        """(k, p) the mean of each gᵢ, and (k, k, p) the variance of μᵢ − μⱼ."""
        means, variances = [], []
        for block in self._blocks(x):
            projections = self._own_projections(block).transpose(2, 0, 1)
            means.append(projections @ self.joint.whitened)
            # Var(gᵢ − gⱼ) = 2 k(x, x) − |Wᵢ − Wⱼ|² for i ≠ j
            gram = (projections @ projections.transpose(0, 2, 1)).T
            left = self.prior.own.diagonal(block) - np.einsum("iip->ip", gram)
            variances.append(left[:, None] + left + 2 * gram)
        # The floor keeps rounding from deciding between surfaces that are exactly alike.
        between = np.maximum(np.concatenate(variances, axis=2), 2 * self.joint.prior.kernel.jitter)
        return np.vstack(means).T, between * (1 - np.eye(len(between)))[:, :, None]

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """(k, p) the mean and the variance of each μᵢ."""
        prior, means, variances = self.prior, [], []
        for block in self._blocks(x):
            common = self._inverse @ prior.common(self.joint.x[:, :-1], block)
            projections = self._own_projections(block) + common
            means.append(prior.trend + self.joint.whitened @ projections)
            explained = np.einsum("inp,inp->ip", projections, projections)
            variances.append(prior.common.diagonal(block) + prior.own.diagonal(block) - explained)
        return np.hstack(means), np.maximum(np.hstack(variances), 0)

    def at(self, x: Floats, surface: int | None = None) -> PosteriorAtPoints:
        """One surface at the points, or else the first at all of them, then the second, and on."""
        surfaces = range(len(self._rows))
        return self.joint.at(labelled([x if surface in (None, i) else x[:0] for i in surfaces]))

    def leave_one_out(self) -> list[tuple[Floats, Floats, Floats]]:
        """For each surface, its sites, and their residuals and variances."""
        residual, variance = self.joint.leave_one_out()
        return [(self.joint.x[rows, :-1], residual[rows], variance[rows]) for rows in self._rows]

    def _own_projections(self, x: Floats) -> Floats:
        """(k, n, p) W."""
        cross = self.prior.own(self.joint.x[:, :-1], x)
        projections = np.zeros((len(self._rows), *cross.shape))
        for projection, rows in zip(projections, self._rows, strict=True):
            projection[rows.start :] = self._inverse[rows.start :, rows] @ cross[rows]
        return projections

    def _blocks(self, x: Floats) -> list[Floats]:
        return np.array_split(x, 1 + len(x) * len(self._rows) * len(self.joint.x) // _BLOCK_ENTRIES)

    @cached_property
    def _inverse(self) -> Floats:
        """L⁻¹. Each Wᵢ takes only its columns at one surface's sites, so all cost one solve."""
        return np.asarray(dtrtri(self.joint.factor, lower=1)[0])

    @cached_property
    def _rows(self) -> list[slice]:
        """Where each surface's sites are."""
        starts = np.searchsorted(self.joint.x[:, -1], np.arange(len(self.prior.noises) + 1))
        return [slice(*ends) for ends in pairwise(starts)]
