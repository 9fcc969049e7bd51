"""Named hyperparameters as one vector, with their prior, and the mode of their posterior."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from krigo.arrays import Floats
from krigo.gp.newton import damped_newton

Values = dict[str, Floats]
Likelihood = Callable[[Values], tuple[float, Floats, Floats]]
"""−log likelihood, with its gradient and curvature in all the parameters, in their order."""


@dataclass(frozen=True, eq=False)
class Belief:
    """About some parameters: a normal law, or with `is_sparse` independent Student laws.

    Those have two degrees of freedom. They suit what should be absent unless the data call for it,
    and may then be large. A parameter whose variance is 0 is given.
    """

    centre: Floats
    covariance: Floats
    low: Floats | float
    high: Floats | float
    is_sparse: bool = False

    @classmethod
    def each(
        cls,
        centre: Floats,
        sd: Floats | float,
        low: Floats | float,
        high: Floats | float,
        *,
        together: float = 0.0,
        is_sparse: bool = False,
    ) -> "Belief":
        """Each has its own `sd`, beside a shift that all of them take `together`."""
        covariance = np.diag(variance := np.full(len(centre), np.square(sd)))
        if together:
            covariance += together**2 * np.outer(variance > 0, variance > 0)
        return cls(centre, covariance, low, high, is_sparse)

    def given(self, values: Floats | float | None) -> "Belief":
        """With these values known, apart from any that are NaN. None stands for the centre."""
        centre = self.centre if values is None else np.full(len(self.centre), values)
        is_free = np.isnan(centre)
        covariance = self.covariance * is_free * is_free[:, None]
        return replace(self, centre=np.where(is_free, self.centre, centre), covariance=covariance)


class Beliefs:
    def __init__(self, beliefs: Mapping[str, Belief]) -> None:
        sizes = [len(belief.centre) for belief in beliefs.values()]
        self._slices = {
            name: slice(end - size, end)
            for name, size, end in zip(beliefs, sizes, accumulate(sizes), strict=True)
        }
        covariance, columns = np.zeros((sum(sizes),) * 2), np.empty((4, sum(sizes)))
        for place, belief in zip(self._slices.values(), beliefs.values(), strict=True):
            covariance[place, place] = belief.covariance
            for row, value in enumerate([belief.centre, belief.low, belief.high, belief.is_sparse]):
                columns[row, place] = value
        self.free, self._centre = covariance.diagonal() > 0, columns[0]
        self._precision = np.linalg.inv(covariance[self.free][:, self.free])
        self._free_centre, self.low, self.high, self._is_sparse = columns[:, self.free]

    def vector(self, values: Values) -> Floats:
        """The free parameters: these, and for any others the prior's centre."""
        whole = self._centre.copy()
        for name in values.keys() & self._slices.keys():
            whole[self._slices[name]] = values[name]
        return np.asarray(whole[self.free])

    def values(self, vector: Floats) -> Values:
        whole = self._centre.copy()
        whole[self.free] = vector
        return self.split(whole)

    def split(self, whole: Floats) -> Values:
        return {name: whole[place] for name, place in self._slices.items()}

    def penalty(self, vector: Floats) -> tuple[float, Floats, Floats]:
        """−log density up to a constant, with its gradient and a stand-in for its Hessian."""
        drift = vector - self._free_centre
        pull = self._precision @ drift
        square = np.abs(drift * pull)
        value = np.where(self._is_sparse, 1.5 * np.log1p(square / 2), drift * pull / 2).sum()
        softening = np.where(self._is_sparse, 3 / (2 + square), 1)
        return float(value), softening * pull, softening[:, None] * self._precision


class Mode(NamedTuple):
    beliefs: Beliefs
    vector: Floats
    misfit: float  # −log probability
    curvature: Floats

    @property
    def values(self) -> Values:
        return self.beliefs.values(self.vector)

    @property
    def log_likelihood(self) -> float:
        return self.beliefs.penalty(self.vector)[0] - self.misfit

    def covariance(self, names: Iterable[str]) -> Floats:
        """Of these parameters, by Laplace's approximation."""
        free = self.beliefs.free
        covariance = np.zeros((len(free), len(free)))
        covariance[np.ix_(free, free)] = np.linalg.inv(self.curvature)
        places = self.beliefs.split(np.arange(len(free), dtype=float))
        wanted = np.concatenate([places[name] for name in names]).astype(np.intp)
        return covariance[np.ix_(wanted, wanted)]

    def settled(self) -> Values:
        """The share of each parameter's precision that comes from the data."""
        stiffness, shares = self.beliefs.penalty(self.vector)[2], np.zeros(len(self.beliefs.free))
        shares[self.beliefs.free] = 1 - np.linalg.solve(self.curvature, stiffness).diagonal()
        return self.beliefs.split(shares)


def mode(
    beliefs: Beliefs, likelihood: Likelihood, starts: Sequence[Values], precision: float
) -> Mode:
    """The most probable parameters, to within this much log probability."""
    free, curvatures = beliefs.free, {}
    if not free.any():
        return Mode(beliefs, np.empty(0), np.nan, np.empty((0, 0)))

    def objective(vector: Floats) -> tuple[float, Floats, Floats]:
        value, gradient, curvature = likelihood(beliefs.values(vector))
        penalty, pull, stiffness = beliefs.penalty(vector)
        curvatures[vector.tobytes()] = total = curvature[free][:, free] + stiffness
        return value + penalty, gradient[free] + pull, total

    found = [
        damped_newton(objective, beliefs.vector(start), beliefs.low, beliefs.high, precision)
        for start in starts
    ]
    misfit, vector = min(found, key=lambda each: each[0])
    return Mode(beliefs, vector, misfit, curvatures[vector.tobytes()])
