"""The marginal likelihood of replicated samples, with its gradient and curvature.

Symbols
    p   (2d + 2,) the parameters: log length scales, bends, log signal variance, log noise factor
    C   k(sites, sites) + diag(σ²/size), where σ² = noise factor × noise shape
    α   C⁻¹ (site means)
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotri, dpotrs

from krigo.arrays import Floats
from krigo.gp.kernel import Kernel
from krigo.gp.metric import Derivatives, Metric
from krigo.gp.posterior import cholesky
from krigo.gp.sites import Sites


@dataclass(frozen=True, eq=False)
class Likelihood:
    template: Kernel  # gives the family, the kinds of column and the trend's prior
    sites: Sites  # with the trend subtracted
    noise_shape: Floats

    def kernel(self, p: Floats) -> Kernel:
        log_lengthscale, bend = p[:-2].reshape(2, -1)
        metric = Metric(np.exp(log_lengthscale), self.template.metric.categorical, bend)
        return replace(self.template, metric=metric, variance=float(np.exp(p[-2])))

    def __call__(self, p: Floats) -> tuple[float, Floats, Floats]:
        """−log likelihood, less terms that are free of p, its gradient, and its curvature.

        The curvature is the average information of Gilmour, Thompson and Cullis (1995): near
        the Hessian at a mode, never negative, and almost free once the gradient is known.
        """
        x, size, mean, scatter = self.sites
        kernel = self.kernel(p)
        noise = np.exp(p[-1]) * self.noise_shape
        derivatives = Derivatives(kernel.metric, x)
        correlation, slope = kernel.family.with_slope(derivatives.q)
        covariance = kernel.covariance_from(correlation.copy(), x, x)
        factor = cholesky(covariance, noise / size, kernel.jitter)
        alpha, _ = dpotrs(factor, mean, lower=1)

        # curvature = ½ (∂C α)ᵀ C⁻¹ (∂C α)
        pushes = np.empty((len(x), len(p)), order="F")
        pushes[:, :-2] = kernel.variance * derivatives.times(slope, alpha)
        pushes[:, -2], pushes[:, -1] = kernel.variance * (correlation @ alpha), noise / size * alpha
        whitened = dtrsm(1.0, factor, pushes, lower=1, overwrite_b=1)
        curvature = 0.5 * whitened.T @ whitened

        # The means give ½ meanᵀα + ½ log|C|, whose differential is ½ Σ (C⁻¹ − ααᵀ) ∘ dC.
        value = 0.5 * mean @ alpha + np.log(factor.diagonal()).sum()
        # LAPACK fills one triangle of C⁻¹. As dC is symmetric, doubling that triangle will do.
        weight = dpotri(factor, lower=1, overwrite_c=1)[0].T
        diagonal = weight.diagonal() - alpha**2
        weight *= 2
        weight -= np.einsum("i,j", alpha, alpha)
        np.fill_diagonal(weight, diagonal)
        slope *= weight
        gradient = np.empty(len(p))
        gradient[:-2] = 0.5 * kernel.variance * derivatives.total(slope)
        gradient[-2] = 0.5 * kernel.variance * np.vdot(weight, correlation)
        gradient[-1] = 0.5 * diagonal @ (noise / size)

        # The replicates give ½ Σ (size − 1) log σ² + scatter/σ².
        freedom = size.sum() - len(size)
        if freedom and noise.all():
            standardised = (scatter / noise).sum()
            value += 0.5 * (freedom * p[-1] + standardised)
            gradient[-1] += 0.5 * (freedom - standardised)
            curvature[-1, -1] += 0.25 * (freedom + standardised)
        return float(value), gradient, curvature
