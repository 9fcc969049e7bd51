"""Conditioning on many sites through a few inducing points, in time that is linear in the sites.

What the inducing points leave unexplained at a site counts as its noise (the FITC approximation).

Symbols
    Z   (m, d) the inducing points, where k(Z, Z) = RRᵀ
    V   (m, n) R⁻¹ k(Z, sites)
    Λ   (n,) the noise of each site's mean, plus what Z leaves unexplained there
    B   VΛ⁻¹Vᵀ
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, eigh, solve_triangular
from scipy.linalg.lapack import dpstrf

from krigo.arrays import Floats, Ints
from krigo.gp.kernel import Kernel
from krigo.gp.link import LinkedPosterior, LinkedPrior, settled, working_sites
from krigo.gp.posterior import Posterior, Prior
from krigo.gp.sites import Sites

_MOST_INDUCING, _CANDIDATES, _BLOCK = 1200, 2000, 2048  # points
_NEGLIGIBLE = 1e-9  # a share of a variance


def scattered(n: int, most: int) -> Ints:
    """Up to `most` of n rows, in no order. Even steps could fall in with a table's own period."""
    return np.random.default_rng(0).permutation(n)[:most]


def inducing_rows(covariance: Floats, most: int, least_variance: float) -> tuple[Ints, Floats]:
    """Those of Z, and R. Each is the row that those before it explain least."""
    factor, order, rank, _ = dpstrf(covariance, tol=least_variance, lower=1)
    rank = min(rank, most)
    return order[:rank] - 1, np.tril(factor[:rank, :rank])


def _blocks(n: int) -> list[slice]:
    return [slice(start, start + _BLOCK) for start in range(0, n, _BLOCK)]


def _projected(kernel: Kernel, z: Floats, factor: Floats, x: Floats) -> tuple[Floats, Floats]:
    """V, and the variance that Z leaves unexplained."""
    v = solve_triangular(factor, kernel(x, z).T, lower=True, overwrite_b=True)
    return v, kernel.diagonal(x) - np.einsum("ij,ij->j", v, v)


def _inducing_points(kernel: Kernel, x: Floats) -> tuple[Floats, Floats, float]:
    """Z, R and a negligible variance. A random choice alone would miss isolated points."""
    z = x[scattered(len(x), _CANDIDATES)]
    least = _NEGLIGIBLE * float(np.max(kernel.diagonal(z)))
    rows, factor = inducing_rows(kernel(z, z), _MOST_INDUCING // 4, least)
    left = np.concatenate([_projected(kernel, z[rows], factor, x[b])[1] for b in _blocks(len(x))])
    z = np.vstack([z, x[left.argsort()[-_MOST_INDUCING:]]])
    rows, factor = inducing_rows(kernel(z, z), _MOST_INDUCING, least)
    return z[rows], factor, least


@dataclass(frozen=True, eq=False)
class SparsePrior(Prior):
    def condition(self, sites: Sites, noise: Floats | None = None) -> "SparsePosterior":
        kernel = self.kernel
        z, factor, least = _inducing_points(kernel, sites.x)
        gram, moments = np.zeros(factor.shape), np.zeros(len(z))
        unexplained, total = np.empty((2, len(sites.x)))
        for block in _blocks(len(total)):
            x, size, mean, _ = sites.take(block)
            v, left = _projected(kernel, z, factor, x)
            unexplained[block] = left.clip(least)
            total[block] = (self.noise(x) if noise is None else noise[block]) / size
            total[block] += unexplained[block]
            v /= (sd := np.sqrt(total[block]))
            gram += v @ v.T
            moments += v @ ((mean - self.trend(x)) / sd)
        # It is as if R B⁻¹ (moments) had been seen at Z, under a noise of R B⁻¹ Rᵀ.
        values, vectors = eigh(gram, driver="evd")
        inverse = vectors / values.clip(_NEGLIGIBLE) @ vectors.T
        root = cholesky(np.eye(len(z)) + inverse, lower=True)
        whitened = solve_triangular(root, inverse @ moments, lower=True)
        factor = np.asfortranarray(factor @ root)
        return SparsePosterior(self, z, factor, whitened, sites, unexplained, total)


@dataclass(frozen=True, eq=False)
class SparsePosterior(Posterior):
    """Its `x` is Z."""

    _sites: Sites
    _unexplained: Floats
    _noise: Floats  # Λ

    def leave_one_out(self) -> tuple[Floats, Floats]:
        mean, variance = self.predict(self._sites.x)
        leverage = ((variance - self._unexplained) / self._noise).clip(0, 1 - _NEGLIGIBLE)
        return (self._sites.mean - mean) / (1 - leverage), self._noise / (1 - leverage)


def condition_sparsely(prior: Prior | LinkedPrior, sites: Sites) -> Posterior | LinkedPosterior:
    latent = prior if isinstance(prior, Prior) else prior.latent
    sparse = SparsePrior(latent.kernel, latent.trend, latent.noise)
    if isinstance(prior, Prior):
        return sparse.condition(sites)
    link = prior.link
    dispersion = np.concatenate([latent.noise(sites.x[b]) for b in _blocks(len(sites.x))])

    def around(eta: Floats) -> Posterior:
        noise = dispersion * link.slope(eta) ** (prior.power - 2)
        return sparse.condition(working_sites(link, sites, eta), noise)

    eta = settled(lambda eta: around(eta).mean(sites.x), prior.pilot(sites.x))
    return LinkedPosterior(prior, around(eta), abs(link.reach) * link.slope(eta))
