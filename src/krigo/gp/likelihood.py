"""The marginal likelihood of replicated samples, with its gradient and curvature.

Symbols
    p   the parameters: for each kernel its d log length scales, d bends and log variance,
        and last the log of the noise factor
    C   Σ mask ∘ k(sites, sites) + diag(σ²/size), where σ² = noise factor × noise shape
    α   C⁻¹ (site means)
"""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotri, dpotrs

from krigo.arrays import Floats
from krigo.gp.kernel import Kernel
from krigo.gp.metric import Derivatives, Metric
from krigo.gp.posterior import cholesky
from krigo.gp.sites import Sites


class _Term:
    """One kernel's part of C, and sums over its derivatives."""

    def __init__(self, kernel: Kernel, x: Floats, mask: Floats | None) -> None:
        self._variance = kernel.variance
        self._derivatives = Derivatives(kernel.metric, x)
        self._correlation, self._slope = kernel.family.with_slope(self._derivatives.q)
        self.covariance = kernel.covariance_from(self._correlation.copy(), x, x)
        if mask is not None:
            for matrix in (self._correlation, self._slope, self.covariance):
                matrix *= mask

    def times(self, vector: Floats) -> Floats:
        """∂C @ vector, in a column for each parameter."""
        columns = self._derivatives.times(self._slope, vector), self._correlation @ vector
        return self._variance * np.column_stack(columns)

    def total(self, weight: Floats) -> Floats:
        """Σ weight ∘ ∂C, for each parameter."""
        totals = self._derivatives.total(self._slope * weight)
        return self._variance * np.append(totals, np.vdot(weight, self._correlation))


@dataclass(frozen=True, eq=False)
class Likelihood:
    template: Kernel  # gives the family, the kinds of column and the trend's prior
    sites: Sites  # with the trend subtracted
    noise_shape: Floats
    masks: tuple[Floats | None, ...] = (None,)  # for each kernel, the pairs of sites that it links
    second_template: Kernel | None = None  # if the second kernel is of another kind

    def kernels(self, p: Floats) -> list[Kernel]:
        kernels, templates = [], (self.template, self.second_template or self.template)
        for own, template in zip(p[:-1].reshape(len(self.masks), -1), templates, strict=False):
            log_lengthscale, bend = own[:-1].reshape(2, -1)
            like = template.metric
            metric = Metric(np.exp(log_lengthscale), like.categorical, bend, like.distances)
            trend = template.level, template.slope, template.curve
            kernels.append(Kernel(template.family, metric, math.exp(own[-1]), *trend))
        return kernels

    def __call__(self, p: Floats) -> tuple[float, Floats, Floats]:
        """−log likelihood, less terms that are free of p, its gradient, and its curvature.

        The curvature is the average information of Gilmour, Thompson and Cullis (1995): near
        the Hessian at a mode, never negative, and almost free once the gradient is known.
        """
        x, size, mean, scatter = self.sites
        kernels, noise = self.kernels(p), np.exp(p[-1]) * self.noise_shape
        terms = [_Term(kernel, x, mask) for kernel, mask in zip(kernels, self.masks, strict=True)]
        covariance = reduce(np.add, (term.covariance for term in terms))
        factor = cholesky(covariance.copy, noise / size, sum(kernel.jitter for kernel in kernels))
        alpha, _ = dpotrs(factor, mean, lower=1)

        # curvature = ½ (∂C α)ᵀ C⁻¹ (∂C α)
        pushes = np.column_stack([*(term.times(alpha) for term in terms), noise / size * alpha])
        whitened = dtrsm(1.0, factor, pushes, lower=1)
        curvature = 0.5 * whitened.T @ whitened

        # The means give ½ meanᵀα + ½ log|C|, whose differential is ½ Σ (C⁻¹ − ααᵀ) ∘ dC.
        value = 0.5 * mean @ alpha + np.log(factor.diagonal()).sum()
        # LAPACK fills one triangle of C⁻¹. As dC is symmetric, doubling that triangle will do.
        weight = dpotri(factor, lower=1, overwrite_c=1)[0].T
        diagonal = weight.diagonal() - alpha**2
        weight *= 2
        weight -= np.einsum("i,j", alpha, alpha)
        np.fill_diagonal(weight, diagonal)
        by_noise = diagonal @ (noise / size)
        gradient = 0.5 * np.concatenate([*(term.total(weight) for term in terms), [by_noise]])

        # The replicates give ½ Σ (size − 1) log σ² + scatter/σ².
        freedom = size.sum() - len(size)
        if freedom and noise.all():
            standardised = (scatter / noise).sum()
            value += 0.5 * (freedom * p[-1] + standardised)
            gradient[-1] += 0.5 * (freedom - standardised)
            curvature[-1, -1] += 0.25 * (freedom + standardised)
        return float(value), gradient, curvature
