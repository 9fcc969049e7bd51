"""The value at a noisy answer that no fresh runs have confirmed.

A model errs most at its own minimum. Luck in the results pulls it down there, since that is partly
why it won, and smoothing over a valley lifts it up. A parametric bootstrap measures both: take the
fitted mean for the truth, and fit again. The fit is linear in the results, so that is cheap.

Symbols
    K, C    the covariance of the surface at the sites, and that of their results
    S       k(contenders, sites) C⁻¹, which turns results into the mean at the contenders
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from krigo import gp
from krigo.arrays import Floats
from krigo.gp.normal import NINETY, normal_draws
from krigo.gp.posterior import Scaled
from krigo.models.output import OutputModel

_CONTENDERS, _DRAWS = 100, 400
_PICKED = NINETY + 0.56  # sds: the better of two equal rivals is lucky by this much on average
_NOISE_SHARES = 0.9 * 3.0 ** -np.arange(10)  # of the results' variance


def corrected_value(model: OutputModel, x: Floats, rivals: Floats, rng: Generator) -> Floats:
    """The mean at x, which has beaten the rivals, and the ends of its 90% interval."""
    if model.deterministic or not model.data.spread() or model.spec.given is not None:
        return model.quantiles(x[None], [0, -NINETY, NINETY])[:, 0]
    readings, weights = zip(*_readings(model), strict=True)
    value, low, high = np.transpose([_corrected(own, x, rivals, rng) for own in readings])
    return model.values(np.array([value @ weights, low.min(), high.max()]))


def interval_of_winners(model: OutputModel, x: Floats) -> Floats:
    """The ends of 90% intervals at many points, each of which may have been picked for its luck."""
    ends = np.array([own.quantiles(x, [-_PICKED, _PICKED]) for own, _ in _readings(model)])
    return np.array([ends[:, 0].min(0), ends[:, 1].max(0)])


def _readings(model: OutputModel) -> list[tuple[OutputModel, float]]:
    """It and the noisiest that fits about as well, with weights. Noise can pass for signal."""
    sites, prior = model.sites, model.prior
    if not isinstance(model.spec.noise, str) or model.data.is_replicated():
        return [(model, 1.0)]
    # A length scale for each variable fits some of the luck.
    least = gp.log_evidence(model.posterior, sites) - 2 - sites.x.shape[1] / 2
    for share in _NOISE_SHARES:
        factor = share * sites.spread() ** 2 / (prior.noise(sites.x).mean() + 1e-300)
        if factor < 1.5:
            break
        noisier = replace(model, prior=replace(prior, noise=Scaled(prior.noise, factor))).refitted()
        if (evidence := gp.log_evidence(noisier.posterior, sites) - least) > 0:
            weight = float(expit(evidence - 1))
            return [(model, 1 - weight), (noisier, weight)]
    return [(model, 1.0)]


def _corrected(model: OutputModel, x: Floats, rivals: Floats, rng: Generator) -> list[float]:
    posterior, prior = model.posterior, model.posterior.prior
    rivals = rivals[posterior.mean(rivals).argsort()[:_CONTENDERS]]
    contenders, sites = np.concatenate([x[None], rivals]), posterior.x
    cross, smoother = prior.kernel(sites, contenders), posterior.smoother(contenders)
    again = prior.trend(contenders) + smoother @ (posterior.mean(sites) - prior.trend(sites))
    # The noise has covariance C − K, so its part in the mean has S (C − K) Sᵀ.
    noise = normal_draws(smoother @ (cross - prior.kernel(sites, sites) @ smoother.T), _DRAWS, rng)
    luck = max(-noise[np.arange(_DRAWS), (again + noise).argmin(1)].mean(), 0)
    (mean,), (variance,) = posterior.predict(x[None])
    lift, margin = max(again[0] - mean, 0), NINETY * np.sqrt(variance)
    # Either may be all of the error, and a fitted valley is already shallower than the true one.
    return [mean + luck - lift, mean - 3 * lift - margin, mean + luck + margin]
