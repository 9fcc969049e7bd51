"""A posterior at fixed points, which follows further observations there without a new solve.

Symbols
    n, p    sites, and the points
    V       (n, p) L⁻¹ k(sites, points), for the Cholesky factor L of the sites' covariance
    c, v    the posterior covariance and variance
    τ²      the noise variance of an observation
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.linalg.blas import dger

from krigo.arrays import Floats
from krigo.gp.kernel import Covariance


@dataclass(frozen=True, eq=False)
class PosteriorAtPoints:
    """A posterior at p fixed points, which follows an observation at one of them in O(np)."""

    kernel: Covariance
    x: Floats
    mean: Floats
    variance: Floats
    _projection: Floats  # V, with a further row for each update

    def updated(self, point: int, mean: float, noise: float) -> Self:
        """Observe `mean` at one of the points; with NaN, variances fall and means stay."""
        covariance = self.kernel(self.x[point, None], self.x)[0]
        covariance -= self._projection[:, point] @ self._projection
        row, new_mean, variance = _observe(self, covariance, point, mean, noise)
        projection = np.concatenate([self._projection, row[None]])
        return type(self)(self.kernel, self.x, new_mean, variance, projection)

    def covariance_with(self, x: Floats, projection: Floats) -> Floats:
        """(x, points), given the V of x."""
        return np.asarray(self.kernel(x, self.x) - projection.T @ self._projection)

    def from_first(self, size: int) -> tuple[Floats, Floats]:
        """In groups of this many points: each less its group's first, and the variance of that."""
        mean, variance = self.mean.reshape(-1, size), self.variance.reshape(-1, size)
        projection = self._projection.T.reshape(*mean.shape, -1)
        shared = np.array([self.kernel(x[:1], x)[0] for x in np.split(self.x, len(mean))])
        shared -= np.einsum("nks,ns->nk", projection, projection[:, 0])
        variance = (variance + variance[:, :1] - 2 * shared).clip(0) + 10 * self.kernel.jitter
        return mean - mean[:, :1], variance

    def joint(self) -> "FullPosterior":
        covariance = self.kernel(self.x, self.x) - self._projection.T @ self._projection
        return FullPosterior(self.kernel, self.mean, self.variance, covariance)


@dataclass(frozen=True, eq=False)
class FullPosterior:
    """The same with the whole covariance matrix, which follows an observation in O(p²)."""

    kernel: Covariance
    mean: Floats
    variance: Floats
    covariance: Floats

    def updated(self, point: int, mean: float, noise: float) -> Self:
        row, new_mean, variance = _observe(self, self.covariance[point], point, mean, noise)
        # The matrix is symmetric, so its transpose serves BLAS without being rearranged.
        covariance = dger(-1.0, row, row, a=self.covariance.T).T
        return type(self)(self.kernel, new_mean, variance, covariance)


@dataclass(frozen=True, eq=False)
class RescaledPosterior:
    """A posterior at fixed points, on a new scale at each, such as along a link's tangents."""

    inner: Any  # either of the two above
    intercept: Floats
    slope: Floats
    stretch: Floats  # the stated variance over the inner one

    @property
    def mean(self) -> Floats:
        return np.asarray(self.intercept + self.slope * self.inner.mean)

    @property
    def variance(self) -> Floats:
        return np.asarray(self.stretch * self.inner.variance)

    @property
    def covariance(self) -> Floats:
        scale = np.sqrt(self.stretch)
        return np.asarray(self.inner.covariance * scale * scale[:, None])

    def updated(self, point: int, mean: float, noise: float) -> Self:
        slope = self.slope.item(point)
        scaled = (mean - self.intercept.item(point)) / slope
        return replace(self, inner=self.inner.updated(point, scaled, noise / slope**2))

    def joint(self) -> Self:
        return replace(self, inner=self.inner.joint())


def _observe(
    view: PosteriorAtPoints | FullPosterior,
    covariance: Floats,
    point: int,
    mean: float,
    noise: float,
) -> tuple[Floats, Floats, Floats]:
    # With r = c(points, x)/√(v(x) + τ²): m′ = m + r (y − m(x))/√(v(x) + τ²) and c′ = c − rrᵀ.
    pivot = math.sqrt(view.variance.item(point) + noise + view.kernel.jitter)
    row = covariance / pivot
    shift = 0.0 if math.isnan(mean) else (mean - view.mean.item(point)) / pivot
    return row, view.mean + shift * row, np.maximum(view.variance - row * row, 0)
