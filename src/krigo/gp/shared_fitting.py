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
from krigo.gp.posterior import Prior, Scaled
from krigo.gp.selection import Scored, select
from krigo.gp.shared import SameLabel, SharedPrior, labelled
from krigo.gp.sites import Sites
from krigo.gp.spec import ModelSpec
from krigo.gp.tails import residual_overdispersion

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
        return _solve(spec, apart, sites, start.common, start.own)
    some = _thinned(sites, 2 * MOST_FITTED_SITES)

    def scored(common: Kernel, own: Kernel) -> Scored[SharedPrior]:
        prior = _solve(spec, apart, sites, common, own)
        return Scored(prior, prior.condition(some).joint.log_density())

    kernel = _typical([prior.kernel for prior in apart if isinstance(prior, Prior)])
    first = scored(kernel, kernel.scaled_by(0.1))
    # Its rescaled noise must not be all that it gains by.
    for noises in (first.model.noises, [prior.noise for prior in apart]):
        each = zip(apart, some, noises, strict=True)
        posteriors = [prior.condition(own, noise(own.x)) for prior, own, noise in each]
        tails = residual_overdispersion(*np.hstack([p.leave_one_out() for p in posteriors]))
        separate = Scored(None, sum(posterior.log_density() for posterior in posteriors))
        if select(separate, first, margin=_MARGIN * tails).model is None:
            return None
    smooth = FAMILIES["squared-exponential"]
    other = FAMILIES["matern52"] if kernel.family is smooth else smooth
    second = scored(*(replace(k, family=other) for k in (first.model.common, first.model.own)))
    return select(first, second, margin=SMOOTH_MARGIN if other is smooth else -SMOOTH_MARGIN).model


def _solve(
    spec: ModelSpec, apart: Sequence[AnyPrior], sites: Sequence[Sites], common: Kernel, own: Kernel
) -> SharedPrior:
    everything, some = reduce(Sites.joined, sites), _thinned(sites, MOST_FITTED_SITES)
    trend, unit = float(np.median(everything.mean)), everything.spread() ** 2
    x, size, mean, scatter = reduce(Sites.joined, some)
    labels = labelled([each.x for each in some])
    likelihood = Likelihood(
        replace(common, level=1.0),
        Sites(x, size, (mean - trend) / math.sqrt(unit), scatter / unit),
        np.concatenate([p.noise(each.x) for p, each in zip(apart, some, strict=True)]) / unit,
        (None, SameLabel()(labels, labels)),
    )
    spec = replace(spec, family=common.family.name)
    hyperprior = Hyperprior.of(spec, replace(spec, signal=(0.1, 3.0)), noise=RESCALING)
    # All is learned, but for the bends of categorical columns.
    of_a_kernel = [*np.full(x.shape[1], np.nan), *np.where(spec.categorical, 0, np.nan), np.nan]
    # Surfaces fitted apart take some of what they share for noise, unless replicates show it.
    given = np.array([*of_a_kernel, *of_a_kernel, 0 if everything.is_replicated() else np.nan])
    guess = np.array([*parameters_of(common, unit), *parameters_of(own, unit), 0.0])
    p = mode(likelihood, hyperprior, given, [guess], spec.precision)
    common, own = (kernel.scaled_by(unit) for kernel in likelihood.kernels(p))
    return SharedPrior(
        common, own, trend, [Scaled(prior.noise, math.exp(p[-1])) for prior in apart]
    )


def _typical(kernels: Sequence[Kernel]) -> Kernel:
    """That of the surface whose variance is in the middle."""
    return sorted(kernels, key=lambda kernel: kernel.variance)[len(kernels) // 2]


def _thinned(sites: Sequence[Sites], limit: int) -> list[Sites]:
    share = limit / sum(len(own.x) for own in sites)
    return [own.thinned(math.ceil(share * len(own.x))) for own in sites]
