"""An independent Gaussian process for each alternative."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats, Ints
from krigo.gp.link import LinkedPosterior
from krigo.models.data import Dataset, Layout, Observation, Series, check_magnitude
from krigo.models.interpolation import interpolated
from krigo.models.minimum import probabilities
from krigo.models.posterior import Contest, Residuals


class Priors(NamedTuple):
    each: list[gp.AnyPrior]
    samples: list[float]  # that each was fitted to


@dataclass(frozen=True, eq=False)
class Separate:
    """A `Model`."""

    specs: Sequence[gp.ModelSpec]
    sign: float
    output: int = 0

    @cached_property
    def layout(self) -> Layout:
        return Layout(Series(self.output, i) for i in range(len(self.specs)))

    def fit(self, data: Dataset, count: int) -> Priors:
        return self.fit_to(data.sites(count), [None] * len(self.specs))

    def fit_to(self, sites: list[gp.Sites], starts: Sequence[gp.Start]) -> Priors:
        spread = _widest_spread(sites)
        each = zip(self.specs, sites, starts, strict=True)
        priors = [gp.fit(spec, own, start=s, fallback_spread=spread) for spec, own, s in each]
        return Priors(priors, [own.size.sum() for own in sites])

    def refit(
        self, data: Dataset, count: int, earlier: Priors, surprising: Collection[int]
    ) -> Priors:
        sites = data.sites(count)
        priors, samples, spread = earlier.each[:], earlier.samples[:], _widest_spread(sites)
        for i, (spec, own) in enumerate(zip(self.specs, sites, strict=True)):
            # An alternative that is out of contention gains few samples, and needs no new fit.
            if (total := own.size.sum()) >= 1.1 * samples[i] or i in surprising:
                start = None if i in surprising else priors[i]
                priors[i] = gp.fit(spec, own, start=start, fallback_spread=spread)
                samples[i] = total
        return Priors(priors, samples)

    def condition(self, fitted: Priors, data: Dataset, count: int) -> "SeparatePosterior":
        return self.condition_on(fitted, data.sites(count))

    def condition_on(self, priors: Priors, sites: list[gp.Sites]) -> "SeparatePosterior":
        posteriors = list(map(_posterior, self.specs, priors.each, sites))
        return SeparatePosterior(self, sites, posteriors, [prior.noise for prior in priors.each])


def _posterior(spec: gp.ModelSpec, prior: gp.AnyPrior, sites: gp.Sites) -> gp.SurfacePosterior:
    if isinstance(prior, gp.LinkedPrior):
        return prior.condition(sites)
    posterior = gp.condition(spec, prior, sites)
    is_jump = spec.family == "auto" and prior.kernel.is_rough
    return gp.LocalVariance.of(posterior, sites) if is_jump else posterior


def _widest_spread(sites: list[gp.Sites]) -> float:
    """A surface whose samples are all equal borrows its sense of scale from the others."""
    levels = np.ptp([own.mean[0] for own in sites])
    check_magnitude(max(np.abs(own.mean).max() for own in sites))
    return max(own.spread() for own in sites) or float(levels) or 1.0


@dataclass(frozen=True, eq=False)
class SeparatePosterior:
    """A `MultiPosterior`."""

    model: Separate
    sites: list[gp.Sites]
    posteriors: list[gp.SurfacePosterior]
    noises: list[gp.InputFunction]
    widening: Floats | float = 1.0  # a column of factors on the variances

    def contrasts(self, x: Floats) -> tuple[Floats, Floats]:
        mean, variance = self.levels(x)
        return self.model.sign * mean, variance

    def means(self, x: Floats) -> Floats:
        return self.model.sign * np.array([posterior.mean(x) for posterior in self.posteriors])

    def contest(self, x: Floats, allowed: Bools) -> Contest:
        (mean, variance), points = self.contrasts(x), np.arange(len(x))
        best = np.where(allowed, mean, np.inf).argmin(0)
        is_rival = np.arange(len(mean))[:, None] != best
        apart = is_rival * (variance + variance[best, points])
        return Contest(best, mean - mean[best, points], apart)

    def probabilities(self, x: Floats) -> Floats:
        return probabilities(*self.contrasts(x))

    def levels(self, x: Floats) -> tuple[Floats, Floats]:
        mean, variance = np.empty((2, len(self.posteriors), len(x)))
        metrics = {i: m for i, p in enumerate(self.posteriors) if (m := _smooth_metric(p))}
        if smooth := list(metrics):
            exact = partial(_predict_each, [self.posteriors[i] for i in smooth])
            mean[smooth], variance[smooth] = interpolated(exact, x, list(metrics.values()))
        for i, posterior in enumerate(self.posteriors):
            if i not in metrics:
                mean[i], variance[i] = posterior.predict(x)
        return mean, variance * self.widening

    def level(self, alternative: int, x: Floats) -> tuple[Floats, Floats]:
        return self.posteriors[alternative].predict(x)

    def noise(self, alternative: int, x: Floats) -> Floats:
        return self.noises[alternative](x)

    def of_runs(self, x: Floats, runs: Ints) -> tuple[Floats, Floats]:
        covariance, noise = np.zeros((runs.size, runs.size)), np.zeros(runs.size)
        for alternative in np.unique(runs).tolist():
            rows = np.flatnonzero(runs == alternative)
            view = self.posteriors[alternative].at(points := x[rows // runs.shape[1]]).joint()
            covariance[np.ix_(rows, rows)] = view.covariance
            noise[rows] = self.noise(alternative, points)
            if isinstance(view, gp.RescaledPosterior):
                noise[rows] *= view.stretch / view.slope**2
        return covariance, noise.reshape(len(runs), -1, 1) * np.eye(runs.shape[1])

    def leave_one_out(self) -> list[Residuals]:
        each = zip(self.sites, self.posteriors, self.noises, strict=True)
        return [Residuals(sites, *p.leave_one_out(), noise(sites.x)) for sites, p, noise in each]

    def widened(self, factors: Floats) -> Self:
        return replace(self, widening=factors[:, None])

    def at(self, x: Floats) -> "_Candidates":
        views = [posterior.at(x) for posterior in self.posteriors]
        return _Candidates(self.model, views, np.array([noise(x) for noise in self.noises]))


def _predict_each(posteriors: list[gp.SurfacePosterior], x: Floats) -> tuple[Floats, Floats]:
    mean, variance = np.array([posterior.predict(x) for posterior in posteriors]).swapaxes(0, 1)
    return mean, variance


def _smooth_metric(posterior: gp.SurfacePosterior) -> gp.Metric | None:
    """None where predictions have kinks, or a trend of the user's that may jump."""
    latent = posterior.latent if isinstance(posterior, LinkedPosterior) else posterior
    if isinstance(latent, gp.Posterior) and isinstance(latent.prior.trend, gp.Constant):
        return None if latent.prior.kernel.is_rough else latent.prior.kernel.metric
    return None


@dataclass(frozen=True, eq=False)
class _Candidates:
    """A `CandidatePosterior`."""

    model: Separate
    views: list[Any]  # each alternative's posterior at the points
    noise: Floats

    def updated(self, point: int, observation: Observation) -> Self:
        views = list(self.views)
        for alternative, mean, _ in self.model.layout.split(observation):
            noise = self.noise.item(alternative, point) / observation.size
            views[alternative] = views[alternative].updated(point, mean, noise)
        return replace(self, views=views)

    def predict(self) -> tuple[Floats, Floats]:
        mean, variance = np.array([(view.mean, view.variance) for view in self.views]).swapaxes(
            0, 1
        )
        return self.model.sign * mean, variance

    def sample_noise(self) -> Floats:
        return self.noise
