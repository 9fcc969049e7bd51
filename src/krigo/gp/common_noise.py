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
from krigo.gp import priors
from krigo.gp.fitting import MOST_FITTED_SITES
from krigo.gp.kernel import FAMILIES, USUAL, Kernel
from krigo.gp.likelihood import Likelihood, kernel_like, parameters_of
from krigo.gp.parameters import Beliefs, mode
from krigo.gp.posterior import Posterior, Prior, cholesky
from krigo.gp.sites import Sites
from krigo.gp.spec import ModelSpec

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
    sites, groups = sites.take(rows), groups[rows]
    unit = sites.spread() ** 2 or 1.0
    sd, centred = _sd(prior, sites) / math.sqrt(unit), sites.mean - prior.trend(sites.x)
    template = prior.kernel.scaled_by(1 / unit)
    second = Kernel(FAMILIES[USUAL], prior.kernel.metric, 1.0, level=1.0)
    likelihood = Likelihood(
        template,
        Sites(sites.x, np.ones(len(rows)), centred / math.sqrt(unit), np.zeros(len(rows))),
        sd**2,
        (second, np.outer(sd, sd) * (groups[:, None] == groups)),
    )
    surface, guess = replace(spec, family=template.family.name), parameters_of(prior.kernel, unit)
    beliefs = priors.kernel_beliefs(surface, unit, guess["scale"] != 0 if spec.tasks else None)
    plain = ModelSpec(spec.categorical, bends=False, descriptors=spec.descriptors)
    tilt = priors.kernel_beliefs(replace(plain, signal=priors.TILT), 1.0)
    beliefs |= {f"second {name}": belief for name, belief in tilt.items()}
    beliefs["noise"] = priors.noise_belief(*priors.OWN_NOISE)
    # With replicates τ² is known, and the whole surface must not pass for one seed's luck.
    for name in ["second variance", "noise"] * sites.is_replicated():
        beliefs[name] = replace(beliefs[name], high=math.log(_MOST_SHARE))
    if start is not None:
        guess |= parameters_of(start.correlation, 1.0, "second ") | {"noise": np.log([start.own])}
    p = mode(Beliefs(beliefs), likelihood, [guess], spec.precision).values
    noise = CommonNoise(kernel_like(second, p, "second "), math.exp(p["noise"][0]))
    return replace(prior, kernel=kernel_like(template, p).scaled_by(unit)), noise


def _sd(prior: Prior, sites: Sites) -> Floats:
    return np.sqrt(prior.noise(sites.x) / sites.size)
