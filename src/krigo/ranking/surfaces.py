"""From observations to a fitted surface for each alternative."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.ranking import statistics
from krigo.ranking.belief import Belief, SeparateBelief


class Observation(NamedTuple):
    """A trial on arrays. Without means it is a stand-in, for one that is pending or failed."""

    x: Floats
    alternatives: tuple[int, ...]
    size: int
    mean: Floats | None = None
    comoment: Floats | None = None
    origin: str = "model"  # as that of a trial

    @property
    def is_check(self) -> bool:
        return self.origin == "check"


class Fit(NamedTuple):
    """Each surface's prior, the samples that it was fitted to, and a shared prior if better."""

    priors: list[gp.AnyPrior]
    samples: list[float]
    shared: gp.SharedPrior | None = None


@dataclass(frozen=True, eq=False)
class Surfaces:
    """The Gaussian processes behind a ranking, one for each alternative."""

    models: Sequence[gp.ModelSpec]
    sign: float  # −1 if the highest mean wins

    together: ClassVar[bool] = False  # whether a trial runs all the alternatives at its site

    def for_answer(self) -> Self:
        """With any further surfaces that a result needs, and the rule does not."""
        return self

    def choices(self, x: Floats) -> tuple[int, ...]:
        """The alternatives that can be sampled at a point."""
        return tuple(range(len(self.models)))

    def names(self, alternatives: Sequence[str]) -> Sequence[str]:
        """What each surface is."""
        return alternatives

    def split(self, observation: Observation) -> Iterator[tuple[int, float | None, float]]:
        """The surfaces that an observation informs, each with a mean and its scatter."""
        _, alternatives, _, mean, comoment, _ = observation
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
        if len(mean) == 2:  # the commonest case has just one contest, and is thrice as quick
            both = statistics.loss_slope(mean[0] - mean[1], variance[0] + variance[1])
            return np.array([both, both])
        gap, sd, leads = statistics.contests(mean, variance)
        rivals = np.where(leads, 0, statistics.loss_slope(gap, sd * sd))
        return np.where(leads, rivals.sum(0), rivals)

    def doubt(self, mean: Floats, variance: Floats) -> Floats:
        """About how much loss each point holds."""
        return np.asarray((self.sensitivity(mean, variance) * variance).sum(0))

    def worth(self, gain: Floats, costs: Floats) -> Floats:
        """A trial's gain for its cost, from the gain of each surface."""
        return gain / costs[:, None]

    def levels(self, x: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The alternatives' means, in the user's sign, and variances, from the surfaces'."""
        return mean, variance

    def fit(self, sites: list[gp.Sites], earlier: Fit | None, afresh: Collection[int] = ()) -> Fit:
        """Refit `earlier`, but for the surfaces that are to start afresh."""
        if earlier is None:
            return self.fit_from([None] * len(sites), sites)
        priors, samples, spread = earlier.priors[:], earlier.samples[:], _widest_spread(sites)
        for i, (model, own) in enumerate(zip(self.models, sites, strict=True)):
            # An alternative that is out of contention gains few samples, and needs no new fit.
            if (count := own.size.sum()) >= 1.1 * samples[i] or i in afresh:
                start = None if i in afresh else priors[i]
                priors[i] = gp.fit_with_link(model, own, start=start, fallback_spread=spread)
                samples[i] = count
        return Fit(priors, samples)

    def fit_from(self, starts: Sequence[gp.Start | gp.LinkedPrior], sites: list[gp.Sites]) -> Fit:
        spread = _widest_spread(sites)
        priors = [
            gp.fit_with_link(model, own, start=start, fallback_spread=spread)
            for model, own, start in zip(self.models, sites, starts, strict=True)
        ]
        return Fit(priors, [own.size.sum() for own in sites])

    def condition(self, fit: Fit, sites: list[gp.Sites]) -> Belief:
        return SeparateBelief(self, list(map(_posterior, self.models, fit.priors, sites)))


def _posterior(
    model: gp.ModelSpec, prior: gp.AnyPrior, sites: gp.Sites
) -> gp.Posterior | gp.LinkedPosterior | gp.LocalVariance:
    if model.family == "auto" and isinstance(prior, gp.Prior) and prior.kernel.is_rough:
        return gp.LocalVariance.of(prior.condition(sites), sites)
    return prior.condition(sites)


def _widest_spread(sites: list[gp.Sites]) -> float:
    """A surface whose samples are all equal borrows its sense of scale from the others."""
    levels = np.ptp([own.mean[0] for own in sites])
    return max(own.spread() for own in sites) or float(levels) or 1.0
