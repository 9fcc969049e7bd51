"""Learn whether a surface is better described behind a link, and fit it there.

The symbols are those of `link`.
"""

from dataclasses import replace

import numpy as np

from krigo.arrays import Floats
from krigo.gp import priors
from krigo.gp.fitting import MOST_FITTED_SITES, fit_unlinked, residual_variances, varying_noise
from krigo.gp.hyperparameters import MapFit
from krigo.gp.kernel import USUAL
from krigo.gp.link import Link, LinkedPrior, working_sites
from krigo.gp.link_choice import suggested_link
from krigo.gp.noise import log_linear
from krigo.gp.posterior import Constant, InputFunction, Prior
from krigo.gp.selection import Scored, select
from krigo.gp.sites import Sites
from krigo.gp.spec import ModelSpec, Start
from krigo.gp.tails import heavy_tails, overdispersion, residual_overdispersion

AnyPrior = Prior | LinkedPrior

_LEAST_SITES = 8
_MARGIN = 2.0  # in log likelihood: against a link, or for it if the noise clearly fades
_SLOPE_COST = 2.5  # in log likelihood, of each coefficient that a linear trend leaves open
_FADING = 50.0  # the loudest variance over the quietest, where it does
_COUNTING_FREEDOM = 6.0
_MOST_FREEDOM = 50.0  # of one site, since h·sᵖ is only roughly its variance


def fit(
    spec: ModelSpec,
    sites: Sites,
    *,
    start: Start | LinkedPrior = None,
    fallback_spread: float = 1.0,
) -> AnyPrior:
    """Learn all that the spec leaves open, behind its link or one that is likelier than none.

    `start` is an earlier fit, "typical" values, or None for a thorough search. A warm fit keeps
    its family, and its link for as long as the samples suggest one.
    """
    earlier, link = start if isinstance(start, LinkedPrior) else None, None
    if spec.link in ("log", "logit"):
        link = Link.named(spec.link, sites)
    elif spec.link == "auto":
        link = suggested_link(sites, spec.possible)
        is_open = len(sites.x) >= _LEAST_SITES and not isinstance(start, Prior)
        link = link if link and (is_open or link.is_evident) else None
    # Until the samples vary, they give η no scale.
    if link and sites.spread() and (earlier or link.is_evident or spec.link != "auto"):
        return fit_behind(link, spec, sites, earlier)
    warm = None if isinstance(start, LinkedPrior) else start
    plain = fit_unlinked(spec, sites, start=warm, fallback_spread=fallback_spread)
    if link is None or not sites.spread():
        return plain
    # Noise fades towards a true bound. And with no noise at all, a mean on it has no finite η.
    noise = plain.noise(sites.x)
    is_even = not np.ptp(noise) and heavy_tails(sites.sample_variance(), sites.size - 1) is None
    if (is_even and not link.is_attained) or noise.mean() < 1e-6 * sites.spread() ** 2:
        return plain
    linked, some = fit_behind(link, spec, sites, None), sites.thinned(2 * MOST_FITTED_SITES)
    fades = link.is_attained or bool(noise.max() > _FADING * noise.min())
    return _likelier(plain, linked, some, fades)


def _likelier(plain: Prior, linked: LinkedPrior, sites: Sites, fades: bool) -> AnyPrior:
    def choice(noise: Floats | None, margin: float) -> AnyPrior:
        priors: list[AnyPrior] = [plain, linked]
        scored = (Scored(prior, prior.condition(sites, noise).log_density()) for prior in priors)
        return select(*scored, margin=margin).model

    # A normal likelihood of skewed samples rewards variances that follow their luck. So both
    # surfaces are judged under one noise.
    common_noise = np.sqrt(plain.noise(sites.x)) * np.sqrt(linked.noise(sites.x))
    if fades and sites.scatter.any():
        # In many inputs, the link must not lose for the unused slopes of its trend alone.
        return choice(common_noise, -3 * _MARGIN - _SLOPE_COST * max(sites.x.shape[1] - 2, 0))
    factor = -1 if fades else residual_overdispersion(*linked.condition(sites).leave_one_out())
    if choice(common_noise, factor * _MARGIN) is plain:
        return plain
    # A link that does not suit the surface passes its misfit off as noise, which shows here.
    return choice(None, factor * _MARGIN)


def fit_behind(link: Link, spec: ModelSpec, sites: Sites, start: LinkedPrior | None) -> LinkedPrior:
    """Fit η, the noise and the kernel in turn."""
    family = USUAL if spec.family == "auto" else spec.family
    spec = replace(
        spec,
        family=family,
        trend=spec.linked_trend,
        signal=priors.LINKED_SIGNAL,
        length=priors.LENGTH,
    )
    if start is not None and start.link.is_like(link):
        # The reach is η's unit, and with one bound any will do. So keep it.
        reach = link.reach if link.is_logit else start.link.reach
        prior = replace(start, link=replace(link, reach=reach))
        eta, rounds = start.pilot(sites.x), 1
    else:
        eta, rounds = link.rough_inverse(sites.mean), 2
        prior = _first_guess(link, spec, sites, eta)
    for _ in range(rounds):
        eta = prior.mode(sites, eta)
        prior = _refitted(prior, spec, sites, eta)
    return prior


def _first_guess(link: Link, spec: ModelSpec, sites: Sites, eta: Floats) -> LinkedPrior:
    """A typical kernel, under noise like that of counts."""
    working, level = working_sites(link, sites, eta), link.rough_inverse(sites.mean.mean()[None])
    if link.step:
        dispersion = link.step / abs(link.reach)
    elif sites.is_replicated():
        dispersion = float(np.mean(working.scatter / sites.size * link.slope(eta)))
    else:  # half of the samples' variance is taken for noise
        dispersion = (sites.spread() / link.reach) ** 2 / link.slope(level).item() / 2
    map_fit = MapFit(spec, working, Constant(level.item()), 1.0)
    latent = Prior(map_fit.typical_kernel(), map_fit.trend, Constant(dispersion + 1e-12))
    return LinkedPrior(link, latent, 1.0, map_fit.trend)


def _refitted(prior: LinkedPrior, spec: ModelSpec, sites: Sites, eta: Floats) -> LinkedPrior:
    link, slope, p = prior.link, prior.link.slope(eta), prior.power
    working = working_sites(link, sites, eta)
    noise = prior.latent.noise(sites.x) * slope ** (p - 2)
    posterior = prior.latent.condition(working, noise)
    estimate, freedom = residual_variances(posterior, working, noise)
    estimate += 1e-12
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
    dispersion: InputFunction
    if link.step:
        # Independent events have a known variance, which the samples must argue against.
        ratios = np.append(estimate * slope, link.step / abs(link.reach))
        fitted = np.average(ratios, weights=np.append(freedom, _COUNTING_FREEDOM))
        power, dispersion = 1.0, Constant(float(max(fitted, ratios[-1])))
    else:
        power = _power(link, slope, estimate * slope**2, freedom)
        dispersion = _dispersion(spec, sites.x, estimate * slope ** (2 - power), freedom)

    def working_noise(x: Floats) -> Floats:
        return dispersion(x) * link.slope(posterior.mean(x)) ** (power - 2)

    trend = Constant(float(np.average(eta, weights=np.minimum(1 / doubt, 10))))
    centred = working._replace(mean=working.mean - trend.value).thinned(MOST_FITTED_SITES)
    latent = MapFit(spec, centred, trend, 1.0).solve(working_noise, prior.latent)
    return LinkedPrior(link, replace(latent, noise=dispersion), power, posterior.mean)


def _power(link: Link, slope: Floats, estimate: Floats, freedom: Floats) -> float:
    """p, from estimates of h·sᵖ. It is near 1 where samples lie on the bound, as counts do."""
    guess = 1.0 if link.is_attained else 1.7
    log_slope = np.log(slope) - np.average(np.log(slope), weights=freedom)
    columns, ratio = np.column_stack([np.ones(len(slope)), log_slope]), estimate / slope**guess
    ratio /= np.average(ratio, weights=freedom)
    _, (_, rise) = log_linear(columns, ratio, freedom, priors.POWER_SD)
    return float(np.clip(guess + rise, 0, 2))


def _dispersion(spec: ModelSpec, x: Floats, ratio: Floats, freedom: Floats) -> InputFunction:
    """h, from estimates of it."""
    # An event is worth two degrees of freedom. Allow for two unseen ones along each input, since
    # the hyperparameters fit some of the luck along each.
    ratio = ratio + np.average(ratio, weights=freedom) * min(4 * x.shape[1] / freedom.sum(), 2)
    varying = varying_noise(spec, x, ratio, freedom)
    return varying or Constant(float(np.average(ratio, weights=freedom)))
