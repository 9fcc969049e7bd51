"""Learn whether a surface is better described behind a link, and fit it there.

The symbols are those of `linked`.
"""

from dataclasses import replace

import numpy as np

from krigo.arrays import Floats
from krigo.gp.fitting import MOST_FITTED_SITES, fit, residual_variances, varying_noise
from krigo.gp.hyperparameters import Problem
from krigo.gp.link import Link
from krigo.gp.linked import LinkedPosterior, LinkedPrior, working_sites
from krigo.gp.model import Model, Start
from krigo.gp.noise import log_linear, overdispersion
from krigo.gp.posterior import Constant, Field, Posterior, Prior
from krigo.gp.sites import Sites

AnyPrior = Prior | LinkedPrior

_LEAST_SITES = 8
_MARGIN = 2.0  # in log likelihood: against a link, or for it if samples lie on its bound
_POWER_SD = 0.3  # of the prior on p, about 1
_MOST_FREEDOM = 50.0  # of one site, since h·sᵖ is only roughly its variance


def fit_with_link(
    model: Model, sites: Sites, *, start: Start | LinkedPrior = None, fallback_spread: float = 1.0
) -> AnyPrior:
    """As `fit`, but behind the model's link, or one that is likelier than none.

    A warm fit keeps its choice for as long as the samples suggest a link.
    """
    earlier = start if isinstance(start, LinkedPrior) else None
    if model.link in ("log", "logit"):
        return _fit_behind(Link.named(model.link, sites), model, sites, earlier)
    chooses = model.link == "auto" and len(sites.x) >= _LEAST_SITES and not isinstance(start, Prior)
    link = Link.suggested_by(sites) if chooses else None
    if link is not None and earlier is not None:
        return _fit_behind(link, model, sites, earlier)
    warm = None if isinstance(start, LinkedPrior) else start
    plain = fit(model, sites, start=warm, fallback_spread=fallback_spread)
    if link is None or not _might_gain(plain, link, sites):
        return plain
    linked = _fit_behind(link, model, sites, None)
    some = sites.thinned(2 * MOST_FITTED_SITES)
    # A normal likelihood of skewed samples rewards variances that follow their luck. So both
    # surfaces are judged under one noise.
    noise = np.sqrt(plain.noise(some.x)) * np.sqrt(linked.noise(some.x))
    gain = linked.condition(some, noise).log_density() - plain.condition(some, noise).log_density()
    if link.is_attained:
        return linked if gain > -_MARGIN else plain
    # A link that does not suit the surface passes its misfit off as noise, which shows here.
    posterior = linked.condition(some)
    gain = min(gain, posterior.log_density() - plain.condition(some).log_density())
    return linked if gain > _MARGIN * residual_overdispersion(posterior) else plain


def residual_overdispersion(*posteriors: Posterior | LinkedPosterior) -> float:
    """By how much heavy tails exaggerate a difference of normal log likelihoods."""
    residual, variance = np.hstack([posterior.leave_one_out() for posterior in posteriors])
    return overdispersion(residual**2 / variance, np.ones(len(residual)))


def _might_gain(plain: Prior, link: Link, sites: Sites) -> bool:
    """Noise fades towards a true bound. And with no noise at all, a mean on it has no finite η."""
    fades = link.is_attained or not isinstance(plain.noise, Constant)
    return fades and plain.noise(sites.x).mean() > 1e-6 * sites.spread() ** 2


def _fit_behind(link: Link, model: Model, sites: Sites, start: LinkedPrior | None) -> LinkedPrior:
    """Fit η, the noise and the kernel in turn."""
    # Rates and waits are about exponential in their inputs, and η has no units.
    family = "matern52" if model.family == "auto" else model.family
    model = replace(model, family=family, trend="linear", signal=(0.5, 1.5))
    if start is not None and start.link.is_like(link):
        prior = replace(
            start, link=replace(link, reach=link.reach if link.is_logit else start.link.reach)
        )
        eta, rounds = start.pilot(sites.x), 1
    else:
        eta, rounds = link.rough_inverse(sites.mean), 2
        prior = _first_guess(link, model, sites, eta)
    for _ in range(rounds):
        eta = prior.mode(sites, eta)
        prior = _refitted(prior, model, sites, eta)
    return prior


def _first_guess(link: Link, model: Model, sites: Sites, eta: Floats) -> LinkedPrior:
    """A typical kernel, under noise like that of counts."""
    working, level = working_sites(link, sites, eta), link.rough_inverse(sites.mean.mean()[None])
    if sites.is_replicated():
        dispersion = float(np.mean(working.scatter / sites.size * link.slope(eta)))
    else:  # half of the samples' variance is taken for noise
        dispersion = (sites.spread() / link.reach) ** 2 / link.slope(level).item() / 2
    problem = Problem(model, working, Constant(level.item()), 1.0)
    latent = Prior(problem.typical_kernel(), problem.trend, Constant(dispersion + 1e-12))
    return LinkedPrior(link, latent, 1.0, problem.trend)


def _refitted(prior: LinkedPrior, model: Model, sites: Sites, eta: Floats) -> LinkedPrior:
    link, slope, p = prior.link, prior.link.slope(eta), prior.power
    working = working_sites(link, sites, eta)
    noise = prior.latent.noise(sites.x) * slope ** (p - 2)
    posterior = prior.latent.condition(working, noise)
    estimate, freedom = residual_variances(posterior, working, noise)
    # Near a bound the samples are skewed, and say less of their variance: the excess kurtosis of
    # Tweedie's laws is p (2p − 1) times the working noise.
    doubt = noise / sites.size
    freedom = freedom / (1 + freedom * (max(p * (2 * p - 1), 0) * doubt / 2 + 1 / _MOST_FREEDOM))
    if link.is_attained:
        # Where events are few, a site's scatter is set by how many it happened to have. So
        # measure h against those, and not against the number expected.
        luck = 1 + (working.mean - eta) * link.curvature(eta) * doubt / (0.1 + doubt)
        estimate, freedom = estimate / luck.clip(1e-3), freedom * luck.clip(1e-3)
    else:  # the tails may be far heavier than Tweedie's
        relative = estimate / noise / np.average(estimate / noise, weights=freedom)
        freedom = freedom / overdispersion(relative, freedom)
    power, dispersion = _variance_function(model, sites.x, slope, estimate * slope**2, freedom)

    def working_noise(x: Floats) -> Floats:
        return dispersion(x) * link.slope(posterior.mean(x)) ** (power - 2)

    trend = Constant(float(np.average(eta, weights=np.minimum(1 / doubt, 10))))
    centred = working._replace(mean=working.mean - trend.value).thinned(MOST_FITTED_SITES)
    latent = Problem(model, centred, trend, 1.0).solve(working_noise, prior.latent)
    return LinkedPrior(link, replace(latent, noise=dispersion), power, posterior.mean)


def _variance_function(
    model: Model, x: Floats, slope: Floats, estimate: Floats, freedom: Floats
) -> tuple[float, Field]:
    """p and h, from estimates of h·sᵖ."""
    estimate = estimate + 1e-12 * slope**2
    log_slope = np.log(slope) - np.average(np.log(slope), weights=freedom)
    ratio = estimate / slope / np.average(estimate / slope, weights=freedom)
    _, (_, rise) = log_linear(np.column_stack([x[:, 0] ** 0, log_slope]), ratio, freedom, _POWER_SD)
    power = float(np.clip(1 + rise, 0, 2))
    ratio = estimate / slope**power
    # An event is worth two degrees of freedom. Allow for two that have not been seen.
    ratio += np.average(ratio, weights=freedom) * min(4 / freedom.sum(), 2)
    varying = varying_noise(model, x, ratio, freedom)
    return power, varying or Constant(float(np.average(ratio, weights=freedom)))
