"""Learn what a model leaves open: the mode of the hyperparameters' posterior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.gp.descent import descend
from krigo.gp.kernel import FAMILIES, Kernel
from krigo.gp.likelihood import Likelihood
from krigo.gp.metric import Metric
from krigo.gp.noise import SmoothNoise, reconciled, smooth_noise
from krigo.gp.posterior import Constant, Field, Posterior, Prior
from krigo.gp.sites import Sites

# A few hundred sites pin down a dozen hyperparameters, and each evaluation costs n³.
MOST_FITTED_SITES = 256
# A line or a parabola across the cube with a spread of 1 has coefficients of about this variance.
_SLOPE_VARIANCE, _CURVE_VARIANCE = 12.0, 100.0


Start = Prior | Literal["typical"] | None


@dataclass(frozen=True, eq=False)
class Model:
    """What is given about one surface, in encoded units. The rest is learned."""

    categorical: Bools
    family: str = "matern52"
    lengthscale: Floats | None = None  # NaN where it is to be learned
    bends: bool = True  # whether a learned length scale may vary along its column
    variance: float | None = None
    trend: Field | Literal["constant", "linear", "quadratic"] = "constant"
    noise: Field | Literal["auto", "constant", "varying"] = "auto"
    # The prior's guesses of two variances, relative to that of the samples.
    typical_noise: float = 1e-2
    signal: tuple[float, float] = (1.0, 2.0)  # with the sd of its logarithm
    precision: float = 0.05  # of a fit's log probability, which is itself uncertain by about 1

    @cached_property
    def given(self) -> Prior | None:
        """The prior, if there is nothing to learn."""
        lengthscale, trend, noise = self.lengthscale, self.trend, self.noise
        if lengthscale is None or np.isnan(lengthscale).any() or self.variance is None:
            return None
        if self.family not in FAMILIES or isinstance(trend, str) or isinstance(noise, str):
            return None
        kernel = Kernel(FAMILIES[self.family], Metric(lengthscale, self.categorical), self.variance)
        return Prior(kernel, trend, noise)


def fit(model: Model, sites: Sites, *, start: Start = None, fallback_spread: float = 1.0) -> Prior:
    """Settle the hyperparameters, from an earlier fit, from "typical" values, or thoroughly.

    `fallback_spread` stands in for the scale of the values when all of them are equal.
    """
    if model.given is not None:
        return model.given
    if model.family == "auto":
        return _fit_likeliest(model, sites, start, fallback_spread)
    if isinstance(model.trend, str):
        trend: Field = Constant(float(np.median(sites.mean)))
    else:
        trend = model.trend
    sites = sites._replace(mean=sites.mean - trend(sites.x))
    variation = sites.spread()
    spread = variation or float(np.abs(sites.mean).max()) or fallback_spread
    problem = _Problem(model, sites.thinned(MOST_FITTED_SITES), trend, spread)
    if not isinstance(model.noise, str):
        return problem.solve(model.noise, start)

    freedom = sites.size - 1
    if not variation:
        # Nothing has varied yet, which is no proof that nothing can: suppose that one more
        # sample had come out a typical distance away.
        return problem.solve(Constant(spread**2 / (sites.size.sum() + 1)), start)
    if model.noise == "constant":
        return problem.solve(None, start)
    if np.mean(freedom > 0) > 0.5:
        estimate = sites.scatter / np.maximum(freedom, 1)
        return problem.solve(_smooth(model, sites, estimate, freedom), start)
    prior = problem.solve(None, start)
    if model.noise == "auto" and len(np.unique(sites.mean)) < 0.7 * len(sites.mean):
        return prior  # Single samples of a count often tie, and a run of ties looks like silence.
    # Under constant noise, a bend can pass off a loud stretch as signal. So judge without it.
    straight = replace(problem, model=replace(model, bends=False))
    judge = straight.solve(None, prior) if np.abs(prior.kernel.metric.bend).max() > 0.5 else prior
    if (varying := _smooth(model, sites, *_residual_variances(judge, sites))) is None:
        return prior
    judge = straight.solve(varying, judge)
    varying = _smooth(model, sites, *_residual_variances(judge, sites)) or varying
    return problem.solve(varying, judge)


def _fit_likeliest(model: Model, sites: Sites, start: Start, fallback_spread: float) -> Prior:
    """Matérn-5/2, or on good evidence the squared exponential. A warm fit keeps its family."""
    # With so little known, the surface may as well be all but flat under its noise.
    rough = replace(model, family="matern52", signal=(0.3, 3.0))
    smooth = replace(model, family="squared-exponential")
    if isinstance(start, Prior):
        own = smooth if start.kernel.family is FAMILIES[smooth.family] else rough
        return fit(own, sites, start=start, fallback_spread=fallback_spread)
    first = fit(rough, sites, start=start, fallback_spread=fallback_spread)
    if not sites.spread():
        return first
    second = fit(replace(smooth, noise=first.noise), sites, start=first)
    some = sites.thinned(2 * MOST_FITTED_SITES)
    before, after = (log_evidence(prior.condition(some), some) for prior in (first, second))
    return second if after > before + 1 else first


def condition(model: Model, prior: Prior, sites: Sites) -> Posterior:
    """The posterior under a fitted prior."""
    if model.noise in ("auto", "varying"):
        return prior.condition(sites, reconciled(prior.noise(sites.x), sites))
    return prior.condition(sites)


def log_evidence(posterior: Posterior, sites: Sites) -> float:
    """The log likelihood of the samples behind a posterior, up to a constant."""
    evidence = -0.5 * posterior.whitened @ posterior.whitened
    evidence -= np.log(posterior.factor.diagonal()).sum()
    noise = posterior.prior.noise(sites.x) + 1e-300
    return float(evidence - 0.5 * np.sum((sites.size - 1) * np.log(noise) + sites.scatter / noise))


def _smooth(model: Model, sites: Sites, estimate: Floats, freedom: Floats) -> SmoothNoise | None:
    keep = slice(None, None, 1 + len(sites.x) // (3 * MOST_FITTED_SITES))
    insist = model.noise == "varying"
    return smooth_noise(
        sites.x[keep], estimate[keep], freedom[keep], model.categorical, insist=insist
    )


def _residual_variances(prior: Prior, sites: Sites) -> tuple[Floats, Floats]:
    """Variance estimates and their degrees of freedom, with single samples counted too."""
    residual, variance = replace(prior, trend=Constant(0.0)).condition(sites).leave_one_out()
    noise = prior.noise(sites.x)
    # A residual is part noise and part doubt about the surface; only the first part counts.
    share = noise / sites.size / variance
    freedom = sites.size - 1 + share
    return (sites.scatter + share * noise * residual**2 / variance) / freedom, freedom


@dataclass(frozen=True, eq=False)
class _Problem:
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
