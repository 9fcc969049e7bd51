"""Noise that sites share, because they were run on the same random numbers.

Sites of one group had the same seeds and as many samples. Groups are independent of each other.
Within one, the noise of two sites' means has covariance τ(a) τ(b) (ρ(a, b) + own·[a = b])/n.

Symbols
    τ²  the variance of a sample
    n   the samples at each site of the group
    ρ   1 + a Matérn kernel: the luck that shifts the whole surface, and the luck that tilts it
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.blas import dtrsv

from krigo.arrays import Floats
from krigo.gp.fitting import MOST_FITTED_SITES
from krigo.gp.hyperparameters import Hyperprior, mode, parameters_of
from krigo.gp.kernel import FAMILIES, Kernel
from krigo.gp.likelihood import Likelihood
from krigo.gp.posterior import Posterior, Prior, cholesky
from krigo.gp.sites import Sites
from krigo.gp.spec import ModelSpec

# Guesses of two shares of τ², each with the sd of its logarithm.
_TILT, _OWN = (0.3, 1.5), (0.05, 3.0)
_MOST_SHARE = 2.0


@dataclass(frozen=True, eq=False)
class CommonNoise:
    correlation: Kernel  # ρ
    own: float

    def between(
        self, prior: Prior, a: Sites, groups_a: Floats, b: Sites, groups_b: Floats
    ) -> Floats:
        """The covariance of the noise in two sets of means, apart from each one's own."""
        scale = np.outer(_sd(prior, a), _sd(prior, b)) * (groups_a[:, None] == groups_b)
        return np.asarray(scale * self.correlation(a.x, b.x))

    def variance(self, prior: Prior, sites: Sites) -> Floats:
        return (self.correlation.diagonal(sites.x) + self.own) * _sd(prior, sites) ** 2

    def condition(self, prior: Prior, sites: Sites, groups: Floats) -> Posterior:
        covariance = prior.kernel(sites.x, sites.x)
        covariance += self.between(prior, sites, groups, sites, groups)
        factor = cholesky(covariance.copy, self.own * _sd(prior, sites) ** 2, prior.kernel.jitter)
        whitened = dtrsv(factor, sites.mean - prior.trend(sites.x), lower=1)
        return Posterior(prior, sites.x, factor, whitened)


def fit_with_common_noise(
    spec: ModelSpec,
    prior: Prior,
    sites: Sites,
    groups: Floats,
    start: CommonNoise | None = None,
) -> tuple[Prior, CommonNoise]:
    """Refit the kernel of a prior that took the sites for independent. Its noise gives τ²."""
    # Whole groups say most, and the last ones are the most precise.
    rows = np.lexsort([groups, sites.size])[-MOST_FITTED_SITES:]
    sites, groups, d = sites.take(rows), groups[rows], sites.x.shape[1]
    unit = sites.spread() ** 2 or 1.0
    sd, centred = _sd(prior, sites) / math.sqrt(unit), sites.mean - prior.trend(sites.x)
    likelihood = Likelihood(
        prior.kernel.scaled_by(1 / unit),
        Sites(sites.x, np.ones(len(rows)), centred / math.sqrt(unit), np.zeros(len(rows))),
        sd**2,
        (None, np.outer(sd, sd) * (groups[:, None] == groups)),
        Kernel(FAMILIES["matern52"], prior.kernel.metric, 1.0, level=1.0),
    )
    surface = replace(spec, family=prior.kernel.family.name)
    hyperprior = Hyperprior.of(surface, ModelSpec(spec.categorical, signal=_TILT), noise=_OWN)
    if sites.is_replicated():
        # τ² is then known, and the whole surface must not pass for one seed's luck.
        hyperprior.high[-2:] = math.log(_MOST_SHARE)
    guess = hyperprior.centre.copy()
    guess[: 2 * d + 1] = parameters_of(prior.kernel, unit)
    if start is not None:
        guess[2 * d + 1 :] = *parameters_of(start.correlation, 1.0), math.log(start.own)
    is_free = np.ones(len(guess), dtype=bool)
    is_free[:d] = True if spec.lengthscale is None else np.isnan(spec.lengthscale)
    is_free[d : 2 * d] = is_free[:d] & spec.has_bend
    is_free[2 * d] = spec.variance is None
    is_free[3 * d + 1 : -2] = False  # the bends of ρ
    p = mode(likelihood, hyperprior, np.where(is_free, np.nan, guess), [guess], spec.precision)
    kernel, correlation = likelihood.kernels(p)
    return replace(prior, kernel=kernel.scaled_by(unit)), CommonNoise(correlation, math.exp(p[-1]))


def _sd(prior: Prior, sites: Sites) -> Floats:
    return np.sqrt(prior.noise(sites.x) / sites.size)
