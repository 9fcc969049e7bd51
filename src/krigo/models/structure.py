"""How the surfaces of several alternatives are joined: in the plainest structure, not at all."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats, Ints
from krigo.gp.link import LinkedPosterior
from krigo.models.data import Layout, Observation, Series, check_magnitude
from krigo.models.interpolation import interpolated
from krigo.models.minimum import contests, probabilities
from krigo.models.posterior import MOST_POINTS, MultiPosterior, Slope


class Priors(NamedTuple):
    """Each surface's prior, the samples that it was fitted to, and a shared prior if better."""

    separate: list[gp.AnyPrior]
    samples: list[float]
    shared: gp.SharedPrior | None = None


@dataclass(frozen=True, eq=False)
class Structure:
    """An independent GP for each alternative. `SharedComponent` and `Paired` build on it."""

    specs: Sequence[gp.ModelSpec]  # one for each surface
    sign: float  # −1 if the highest mean wins
    output: int = field(default=0, kw_only=True)

    is_paired: ClassVar[bool] = False  # whether a trial runs all the alternatives at its site

    @cached_property
    def layout(self) -> Layout:
        return Layout(Series(self.output, i) for i in range(len(self.specs)))

    def with_levels(self) -> Self:
        """With any further surfaces that it takes to predict each alternative's own mean."""
        return self

    def alternatives_at(self, x: Floats) -> tuple[int, ...]:
        """Those that can be sampled at a point."""
        return tuple(range(len(self.specs)))

    def fit(
        self, sites: list[gp.Sites], starts: Sequence[gp.Start | gp.LinkedPrior] | None = None
    ) -> Priors:
        """Fit every surface: thoroughly, or from these starts."""
        spread = _widest_spread(sites)
        each = zip(self.specs, sites, starts or [None] * len(sites), strict=True)
        priors = [gp.fit(spec, own, start=s, fallback_spread=spread) for spec, own, s in each]
        return Priors(priors, [own.size.sum() for own in sites])

    def refit(self, sites: list[gp.Sites], earlier: Priors, afresh: Collection[int]) -> Priors:
        """Start from `earlier`, but for the surfaces that are to start afresh."""
        priors, samples, spread = earlier.separate[:], earlier.samples[:], _widest_spread(sites)
        for i, (spec, own) in enumerate(zip(self.specs, sites, strict=True)):
            # An alternative that is out of contention gains few samples, and needs no new fit.
            if (count := own.size.sum()) >= 1.1 * samples[i] or i in afresh:
                start = None if i in afresh else priors[i]
                priors[i] = gp.fit(spec, own, start=start, fallback_spread=spread)
                samples[i] = count
        return Priors(priors, samples)

    def condition(self, priors: Priors, sites: list[gp.Sites]) -> MultiPosterior:
        posteriors = list(map(_posterior, self.specs, priors.separate, sites))
        return SeparatePosterior(self, posteriors, [prior.noise for prior in priors.separate])

    # The next three turn the surfaces' means and variances into the alternatives'.

    def contrasts(self, x: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        return self.sign * mean, variance

    def probabilities(self, x: Floats, mean: Floats, variance: Floats) -> Floats:
        return probabilities(*self.contrasts(x, mean, variance))

    def levels(self, x: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        return mean, variance

    def against_best(
        self, mean: Floats, variance: Floats, allowed: Bools
    ) -> tuple[Ints, Floats, Floats]:
        """The best of those allowed, and each alternative's gap to it with that gap's variance."""
        mean, points = self.sign * mean, np.arange(mean.shape[1])
        best = np.where(allowed, mean, np.inf).argmin(0)
        is_rival = np.arange(len(mean))[:, None] != best
        return best, mean - mean[best, points], is_rival * (variance + variance[best, points])

    def per_surface(self, weight: Floats, best: Ints) -> Floats:
        """From weights on the variances of those gaps, the weights on the surfaces' own."""
        return np.where(np.arange(len(weight))[:, None] == best, weight.sum(0), weight)

    def sensitivity(self, slope: Slope, mean: Floats, variance: Floats) -> Floats:
        """How fast a loss grows with each surface's variance, given the contrasts."""
        if len(mean) == 2:  # the commonest case has just one contest, and is thrice as quick
            both = slope(mean[0] - mean[1], variance[0] + variance[1])
            return np.array([both, both])
        gap, sd, leads = contests(mean, variance)
        rivals = np.where(leads, 0, slope(gap, sd * sd))
        return np.where(leads, rivals.sum(0), rivals)

    def resolvable_loss(self, slope: Slope, mean: Floats, variance: Floats) -> Floats:
        """To first order, the loss that each point would shed if its variances fell to 0."""
        return np.asarray((self.sensitivity(slope, mean, variance) * variance).sum(0))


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
    """A `MultiPosterior` of surfaces that were conditioned one by one."""

    structure: Structure
    posteriors: list[gp.SurfacePosterior]
    noises: list[gp.InputFunction]
    widening: Floats | float = 1.0  # a column of factors on the variances
    most_points: int = MOST_POINTS

    def contrasts(self, x: Floats) -> tuple[Floats, Floats]:
        return self.structure.contrasts(x, *self.surfaces(x))

    def means(self, x: Floats) -> Floats:
        mean = np.array([posterior.mean(x) for posterior in self.posteriors])
        return self.structure.contrasts(x, mean, np.zeros(mean.shape))[0]

    def probabilities(self, x: Floats) -> Floats:
        return self.structure.probabilities(x, *self.surfaces(x))

    def levels(self, x: Floats) -> tuple[Floats, Floats]:
        return self.structure.levels(x, *self.surfaces(x))

    def leave_one_out(self) -> list[tuple[Floats, Floats, Floats]]:
        return [(posterior.x, *posterior.leave_one_out()) for posterior in self.posteriors]

    def surface_at(self, surface: int, x: Floats) -> gp.PosteriorAtPoints | gp.RescaledPosterior:
        return self.posteriors[surface].at(x)

    def noise(self, surface: int, x: Floats) -> Floats:
        return self.noises[surface](x)

    def widened(self, factors: Floats) -> Self:
        return replace(self, widening=factors[:, None])

    def at(self, x: Floats, *, joint: bool) -> "SeparateCandidates":
        parts = [p.at(x).joint() if joint else p.at(x) for p in self.posteriors]
        return SeparateCandidates(self.structure, x, parts, np.array([f(x) for f in self.noises]))

    def surfaces(self, x: Floats) -> tuple[Floats, Floats]:
        """Each surface's mean and variance."""
        mean, variance = np.empty((2, len(self.posteriors), len(x)))
        kernels = {i: k for i, p in enumerate(self.posteriors) if (k := _smooth_kernel(p))}
        if smooth := list(kernels):
            exact = partial(_predict_each, [self.posteriors[i] for i in smooth])
            mean[smooth], variance[smooth] = interpolated(exact, x, list(kernels.values()))
        for i, posterior in enumerate(self.posteriors):
            if i not in kernels:
                mean[i], variance[i] = posterior.predict(x)
        return mean, variance * self.widening


def _predict_each(posteriors: list[gp.SurfacePosterior], x: Floats) -> tuple[Floats, Floats]:
    mean, variance = np.array([posterior.predict(x) for posterior in posteriors]).swapaxes(0, 1)
    return mean, variance


def _smooth_kernel(posterior: gp.SurfacePosterior) -> gp.Kernel | None:
    """None where predictions have kinks, or a trend of the user's that may jump."""
    latent = posterior.latent if isinstance(posterior, LinkedPosterior) else posterior
    if isinstance(latent, gp.Posterior) and isinstance(latent.prior.trend, gp.Constant):
        return None if latent.prior.kernel.is_rough else latent.prior.kernel
    return None


@dataclass(frozen=True, eq=False)
class SeparateCandidates:
    """The `CandidatePosterior` of such surfaces."""

    structure: Structure
    x: Floats
    parts: list[Any]  # each surface's posterior at the points
    noise: Floats  # (surfaces, points): the variance of one sample

    def updated(self, point: int, observation: Observation) -> Self:
        parts = list(self.parts)
        for surface, mean, _ in self.structure.layout.split(observation):
            noise = self.noise.item(surface, point) / observation.size
            parts[surface] = parts[surface].updated(point, mean, noise)
        return replace(self, parts=parts)

    def predict(self) -> tuple[Floats, Floats]:
        return self._contrasts(np.array([part.variance for part in self.parts]))

    def sample_noise(self) -> Floats:
        # Under pairing it passes from pairs to alternatives as other variances do.
        return self._contrasts(self.noise)[1] if self.structure.is_paired else self.noise

    def gain(self, slope: Slope, weight: Floats, replicates: int) -> Floats:
        weights = weight * self.structure.sensitivity(slope, *self.predict())
        return self.reduction(weights, replicates)

    def surfaces(self) -> tuple[Floats, Floats]:
        return np.array([p.mean for p in self.parts]), np.array([p.variance for p in self.parts])

    def reduction(self, weights: Floats, replicates: int) -> Floats:
        """The fall in each surface's weighted variance, from a trial of it at each point."""
        each = zip(self.parts, weights, self.noise / replicates, strict=True)
        return np.array([part.variance_reduction(w, noise) for part, w, noise in each])

    def _contrasts(self, variance: Floats) -> tuple[Floats, Floats]:
        return self.structure.contrasts(self.x, np.array([p.mean for p in self.parts]), variance)
