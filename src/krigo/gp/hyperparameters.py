"""The mode of the hyperparameters' posterior, under one assumption about the noise."""

from dataclasses import dataclass

import numpy as np

from krigo.arrays import Floats
from krigo.gp.descent import descend
from krigo.gp.kernel import FAMILIES, Kernel
from krigo.gp.likelihood import Likelihood
from krigo.gp.metric import Metric
from krigo.gp.model import Model, Start
from krigo.gp.posterior import Constant, Field, Prior
from krigo.gp.sites import Sites

# A line or a parabola across the cube with a spread of 1 has coefficients of about this variance.
_SLOPE_VARIANCE, _CURVE_VARIANCE = 12.0, 100.0


@dataclass(frozen=True, eq=False)
class Problem:
    """The search for one model's hyperparameters, on values scaled to a spread of 1."""

    model: Model
    sites: Sites
    trend: Field
    spread: float

    def solve(self, noise: Field | None, start: Start) -> Prior:
        """Fit the kernel under the given noise, or along with a constant one."""
        model, unit = self.model, self.spread**2
        x, size, mean, scatter = self.sites
        likelihood = Likelihood(
            Kernel(
                FAMILIES[model.family],
                Metric(np.ones(x.shape[1]), model.categorical),
                variance=1.0,
                level=float(isinstance(model.trend, str)),
                slope=_SLOPE_VARIANCE * (model.trend in ("linear", "quadratic")),
                curve=_CURVE_VARIANCE * (model.trend == "quadratic"),
            ),
            Sites(x, size, mean / self.spread, scatter / unit),
            np.ones(len(x)) if noise is None else noise(x) / unit,
        )
        given = np.full(2 * x.shape[1] + 2, np.nan)
        log_lengthscale, bend = given[:-2].reshape(2, -1)
        if model.lengthscale is not None:
            log_lengthscale[:] = np.log(model.lengthscale)
        bend[~np.isnan(log_lengthscale) | model.categorical | (not model.bends)] = 0
        if model.variance is not None:
            given[-2] = np.log(model.variance / unit)
        if noise is not None:
            given[-1] = 0.0
        p = _mode(likelihood, given, self._starts(start), model)
        kernel = likelihood.kernel(p).scaled_by(unit)
        return Prior(kernel, self.trend, noise or Constant(float(np.exp(p[-1]) * unit)))

    def _starts(self, prior: Start) -> list[Floats]:
        """The parameters to search from."""
        centre, d = _hyperprior(self.model)[0], len(self.model.categorical)
        if prior is None:
            # One start reads the data as a wiggly surface, the other as a smooth one under noise.
            return [
                centre + np.repeat(row, [d, d, 1, 1]) for row in ([-1, 0, 0, -2], [0.3, 0, 0, 3])
            ]
        if prior == "typical":
            return [centre]
        metric, noise = prior.kernel.metric, prior.noise(self.sites.x).mean()
        variances = np.array([prior.kernel.variance, noise]) / self.spread**2 + 1e-300
        return [np.concatenate([np.log(metric.lengthscale), metric.bend, np.log(variances)])]


def _hyperprior(model: Model) -> tuple[Floats, Floats, Floats, Floats]:
    """The centre, width and bounds of the prior on each log parameter.

    A bare likelihood often prefers a collapsed length scale. Distances in the cube grow as √d,
    and so do the length scales that we expect. A bend should be absent unless the data call for
    it, and may then be large, so its prior is narrow with heavy tails.
    """
    d = len(model.categorical)
    signal = model.signal
    if model.trend == "quadratic":  # it may leave next to nothing to explain
        signal = 0.1, 3.0
    if model.family == "squared-exponential":  # it imitates a polynomial by a huge variance
        signal = 10.0, 4.0
    table = np.array(
        [[0.4 * np.sqrt(d), 1.0, 1e-3, 1e3]] * d  # length scales
        + [[1.0, 0.3, 1e-3, 1e3]] * d  # e^bend
        + [[*signal, 1e-12, 1e8]]  # signal variance
        + [[model.typical_noise, 4.0, 1e-14, 10.0]]  # noise variance
    )
    return np.log(table[:, 0]), table[:, 1], np.log(table[:, 2]), np.log(table[:, 3])


def _mode(likelihood: Likelihood, given: Floats, starts: list[Floats], model: Model) -> Floats:
    """The most probable parameters, apart from those that are given (the rest are NaN)."""
    free = np.isnan(given)
    if not free.any():
        return given
    d = len(given) // 2 - 1
    centre, sd, low, high = (column[free] for column in _hyperprior(model))
    is_bend = np.repeat([False, True, False], [d, d, 2])[free]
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

    size, scatter = likelihood.sites.size, likelihood.sites.scatter
    freedom = size.sum() - len(size)
    starts = [start[free] for start in starts]
    if free[-1] and freedom:
        for guess in starts:
            guess[-1] = np.log(scatter.sum() / freedom + 1e-300)
    found = [descend(objective, guess, low, high, model.precision) for guess in starts]
    return complete(min(found, key=lambda result: result[0])[1])
