"""Alternatives whose means may have a part in common, as variants of one system often do."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.ranking import correlated, statistics
from krigo.ranking.belief import MOST_POINTS, Belief
from krigo.ranking.surfaces import Fit, Observation, Surfaces

# One Gaussian process holds the sites of all alternatives, and one view each of them at each point.
MOST_SHARING = 12
_MOST_SITES = 2500
_MOST_VIEWED = 768
_FEW_SAMPLES = 100  # to learn a varying noise from


@dataclass(frozen=True, eq=False)
class Sharing(Surfaces):
    """Surfaces with one model, which learn from each other where the samples favour that."""

    def fit(self, sites: list[gp.Sites], earlier: Fit | None, afresh: Collection[int] = ()) -> Fit:
        fit = super().fit(sites, earlier, afresh)
        fit = fit._replace(priors=self._lend_noise(fit.priors, sites))
        # Like the kernel's family, the choice is made afresh only when a fit is.
        is_open = earlier is None or bool(afresh)
        shared = None if earlier is None or is_open else earlier.shared
        are_alike = _may_share(fit.priors) and all(own.spread() for own in sites)
        if are_alike and (is_open or shared) and sum(len(own.x) for own in sites) <= _MOST_SITES:
            return fit._replace(shared=gp.fit_shared(self.models[0], fit.priors, sites, shared))
        return fit

    def condition(self, fit: Fit, sites: list[gp.Sites]) -> Belief:
        if fit.shared is None:
            return super().condition(fit, sites)
        return SharedBelief(self, fit.shared.condition(sites))

    def _lend_noise(self, priors: list[gp.AnyPrior], sites: list[gp.Sites]) -> list[gp.AnyPrior]:
        """If the noise of the most sampled alternative varies, so may that of those with few."""
        samples = [own.size.sum() for own in sites]
        lender = priors[int(np.argmax(samples))]
        if isinstance(lender.noise, gp.Constant):
            return priors
        return [
            gp.borrow_noise(self.models[0], prior, own, lender.noise)
            if isinstance(prior, gp.Prior)
            and prior is not lender
            and count < _FEW_SAMPLES
            and own.spread()
            else prior
            for prior, own, count in zip(priors, sites, samples, strict=True)
        ]


def _may_share(priors: list[gp.AnyPrior]) -> bool:
    """A common part would pass one's jump on to the rest, and would not add up behind a link.

    But one surface among several may take a link by chance, so there the evidence decides.
    """
    links = [prior.link for prior in priors if isinstance(prior, gp.LinkedPrior)]
    if any(link.is_attained for link in links) or 3 * len(links) >= len(priors):
        return False
    return not any(isinstance(prior, gp.Prior) and prior.kernel.is_rough for prior in priors)


@dataclass(frozen=True, eq=False)
class SharedBelief:
    surfaces: Surfaces
    posterior: gp.SharedPosterior
    widening: float = 1.0  # a factor on the variances

    @property
    def most_points(self) -> int:
        return min(MOST_POINTS, _MOST_VIEWED // len(self.surfaces.models))

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        mean, between = self._differences(x)
        return mean, correlated.as_independent(mean, between)

    def means(self, x: Floats) -> Floats:
        return self.surfaces.sign * self.posterior.own_means(x)

    def probabilities(self, x: Floats) -> Floats:
        return correlated.probabilities(*self._differences(x))

    def levels(self, x: Floats) -> tuple[Floats, Floats]:
        mean, variance = self.posterior.predict(x)
        return mean, variance * self.widening

    def predict_surface(self, surface: int, x: Floats) -> tuple[Floats, Floats]:
        view = self.posterior.at(x, surface).joint()
        return view.mean, view.covariance

    def noise(self, surface: int, x: Floats) -> Floats:
        return self.posterior.prior.noises[surface](x)

    def widened(self, factors: Floats) -> Self:
        return replace(self, widening=float(factors.max()))  # they are all one model

    def leave_one_out(self) -> list[tuple[Floats, Floats, Floats]]:
        return self.posterior.leave_one_out()

    def at(self, x: Floats, *, joint: bool) -> "_SharedViews":
        view = self.posterior.at(x)
        noise = np.array([field(x) for field in self.posterior.prior.noises])
        return _SharedViews(self.surfaces, view.joint() if joint else view, noise)

    def _differences(self, x: Floats) -> tuple[Floats, Floats]:
        mean, between = self.posterior.differences(x)
        return self.surfaces.sign * mean, between * self.widening


@dataclass(frozen=True, eq=False)
class _SharedViews:
    surfaces: Surfaces
    view: Any  # with entries in the order of `noise.flat`
    noise: Floats  # (alternatives, points): the variance of one sample

    def updated(self, point: int, observation: Observation) -> Self:
        view = self.view
        for alternative, mean, _ in self.surfaces.split(observation):
            entry = alternative * self.noise.shape[1] + point
            view = view.updated(entry, mean, self.noise.item(entry) / observation.size)
        return type(self)(self.surfaces, view, self.noise)

    def beliefs(self) -> tuple[Floats, Floats]:
        view, shape = self.view, self.noise.shape
        return self.surfaces.sign * view.mean.reshape(shape), view.variance.reshape(shape)

    def sample_noise(self) -> Floats:
        return self.noise

    def gain(self, weight: Floats, replicates: int, reach: float) -> Floats:
        view, (k, p) = self.view, self.noise.shape
        mean = self.beliefs()[0]
        leader = np.tile(mean.argmin(0) * p + np.arange(p), k)
        rival = np.flatnonzero(leader != np.arange(k * p))
        leader = leader[rival]
        variance = view.variance[rival] + view.variance[leader] - 2 * view.covariance[rival, leader]
        gap = mean.flat[rival] - mean.flat[leader]
        stakes = weight[rival % p] * statistics.loss_slope(gap, reach * np.maximum(variance, 0))
        # Most contests are long decided, and each would cost a row of the covariance.
        loss = stakes * variance
        live = loss >= 1e-3 * loss.max()
        noise = self.noise.ravel() / replicates
        gain: Floats = view.difference_reduction(rival[live], leader[live], stakes[live], noise)
        return gain.reshape(k, p)
