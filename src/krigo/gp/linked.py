"""A Gaussian process behind a link, by quasi-likelihood (Wedderburn, 1974).

A sample's variance is a function of the fitted mean, so a site's weight does not depend on whether
its own samples were lucky. The posterior is Laplace's: η is conditioned on working values until
they settle, as in iteratively reweighted least squares.

Symbols
    μ = g(η)    the mean, with η a Gaussian process
    s           dμ/dη, in the link's reaches
    h·sᵖ        the variance of a sample, in the same units: p is 1 for counts and 2 for scales
    z           η + (ȳ − μ)/(dμ/dη), the working value of a site's mean ȳ, with noise h·sᵖ⁻²/size
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrs

from krigo.arrays import Floats
from krigo.gp.link import Link
from krigo.gp.normal import NINETY
from krigo.gp.posterior import InputFunction, Posterior, Prior, cholesky
from krigo.gp.sites import Sites
from krigo.gp.views import RescaledPosterior

_MOST_STEPS = 25
_LONGEST_STEP = 2.0  # in η, since a step along a tangent overshoots where the link curves
_SETTLED = 0.02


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
        for _ in range(_MOST_STEPS):
            residual = working_sites(self.link, sites, eta).mean - eta
            # Above p = 1 a large residual adds curvature, and steps that ignore it oscillate.
            stiffness = np.maximum(np.abs(residual), 1) ** max(self.power - 1, 0)
            noise = dispersion * self.link.slope(eta) ** (self.power - 2) / stiffness
            factor = cholesky(covariance, noise, kernel.jitter)
            weights, _ = dpotrs(factor, eta + residual / stiffness - trend, lower=1)
            step = trend + covariance @ weights - eta
            eta = eta + step.clip(-_LONGEST_STEP, _LONGEST_STEP)
            if np.abs(step).max() < _SETTLED:
                break
        return eta


@dataclass(frozen=True, eq=False)
class LinkedPosterior:
    """The mean is g at η's mean. The sd is that of a normal law with as wide a 90% interval."""

    prior: LinkedPrior
    latent: Posterior
    site_slope: Floats  # |dμ/dη| at the sites

    @property
    def x(self) -> Floats:
        return self.latent.x

    def mean(self, x: Floats) -> Floats:
        return self.prior.link(self.latent.mean(x))

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        eta, variance = self.latent.predict(x)
        return self.prior.link(eta), _stretch(self.prior.link, eta, variance) * variance

    def at(self, x: Floats) -> RescaledPosterior:
        link, view = self.prior.link, self.latent.at(x)
        slope = link.reach * link.slope(view.mean)
        stretch = _stretch(link, view.mean, view.variance)
        return RescaledPosterior(view, link(view.mean) - slope * view.mean, slope, stretch)

    def leave_one_out(self) -> tuple[Floats, Floats]:
        residual, variance = self.latent.leave_one_out()
        slope = np.sign(self.prior.link.reach) * self.site_slope
        return slope * residual, slope**2 * variance

    def log_density(self) -> float:
        """Of the sites' means, up to a constant."""
        return self.latent.log_density() - float(np.log(self.site_slope).sum())


def _stretch(link: Link, eta: Floats, variance: Floats) -> Floats:
    """The variance of μ over that of η."""
    return (link.reach * link.chord(eta, NINETY * np.sqrt(variance))) ** 2
