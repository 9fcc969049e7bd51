"""A `Surface` is what is known of one output over (input, task), and a `Model` fits one."""

import math
from collections.abc import Collection, Sequence
from itertools import compress
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats, Ints
from krigo.models.check import Checkable
from krigo.models.data import Dataset, Layout, Observation

_LEAST_FREEDOM = 3.0
_LOCAL_SHARE = 1 / 3  # of the sites that show the noise, those that bear on any one point


class Contest(NamedTuple):
    """At each point, the best of the alternatives that are allowed, and how the others compare."""

    best: Ints
    gap: Floats  # by how much each is worse
    variance: Floats  # of that

    @classmethod
    def of_independent(cls, mean: Floats, variance: Floats, allowed: Bools) -> Self:
        best, points = np.where(allowed, mean, np.inf).argmin(0), np.arange(mean.shape[1])
        is_rival = np.arange(len(mean))[:, None] != best
        return cls(best, mean - mean[best, points], is_rival * (variance + variance[best, points]))


class Residuals(NamedTuple):
    """One alternative's sites, each against the prediction from all other sites."""

    sites: gp.Sites
    residual: Floats
    variance: Floats
    noise: Floats  # the variance of one sample
    unshared: Floats | float = 1.0  # the share of that which other sites on its seed do not show


class CandidatePosterior(Protocol):
    """A posterior at fixed points, which follows a result at one of them cheaply."""

    def updated(self, point: int, observation: Observation) -> Self:
        """An observation without results lowers the variances, and leaves the means."""

    def predict(self) -> tuple[Floats, Floats]:
        """As `Surface.contrasts`."""

    def sample_noise(self) -> Floats:
        """The variance of one sample of each alternative, in the same sense."""


class Comparison(Protocol):
    """What a loss reads. Arrays have a row for each task and a column for each point."""

    @property
    def samples(self) -> Floats:
        """Of each task."""

    def contrasts(self, x: Floats) -> tuple[Floats, Floats]:
        """Means, with lower better, and variances that are right for differences from the best."""

    def means(self, x: Floats) -> Floats:
        """The same means, for much less work."""

    def contest(self, x: Floats, allowed: Bools) -> Contest: ...

    def probabilities(self, x: Floats) -> Floats:
        """Each alternative's probability of being the best."""

    def levels(self, x: Floats) -> tuple[Floats, Floats]:
        """Each alternative's own mean, in the user's sign, and its variance."""


class Surface(Comparison, Checkable, Protocol):
    @property
    def observations(self) -> Sequence[Observation]: ...

    def given(self, observations: Sequence[Observation]) -> Self:
        """Conditioned on these instead, under the same hyperparameters."""

    def level(self, alternative: int, x: Floats) -> tuple[Floats, Floats]:
        """One row of `levels`."""

    def noise(self, alternative: int, x: Floats) -> Floats:
        """The variance of one sample."""

    def of_runs(self, x: Floats, runs: Ints) -> tuple[Floats, Floats]:
        """For (r, m) alternatives at r points, on one seed at each, in any units that suit it:

        the (rm, rm) covariance of their means, and the (r, m, m) covariance of a sample of each.
        """

    def leave_one_out(self) -> list[Residuals]: ...

    def at(self, x: Floats) -> CandidatePosterior: ...


class Model(Protocol):
    """What it fits is its own affair, and comes back to it as a start or to be conditioned."""

    @property
    def sign(self) -> float:
        """−1 if the highest mean wins."""

    @property
    def layout(self) -> Layout: ...

    def fit(self, data: Dataset, count: int) -> Any:
        """To the first so many observations."""

    def refit(self, data: Dataset, count: int, earlier: Any, surprising: Collection[int]) -> Any:
        """From an earlier fit, which some alternatives' results may have belied."""

    def condition(self, fitted: Any, data: Dataset, count: int) -> Surface: ...


def noise_freedom(surface: Surface, is_learned: Sequence[bool]) -> float:
    """The degrees of freedom of the fitted variances: about how many sites they rest on."""
    freedom, samples = [], []
    for own, residual, *_ in compress(surface.leave_one_out(), is_learned):
        squares = np.where(own.size > 1, own.scatter, residual**2)
        if squares.any():
            squares /= squares.max()
            freedom.append(
                max(_LOCAL_SHARE * squares.sum() ** 2 / (squares @ squares), _LEAST_FREEDOM)
            )
            samples.append(own.size.sum())
    # The surfaces that decide the answer are those with most samples.
    return 1 / float(np.average(np.reciprocal(freedom), weights=samples)) if freedom else math.inf
