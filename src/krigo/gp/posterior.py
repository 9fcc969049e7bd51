"""Gaussian-process priors and posteriors, as immutable values.

Symbols
    n, p    sites, and points to predict at
    τ²      (n,) the noise variance of each site's mean
    L       (n, n) the lower Cholesky factor of k(sites, sites) + diag(τ²)
    w       (n,) L⁻¹ (site means − trend)
    V       (n, p) L⁻¹ k(sites, points)

The posterior mean is trend + Vᵀw, and the posterior covariance is k(points, points) − VᵀV.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Generic, Protocol, Self, TypeVar

import numpy as np
from scipy.linalg.blas import dtrsm, dtrsv, strmm
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from krigo.arrays import Floats
from krigo.gp.kernel import BLOCK_ENTRIES, Covariance, Kernel
from krigo.gp.sites import Sites
from krigo.gp.views import PosteriorAtPoints, RescaledPosterior

_CHECKED = 2000  # points

InputFunction = Callable[[Floats], Floats]
"""A function of the input: (p, d) in, (p,) out."""

if TYPE_CHECKING:  # Python's own TypeVar takes a default only from 3.13
    import typing_extensions

    K = typing_extensions.TypeVar("K", bound=Covariance, default=Kernel)
else:
    K = TypeVar("K")


@dataclass(frozen=True)
class Constant:
    """A function with one value everywhere."""

    value: float

    def __call__(self, x: Floats) -> Floats:
        return np.full(len(x), self.value)


@dataclass(frozen=True)
class Scaled:
    """A multiple of another function."""

    function: InputFunction
    factor: float

    def __call__(self, x: Floats) -> Floats:
        return self.factor * self.function(x)


@dataclass(frozen=True)
class Product:
    first: InputFunction
    second: InputFunction

    def __call__(self, x: Floats) -> Floats:
        return self.first(x) * self.second(x)


def cholesky(
    covariance: Callable[[], Floats], noise: Floats, least_jitter: Floats | float
) -> Floats:
    """The lower factor of covariance + diag(noise), with the least jitter that works.

    Each attempt asks for a new matrix, reads its upper triangle, and overwrites it.
    """
    for attempt in range(7):
        matrix = covariance()
        matrix.flat[:: len(noise) + 1] = matrix.diagonal() + noise + least_jitter * 100.0**attempt
        factor, failed = dpotrf(matrix.T, lower=1, overwrite_a=1)
        if not failed:
            return np.asarray(factor)
    raise np.linalg.LinAlgError("the covariance matrix is not positive definite")


@dataclass(frozen=True, eq=False)
class Prior(Generic[K]):
    """A model with every hyperparameter settled."""

    kernel: K
    trend: InputFunction
    noise: InputFunction  # the variance of one sample

    def condition(self, sites: Sites, noise: Floats | None = None) -> "Posterior[K]":
        """The posterior given `sites`; `noise` overrides the variance of a sample at each."""
        site_noise = (self.noise(sites.x) if noise is None else noise) / sites.size
        factor = cholesky(partial(self.kernel.triangle, sites.x), site_noise, self.kernel.jitter)
        whitened = dtrsv(factor, sites.mean - self.trend(sites.x), lower=1)
        return Posterior(self, sites.x, factor, whitened)


@dataclass(frozen=True, eq=False)
class Posterior(Generic[K]):
    prior: Prior[K]
    x: Floats
    _factor: Floats  # L, in Fortran order so that BLAS needs no copy
    _whitened: Floats  # w

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of the noise-free surface at each row of x."""
        mean, variance = np.empty(len(x)), np.empty(len(x))
        step = max(256, BLOCK_ENTRIES // len(self.x))
        for start in range(0, len(x), step):
            block = slice(start, start + step)
            view = self.at(x[block])
            mean[block], variance[block] = view.mean, view.variance
        return mean, variance

    def predict_quickly(self, x: Floats, tolerance: float) -> tuple[Floats, Floats]:
        """With V in single precision, wherever rounding moves an sd by less than this share."""
        kernel, inverse = self.prior.kernel, dtrtri(self._factor, lower=1)[0]
        mean, variance = self.prior.trend(x).copy(), np.zeros(len(x)) + kernel.diagonal(x)
        unit, step = variance.max(), max(512, BLOCK_ENTRIES // len(self.x))
        single = np.asfortranarray(inverse * math.sqrt(unit), np.float32)
        for block in (slice(start, start + step) for start in range(0, len(x), step)):
            cross = kernel(x[block], self.x)
            mean[block] += cross @ self.weights
            cross = np.multiply(cross, 1 / unit, out=np.empty(cross.shape, np.float32))
            projection = strmm(1.0, single, cross.T, lower=1, overwrite_b=1)
            variance[block] -= unit * np.einsum("ij,ij->j", projection, projection).astype(float)
        some = slice(None, None, 1 + len(x) // _CHECKED)
        rounding = np.abs(variance[some] - self.predict(x[some])[1]).max()
        doubtful = np.flatnonzero(variance * tolerance < 2 * rounding)
        variance[doubtful] = self.predict(x[doubtful])[1]
        return mean, variance

    def predict_with_gradient(
        self: "Posterior[Kernel]", x: Floats
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """The mean and variance at each row of x within the cube, and their gradients there."""
        # With k = k(sites, x): ∇m = ∇trend + (L⁻ᵀw)ᵀ∇k and ∇v = ∇k(x, x) − 2 (L⁻ᵀV)ᵀ∇k.
        kernel, trend = self.prior.kernel, self.prior.trend
        cross, gradient = kernel.with_gradient(x, self.x)
        projection = dtrsm(1.0, self._factor, cross.T, lower=1, overwrite_b=1)
        mean = trend(x) + self._whitened @ projection
        variance = kernel.diagonal(x) - np.einsum("ij,ij->j", projection, projection)
        solved = dtrsm(-2.0, self._factor, projection, lower=1, trans_a=1, overwrite_b=1)
        by_mean = gradient(np.broadcast_to(self.weights, cross.shape))
        if not isinstance(trend, Constant):
            by_mean += _finite_differences(trend, x)
        by_variance = gradient(solved.T) + kernel.diagonal_gradient(x)
        return mean, np.maximum(variance, 0), by_mean, by_variance

    def mean(self, x: Floats) -> Floats:
        """The mean alone, in O(np)."""
        return self.prior.trend(x) + self.prior.kernel.times(x, self.x, self.weights)

    @cached_property
    def weights(self) -> Floats:
        """α, with which the mean is trend + k(x, sites) α."""
        return np.asarray(dtrsv(self._factor, self._whitened, lower=1, trans=1))

    def residuals(self) -> Floats:
        """Each site's mean less the posterior's there, which is τ²α if the noise is independent."""
        noise = np.einsum("ij,ij->i", self._factor, self._factor) - self.prior.kernel.diagonal(
            self.x
        )
        return np.asarray(noise * self.weights)

    def rounding(self) -> float:
        """About the most by which two means differ by rounding. Without noise, α can be huge."""
        terms = self.prior.kernel.diagonal(self.x) * self.weights
        return float(4 * np.finfo(float).eps * np.linalg.norm(terms))

    def at(self, x: Floats) -> PosteriorAtPoints:
        kernel = self.prior.kernel
        cross = kernel(self.x, x).T
        projection = dtrsm(1.0, self._factor, cross, side=1, lower=1, trans_a=1, overwrite_b=1).T
        mean = self.prior.trend(x) + self._whitened @ projection
        variance = kernel.diagonal(x) - np.einsum("ij,ij->j", projection, projection)
        return PosteriorAtPoints(kernel, x, mean, np.maximum(variance, 0), projection)

    def updated(self, x: Floats, mean: float, size: float = 1) -> Self:
        """Add the mean of `size` samples at x, a new site or an old one, in O(n²).

        With a mean of NaN the samples are still to come: variances fall and means stay.
        """
        kernel, point, n = self.prior.kernel, x[None], len(self.x)
        sites = np.concatenate([self.x, point])
        cross = kernel(point, sites)[0]
        # The factor gains the row (l, √(v(x) + τ²)) with l = L⁻¹ k(sites, x).
        row = dtrsv(self._factor, cross[:n], lower=1)
        variance = max(cross[n] - row @ row, 0.0) + kernel.jitter
        pivot = math.sqrt(variance + self.prior.noise(point)[0] / size)
        factor = np.empty((n + 1, n + 1), order="F")
        factor[:n, :n], factor[:n, n], factor[n, :n], factor[n, n] = self._factor, 0, row, pivot
        surprise = (
            0.0 if math.isnan(mean) else mean - self.prior.trend(point)[0] - row @ self._whitened
        )
        whitened = np.concatenate([self._whitened, [surprise / pivot]])
        return type(self)(self.prior, sites, factor, whitened)

    def widened(self: "Posterior[Kernel]", factor: float) -> "Posterior[Kernel]":
        """With the same mean, and every variance multiplied by the factor."""
        prior, root = self.prior, math.sqrt(factor)
        prior = replace(
            prior, kernel=prior.kernel.scaled_by(factor), noise=Scaled(prior.noise, factor)
        )
        return Posterior(prior, self.x, root * self._factor, self._whitened / root)

    def log_density(self) -> float:
        """Of the sites' means, up to a constant."""
        return float(-0.5 * self._whitened @ self._whitened - np.log(self._factor.diagonal()).sum())

    def innovations(self, residuals: Floats | None = None) -> Floats:
        """Each site's mean less its prediction from those before it, in sds.

        Columns of `residuals` stand in for the means less the trend.
        """
        return self._whitened if residuals is None else self._whiten(residuals)

    def smoother(self, x: Floats) -> Floats:
        """(p, n): the weights of the sites' means in the mean at each point."""
        return np.asarray(dpotrs(self._factor, self.prior.kernel(self.x, x), lower=1)[0].T)

    def with_runs(
        self, known: PosteriorAtPoints, t: Floats, noise: Floats, shared: Floats | float = 0.0
    ) -> tuple[Floats, Floats]:
        """The covariance of a result at each of t with the known points, and its variance.

        `noise` is each result's, and `shared` is (n, t): its covariance with the sites' noise.
        """
        kernel = self.prior.kernel
        projection = self._whiten(kernel(self.x, t) + shared)
        variance = (kernel.diagonal(t) + noise - (projection**2).sum(0)).clip(0)
        return known.covariance_with(t, projection), variance + 10 * kernel.jitter

    def _whiten(self, columns: Floats) -> Floats:
        return np.asarray(dtrsm(1.0, self._factor, columns, lower=1))

    def leave_one_out(self) -> tuple[Floats, Floats]:
        """Each site's mean less its prediction from the others, and that residual's variance."""
        # With P = (LLᵀ)⁻¹ and α = L⁻ᵀw, the residual is αᵢ/Pᵢᵢ and its variance 1/Pᵢᵢ.
        inverse, _ = dtrtri(self._factor, lower=1)
        variance = 1 / np.einsum("ij,ij->j", inverse, inverse)
        return self.weights * variance, variance


class SurfacePosterior(Protocol):
    """A posterior of one surface, which may lie behind a link or correct its variances."""

    @property
    def x(self) -> Floats: ...

    def mean(self, x: Floats) -> Floats: ...

    def predict(self, x: Floats) -> tuple[Floats, Floats]: ...

    def at(self, x: Floats) -> PosteriorAtPoints | RescaledPosterior: ...

    def leave_one_out(self) -> tuple[Floats, Floats]: ...


def _finite_differences(function: InputFunction, x: Floats) -> Floats:
    """The gradient of a user's function, for which there is no formula."""
    steps = np.where(x < 0.5, 1e-7, -1e-7)
    moved = [function(x + steps * unit) for unit in np.eye(x.shape[1])]
    # A table's column has no value between its rows.
    return np.nan_to_num((np.array(moved) - function(x)).T / steps)
