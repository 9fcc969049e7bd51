"""Learn whether surfaces that were fitted one by one have a part in common, and fit it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from krigo.gp.fitting import MOST_FITTED_SITES, SMOOTH_MARGIN
from krigo.gp.hyperparameters import RESCALING, Hyperprior, mode, parameters_of
from krigo.gp.kernel import FAMILIES, Kernel
from krigo.gp.likelihood import Likelihood
from krigo.gp.linked_fitting import AnyPrior
from krigo.gp.noise import residual_overdispersion
from krigo.gp.posterior import InputFunction, Prior, Scaled, log_density
from krigo.gp.shared import SharedKernel, SharedPrior, labelled, same_surface
from krigo.gp.sites import Sites
from krigo.gp.spec import ModelSpec

_MARGIN = 3.0  # in log likelihood: on less, sharing gains too little to repay its cost


def fit_shared(
    spec: ModelSpec,
    apart: Sequence[AnyPrior],
    sites: Sequence[Sites],
    start: SharedPrior | None = None,
) -> SharedPrior | None:
    """Refit `start`. Without one, a shared prior only if it is much likelier than those `apart`.

    The priors `apart` give the shape of each surface's noise.
    """
    if start is not None:
        return _solve(spec, apart, sites, start.kernel)
    some = _thinned(sites, 2 * MOST_FITTED_SITES)
    kernel = _typical([prior.kernel for prior in apart if isinstance(prior, Prior)])
    first = _solve(spec, apart, sites, SharedKernel(kernel, kernel.scaled_by(0.1)))
    # Its rescaled noise must not be all that it gains by.
    to_beat = max(
        _to_beat(apart, some, noises) for noises in (first.noises, [p.noise for p in apart])
    )
    if (evidence := _log_evidence(first, some)) < to_beat:
        return None
    rough, smooth = FAMILIES["matern52"], FAMILIES["squared-exponential"]
    other = rough if kernel.family is smooth else smooth
    parts = (replace(part, family=other) for part in (first.kernel.common, first.kernel.own))
    second = _solve(spec, apart, sites, SharedKernel(*parts))
    evidence += SMOOTH_MARGIN if other is smooth else -SMOOTH_MARGIN
    return second if _log_evidence(second, some) > evidence else first


def _to_beat(
    apart: Sequence[AnyPrior], sites: Sequence[Sites], noises: Sequence[InputFunction]
) -> float:
    each = zip(apart, sites, noises, strict=True)
    posteriors = [prior.condition(own, noise(own.x)) for prior, own, noise in each]
    margin = _MARGIN * residual_overdispersion(*np.hstack([p.leave_one_out() for p in posteriors]))
    return margin + sum(posterior.log_density() for posterior in posteriors)


def _solve(
    spec: ModelSpec, apart: Sequence[AnyPrior], sites: Sequence[Sites], start: SharedKernel
) -> SharedPrior:
    everything, some = reduce(Sites.joined, sites), _thinned(sites, MOST_FITTED_SITES)
    trend, unit = float(np.median(everything.mean)), everything.spread() ** 2
    x, size, mean, scatter = reduce(Sites.joined, some)
    labels = labelled([own.x for own in some])
    likelihood = Likelihood(
        replace(start.common, level=1.0),
        Sites(x, size, (mean - trend) / math.sqrt(unit), scatter / unit),
        np.concatenate([p.noise(own.x) for p, own in zip(apart, some, strict=True)]) / unit,
        (None, same_surface(labels, labels)),
    )
    spec = replace(spec, family=start.common.family.name)
    hyperprior = Hyperprior.of(spec, replace(spec, signal=(0.1, 3.0)), noise=RESCALING)
    # All is learned, but for the bends of categorical columns.
    of_a_kernel = [*np.full(x.shape[1], np.nan), *np.where(spec.categorical, 0, np.nan), np.nan]
    # Surfaces fitted apart take some of what they share for noise, unless replicates show it.
    given = np.array([*of_a_kernel, *of_a_kernel, 0 if everything.is_replicated() else np.nan])
    guess = np.array([*parameters_of(start.common, unit), *parameters_of(start.own, unit), 0.0])
    p = mode(likelihood, hyperprior, given, [guess], spec.precision)
    kernel = SharedKernel(*(part.scaled_by(unit) for part in likelihood.kernels(p)))
    return SharedPrior(kernel, trend, [Scaled(prior.noise, math.exp(p[-1])) for prior in apart])


def _typical(kernels: Sequence[Kernel]) -> Kernel:
    """That of the surface whose variance is in the middle."""
    return sorted(kernels, key=lambda kernel: kernel.variance)[len(kernels) // 2]


def _thinned(sites: Sequence[Sites], limit: int) -> list[Sites]:
    share = limit / sum(len(own.x) for own in sites)
    return [own.thinned(math.ceil(share * len(own.x))) for own in sites]


def _log_evidence(prior: SharedPrior, sites: Sequence[Sites]) -> float:
    posterior = prior.condition(sites)
    return log_density(posterior.factor, posterior.whitened)
