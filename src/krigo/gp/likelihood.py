"""The marginal likelihood of replicated samples, with its gradient and curvature.

Symbols
    p   the parameters by name: a kernel's log "length" scales, "bend"s, each descriptor's
        "relevance", log "variance" and each task's log "scale"; the same with "second " before
        them; and the log "noise" factor with each task's log "loudness"
    C   Σ mask ∘ k(sites, sites) + diag(σ²/size), where σ² = noise factors × noise shape
    α   C⁻¹ (site means)
"""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotri, dpotrs

from krigo.arrays import Floats
from krigo.gp.kernel import Kernel
from krigo.gp.metric import Derivatives, Metric
from krigo.gp.parameters import Values
from krigo.gp.posterior import cholesky
from krigo.gp.sites import Sites
from krigo.gp.tasks import ByTask


class _Term:
    """One kernel's part of C, and sums over its derivatives."""

    def __init__(self, kernel: Kernel, x: Floats, mask: Floats | None) -> None:
        self._derivatives = Derivatives(kernel.metric, x)
        correlation, self._slope = kernel.family.with_slope(self._derivatives.q)
        signal = kernel.signal(x, x) if mask is None else kernel.signal(x, x) * mask
        self._signal = correlation * signal
        self._slope *= signal
        self.covariance = kernel.covariance_from(correlation, x, x)
        if mask is not None:
            self.covariance *= mask
        self._is_task = kernel.amplitude.tasks(x) if kernel.amplitude else np.empty((len(x), 0))

    def times(self, vector: Floats) -> Floats:
        """∂C @ vector, in a column for each parameter."""
        columns = [self._derivatives.times(self._slope, vector), self._signal @ vector]
        if (is_task := self._is_task).size:
            columns += [is_task * columns[1][:, None] + self._signal @ (is_task * vector[:, None])]
        return np.column_stack(columns)

    def total(self, weight: Floats) -> Floats:
        """Σ weight ∘ ∂C, for each parameter."""
        totals: list[ArrayLike] = [
            self._derivatives.total(self._slope * weight),
            [np.vdot(weight, self._signal)],
        ]
        if self._is_task.size:
            product = weight * self._signal
            totals += [(product.sum(0) + product.sum(1)) @ self._is_task]
        return np.concatenate(totals)


def kernel_like(template: Kernel, p: Values, prefix: str = "") -> Kernel:
    """The template gives the family, the kinds of column, the tasks and the trend's prior."""
    like, amplitude = template.metric, template.amplitude
    length, bend = np.exp(p[prefix + "length"]), p[prefix + "bend"]
    metric = Metric(length, like.categorical, bend, like.descriptors, p.get(prefix + "relevance"))
    trend = template.level, template.slope, template.curve
    amplitude = amplitude and ByTask(amplitude.tasks, p[prefix + "scale"])
    return Kernel(template.family, metric, math.exp(p[prefix + "variance"][0]), *trend, amplitude)


def parameters_of(kernel: Kernel, unit: float, prefix: str = "") -> Values:
    """The reverse, for values whose variance was `unit` before scaling."""
    values = {
        "length": np.log(kernel.metric.lengthscale),
        "bend": kernel.metric.bend,
        "relevance": kernel.metric.relevance,
        "variance": np.log([kernel.variance / unit + 1e-300]),
    }
    values |= {"scale": kernel.amplitude.logs} if kernel.amplitude else {}
    return {prefix + name: value for name, value in values.items()}


@dataclass(frozen=True, eq=False)
class Likelihood:
    template: Kernel
    sites: Sites  # less the trend. The means may have columns, which are independent alike.
    noise_shape: Floats
    second: tuple[Kernel, Floats] | None = None  # a template, and the pairs of sites that it links

    def __call__(self, p: Values) -> tuple[float, Floats, Floats]:
        """−log likelihood, less terms that are free of p, its gradient, and its curvature.

        The curvature is the average information of Gilmour, Thompson and Cullis (1995): near
        the Hessian at a mode, never negative, and almost free once the gradient is known.
        """
        x, size, mean, scatter = self.sites
        kernels = [kernel_like(self.template, p)]
        terms = [_Term(kernels[0], x, None)]
        if self.second:
            kernels.append(kernel_like(self.second[0], p, "second "))
            terms.append(_Term(kernels[1], x, self.second[1]))
        features, logs = np.ones((len(x), 1)), p["noise"]  # of the noise
        if "loudness" in p and (amplitude := self.template.amplitude):
            features, logs = (
                np.hstack([features, amplitude.tasks(x)]),
                np.append(logs, p["loudness"]),
            )
        log_factor = features @ logs
        noise = np.exp(log_factor) * self.noise_shape
        covariance = reduce(np.add, (term.covariance for term in terms))
        factor = cholesky(covariance.copy, noise / size, sum(kernel.jitter for kernel in kernels))
        alphas, _ = dpotrs(factor, mean := mean.reshape(len(x), -1), lower=1)

        # curvature = ½ (∂C α)ᵀ C⁻¹ (∂C α)
        of_noise, parts, count = features * (noise / size)[:, None], [], mean.shape[1]
        for alpha in alphas.T:
            pushes = np.hstack([*(term.times(alpha) for term in terms), of_noise * alpha[:, None]])
            parts.append(dtrsm(1.0, factor, pushes, lower=1))
        curvature = reduce(np.add, (0.5 * whitened.T @ whitened for whitened in parts))

        # The means give ½ meanᵀα + ½ log|C|, whose differential is ½ Σ (C⁻¹ − ααᵀ) ∘ dC.
        value = 0.5 * np.vdot(mean, alphas) + count * np.log(factor.diagonal()).sum()
        # LAPACK fills one triangle of C⁻¹. As dC is symmetric, doubling that triangle will do.
        weight = dpotri(factor, lower=1, overwrite_c=1)[0].T
        diagonal = count * weight.diagonal() - (alphas**2).sum(1)
        weight *= 2 * count
        weight -= np.einsum("ic,jc", alphas, alphas)
        np.fill_diagonal(weight, diagonal)
        gradient = 0.5 * np.concatenate([*(t.total(weight) for t in terms), diagonal @ of_noise])

        # The replicates give ½ Σ (size − 1) log σ² + scatter/σ².
        if size.max() > 1 and noise.all():
            freedom, standardised, m = size - 1, scatter / noise, len(logs)
            value += 0.5 * (freedom @ log_factor + standardised.sum())
            gradient[-m:] += 0.5 * (freedom - standardised) @ features
            curvature[-m:, -m:] += 0.25 * (freedom + standardised) * features.T @ features
        return float(value), gradient, curvature
