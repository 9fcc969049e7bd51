"""How much the variances understate, since the hyperparameters θ were fitted and are not known.

An error in θ moves the mean μ, which adds G = J S Jᵀ to its squared error. The variance under the
fitted θ is also too small by about G, so the whole is C + 2G (Prasad and Rao, 1990). Gaps are
shrunk far more than levels, and so lean more on θ: each pair of tasks has its own factor.

Symbols
    S   the covariance of θ, from the curvature of its posterior
    J   ∂μ/∂θ = ∂k(x, sites) α − k(x, sites) (K + Σ)⁻¹ ∂(K + Σ) α
    C   the posterior covariance under the fitted θ
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_solve

from krigo.arrays import Floats
from krigo.gp.joint.kernel import KernelDerivatives, rescaled_times
from krigo.gp.joint.noise import features
from krigo.gp.joint.prior import JointPrior
from krigo.gp.joint.sites import TaskSites
from krigo.gp.joint.solvers import factor_of, with_noise
from krigo.gp.normal import of_differences

_ROWS = 120  # at which G and C are compared
_ROUNDING = 1e-10  # a variance, relative to the prior's


def widening(prior: JointPrior, sites: TaskSites, names: Sequence[str], doubt: Floats) -> Floats:
    """(k, k) factors: for each task's level on the diagonal, and for their differences off it.

    `doubt` is S, over the kernel's parameters of these names. The prior has that of the noise's sd,
    which shapes the mean too, by its weights and by the kernel's amplitude. That counts for the
    levels alone: it mostly stretches all tasks alike, which changes no winner.
    """
    eta, n, k = prior.guess(sites), len(sites), sites.tasks
    x = sites.filling(prior.spec, 2 + _ROWS // k)
    rows = sites.with_unsampled(x)
    terms = KernelDerivatives(prior.kernel, rows)
    blocks = prior.noise(sites.x, sites.task, eta).of_means(sites)
    noise = with_noise(np.zeros(terms.covariance.shape), sites, blocks)
    factor, cross = (factor_of((terms.covariance + noise)[:n, :n]), True), terms.covariance[:n, n:]
    alpha = np.pad(cho_solve(factor, prior.working(sites, eta).mean), (0, len(x) * k))
    weights, by_name = cho_solve(factor, cross), terms.times(alpha)
    before = terms.covariance[n:, n:]
    fitted = _of_pairs(before - cross.T @ weights, k) + _ROUNDING * before.diagonal().max()

    def added(pushes: Floats, doubt: Floats) -> Floats:
        """2G/C, from ∂(K + Σ) α."""
        slopes = pushes[n:] - weights.T @ pushes[:n]
        return np.asarray(2 * np.mean(_of_pairs(slopes @ doubt @ slopes.T, k) / fitted, axis=2))

    factors = 1 + added(np.hstack([by_name[name] for name in names]), doubt)
    if prior.doubt is None:
        return factors
    is_noisy = np.bincount(sites.task, sites.marginal.scatter, k) > 0  # or it has no sd to doubt
    changes = features(prior.spec, rows.x, rows.task)[0] * is_noisy[rows.task, None]
    by_amplitude = terms.times_by_amplitude(alpha, changes - changes[:n].mean(0))
    of_noise = added(by_amplitude + rescaled_times(noise, alpha, changes), prior.doubt)
    return factors + np.diag(of_noise.diagonal())


def _of_pairs(covariance: Floats, k: int) -> Floats:
    """(k, k, points): the variances of levels and of differences."""
    among = np.einsum("papb->abp", covariance.reshape(2 * (len(covariance) // k, k)))
    return np.asarray(np.where(np.eye(k)[..., None], among, of_differences(among)).clip(0))
