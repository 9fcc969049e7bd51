"""From observations to a fitted surface for each alternative."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.ranking import statistics


class Observation(NamedTuple):
    """A trial on arrays. Without means it is a stand-in, for one that is pending or failed."""

    x: Floats
    alternatives: tuple[int, ...]
    size: int
    mean: Floats | None = None
    comoment: Floats | None = None


class Fit(NamedTuple):
    prior: gp.Prior
    sites: gp.Sites


@dataclass(frozen=True, eq=False)
class Surfaces:
    """The Gaussian processes behind a ranking, one for each alternative."""

    models: Sequence[gp.Model]
    sign: float  # −1 if the highest mean wins

    def split(self, observation: Observation) -> Iterator[tuple[int, float | None, float]]:
        """The surfaces that an observation informs, each with a mean and its scatter."""
        _, alternatives, _, mean, comoment = observation
        for i, alternative in enumerate(alternatives):
            if mean is None or comoment is None:
                yield alternative, None, 0.0
            else:
                yield alternative, mean[i], comoment[i, i]

    def beliefs(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The alternatives' means, with lower better, and variances, from the surfaces'."""
        return self.sign * mean, variance

    def sensitivity(self, mean: Floats, variance: Floats) -> Floats:
        """How fast the local loss grows with each surface's variance, given the beliefs."""
        # For a rival and the leader alike, dG(Δ, s)/d(s²) = φ(Δ/s)/2s.
        gap, sd, leads = statistics.contests(mean, variance)
        rivals = (1 - leads) * statistics.density(gap / sd) / (2 * sd)
        return np.asarray(rivals + leads * rivals.sum(0))

    def sites(self, observations: Sequence[Observation]) -> list[gp.Sites]:
        rows: list[list[tuple[Floats, float, float, float]]] = [[] for _ in self.models]
        for observation in observations:
            for surface, mean, scatter in self.split(observation):
                if mean is not None:
                    rows[surface].append((observation.x, float(observation.size), mean, scatter))
        return [gp.Sites(*map(np.array, zip(*own, strict=True))).merged() for own in rows]

    def fit(self, observations: Sequence[Observation], earlier: list[Fit] | None) -> list[Fit]:
        sites = self.sites(observations)
        # A surface whose samples are all equal borrows its sense of scale from the others.
        levels = np.ptp([own.mean[0] for own in sites])
        spread = max(own.spread() for own in sites) or float(levels) or 1.0
        fits = []
        for i, (model, own) in enumerate(zip(self.models, sites, strict=True)):
            if earlier and own.size.sum() < 1.1 * earlier[i].sites.size.sum():
                fits.append(earlier[i])
            else:
                start = earlier[i].prior if earlier else None
                fits.append(Fit(gp.fit(model, own, start=start, fallback_spread=spread), own))
        return fits

    def condition(self, fits: list[Fit], observations: Sequence[Observation]) -> "Belief":
        each = zip(self.models, fits, self.sites(observations), strict=True)
        return Belief(self, [gp.condition(model, fit.prior, own) for model, fit, own in each])


@dataclass(frozen=True, eq=False)
class Belief:
    surfaces: Surfaces
    posteriors: list[gp.Posterior]

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """Each alternative's mean, with lower better, and variance at each point."""
        mean, variance = np.array([p.predict(x) for p in self.posteriors]).swapaxes(0, 1)
        return self.surfaces.beliefs(mean, variance)
