"""A surface whose inputs act alone unless the sites show them to interact.

    k(x, x′) = v ∏ⱼ Fⱼ,     Fⱼ = 1 − wⱼ + wⱼ ρ(qⱼ),     qⱼ = (xⱼ − xⱼ′)²/ℓⱼ²

With small w the effects add up, so what an input does along one edge of the cube is expected
everywhere. With w = 1 they all interact, as under the usual kernel.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_solve
from scipy.optimize import minimize
from scipy.special import expit

from krigo.arrays import Bools, Floats
from krigo.gp.kernel import FAMILIES, KINKED, SMOOTH, USUAL, Family
from krigo.gp.posterior import cholesky
from krigo.gp.priors import interaction_beliefs
from krigo.gp.sites import Sites

_FITTED_CELLS, _FITTED_SITES = 300_000, (80, 200)  # pairs of sites times inputs
_JITTER = 1e-6


@dataclass(frozen=True, eq=False)
class Interactions:
    """The posterior mean of the standardized values."""

    family: Family
    categorical: Bools
    lengths: Floats
    shares: Floats  # w
    x: Floats
    weights: Floats

    @classmethod
    def of(cls, sites: Sites, categorical: Bools) -> Self:
        """Under the likeliest family. The sites' means must differ."""
        d, centred = len(categorical), (sites.mean - sites.mean.mean()) / np.ptp(sites.mean)
        sites = sites._replace(mean=centred / centred.std())
        some = sites.thinned(int(np.clip(np.sqrt(_FITTED_CELLS / d), *_FITTED_SITES)))
        families = [FAMILIES[name] for name in (SMOOTH, USUAL, KINKED)]
        fits = [_most_probable(family, some, categorical) for family in families]
        best = int(np.argmin([misfit for misfit, _ in fits]))
        p = fits[best][1]
        shape = families[best], categorical, np.exp(p[:d]), expit(p[d:-2]), sites.x
        covariance = cls(*shape, np.empty(0))._factors(sites.x, range(d))
        noise = (np.exp(p[-1]) / sites.size + _JITTER) / np.exp(p[-2])
        return cls(*shape, cho_solve((cholesky(covariance.copy, noise, 0.0), True), sites.mean))

    def means(self, x: Floats, moved: Iterable[Floats]) -> Iterator[Floats]:
        """At x, and then at each of some copies of it in which a few columns differ."""
        cross = self._factors(x, range(x.shape[1]))
        yield cross @ self.weights
        for each in moved:
            columns = np.flatnonzero((each != x).any(0)).tolist()
            yield cross * (self._factors(each, columns) / self._factors(x, columns)) @ self.weights

    def _factors(self, x: Floats, columns: Iterable[int]) -> Floats:
        """The product of F over these columns, between x and the sites."""
        product = np.ones((len(x), len(self.x)))
        for j in columns:
            q = _squares(x[:, j], self.x[:, j], self.categorical[j]) / self.lengths[j] ** 2
            product *= 1 + self.shares[j] * (self.family.correlation(q) - 1)
        return product


def _squares(a: Floats, b: Floats, is_label: bool) -> Floats:
    return np.asarray(1.0 * (a[:, None] != b) if is_label else (a[:, None] - b) ** 2)


def _most_probable(family: Family, sites: Sites, categorical: Bools) -> tuple[float, Floats]:
    """−log probability, and log ℓ, logit w, log v and the log variance of a sample."""
    squares = np.array(list(map(_squares, sites.x.T, sites.x.T, categorical)))
    (centre, sd), d, y = interaction_beliefs(len(categorical)), len(categorical), sites.mean

    def misfit(p: Floats) -> tuple[float, Floats]:
        q, w = squares / np.exp(2 * p[:d, None, None]), expit(p[d:-2])
        correlation, slope = family.with_slope(q.copy())
        factors = 1 + w[:, None, None] * (correlation - 1)
        covariance, noise = np.exp(p[-2]) * factors.prod(0), np.exp(p[-1]) / sites.size
        root = cholesky(covariance.copy, noise + _JITTER, 0.0)
        inverse = cho_solve((root, True), np.eye(len(y)))
        # The derivative of the misfit in the covariance is (C⁻¹ − ααᵀ)/2.
        pull = (inverse - np.outer(alpha := inverse @ y, alpha)) / 2
        by_factors = pull * covariance / factors
        gradient = np.r_[
            -2 * w * (by_factors * slope * q).sum((1, 2)),
            w * (1 - w) * (by_factors * (correlation - 1)).sum((1, 2)),
            np.vdot(pull, covariance),
            pull.diagonal() @ noise,
        ]
        drift = (p - centre) / sd
        value = (y @ alpha + drift @ drift) / 2 + np.log(root.diagonal()).sum()
        return float(value), gradient + drift / sd

    found = minimize(misfit, centre, jac=True, bounds=[(-14, 8)] * len(sd), options={"ftol": 1e-4})
    return found.fun, found.x
