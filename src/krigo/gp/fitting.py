"""Learn what a model leaves open: choose its kind of noise and of kernel, and fit under them."""

from dataclasses import replace

import numpy as np

from krigo.arrays import Floats
from krigo.gp.hyperparameters import MapFit
from krigo.gp.kernel import ROUGH, SMOOTH, USUAL
from krigo.gp.noise import SmoothNoise, reconciled, smooth_noise
from krigo.gp.posterior import Constant, InputFunction, Posterior, Prior, Product, Scaled
from krigo.gp.selection import Scored, select
from krigo.gp.sites import Sites
from krigo.gp.spec import ModelSpec, Start
from krigo.gp.tails import heavy_tails
from krigo.gp.tasks import ByTask

# A few hundred sites pin down a dozen hyperparameters, and each evaluation costs n³.
MOST_FITTED_SITES = 256
# The squared exponential is the surer of itself, so it must win by this much log likelihood.
SMOOTH_MARGIN = 1.0
_ROUGH_MARGIN = 2.0


def fit_unlinked(
    spec: ModelSpec, sites: Sites, *, start: Start = None, fallback_spread: float = 1.0
) -> Prior:
    """Settle the hyperparameters, from an earlier fit, from "typical" values, or thoroughly.

    `fallback_spread` stands in for the scale of the values when all of them are equal.
    """
    if spec.given is not None:
        return spec.given
    if spec.family == "auto":  # a warm fit keeps its family
        usual = replace(
            spec, family=start.kernel.family.name if isinstance(start, Prior) else USUAL
        )
        first = fit_unlinked(usual, sites, start=start, fallback_spread=fallback_spread)
        return first if isinstance(start, Prior) else likeliest_kernel(spec, sites, first)
    if isinstance(spec.trend, str):
        trend: InputFunction = Constant(float(np.median(sites.mean)))
    else:
        trend = spec.trend
    sites = sites._replace(mean=sites.mean - trend(sites.x))
    variation = sites.spread()
    spread = variation or float(np.abs(sites.mean).max()) or fallback_spread
    map_fit = MapFit(spec, spec.thinned(sites, MOST_FITTED_SITES), trend, spread)
    if not isinstance(spec.noise, str):
        return map_fit.solve(spec.noise, start)

    if not variation:
        # Nothing has varied yet, which is no proof that nothing can: Jeffreys's prior gives
        # the next sample this chance of coming out a typical distance away.
        share = 0.5 / (sites.size.sum() + 1)
        quiet = replace(map_fit, spec=replace(spec, signal=(share, 2.0)))
        return quiet.solve(Constant(share * spread**2), start)
    if spec.noise == "constant":
        return map_fit.solve(None, start)
    if not sites.is_replicated():
        return _fit_by_residuals(map_fit, sites, start)
    estimates = sites.sample_variance(), sites.size - 1
    even = map_fit.solve(None, start) if spec.tasks else None
    if (varying := _within_tasks(spec, even, sites.x, *estimates)) is not None:
        return map_fit.solve(varying, start)
    return _allowing_for_tails(map_fit, even or map_fit.solve(None, start), sites.x, *estimates)


def _within_tasks(
    spec: ModelSpec, even: Prior | None, x: Floats, estimate: Floats, freedom: Floats
) -> InputFunction | None:
    """Varying noise, beyond any differences between tasks that a fit under even noise found."""
    if even is None or not isinstance(even.noise, ByTask):
        return varying_noise(spec, x, estimate, freedom)
    varying = varying_noise(spec, x, estimate / even.noise(x), freedom)
    return varying and Product(varying, even.noise)


def _fit_by_residuals(map_fit: MapFit, sites: Sites, start: Start) -> Prior:
    """Single samples show their noise only against a fitted surface."""
    spec, prior = map_fit.spec, map_fit.solve(None, start)
    if spec.noise == "auto" and len(np.unique(sites.mean)) < 0.7 * len(sites.mean):
        # Single samples of a count often tie, and a run of ties looks like silence.
        return _allowing_for_tails(map_fit, prior, sites.x, *_variances_under(prior, sites))
    # Under constant noise, a bend can pass off a loud stretch as signal. So judge without it.
    straight = replace(map_fit, spec=replace(spec, bends=False))
    judge = straight.solve(None, prior) if np.abs(prior.kernel.metric.bend).max() > 0.5 else prior
    estimates = _variances_under(judge, sites)
    if (varying := _within_tasks(spec, prior, sites.x, *estimates)) is None:
        return _allowing_for_tails(map_fit, prior, sites.x, *estimates)
    judge = straight.solve(varying, judge)
    varying = _within_tasks(spec, prior, sites.x, *_variances_under(judge, sites)) or varying
    return map_fit.solve(varying, judge)


def _allowing_for_tails(
    map_fit: MapFit, prior: Prior, x: Floats, estimate: Floats, freedom: Floats
) -> Prior:
    """A fit under constant noise, made again if that noise has heavy tails."""
    noise = prior.noise(x)
    # Slight noise with heavy tails is more likely the misfit at a kink.
    is_slight = noise.mean() < 0.25 * map_fit.spread**2
    if (
        is_slight
        or not map_fit.spec.skewed
        or (tails := heavy_tails(estimate / noise, freedom)) is None
    ):
        return prior
    kurtosis, allowance = tails
    # Rare events that give the samples a variance of 1 move their mean by only about 1/√kurtosis.
    # The bulk of the samples may show more than that.
    bulk = np.subtract(*np.quantile(map_fit.sites.mean, [0.75, 0.25])) / map_fit.spread
    guess = map_fit.spec.signal[0] * min(1, max(4 / kurtosis, bulk**2))
    # Such samples say little of the signal, and its mode would fall too low under a wide prior.
    spec = replace(map_fit.spec, signal=(guess, 1.0))
    # A normal likelihood takes a chance cluster of a few events for a feature, so it is tempered.
    tempered = replace(map_fit, spec=spec).solve(Scaled(prior.noise, allowance**2.5), prior)
    return replace(tempered, noise=Scaled(prior.noise, allowance))


def likeliest_kernel(spec: ModelSpec, sites: Sites, first: Prior) -> Prior:
    """A fit under the usual kernel, or on good evidence a smoother or a rougher one."""
    if not sites.spread():
        return first
    some = spec.thinned(sites, 2 * MOST_FITTED_SITES)

    def scored(prior: Prior) -> Scored[Prior]:
        return Scored(prior, prior.condition(some).log_density())

    smooth_spec = replace(spec, family=SMOOTH, noise=first.noise)
    matern, smooth = scored(first), scored(fit_unlinked(smooth_spec, sites, start=first))
    best = select(matern, smooth, margin=SMOOTH_MARGIN)
    if spec.skewed and best is smooth and smooth.model.kernel.variance < first.kernel.variance:
        # Heavy tails hide a signal, and a fit that has lost it is sure of a flat surface.
        estimates = residual_variances(first.condition(some), some, first.noise(some.x))
        best = matern if heavy_tails(*estimates) else smooth
    # A jump shows as a dislike of smoothness, or as a length scale that has collapsed.
    dislikes_smooth = smooth.evidence < matern.evidence - _ROUGH_MARGIN
    if dislikes_smooth or first.kernel.metric.lengthscale.min() < 0.1:
        # Single samples at a jump pass for a loud stretch, so their noise is learned again.
        noise = first.noise if sites.is_replicated() else spec.noise
        rough = fit_unlinked(replace(spec, family=ROUGH, noise=noise), sites, start="typical")
        best = select(best, scored(rough), margin=_ROUGH_MARGIN)
    return best.model


def condition(spec: ModelSpec, prior: Prior, sites: Sites) -> Posterior:
    """The posterior under a fitted prior."""
    if spec.noise in ("auto", "varying") and not spec.skewed:
        return prior.condition(sites, reconciled(prior.noise(sites.x), sites))
    return prior.condition(sites)


def log_evidence(posterior: Posterior, sites: Sites) -> float:
    """The log likelihood of the samples behind a posterior, up to a constant."""
    noise = posterior.prior.noise(sites.x) + 1e-300
    within = np.sum((sites.size - 1) * np.log(noise) + sites.scatter / noise)
    return posterior.log_density() - 0.5 * float(within)


def varying_noise(
    spec: ModelSpec, x: Floats, estimate: Floats, freedom: Floats
) -> SmoothNoise | None:
    keep = slice(None, None, 1 + len(x) // (3 * MOST_FITTED_SITES))
    insist = spec.noise == "varying"
    return smooth_noise(
        x[keep],
        estimate[keep],
        freedom[keep],
        spec.categorical,
        insist=insist,
        skewed=spec.skewed,
    )


def residual_variances(posterior: Posterior, sites: Sites, noise: Floats) -> tuple[Floats, Floats]:
    """Variance estimates and their degrees of freedom, with single samples counted too."""
    residual, variance = posterior.leave_one_out()
    # A residual is part noise and part doubt about the surface; only the first part counts.
    # A site with replicates needs none, and its misfit must not pass for noise.
    is_single = sites.size == 1
    return (
        np.where(is_single, noise * residual**2 / variance, sites.sample_variance()),
        np.where(is_single, noise / variance, sites.size - 1),
    )


def _variances_under(prior: Prior, sites: Sites) -> tuple[Floats, Floats]:
    posterior = replace(prior, trend=Constant(0.0)).condition(sites)
    return residual_variances(posterior, sites, prior.noise(sites.x))
