"""The value at noisy answers that no fresh runs have confirmed.

A model errs most at its own minimum. Luck in the results pulls it down there, since that is partly
why it won, and smoothing over a valley lifts it up. To measure both, take the fitted mean for the
truth, and fit again. The fit is linear in the results, so that is cheap.

Symbols
    K, C    the covariance of the surface at the sites, and that of their results
    S       k(points, sites) C⁻¹, which turns results into the mean at the points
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


class Winners:
    """By a model, and by others that fit about as well. Values are in the output's units."""

    def __init__(self, model: OutputModel) -> None:
        self._model, self._weighted = model, [(model, 1.0)]
        self._is_plain = model.deterministic or not model.data.spread() or model.spec.given
        if not self._is_plain:
            others = _even(model) + [rough for rough, _ in model.rougher]
            self._weighted = _with_more_noise(model) + [(each, 0.0) for each in others]

    def interval(self, x: Floats) -> Floats:
        """(2, p): the ends of 90% intervals at points that were picked for being low."""
        if self._is_plain:
            return self._model.quantiles(x, [-NINETY, NINETY])
        lows, highs = [], []
        for model, _ in self._weighted:
            mean, variance = model.posterior.predict(x)
            # A fitted valley is already shallower than the true one, so its lift counts twice.
            lift = 2 * _lift(model.posterior, x, model.posterior.smoother(x))
            margin = _PICKED * np.sqrt(variance)
            lows.append(mean - lift.clip(0) - margin)
            highs.append(mean - lift.clip(None, 0) + margin)
        return self._model.values(np.array([np.min(lows, 0), np.max(highs, 0)]))

    def value(self, x: Floats, rivals: Floats, rng: Generator) -> float:
        """The mean at x, which has beaten the rivals."""
        if self._is_plain:
            return self._model.quantiles(x[None], [0]).item()
        each = (weight * _unbiased(m.posterior, x, rivals, rng) for m, weight in self._weighted)
        return self._model.values(np.array([sum(each)])).item()


def _with_more_noise(model: OutputModel) -> list[tuple[OutputModel, float]]:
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


def _even(model: OutputModel) -> list[OutputModel]:
    """One with a single length scale, if Akaike's criterion prefers it."""
    lengths = model.prior.kernel.metric.lengthscale
    if model.spec.lengthscale is not None:
        return []
    typical = np.full(len(lengths), np.exp(np.log(lengths).mean()))
    even = replace(model, spec=replace(model.spec, lengthscale=typical)).refitted()
    gain = model.posterior.log_density() - even.posterior.log_density()
    return [even] * bool(gain < len(lengths) - 1 + model.spec.has_bend.sum())


def _lift(posterior: gp.Posterior, x: Floats, smoother: Floats) -> Floats:
    """By how much the mean would rise if it were the truth, and were fitted again."""
    sites, trend = posterior.x, posterior.prior.trend
    again = trend(x) + smoother @ (posterior.mean(sites) - trend(sites))
    return np.asarray(again - posterior.mean(x))


def _unbiased(posterior: gp.Posterior, x: Floats, rivals: Floats, rng: Generator) -> float:
    kernel, sites = posterior.prior.kernel, posterior.x
    contenders = np.vstack([x, rivals[posterior.mean(rivals).argsort()[:_CONTENDERS]]])
    mean, smoother = posterior.mean(contenders), posterior.smoother(contenders)
    lift = _lift(posterior, contenders, smoother)
    # The noise has covariance C − K, so its part in the mean has S (C − K) Sᵀ.
    covariance = smoother @ (kernel(sites, contenders) - kernel(sites, sites) @ smoother.T)
    noise = normal_draws(covariance, _DRAWS, rng)
    luck = -noise[np.arange(_DRAWS), (mean + lift + noise).argmin(1)].mean()
    return float(mean[0] + max(luck, 0) - max(lift[0], 0))
