"""From observations to a fitted surface for each alternative."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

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

    together: ClassVar[bool] = False  # whether a trial runs all the alternatives at its site

    def choices(self, x: Floats) -> tuple[int, ...]:
        """The alternatives that can be sampled at a point."""
        return tuple(range(len(self.models)))

    def names(self, alternatives: Sequence[str]) -> Sequence[str]:
        """What each surface is."""
        return alternatives

    def split(self, observation: Observation) -> Iterator[tuple[int, float | None, float]]:
        """The surfaces that an observation informs, each with a mean and its scatter."""
        _, alternatives, _, mean, comoment = observation
        for i, alternative in enumerate(alternatives):
            if mean is None or comoment is None:
                yield alternative, None, 0.0
            else:
                yield alternative, mean.item(i), comoment.item(i, i)

    def beliefs(self, x: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The alternatives' means, with lower better, and variances, from the surfaces'."""
        return self.sign * mean, variance

    def probabilities(self, x: Floats, mean: Floats, variance: Floats) -> Floats:
        """Each alternative's probability of being the best, from the surfaces' beliefs."""
        return statistics.probabilities(*self.beliefs(x, mean, variance))

    def sensitivity(self, mean: Floats, variance: Floats) -> Floats:
        """How fast the local loss grows with each surface's variance, given the beliefs."""
        # For a rival and the leader alike, dG(Δ, s)/d(s²) = φ(Δ/s)/2s.
        if len(mean) == 2:  # the commonest case has just one contest, and is thrice as quick
            sd = np.sqrt(variance[0] + variance[1] + statistics.TINY)
            both = statistics.density((mean[0] - mean[1]) / sd) / (2 * sd)
            return np.array([both, both])
        gap, sd, leads = statistics.contests(mean, variance)
        rivals = np.where(leads, 0, statistics.density(gap / sd) / (2 * sd))
        return np.where(leads, rivals.sum(0), rivals)

    def doubt(self, mean: Floats, variance: Floats) -> Floats:
        """About how much loss each point holds, over a band widened for boundaries to shift in."""
        return np.asarray((self.sensitivity(mean, 2 * variance) * variance).sum(0))

    def worth(self, gain: Floats, costs: Floats) -> Floats:
        """A trial's gain for its cost, from the gain of each surface."""
        return gain / costs[:, None]

    def levels(self, belief: "Belief", x: Floats) -> tuple[Floats, Floats]:
        """Each alternative's mean, in the user's sign, and its variance."""
        mean, variance = belief(x)
        return self.sign * mean, variance

    def fit(self, sites: list[gp.Sites], earlier: list[Fit] | None) -> list[Fit]:
        if earlier is None:
            return self.fit_from([None] * len(sites), sites)
        if all(model.given for model in self.models):
            return earlier
        spread = _shared_spread(sites)
        return [
            # An alternative that is out of contention gains few samples, and needs no new fit.
            old
            if own.size.sum() < 1.1 * old.sites.size.sum()
            else Fit(gp.fit(model, own, start=old.prior, fallback_spread=spread), own)
            for model, own, old in zip(self.models, sites, earlier, strict=True)
        ]

    def fit_from(self, starts: Sequence[gp.Start], sites: list[gp.Sites]) -> list[Fit]:
        spread = _shared_spread(sites)
        return [
            Fit(gp.fit(model, own, start=start, fallback_spread=spread), own)
            for model, own, start in zip(self.models, sites, starts, strict=True)
        ]

    def condition(self, fits: list[Fit], sites: list[gp.Sites]) -> "Belief":
        each = zip(self.models, fits, sites, strict=True)
        return Belief(self, [gp.condition(model, fit.prior, own) for model, fit, own in each])


def _shared_spread(sites: list[gp.Sites]) -> float:
    """A surface whose samples are all equal borrows its sense of scale from the others."""
    levels = np.ptp([own.mean[0] for own in sites])
    return max(own.spread() for own in sites) or float(levels) or 1.0


@dataclass(frozen=True, eq=False)
class Belief:
    surfaces: Surfaces
    posteriors: list[gp.Posterior]

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """Each alternative's mean, with lower better, and variance at each point."""
        return self.surfaces.beliefs(x, *self._predict(x))

    def probabilities(self, x: Floats) -> Floats:
        return self.surfaces.probabilities(x, *self._predict(x))

    def _predict(self, x: Floats) -> Floats:
        return np.array([p.predict(x) for p in self.posteriors]).swapaxes(0, 1)
