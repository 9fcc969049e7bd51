"""A surface whose inputs act alone unless the sites show them to interact.

    k(x, x′) = Σⱼ sⱼ ρ(qⱼ) + v ∏ⱼ Fⱼ,     Fⱼ = 1 − wⱼ + wⱼ ρ(qⱼ),     qⱼ = (xⱼ − xⱼ′)²/ℓⱼ²

What an input does alone, by s, is expected everywhere, even if it was seen along one edge of the
cube. Its part in the interactions is w, so a large effect need not make it interact.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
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
    """The posterior of the standardized values."""

    family: Family
    categorical: Bools
    lengths: Floats
    shares: Floats  # w
    alone: Floats  # s/v
    variance: float  # v
    sites: Sites
    noise: Floats  # of each site's mean, over v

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
        lengths, shares, alone = p[:-2].reshape(3, d)
        kernel = families[best], categorical, np.exp(lengths), expit(shares), np.exp(alone - p[-2])
        noise = (np.exp(p[-1]) / sites.size + _JITTER) / np.exp(p[-2])
        return cls(*kernel, float(np.exp(p[-2])), sites, noise)

    def means(self, x: Floats, moved: Iterable[Floats]) -> Iterator[Floats]:
        """At x, and then at each of some copies of it in which a few columns differ."""
        weights = cho_solve((self._root, True), self.sites.mean)
        return (cross @ weights for cross in self._with_sites(x, moved))

    def doubts(self, x: Floats, moved: Sequence[Floats]) -> Iterator[Floats]:
        """The variance of the change from x to each such copy."""
        first = next(crosses := self._with_sites(x, moved))
        for each, cross in zip(moved, crosses, strict=True):
            prior = 2 * (self.alone.sum() + 1 - np.add(*self._terms(x, each)))
            seen = solve_triangular(self._root, (cross - first).T, lower=True)
            yield self.variance * (prior - (seen**2).sum(0)).clip(0)

    @cached_property
    def _root(self) -> Floats:
        return cholesky(next(self._with_sites(self.sites.x, [])).copy, self.noise, 0.0)

    def _with_sites(self, x: Floats, moved: Iterable[Floats]) -> Iterator[Floats]:
        """k/v, for x and then each copy."""
        total, product = self._terms(x[:, None], self.sites.x)
        yield total + product
        for each in moved:
            columns = np.flatnonzero((each != x).any(0)).tolist()
            old, new = (self._terms(t[:, None], self.sites.x, columns) for t in (x, each))
            yield total + (new[0] - old[0]) + product * (new[1] / old[1])

    def _terms(
        self, a: Floats, b: Floats, columns: Iterable[int] | None = None
    ) -> tuple[Floats, Floats]:
        """The sum and the product in k/v, over all columns or some."""
        total, product = np.zeros(1), np.ones(1)
        for j in range(len(self.lengths)) if columns is None else columns:
            q = _squares(a[..., j], b[..., j], self.categorical[j]) / self.lengths[j] ** 2
            correlation = self.family.correlation(q)
            total = total + self.alone[j] * correlation
            product = product * (1 + self.shares[j] * (correlation - 1))
        return total, product


def _squares(a: Floats, b: Floats, is_label: bool) -> Floats:
    return np.asarray(1.0 * (a != b) if is_label else (a - b) ** 2)


def _most_probable(family: Family, sites: Sites, categorical: Bools) -> tuple[float, Floats]:
    """−log probability, and log ℓ, logit w, log s, log v and the log variance of a sample."""
    squares = np.array(list(map(_squares, sites.x.T[..., None], sites.x.T, categorical)))
    (centre, sd), d, y = interaction_beliefs(len(categorical)), len(categorical), sites.mean

    def misfit(p: Floats) -> tuple[float, Floats]:
        lengths, shares, alone = p[:-2].reshape(3, d, 1, 1)
        q, w, s = squares / np.exp(2 * lengths), expit(shares), np.exp(alone)
        correlation, slope = family.with_slope(q.copy())
        terms, factors = s * correlation, 1 + w * (correlation - 1)
        product, noise = np.exp(p[-2]) * factors.prod(0), np.exp(p[-1]) / sites.size
        root = cholesky(lambda: terms.sum(0) + product, noise + _JITTER, 0.0)
        inverse = cho_solve((root, True), np.eye(len(y)))
        # The derivative of the misfit in the covariance is (C⁻¹ − ααᵀ)/2.
        pull = (inverse - np.outer(alpha := inverse @ y, alpha)) / 2
        by_factors = pull * product / factors
        gradient = np.r_[
            -2 * ((w * by_factors + s * pull) * slope * q).sum((1, 2)),
            (w * (1 - w) * by_factors * (correlation - 1)).sum((1, 2)),
            (pull * terms).sum((1, 2)),
            np.vdot(pull, product),
            pull.diagonal() @ noise,
        ]
        drift = (p - centre) / sd
        value = (y @ alpha + drift @ drift) / 2 + np.log(root.diagonal()).sum()
        return float(value), gradient + drift / sd

    found = minimize(misfit, centre, jac=True, bounds=[(-14, 8)] * len(sd), options={"ftol": 1e-5})
    return found.fun, found.x
