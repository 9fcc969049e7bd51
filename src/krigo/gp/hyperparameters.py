"""The mode of the hyperparameters' posterior, under one assumption about the noise."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from krigo.arrays import Floats
from krigo.gp.kernel import FAMILIES, ROUGH, Kernel
from krigo.gp.likelihood import Likelihood
from krigo.gp.metric import Metric
from krigo.gp.newton import damped_newton
from krigo.gp.posterior import Constant, InputFunction, Prior
from krigo.gp.sites import Sites
from krigo.gp.spec import ModelSpec, Start

# A line or a parabola across the cube with a spread of 1 has coefficients of about this variance.
_SLOPE_VARIANCE, _CURVE_VARIANCE = 12.0, 100.0
# The guess of a length scale over √d, and the sd of its logarithm. A screen's is firm, or a few
# runs would dismiss a variable.
_LENGTH, _SCREENED = (0.4, 1.0), (1.0, 0.3)
_DESCRIBED = -0.25  # β, which gives descriptors about a quarter of a distance


@dataclass(frozen=True, eq=False)
class MapFit:
    """The search for one model's hyperparameters, on values scaled to a spread of 1."""

    spec: ModelSpec
    sites: Sites
    trend: InputFunction
    spread: float

    def solve(self, noise: InputFunction | None, start: Start) -> Prior:
        """Fit the kernel under the given noise, or under a constant one."""
        spec, unit = self.spec, self.spread**2
        x, size, mean, scatter = self.sites
        likelihood = Likelihood(
            self._template(),
            Sites(x, size, mean / self.spread, scatter / unit),
            np.ones(len(x)) if noise is None else noise(x) / unit,
        )
        given = np.full(2 * x.shape[1] + 2, np.nan)
        log_lengthscale, bend = given[:-2].reshape(2, -1)
        if spec.lengthscale is not None:
            log_lengthscale[:] = np.log(spec.lengthscale)
        bend[~np.isnan(log_lengthscale) | ~spec.has_bend] = 0
        if spec.variance is not None:
            given[-2] = np.log(spec.variance / unit)
        if noise is not None:
            given[-1] = 0.0
        hyperprior = Hyperprior.of(spec, noise=(spec.typical_noise, 4))
        starts = self._starts(start, hyperprior.centre)
        if noise is None and (freedom := size.sum() - len(size)):
            for guess in starts:
                guess[-1] = np.log(scatter.sum() / unit / freedom + 1e-300)
        if start == "typical" and not scatter.any() and np.isnan(given[-2:]).all():
            # Newton's steps raise a variance that is far too low by only a factor of e each.
            starts[0][-2:] += _log_misfit(likelihood, np.where(np.isnan(given), starts[0], given))
        p = mode(likelihood, hyperprior, given, starts, spec.precision)
        kernel = likelihood.kernels(p)[0].scaled_by(unit)
        if noise is None:
            noise = Constant(float(np.exp(p[-1])) * unit)
        return Prior(kernel, self.trend, noise)

    def typical_kernel(self) -> Kernel:
        """The kernel that the hyperprior expects."""
        centre = Hyperprior.of(self.spec, noise=(self.spec.typical_noise, 4)).centre
        (kernel,) = Likelihood(self._template(), self.sites, self.sites.size).kernels(centre)
        return kernel.scaled_by(self.spread**2)

    def _template(self) -> Kernel:
        spec = self.spec
        return Kernel(
            FAMILIES[spec.family],
            Metric(np.ones(len(spec.categorical)), spec.categorical, None, spec.distances),
            variance=1.0,
            level=float(isinstance(spec.trend, str)),
            slope=_SLOPE_VARIANCE * (spec.trend in ("linear", "quadratic")),
            curve=_CURVE_VARIANCE * (spec.trend == "quadratic"),
        )

    def _starts(self, prior: Start, centre: Floats) -> list[Floats]:
        """The parameters to search from."""
        d = len(self.spec.categorical)
        if prior is None:
            # One start reads the data as a wiggly surface, the other as a smooth one under noise.
            return [
                centre + np.repeat(row, [d, d, 1, 1]) for row in ([-1, 0, 0, -2], [0.3, 0, 0, 3])
            ]
        if prior == "typical":
            return [centre.copy()]
        unit = self.spread**2
        noise = np.log(prior.noise(self.sites.x).mean() / unit + 1e-300)
        return [np.append(parameters_of(prior.kernel, unit), noise)]


def _log_misfit(likelihood: Likelihood, p: Floats) -> float:
    """Of the likeliest factor on the signal and the noise together, if that is above 1."""
    prior = Prior(likelihood.kernels(p)[0], Constant(0.0), Constant(0.0))
    whitened = prior.condition(
        likelihood.sites, np.exp(p[-1]) * likelihood.noise_shape
    ).innovations()
    return float(np.log(np.maximum(whitened @ whitened / len(whitened), 1)))


def parameters_of(kernel: Kernel, unit: float) -> Floats:
    """A kernel as `Likelihood` takes it, for values whose variance was `unit` before scaling."""
    log_variance = np.log(kernel.variance / unit + 1e-300)
    return np.concatenate([np.log(kernel.metric.lengthscale), kernel.metric.bend, [log_variance]])


class Hyperprior(NamedTuple):
    """The prior on each of a `Likelihood`'s parameters, and its bounds.

    A bare likelihood often prefers a collapsed length scale. Distances in the cube grow as √d,
    and so do the length scales that we expect. A bend should be absent unless the data call for
    it, and may then be large, so its prior is narrow with heavy tails.
    """

    centre: Floats
    sd: Floats
    low: Floats
    high: Floats
    is_bend: Floats

    @classmethod
    def of(cls, *specs: ModelSpec, noise: tuple[float, float]) -> Self:
        """With a model for each kernel, and a guess of the noise with the sd of its logarithm."""
        rows = []
        for spec in specs:
            d, signal = len(spec.categorical), spec.signal
            if spec.trend == "quadratic":  # it may leave next to nothing to explain
                signal = 0.1, 3.0
            if spec.family == "squared-exponential":  # it imitates a polynomial by a huge variance
                signal = 10.0, 4.0
            # Close sites fix only the rough kernel's variance over its length scale. With a short
            # one, the mean would sag between far sites.
            shortest = 0.3 if spec.family == ROUGH else 1e-3
            lengths = (_SCREENED if own else _LENGTH for own in np.broadcast_to(spec.screened, d))
            rows += [[guess * np.sqrt(d), sd, shortest, 1e3, False] for guess, sd in lengths]
            stretches = np.exp(np.where(spec.categorical, _DESCRIBED, spec.typical_bend))  # e^bend
            rows += [[stretch, 0.3, 1e-3, 1e3 * stretch, True] for stretch in stretches]
            rows += [[*signal, 1e-12, 1e8, False]]
        centre, sd, low, high, is_bend = np.transpose([*rows, [*noise, 1e-14, 10.0, False]])
        return cls(np.log(centre), sd, np.log(low), np.log(high), is_bend)


def mode(
    likelihood: Likelihood,
    hyperprior: Hyperprior,
    given: Floats,
    starts: list[Floats],
    precision: float,
) -> Floats:
    """The most probable parameters, apart from those that are given (the rest are NaN)."""
    free = np.isnan(given)
    if not free.any():
        return given
    centre, sd, low, high, is_bend = (column[free] for column in hyperprior)
    block = np.ix_(free, free)

    def complete(own: Floats) -> Floats:
        p = given.copy()
        p[free] = own
        return p

    def objective(own: Floats) -> tuple[float, Floats, Floats]:
        value, gradient, curvature = likelihood(complete(own))
        drift = (own - centre) / sd
        # −log of a Student density with two degrees of freedom for bends, and of a normal one.
        square = drift * drift
        penalty = np.where(is_bend, 1.5 * np.log1p(square / 2), square / 2).sum()
        stiffness = np.where(is_bend, 3 / (2 + square), 1) / sd
        return (
            value + float(penalty),
            gradient[free] + stiffness * drift,
            curvature[block] + np.diag(stiffness / sd),
        )

    found = [damped_newton(objective, guess[free], low, high, precision) for guess in starts]
    return complete(min(found, key=lambda result: result[0])[1])
