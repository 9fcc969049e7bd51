"""A Gaussian process behind a link, by quasi-likelihood (Wedderburn, 1974).

A link keeps a mean above a floor, below a ceiling, or between the two. Samples are never
transformed: μ is the mean of the output as it was given.

A sample's variance is a function of the fitted mean, so a site's weight does not depend on whether
its own samples were lucky. The posterior is Laplace's: η is conditioned on working values until
they settle, as in iteratively reweighted least squares.

Symbols
    μ = g(η)    the mean, with η a Gaussian process
    s           dμ/dη, in the link's reaches
    h·sᵖ        the variance of a sample, in the same units: p is 1 for counts and 2 for scales
    z           η + (ȳ − μ)/(dμ/dη), the working value of a site's mean ȳ, with noise h·sᵖ⁻²/size
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpotrs
from scipy.special import expit, logit

from krigo.arrays import Floats
from krigo.gp.normal import NINETY
from krigo.gp.posterior import InputFunction, Posterior, Prior, cholesky
from krigo.gp.sites import Sites
from krigo.gp.views import RescaledPosterior

# A mean within e⁻²⁰ of a bound is on it for all purposes, and weights stay finite.
_FURTHEST = 20.0
_MOST_STEPS = 20
_LONGEST_STEP = 2.0  # in η, since a step along a tangent overshoots where the link curves
_SETTLED = 0.01


@dataclass(frozen=True)
class Link:
    """μ = bound + reach·e^η, or if the far side is bounded too, bound + reach·e^η/(1 + e^η).

    A negative reach makes the bound a ceiling.
    """

    bound: float
    reach: float
    is_logit: bool = False
    is_attained: bool = False  # whether samples were seen to lie on the bound
    step: float = 0.0  # the size of one event, if samples are known to count events
    is_evident: bool = False  # whether it is taken without a contest against no link

    def __call__(self, eta: Floats) -> Floats:
        eta = eta.clip(-_FURTHEST, _FURTHEST)
        return np.asarray(self.bound + self.reach * (expit(eta) if self.is_logit else np.exp(eta)))

    def slope(self, eta: Floats) -> Floats:
        """dμ/dη, in reaches."""
        eta = eta.clip(-_FURTHEST, _FURTHEST)
        return np.asarray(expit(eta) * expit(-eta) if self.is_logit else np.exp(eta))

    def curvature(self, eta: Floats) -> Floats:
        """d²μ/dη² over dμ/dη."""
        return -np.tanh(eta / 2) if self.is_logit else np.ones(eta.shape)

    def stiffness(self, eta: Floats, residual: Floats) -> Floats:
        """A factor on a site's weight in a step. Steps that ignore a large residual oscillate."""
        return np.asarray(1 + (residual * self.curvature(eta)).clip(0))

    def chord(self, eta: Floats, half_width: Floats) -> Floats:
        """The average slope over η ± half_width."""
        eta, half_width = eta.clip(-_FURTHEST, _FURTHEST), half_width.clip(1e-3, _FURTHEST)
        low, high = eta - half_width, eta + half_width
        rise = expit(high) - expit(low) if self.is_logit else np.exp(high) - np.exp(low)
        return np.asarray(rise / (2 * half_width))

    def stretch(self, eta: Floats, variance: Floats, *, longer_side: bool) -> Floats:
        """The variance of μ over that of η, for a normal law with as wide a 90% interval.

        That interval is lopsided. To hold it, and so to judge a limit, go by its `longer_side`.
        """
        reach = NINETY * np.sqrt(variance)
        if not longer_side:
            return (self.reach * self.chord(eta, reach)) ** 2
        below, above = (self.chord(eta + side * reach / 2, reach / 2) for side in (-1, 1))
        return np.asarray((self.reach * np.maximum(below, above)) ** 2)

    def is_like(self, other: Self) -> bool:
        """Whether an η under one is a fair guess under the other."""
        return self.is_logit == other.is_logit and (self.reach > 0) == (other.reach > 0)

    def relative(self, mean: Floats) -> Floats:
        """The distance from the bound, in reaches. A mean beyond a bound counts as on it."""
        return ((mean - self.bound) / self.reach).clip(0, 1 if self.is_logit else None)

    def allows(self, mean: Floats) -> bool:
        return bool(np.all(self.relative(mean) == (mean - self.bound) / self.reach))

    def inverse(self, mean: Floats) -> Floats:
        """η, which on a bound or beyond is as far out as it ever goes."""
        relative = self.relative(mean)
        with np.errstate(divide="ignore"):
            eta = logit(relative) if self.is_logit else np.log(relative)
        return np.asarray(eta.clip(-_FURTHEST, _FURTHEST))

    def rough_inverse(self, mean: Floats) -> Floats:
        """An η to start from, which is finite on a bound."""
        relative = self.relative(mean)
        relative = 0.9 * relative + 0.1 * relative.mean()
        relative = relative.clip(1e-6, 1 - 1e-6 if self.is_logit else None)
        return np.asarray(logit(relative) if self.is_logit else np.log(relative))

    @classmethod
    def named(cls, name: str, sites: Sites, sign: float = 1.0) -> Self:
        """The "log" link of positive means, or the "logit" link of shares, once times the sign."""
        low, high = sorted([sign * sites.mean.min(), sign * sites.mean.max()])
        if low < 0 or (name == "logit" and high > 1):
            allowed = "from 0 to 1" if name == "logit" else "of 0 or more"
            raise ValueError(
                f"link={name!r} needs values {allowed}, not {low if low < 0 else high:g}"
            )
        return (
            cls(0.0, sign, True) if name == "logit" else cls(0.0, float(sites.mean.mean()) or sign)
        )


def settled(smoothed: Callable[[Floats], Floats], eta: Floats) -> Floats:
    """The η at the sites that is the posterior mean of its own working values, from a guess."""
    for _ in range(_MOST_STEPS):
        step = smoothed(eta) - eta
        longest = np.abs(step).max()
        eta = eta + step * _LONGEST_STEP / max(longest, _LONGEST_STEP)
        if longest < _SETTLED:
            break
    return eta


def working_sites(link: Link, sites: Sites, eta: Floats) -> Sites:
    """The samples on the scale of η, by the link's tangent at each site."""
    slope = link.slope(eta)
    residual = (link.relative(sites.mean) - link.relative(link(eta))) / slope
    return sites._replace(mean=eta + residual, scatter=sites.scatter / (link.reach * slope) ** 2)


@dataclass(frozen=True, eq=False)
class LinkedPrior:
    link: Link
    latent: Prior  # of η; its noise is h
    power: float  # p
    pilot: InputFunction  # η as it was when this was fitted

    def noise(self, x: Floats) -> Floats:
        """The variance of one sample."""
        return self.noise_at(x, self.pilot(x))

    def noise_at(self, x: Floats, eta: Floats) -> Floats:
        return self.link.reach**2 * self.latent.noise(x) * self.link.slope(eta) ** self.power

    def condition(self, sites: Sites, noise: Floats | None = None) -> "LinkedPosterior":
        """The posterior given `sites`; `noise` overrides the variance of a sample at each."""
        eta = self.pilot(sites.x)
        if noise is None:
            eta = self.mode(sites, eta)
            noise = self.noise_at(sites.x, eta)
        slope = abs(self.link.reach) * self.link.slope(eta)
        latent = self.latent.condition(working_sites(self.link, sites, eta), noise / slope**2)
        return LinkedPosterior(self, latent, slope)

    def mode(self, sites: Sites, eta: Floats) -> Floats:
        """The most probable η at the sites, from a guess of it."""
        kernel, trend = self.latent.kernel, self.latent.trend(sites.x)
        covariance, dispersion = kernel(sites.x, sites.x), self.latent.noise(sites.x) / sites.size

        def smoothed(eta: Floats) -> Floats:
            residual = working_sites(self.link, sites, eta).mean - eta
            stiffness = self.link.stiffness(eta, residual)
            noise = dispersion * self.link.slope(eta) ** (self.power - 2) / stiffness
            factor = cholesky(covariance.copy, noise, kernel.jitter)
            weights, _ = dpotrs(factor, eta + residual / stiffness - trend, lower=1)
            return np.asarray(trend + covariance @ weights)

        return settled(smoothed, eta)


@dataclass(frozen=True, eq=False)
class LinkedPosterior:
    """The mean is g at η's mean. The sd is by `Link.stretch`."""

    prior: LinkedPrior
    latent: Posterior
    site_slope: Floats  # |dμ/dη| at the sites

    @property
    def x(self) -> Floats:
        return self.latent.x

    def mean(self, x: Floats) -> Floats:
        return self.prior.link(self.latent.mean(x))

    def predict(self, x: Floats, *, longer_side: bool = True) -> tuple[Floats, Floats]:
        link, (eta, variance) = self.prior.link, self.latent.predict(x)
        return link(eta), link.stretch(eta, variance, longer_side=longer_side) * variance

    def at(self, x: Floats) -> RescaledPosterior:
        link, view = self.prior.link, self.latent.at(x)
        slope = link.reach * link.slope(view.mean)
        stretch = link.stretch(view.mean, view.variance, longer_side=False)
        return RescaledPosterior(view, link(view.mean) - slope * view.mean, slope, stretch)

    def leave_one_out(self) -> tuple[Floats, Floats]:
        residual, variance = self.latent.leave_one_out()
        slope = np.sign(self.prior.link.reach) * self.site_slope
        return slope * residual, slope**2 * variance

    def log_density(self) -> float:
        """Of the sites' means, up to a constant."""
        return self.latent.log_density() - float(np.log(self.site_slope).sum())
