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
from scipy.linalg.blas import dtrsm, dtrsv
from scipy.linalg.lapack import dtrtri

from krigo.arrays import Bools, Floats
from krigo.gp.kernel import Kernel
from krigo.gp.posterior import InputFunction, cholesky
from krigo.gp.sites import Sites
from krigo.gp.views import PosteriorAtPoints

_BLOCK_ENTRIES = 1 << 20


def labelled(points: Sequence[Floats]) -> Floats:
    """Each surface's points in turn, with its number in a further column."""
    return np.vstack([np.column_stack([x, np.full(len(x), i)]) for i, x in enumerate(points)])


def same_surface(a: Floats, b: Floats) -> Bools:
    return np.asarray(a[:, -1, None] == b[:, -1])


@dataclass(frozen=True, eq=False)
class SharedKernel:
    """The covariance between `labelled` points."""

    common: Kernel  # of f
    own: Kernel  # of each gᵢ

    def __call__(self, a: Floats, b: Floats) -> Floats:
        covariance = self.own(a[:, :-1], b[:, :-1])
        covariance *= same_surface(a, b)
        covariance += self.common(a[:, :-1], b[:, :-1])
        return covariance

    def diagonal(self, x: Floats) -> Floats | float:
        """The variance of any one surface at points without labels."""
        return self.common.diagonal(x) + self.own.diagonal(x)

    @property
    def jitter(self) -> float:
        return self.common.jitter + self.own.jitter


@dataclass(frozen=True, eq=False)
class SharedPrior:
    kernel: SharedKernel
    trend: float
    noises: Sequence[InputFunction]  # the variance of one sample of each surface

    def noise(self, sites: Sequence[Sites]) -> Floats:
        """At each surface's sites in turn."""
        return np.concatenate([f(own.x) for f, own in zip(self.noises, sites, strict=True)])

    def condition(self, sites: Sequence[Sites]) -> "SharedPosterior":
        x, joined = labelled([own.x for own in sites]), reduce(Sites.joined, sites)
        site_noise = self.noise(sites) / joined.size
        factor = cholesky(self.kernel(x, x), site_noise, self.kernel.jitter)
        return SharedPosterior(self, x, factor, dtrsv(factor, joined.mean - self.trend, lower=1))


@dataclass(frozen=True, eq=False)
class SharedPosterior:
    prior: SharedPrior
    x: Floats  # labelled
    factor: Floats  # L
    whitened: Floats  # L⁻¹ (site means − trend)

    def own_means(self, x: Floats) -> Floats:
        """(k, p) the mean of each gᵢ."""
        kernel = self.prior.kernel.own
        return np.array([kernel.sum(x, self.x[own, :-1], self._weights[own]) for own in self._rows])

    def differences(self, x: Floats) -> tuple[Floats, Floats]:
        """(k, p) the mean of each gᵢ, and (k, k, p) the variance of μᵢ − μⱼ."""
        kernel, means, variances = self.prior.kernel, [], []
        for block in self._blocks(x):
            projections = self._own_projections(block).transpose(2, 0, 1)
            means.append(projections @ self.whitened)
            # Var(gᵢ − gⱼ) = 2 k(x, x) − |Wᵢ − Wⱼ|² for i ≠ j
            gram = (projections @ projections.transpose(0, 2, 1)).T
            left = kernel.own.diagonal(block) - np.einsum("iip->ip", gram)
            variances.append(left[:, None] + left + 2 * gram)
        # The floor keeps rounding from deciding between surfaces that are exactly alike.
        between = np.maximum(np.concatenate(variances, axis=2), 2 * kernel.jitter)
        return np.vstack(means).T, between * (1 - np.eye(len(between)))[:, :, None]

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """(k, p) the mean and the variance of each μᵢ."""
        kernel, means, variances = self.prior.kernel, [], []
        for block in self._blocks(x):
            common = self._inverse @ kernel.common(self.x[:, :-1], block)
            projections = self._own_projections(block) + common
            means.append(self.prior.trend + self.whitened @ projections)
            explained = np.einsum("inp,inp->ip", projections, projections)
            variances.append(kernel.diagonal(block) - explained)
        return np.hstack(means), np.maximum(np.hstack(variances), 0)

    def at(self, x: Floats, surface: int | None = None) -> PosteriorAtPoints:
        """A view of one surface, or of the first at all the points, then the second, and so on."""
        kernel = self.prior.kernel
        points = labelled([x if surface in (None, i) else x[:0] for i in range(len(self._rows))])
        # Not through L⁻¹, whose rounding each update of a view would amplify if noise is slight.
        projection = dtrsm(1.0, self.factor, kernel(points, self.x).T, lower=1, overwrite_b=1)
        variance = np.resize(kernel.diagonal(x), len(points))
        variance -= np.einsum("ij,ij->j", projection, projection)
        mean = self.prior.trend + self.whitened @ projection
        return PosteriorAtPoints(kernel, points, mean, np.maximum(variance, 0), projection)

    def leave_one_out(self) -> list[tuple[Floats, Floats, Floats]]:
        """For each surface, its sites, and their residuals and variances as in `Posterior`."""
        variance = 1 / np.einsum("ij,ij->j", self._inverse, self._inverse)
        residual = self._weights * variance
        return [(self.x[own, :-1], residual[own], variance[own]) for own in self._rows]

    def _own_projections(self, x: Floats) -> Floats:
        """(k, n, p) W."""
        cross = self.prior.kernel.own(self.x[:, :-1], x)
        projections = np.zeros((len(self._rows), *cross.shape))
        for projection, own in zip(projections, self._rows, strict=True):
            projection[own.start :] = self._inverse[own.start :, own] @ cross[own]
        return projections

    def _blocks(self, x: Floats) -> list[Floats]:
        return np.array_split(x, 1 + len(x) * len(self._rows) * len(self.x) // _BLOCK_ENTRIES)

    @cached_property
    def _weights(self) -> Floats:
        return np.asarray(dtrsv(self.factor, self.whitened, lower=1, trans=1))

    @cached_property
    def _inverse(self) -> Floats:
        """L⁻¹. Each Wᵢ takes only its columns at one surface's sites, so all cost one solve."""
        return np.asarray(dtrtri(self.factor, lower=1)[0])

    @cached_property
    def _rows(self) -> list[slice]:
        """Where each surface's sites are."""
        starts = np.searchsorted(self.x[:, -1], np.arange(len(self.prior.noises) + 1))
        return [slice(*ends) for ends in pairwise(starts)]
