"""Learn what a model leaves open: choose its kind of noise and of kernel, and fit under them."""

from dataclasses import replace

import numpy as np

from krigo.arrays import Floats
from krigo.gp.hyperparameters import Problem
from krigo.gp.likelihood import log_likelihood
from krigo.gp.model import Model, Start
from krigo.gp.noise import SmoothNoise, reconciled, smooth_noise
from krigo.gp.posterior import Constant, Field, Posterior, Prior
from krigo.gp.sites import Sites

# A few hundred sites pin down a dozen hyperparameters, and each evaluation costs n³.
MOST_FITTED_SITES = 256
# The squared exponential is the surer of itself, so it must win by this much log likelihood.
SMOOTH_MARGIN = 1.0


def fit(model: Model, sites: Sites, *, start: Start = None, fallback_spread: float = 1.0) -> Prior:
    """Settle the hyperparameters, from an earlier fit, from "typical" values, or thoroughly.

    `fallback_spread` stands in for the scale of the values when all of them are equal.
    """
    if model.given is not None:
        return model.given
    if model.family == "auto":
        return _fit_likeliest(model, sites, start, fallback_spread)
    if isinstance(model.trend, str):
        trend: Field = Constant(float(np.median(sites.mean)))
    else:
        trend = model.trend
    sites = sites._replace(mean=sites.mean - trend(sites.x))
    variation = sites.spread()
    spread = variation or float(np.abs(sites.mean).max()) or fallback_spread
    problem = Problem(model, sites.thinned(MOST_FITTED_SITES), trend, spread)
    if not isinstance(model.noise, str):
        return problem.solve(model.noise, start)

    freedom = sites.size - 1
    if not variation:
        # Nothing has varied yet, which is no proof that nothing can: Jeffreys's prior gives
        # the next sample this chance of coming out a typical distance away.
        share = 0.5 / (sites.size.sum() + 1)
        quiet = replace(problem, model=replace(model, signal=(share, 2.0)))
        return quiet.solve(Constant(share * spread**2), start)
    if model.noise == "constant":
        return problem.solve(None, start)
    if np.mean(freedom > 0) > 0.5:
        estimate = sites.scatter / np.maximum(freedom, 1)
        return problem.solve(_smooth(model, sites, estimate, freedom), start)
    prior = problem.solve(None, start)
    if model.noise == "auto" and len(np.unique(sites.mean)) < 0.7 * len(sites.mean):
        return prior  # Single samples of a count often tie, and a run of ties looks like silence.
    # Under constant noise, a bend can pass off a loud stretch as signal. So judge without it.
    straight = replace(problem, model=replace(model, bends=False))
    judge = straight.solve(None, prior) if np.abs(prior.kernel.metric.bend).max() > 0.5 else prior
    if (varying := _smooth(model, sites, *_residual_variances(judge, sites))) is None:
        return prior
    judge = straight.solve(varying, judge)
    varying = _smooth(model, sites, *_residual_variances(judge, sites)) or varying
    return problem.solve(varying, judge)


def _fit_likeliest(model: Model, sites: Sites, start: Start, fallback_spread: float) -> Prior:
    """Matérn-5/2, or on good evidence the squared exponential. A warm fit keeps its family."""
    rough = replace(model, family="matern52")
    smooth = replace(model, family="squared-exponential")
    if isinstance(start, Prior):
        own = smooth if start.kernel.family.name == smooth.family else rough
        return fit(own, sites, start=start, fallback_spread=fallback_spread)
    first = fit(rough, sites, start=start, fallback_spread=fallback_spread)
    if not sites.spread():
        return first
    second = fit(replace(smooth, noise=first.noise), sites, start=first)
    some = sites.thinned(2 * MOST_FITTED_SITES)
    before, after = (log_evidence(prior.condition(some), some) for prior in (first, second))
    return second if after > before + SMOOTH_MARGIN else first


def borrow_noise(model: Model, prior: Prior, sites: Sites, noise: Field) -> Prior:
    """A fit under a multiple of a like surface's noise, unless the samples clearly prefer `prior`.

    A few samples cannot show how their noise varies, and would pass a loud stretch off as signal.
    """
    centred = sites._replace(mean=sites.mean - prior.trend(sites.x))
    problem = Problem(replace(model, family="matern52"), centred, prior.trend, centred.spread())
    borrowed = problem.solve(noise, "typical", rescale=True)
    before, after = (log_evidence(each.condition(sites), sites) for each in (prior, borrowed))
    # The margin allows for a noise that was fitted to these very samples.
    return borrowed if after > before - 4 else prior


def condition(model: Model, prior: Prior, sites: Sites) -> Posterior:
    """The posterior under a fitted prior."""
    if model.noise in ("auto", "varying"):
        return prior.condition(sites, reconciled(prior.noise(sites.x), sites))
    return prior.condition(sites)


def log_evidence(posterior: Posterior, sites: Sites) -> float:
    """The log likelihood of the samples behind a posterior, up to a constant."""
    noise = posterior.prior.noise(sites.x)
    return log_likelihood(posterior.factor.diagonal(), posterior.whitened, sites, noise)


def _smooth(model: Model, sites: Sites, estimate: Floats, freedom: Floats) -> SmoothNoise | None:
    keep = slice(None, None, 1 + len(sites.x) // (3 * MOST_FITTED_SITES))
    insist = model.noise == "varying"
    return smooth_noise(
        sites.x[keep], estimate[keep], freedom[keep], model.categorical, insist=insist
    )


def _residual_variances(prior: Prior, sites: Sites) -> tuple[Floats, Floats]:
    """Variance estimates and their degrees of freedom, with single samples counted too."""
    residual, variance = replace(prior, trend=Constant(0.0)).condition(sites).leave_one_out()
    noise = prior.noise(sites.x)
    # A residual is part noise and part doubt about the surface; only the first part counts.
    share = noise / sites.size / variance
    freedom = sites.size - 1 + share
    return (sites.scatter + share * noise * residual**2 / variance) / freedom, freedom
