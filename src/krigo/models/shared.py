"""Alternatives whose means may have a part in common, as variants of one system often do."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.models.data import Observation
from krigo.models.interpolation import interpolated
from krigo.models.minimum import MANY_POINTS, as_independent, correlated_probabilities
from krigo.models.posterior import MOST_POINTS, CandidatePosterior, MultiPosterior, Slope
from krigo.models.structure import Priors, Structure

# One Gaussian process holds all the alternatives' sites, and one covariance all their candidates.
MOST_SHARED = 12
_MOST_SITES = 2500
_MOST_JOINT = 768
_FEW_SAMPLES = 100  # to learn a varying noise from


@dataclass(frozen=True, eq=False)
class SharedComponent(Structure):
    """Surfaces with one spec, which learn from each other where the samples favour that."""

    def fit(
        self, sites: list[gp.Sites], starts: Sequence[gp.Start | gp.LinkedPrior] | None = None
    ) -> Priors:
        return self._shared(self._lend_noise(super().fit(sites, starts), sites), sites, None)

    def refit(self, sites: list[gp.Sites], earlier: Priors, afresh: Collection[int]) -> Priors:
        priors = self._lend_noise(super().refit(sites, earlier, afresh), sites)
        # Like the kernel's family, the choice is made afresh only when a fit is.
        if afresh:
            return self._shared(priors, sites, None)
        return self._shared(priors, sites, earlier.shared) if earlier.shared else priors

    def condition(self, priors: Priors, sites: list[gp.Sites]) -> MultiPosterior:
        if priors.shared is None:
            return super().condition(priors, sites)
        return SharedComponentPosterior(self, priors.shared.condition(sites))

    def _shared(
        self, priors: Priors, sites: list[gp.Sites], start: gp.SharedPrior | None
    ) -> Priors:
        all_vary = all(own.spread() for own in sites)
        if all_vary and _may_share(priors.separate) and sum(len(s.x) for s in sites) <= _MOST_SITES:
            shared = gp.fit_shared(self.specs[0], priors.separate, sites, start)
            return priors._replace(shared=shared)
        return priors

    def _lend_noise(self, priors: Priors, sites: list[gp.Sites]) -> Priors:
        """If the noise of the most sampled alternative varies, so may that of those with few."""
        separate, samples = priors.separate[:], [own.size.sum() for own in sites]
        lender = separate[int(np.argmax(samples))]
        for i, (prior, own) in enumerate(zip(separate, sites, strict=True)):
            may_borrow = prior is not lender and not isinstance(lender.noise, gp.Constant)
            if (
                may_borrow
                and isinstance(prior, gp.Prior)
                and samples[i] < _FEW_SAMPLES
                and own.spread()
            ):
                separate[i] = gp.borrow_noise(self.specs[0], prior, own, lender.noise)
        return priors._replace(separate=separate)


def _may_share(priors: list[gp.AnyPrior]) -> bool:
    """A common part would pass one's jump on to the rest, and would not add up behind a link.

    But one surface among several may take a link by chance, so there the evidence decides.
    """
    links = [prior.link for prior in priors if isinstance(prior, gp.LinkedPrior)]
    if any(link.is_attained for link in links) or 3 * len(links) >= len(priors):
        return False
    return not any(isinstance(prior, gp.Prior) and prior.kernel.is_rough for prior in priors)


@dataclass(frozen=True, eq=False)
class SharedComponentPosterior:
    structure: Structure
    posterior: gp.SharedPosterior
    widening: float = 1.0  # a factor on the variances

    @property
    def most_points(self) -> int:
        return min(MOST_POINTS, _MOST_JOINT // len(self.structure.specs))

    def contrasts(self, x: Floats) -> tuple[Floats, Floats]:
        mean, between = self._differences(x)
        return mean, as_independent(mean, between)

    def means(self, x: Floats) -> Floats:
        return self.structure.sign * self.posterior.own_means(x)

    def probabilities(self, x: Floats) -> Floats:
        return correlated_probabilities(*self._differences(x))

    def levels(self, x: Floats) -> tuple[Floats, Floats]:
        mean, variance = interpolated(self.posterior.predict, x, self._kernels)
        return mean, variance * self.widening

    def surface_at(self, surface: int, x: Floats) -> gp.PosteriorAtPoints:
        return self.posterior.at(x, surface)

    def noise(self, surface: int, x: Floats) -> Floats:
        return self.posterior.prior.noises[surface](x)

    def widened(self, factors: Floats) -> Self:
        return replace(self, widening=float(factors.max()))  # they are all one model

    def leave_one_out(self) -> list[tuple[Floats, Floats, Floats]]:
        return self.posterior.leave_one_out()

    def at(self, x: Floats, *, joint: bool) -> CandidatePosterior:
        posterior = self.posterior.at(x)
        noise = np.array([field(x) for field in self.posterior.prior.noises])
        return _AtCandidates(self.structure, posterior.joint() if joint else posterior, noise)

    def _differences(self, x: Floats) -> tuple[Floats, Floats]:
        """Means, and the variance of the difference between each two."""
        if len(x) < MANY_POINTS:
            mean, between = self.posterior.differences(x)
        else:
            mean, between = self._interpolated_differences(x)
        return self.structure.sign * mean, between * self.widening

    def _interpolated_differences(self, x: Floats) -> tuple[Floats, Floats]:
        k = len(self.structure.specs)
        first, second = np.triu_indices(k, 1)

        def of_pairs(x: Floats) -> tuple[Floats, Floats]:
            mean, between = self.posterior.differences(x)
            return mean[second] - mean[first], between[first, second]

        gap, variance = interpolated(of_pairs, x, [self.posterior.prior.own])
        between = np.zeros((k, k, len(x)))
        between[first, second] = between[second, first] = variance
        return np.vstack([np.zeros(len(x)), gap[: k - 1]]), between

    @property
    def _kernels(self) -> list[gp.Kernel]:
        return [self.posterior.prior.common, self.posterior.prior.own]


@dataclass(frozen=True, eq=False)
class _AtCandidates:
    structure: Structure
    posterior: Any  # with entries in the order of `noise.flat`
    noise: Floats  # (alternatives, points): the variance of one sample

    def updated(self, point: int, observation: Observation) -> Self:
        posterior = self.posterior
        for alternative, mean, _ in self.structure.layout.split(observation):
            entry = alternative * self.noise.shape[1] + point
            posterior = posterior.updated(entry, mean, self.noise.item(entry) / observation.size)
        return type(self)(self.structure, posterior, self.noise)

    def predict(self) -> tuple[Floats, Floats]:
        mean, shape = self.structure.sign * self.posterior.mean, self.noise.shape
        return mean.reshape(shape), self.posterior.variance.reshape(shape)

    def sample_noise(self) -> Floats:
        return self.noise

    def gain(self, slope: Slope, weight: Floats, replicates: int) -> Floats:
        posterior, (k, p) = self.posterior, self.noise.shape
        mean = self.predict()[0]
        leader = np.tile(mean.argmin(0) * p + np.arange(p), k)
        rival = np.flatnonzero(leader != np.arange(k * p))
        leader = leader[rival]
        variance = (
            posterior.variance[rival]
            + posterior.variance[leader]
            - 2 * posterior.covariance[rival, leader]
        )
        gap = mean.flat[rival] - mean.flat[leader]
        weights = weight[rival % p] * slope(gap, np.maximum(variance, 0))
        # Most contests are long decided, and each would cost a row of the covariance.
        loss = weights * variance
        live = loss >= 1e-3 * loss.max()
        noise = self.noise.ravel() / replicates
        gain: Floats = posterior.difference_reduction(
            rival[live], leader[live], weights[live], noise
        )
        return gain.reshape(k, p)
