"""What fitted surfaces say at any point, and at fixed points as further results come in."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from krigo import gp
from krigo.arrays import Floats

if TYPE_CHECKING:
    from krigo.ranking.surfaces import Observation, Surfaces

MOST_POINTS = 320  # in a joint view, each update of which costs their square


class Views(Protocol):
    """A belief at fixed points, which follows a result at one of them cheaply."""

    def updated(self, point: int, observation: "Observation") -> Self: ...

    def beliefs(self) -> tuple[Floats, Floats]:
        """Each alternative's mean, with lower better, and variance."""

    def sample_noise(self) -> Floats:
        """The variance of one sample of each alternative."""

    def gain(self, weight: Floats, replicates: int, reach: float) -> Floats:
        """The fall in the weighted sum of local losses from a trial of each surface at each point.

        `reach` is the share of today's variance that the rest of the study can resolve.
        """


class Belief(Protocol):
    @property
    def surfaces(self) -> "Surfaces": ...

    @property
    def most_points(self) -> int:
        """How many points joint views can follow at a bearable cost."""

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """Means, with lower better, and variances that are right for differences from the best."""

    def means(self, x: Floats) -> Floats:
        """The same means, for much less work."""

    def probabilities(self, x: Floats) -> Floats:
        """Each alternative's probability of being the best."""

    def levels(self, x: Floats) -> tuple[Floats, Floats]:
        """Each alternative's own mean, in the user's sign, and its variance."""

    def leave_one_out(self) -> list[tuple[Floats, Floats, Floats]]:
        """Each surface's sites, their residuals against the other sites, and the variances."""

    def predict_surface(self, surface: int, x: Floats) -> tuple[Floats, Floats]:
        """One surface's mean at the points, and its covariance between them."""

    def noise(self, surface: int, x: Floats) -> Floats:
        """The variance of one sample of a surface."""

    def widened(self, factors: Floats) -> Self:
        """The same belief, stating each surface's variance times its factor."""

    def at(self, x: Floats, *, joint: bool) -> Views:
        """Only `joint` views have a gain."""


@dataclass(frozen=True, eq=False)
class SeparateBelief:
    """A Gaussian process for each surface."""

    surfaces: "Surfaces"
    posteriors: list[gp.Posterior | gp.LinkedPosterior | gp.LocalVariance]
    widening: Floats | float = 1.0  # a column of factors on the variances
    most_points: int = MOST_POINTS

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        return self.surfaces.beliefs(x, *self._predict(x))

    def means(self, x: Floats) -> Floats:
        mean = np.array([posterior.mean(x) for posterior in self.posteriors])
        return self.surfaces.beliefs(x, mean, np.zeros(mean.shape))[0]

    def probabilities(self, x: Floats) -> Floats:
        return self.surfaces.probabilities(x, *self._predict(x))

    def levels(self, x: Floats) -> tuple[Floats, Floats]:
        return self.surfaces.levels(x, *self._predict(x))

    def leave_one_out(self) -> list[tuple[Floats, Floats, Floats]]:
        return [(posterior.x, *posterior.leave_one_out()) for posterior in self.posteriors]

    def predict_surface(self, surface: int, x: Floats) -> tuple[Floats, Floats]:
        view = self.posteriors[surface].at(x).joint()
        return view.mean, view.covariance

    def noise(self, surface: int, x: Floats) -> Floats:
        return self.posteriors[surface].prior.noise(x)

    def widened(self, factors: Floats) -> Self:
        return replace(self, widening=factors[:, None])

    def at(self, x: Floats, *, joint: bool) -> "_SeparateViews":
        views = [p.at(x).joint() if joint else p.at(x) for p in self.posteriors]
        noise = np.array([posterior.prior.noise(x) for posterior in self.posteriors])
        return _SeparateViews(self.surfaces, x, views, noise)

    def _predict(self, x: Floats) -> tuple[Floats, Floats]:
        mean, variance = np.array([p.predict(x) for p in self.posteriors]).swapaxes(0, 1)
        return mean, variance * self.widening


@dataclass(frozen=True, eq=False)
class _SeparateViews:
    surfaces: "Surfaces"
    x: Floats
    views: list[Any]  # one of the views of `gp` for each surface
    noise: Floats  # (surfaces, points): the variance of one sample

    def updated(self, point: int, observation: "Observation") -> Self:
        views = list(self.views)
        for surface, mean, _ in self.surfaces.split(observation):
            noise = self.noise.item(surface, point) / observation.size
            views[surface] = views[surface].updated(point, mean, noise)
        return type(self)(self.surfaces, self.x, views, self.noise)

    def beliefs(self) -> tuple[Floats, Floats]:
        return self._of_alternatives(np.array([view.variance for view in self.views]))

    def sample_noise(self) -> Floats:
        # Under pairing it passes from pairs to alternatives as other variances do.
        return self._of_alternatives(self.noise)[1] if self.surfaces.together else self.noise

    def gain(self, weight: Floats, replicates: int, reach: float) -> Floats:
        mean, variance = self.beliefs()
        stakes = weight * self.surfaces.sensitivity(mean, reach * variance)
        each = zip(stakes, self.views, self.noise / replicates, strict=True)
        return np.array([view.variance_reduction(stake, noise) for stake, view, noise in each])

    def _of_alternatives(self, variance: Floats) -> tuple[Floats, Floats]:
        return self.surfaces.beliefs(self.x, np.array([view.mean for view in self.views]), variance)
