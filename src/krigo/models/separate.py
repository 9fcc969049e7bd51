"""An independent Gaussian process for each alternative."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats, Ints, at_last_level
from krigo.gp.kernel import USUAL
from krigo.gp.link import LinkedPosterior
from krigo.gp.normal import NINETY
from krigo.gp.priors import LENGTH
from krigo.models.check import FEWEST_TRIALS, is_late
from krigo.models.data import Dataset, Layout, Observation, Series, check_magnitude
from krigo.models.interpolation import TOLERANCE, interpolated
from krigo.models.minimum import MANY_POINTS, probabilities
from krigo.models.surface import Contest, Residuals

_MANY, _CONTENDERS = 24, 10  # alternatives
# In events: the spread at which n samples without one leave a rate of 3/n within the 90% interval.
_EVENT_SPREAD = 3 / NINETY / 0.5**0.5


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
        return self.fit_afresh(data.sites(count))

    def fit_afresh(self, sites: list[gp.Sites]) -> Priors:
        """Among many alternatives, only the most sampled contend, and need a thorough fit."""
        place = np.argsort([-each.size.sum() for each in sites], kind="stable").argsort()
        is_minor = (place >= _CONTENDERS) & (len(sites) > _MANY)
        specs = [
            replace(spec, family=USUAL, bends=False) if minor and spec.family == "auto" else spec
            for spec, minor in zip(self.specs, is_minor, strict=True)
        ]
        return replace(self, specs=specs).fit_to(
            sites, ["typical" if minor else None for minor in is_minor]
        )

    def fit_to(self, sites: list[gp.Sites], starts: Sequence[gp.Start]) -> Priors:
        spread = _widest_spread(sites)
        each = zip(self._specs_for(sites), sites, starts, strict=True)
        priors = [gp.fit(spec, own, start=s, fallback_spread=spread) for spec, own, s in each]
        return Priors(priors, [own.size.sum() for own in sites])

    def refit(
        self, data: Dataset, count: int, earlier: Priors, surprising: Collection[int]
    ) -> Priors:
        sites = data.sites(count)
        priors, samples, spread = earlier.each[:], earlier.samples[:], _widest_spread(sites)
        for i, (spec, own) in enumerate(zip(self._specs_for(sites), sites, strict=True)):
            # An alternative that is out of contention gains few samples, and needs no new fit.
            if (total := own.size.sum()) >= 1.1 * samples[i] or i in surprising:
                start = None if i in surprising else priors[i]
                priors[i] = gp.fit(spec, own, start=start, fallback_spread=spread)
                samples[i] = total
        return Priors(priors, samples)

    def _specs_for(self, sites: list[gp.Sites]) -> list[gp.ModelSpec]:
        """Wins and counts have a law that allows for unseen events already."""
        specs = list(self.specs)
        for i, variance in enumerate(gp.noise_of_rare_events(sites)):
            is_open = (spec := specs[i]).skewed and spec.noise == spec.link == "auto"
            if variance and is_open and not _event_size(sites[i]):
                specs[i] = _amid_events(spec, sites[i], variance)
        return specs

    def condition(self, fitted: Priors, data: Dataset, count: int) -> "SeparateSurface":
        sites = data.sites(count)
        posteriors = self.posteriors(fitted, sites)
        return SeparateSurface(self, data.observations[:count], fitted, sites, posteriors)

    def posteriors(self, priors: Priors, sites: list[gp.Sites]) -> list[gp.SurfacePosterior]:
        return list(map(_posterior, self.specs, priors.each, sites))


def _posterior(spec: gp.ModelSpec, prior: gp.AnyPrior, sites: gp.Sites) -> gp.SurfacePosterior:
    if isinstance(prior, gp.LinkedPrior):
        return prior.condition(sites)
    posterior = gp.condition(spec, prior, sites)
    is_jump = spec.family == "auto" and prior.kernel.is_rough
    return gp.LocalVariance.of(posterior, sites) if is_jump else posterior


def _amid_events(spec: gp.ModelSpec, sites: gp.Sites, variance: float) -> gp.ModelSpec:
    """With a typical kernel, since a fitted one would follow the events, or else go flat."""
    typical = np.full(d := len(spec.categorical), LENGTH[0] * d**0.5)
    # The bulk of the samples varies, and the cost of events may vary by as much as it is in doubt.
    signal = np.ptp(np.quantile(sites.mean, [0.1, 0.9])) ** 2 + variance / sites.size.sum()
    return replace(
        spec,
        family=USUAL if spec.family == "auto" else spec.family,
        lengthscale=typical if spec.lengthscale is None else spec.lengthscale,
        variance=signal if spec.variance is None else spec.variance,
        noise=gp.Constant(variance),
        link="identity",
    )


def _event_size(sites: gp.Sites) -> float:
    return link.step if (link := gp.suggested_link(sites)) else 0.0


def _widest_spread(sites: list[gp.Sites]) -> float:
    """A surface whose samples are all equal borrows its sense of scale from the others."""
    levels = np.ptp([own.mean[0] for own in sites])
    check_magnitude(max(np.abs(own.mean).max() for own in sites))
    spreads = [_EVENT_SPREAD * max(map(_event_size, sites)), *(each.spread() for each in sites)]
    # Where all samples are equal, they may be those of an event that has yet to come.
    return max(spreads) or float(levels) or _EVENT_SPREAD


@dataclass(frozen=True, eq=False)
class SeparateSurface:
    """A `Surface`."""

    model: Separate
    observations: Sequence[Observation]
    priors: Priors
    sites: list[gp.Sites]
    posteriors: list[gp.SurfacePosterior]
    widening: Floats | float = 1.0  # a column of factors on the variances

    @property
    def samples(self) -> Floats:
        return np.array([each.size @ self._counts(each.x) for each in self.sites])

    def _counts(self, x: Floats) -> Bools:
        return at_last_level(x, self.model.specs[0].fidelity)

    def given(self, observations: Sequence[Observation]) -> Self:
        sites = self._dataset(observations).sites(len(observations))
        posteriors = self.model.posteriors(self.priors, sites)
        return replace(self, observations=observations, sites=sites, posteriors=posteriors)

    def held_out(self, *, in_hindsight: bool) -> list[gp.Errors]:
        data, early, late = self._dataset(self.observations), [], []
        is_added = np.array([each.origin == "added" for each in self.observations])
        for task in range(len(self.sites)):
            rows = data.rows(task, 0, len(data)).succeeded()
            is_later = is_late(is_added[rows.position.astype(int)])
            is_tested = is_later & self._counts(rows.x)
            if len(data) < FEWEST_TRIALS or not is_tested.any() or is_later.all():
                return []
            early.append(rows.take(~is_later).sites().merged())
            late.append(rows.take(is_tested).sites().merged().thinned(gp.MOST_FITTED_SITES))
        priors = self.priors if in_hindsight else self.model.fit_afresh(early)
        return [*map(self._errors, range(len(late)), self.model.posteriors(priors, early), late)]

    def reconsidered(self) -> Self:
        return self

    def widened(self, levels: Floats, gaps: float) -> Self:
        return replace(self, widening=self.widening * levels[:, None])

    def contrasts(self, x: Floats) -> tuple[Floats, Floats]:
        mean, variance = self._predict(x, longer_side=False)
        return self.model.sign * mean, variance

    def means(self, x: Floats) -> Floats:
        return self.model.sign * np.array([posterior.mean(x) for posterior in self.posteriors])

    def contest(self, x: Floats, allowed: Bools) -> Contest:
        return Contest.of_independent(*self.contrasts(x), allowed)

    def probabilities(self, x: Floats) -> Floats:
        return probabilities(*self.contrasts(x))

    def levels(self, x: Floats) -> tuple[Floats, Floats]:
        return self._predict(x, longer_side=True)

    def _predict(self, x: Floats, *, longer_side: bool) -> tuple[Floats, Floats]:
        predictors = [partial(_predicted, p, longer_side=longer_side) for p in self.posteriors]
        mean, variance = np.empty((2, len(self.posteriors), len(x)))
        metrics = {i: m for i, p in enumerate(self.posteriors) if (m := _smooth_metric(p))}
        if smooth := list(metrics):
            exact = partial(_predict_each, [predictors[i] for i in smooth])
            mean[smooth], variance[smooth] = interpolated(exact, x, list(metrics.values()))
        for i, predict in enumerate(predictors):
            if i not in metrics:
                mean[i], variance[i] = predict(x)
        return mean, variance * self.widening

    def level(self, alternative: int, x: Floats) -> tuple[Floats, Floats]:
        return self.posteriors[alternative].predict(x)

    def noise(self, alternative: int, x: Floats) -> Floats:
        return self.priors.each[alternative].noise(x)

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
        each = zip(self.sites, self.posteriors, self.priors.each, strict=True)
        return [
            Residuals(sites, *p.leave_one_out(), prior.noise(sites.x)) for sites, p, prior in each
        ]

    def at(self, x: Floats) -> "_Candidates":
        views = [posterior.at(x) for posterior in self.posteriors]
        return _Candidates(self.model, views, np.array([p.noise(x) for p in self.priors.each]))

    def _dataset(self, observations: Sequence[Observation]) -> Dataset:
        return Dataset(self.model.layout, len(observations[0].x), observations)

    def _errors(self, task: int, earlier: gp.SurfacePosterior, sites: gp.Sites) -> gp.Errors:
        predicted = earlier.at(sites.x).joint()
        # The noise is not on trial, so it is the best known.
        noise, seen = self.noise(task, sites.x) / sites.size, sites.sample_variance() / sites.size
        errors = gp.Errors.of(
            sites.x, sites.mean - predicted.mean, predicted.covariance, noise, seen
        )
        return errors._replace(task=task)


def _predicted(
    posterior: gp.SurfacePosterior, x: Floats, *, longer_side: bool
) -> tuple[Floats, Floats]:
    if isinstance(posterior, LinkedPosterior):
        return posterior.predict(x, longer_side=longer_side)
    if isinstance(posterior, gp.Posterior) and len(x) >= MANY_POINTS:
        return posterior.predict_quickly(x, TOLERANCE)
    return posterior.predict(x)


def _predict_each(
    predictors: Sequence[Callable[[Floats], tuple[Floats, Floats]]], x: Floats
) -> tuple[Floats, Floats]:
    mean, variance = np.array([predict(x) for predict in predictors]).swapaxes(0, 1)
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
