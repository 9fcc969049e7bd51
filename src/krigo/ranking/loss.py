"""A ranking's loss: by how much the chosen alternative's mean exceeds the lowest.

Symbols
    m, v    (k, p) the mean and variance of each of k alternatives at each of p points
    Φ, G    the standard normal distribution, and `stakes.shortfall`
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from krigo.arrays import Floats, Ints
from krigo.models.minimum import contests, margin, probabilities
from krigo.models.stakes import Stakes, density, m_gap
from krigo.models.surface import Comparison
from krigo.ranking.boxes import Options
from krigo.search.domain import Domain
from krigo.search.quadrature import Quadrature, refined
from krigo.trials import Name

NONE = -1  # the choice where no alternative will do
_CLEAR = 7.0  # sds, from which a choice counts as right


class Assessment(NamedTuple):
    """Weighted points that stand for all the inputs, and the choice at each."""

    x: Floats
    weight: Floats
    margin: Floats  # by how many sds the choice is clear
    choice: Ints
    loss: Floats
    resolvable: Floats  # what further samples could gain, in any unit
    breaks: Floats  # the chance that the choice breaks a limit
    missed: Floats  # the chance that some alternative will do, where none is chosen
    wrong: Callable[[], Floats]  # the chance of a wrong choice, which is slow to find

    @property
    def expected_loss(self) -> float:
        return float(self.weight @ self.loss)


class Loss(Protocol):
    """A ranking's question, put to its surfaces. Arrays have a column for each point."""

    def choose(self, x: Floats) -> Ints: ...

    def leaders(self, x: Floats) -> Ints:
        """The best guesses, which is what sampling goes by."""

    def feasible(self, x: Floats) -> Floats:
        """Each alternative's chance of meeting the limits."""

    def probabilities(self, x: Floats) -> Floats:
        """Of being the right choice. What they lack of 1 is the chance that there is none."""

    def local(self, x: Floats) -> Floats:
        """The expected loss of the choice."""

    def gaps(self, x: Floats) -> tuple[Floats, Floats]:
        """By how much each is worse than the choice, and the variance of that."""

    def options(self, x: Floats, names: Sequence[Name]) -> Options:
        """What a simple rule would pay for each choice."""

    def stakes(self, x: Floats) -> tuple[Ints, list[Stakes]]:
        """The leaders, and what is at stake in each output."""

    def assess(self, domain: Domain, n: int, enough: int, rng: Generator) -> Assessment:
        """The sizes are those of `quadrature.refined`."""


@dataclass(frozen=True, eq=False)
class Regret:
    """The `Loss` where every alternative will do."""

    surface: Comparison

    def choose(self, x: Floats) -> Ints:
        return np.asarray(self.surface.means(x).argmin(0))

    leaders = choose

    def feasible(self, x: Floats) -> Floats:
        return np.ones((len(self.surface.samples), len(x)))

    def probabilities(self, x: Floats) -> Floats:
        return self.surface.probabilities(x)

    def local(self, x: Floats) -> Floats:
        return m_gap(*self.surface.contrasts(x))

    def gaps(self, x: Floats) -> tuple[Floats, Floats]:
        gap, sd, leads = contests(*self.surface.contrasts(x))
        return gap, np.where(leads, 0, sd * sd)

    def options(self, x: Floats, names: Sequence[Name]) -> Options:
        means = self.surface.means(x)
        return Options(names, means - means.min(0), means - means.min(0))

    def stakes(self, x: Floats) -> tuple[Ints, list[Stakes]]:
        best, gap, variance = self.surface.contest(x, np.ones((1, len(x)), bool))
        return best, [Stakes(gap, variance, 1.0 * (np.arange(len(gap))[:, None] != best))]

    def assess(self, domain: Domain, n: int, enough: int, rng: Generator) -> Assessment:
        found = refined(domain, self.surface.contrasts, margin, n, enough, rng)
        m, v, never = found.mean.T, found.variance.T, np.zeros(len(found.x))
        gap, sd, leads = contests(m, v)
        resolvable = np.where(leads, 0, sd * density(gap / sd)).sum(0)
        at_points = found.margin, m.argmin(0), m_gap(m, v), resolvable, never, never
        return Assessment(found.x, found.weight, *at_points, partial(_wrong, found))


def _wrong(quadrature: Quadrature) -> Floats:
    wrong, doubtful = np.zeros(len(quadrature.x)), quadrature.take(quadrature.margin < _CLEAR)
    p = probabilities(doubtful.mean.T, doubtful.variance.T)
    wrong[quadrature.margin < _CLEAR] = 1 - p[doubtful.mean.argmin(1), np.arange(p.shape[1])]
    return wrong
