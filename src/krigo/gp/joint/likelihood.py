"""The likelihood of the samples: that of the rows' means, and that of their replicates.

Each function gives a −log likelihood, its gradient, and a stand-in for its Hessian.

Symbols
    C   K + Σ/size, where Σ has a block for each group
    α   C⁻¹ (means)
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotri, dpotrs

from krigo.arrays import Floats
from krigo.gp.joint.kernel import JointKernel, KernelDerivatives
from krigo.gp.joint.noise import Noise, Replicates
from krigo.gp.joint.sites import TaskSites
from krigo.gp.joint.solvers import factor_of, with_noise

Derivatives = tuple[float, Floats, Floats]


def of_replicates(noise: Noise, replicates: Sequence[Replicates]) -> Derivatives:
    """In the noise's parameters."""
    size = sum(each.shape[1] for each in noise.columns)
    value, gradient, curvature = 0.0, np.zeros(size), np.zeros((size, size))
    for each in replicates:
        terms = each.likelihood(noise)
        value, gradient, curvature = value + terms[0], gradient + terms[1], curvature + terms[2]
    return value, gradient, curvature


def of_means(
    kernel: JointKernel, noise: Noise, sites: TaskSites, names: Sequence[str], *, by_noise: bool
) -> Derivatives:
    """In these parameters of the kernel, and then perhaps the noise's.

    The curvature is the average information, as in `gp.likelihood`.
    """
    terms = KernelDerivatives(kernel, sites)
    factor = factor_of(with_noise(terms.covariance, sites, noise.of_means(sites)))
    alpha, _ = dpotrs(factor, sites.mean, lower=1)
    value = 0.5 * sites.mean @ alpha + np.log(factor.diagonal()).sum()

    # The differential is ½ Σ (C⁻¹ − ααᵀ) ∘ dC. LAPACK fills one triangle of C⁻¹.
    weight = dpotri(factor, lower=1)[0]
    weight = weight + weight.T
    weight.flat[:: len(sites) + 1] /= 2
    weight -= np.einsum("i,j", alpha, alpha)

    times, totals = terms.times(alpha), terms.total(weight)
    gradient, pushes = [totals[name] / 2 for name in names], [times[name] for name in names]
    for kind, columns in enumerate(noise.columns if by_noise else ()):
        by_rows, push = np.zeros(len(sites)), np.empty(columns.shape)
        for rows in sites.blocks:
            n, vector = (
                noise.derivatives(rows)[kind] / sites.size[rows[:, :1, None]],
                alpha[rows, None],
            )
            by_rows[rows] = (weight[rows[:, :, None], rows[:, None]] * n).sum(2)
            push[rows] = columns[rows] * (n @ vector) + n.mT @ (columns[rows] * vector)
        gradient.append(by_rows @ columns)
        pushes.append(push)
    whitened = dtrsm(1.0, factor, np.hstack(pushes), lower=1)  # L⁻¹ ∂C α
    return float(value), np.concatenate(gradient), 0.5 * whitened.T @ whitened
