"""Two ways to condition on sites: exactly, or through inducing rows where the sites are many.

Symbols
    Z   the rows on which the posterior mean is expanded: all, or the inducing ones
    Σ   the noise of the sites' means, with a block for each group
    C   the covariance of those means
    T   a lower triangle, with which the posterior covariance is k − (T k_Z)ᵀ (T k_Z)
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import eigh, qr, solve_triangular
from scipy.linalg.lapack import dpotrs, dtrtri

from krigo.arrays import Floats, Ints
from krigo.gp.joint.kernel import JointKernel
from krigo.gp.joint.sites import TaskSites
from krigo.gp.posterior import cholesky
from krigo.gp.sparse import inducing_rows

_MOST_EXACT, _MOST_INDUCING, _CANDIDATES = 1400, 1000, 2500  # rows
_JITTER, _NEGLIGIBLE = 1e-13, 1e-10  # shares of a variance


class Spread(NamedTuple):
    whitening: Floats  # T
    inverse: list[Floats]  # the blocks of C⁻¹


class Solution(NamedTuple):
    weights: Floats  # on Z
    fitted: Floats  # the posterior mean at the sites
    alpha: Floats  # C⁻¹ (means)
    spread: Callable[[], Spread]  # which costs as much again


class Solver(Protocol):
    rows: Ints  # Z

    def solve(self, noise: Sequence[Floats], means: Floats) -> Solution:
        """`noise` has the blocks of Σ."""


def solver_for(kernel: JointKernel, sites: TaskSites) -> Solver:
    return (_Exact if len(sites) <= _MOST_EXACT else _Inducing)(kernel, sites)


def with_noise(covariance: Floats, sites: TaskSites, noise: Sequence[Floats]) -> Floats:
    """Added in place."""
    for rows, block in zip(sites.blocks, noise, strict=True):
        covariance[rows[:, :, None], rows[:, None]] += block
    return covariance


def factor_of(covariance: Floats) -> Floats:
    """Each row has its own jitter, since one on a link's bound has a vast noise."""
    return cholesky(covariance.copy, np.zeros(len(covariance)), _JITTER * covariance.diagonal())


def _gram_blocks(columns: Floats, sites: TaskSites) -> list[Floats]:
    """Those of columnsᵀ columns."""
    return [columns.T[rows] @ columns.T[rows].mT for rows in sites.blocks]


class _Exact:
    def __init__(self, kernel: JointKernel, sites: TaskSites) -> None:
        self.rows, self._sites = np.arange(len(sites)), sites
        self._covariance = kernel(sites.x, sites.task, sites.x, sites.task)

    def solve(self, noise: Sequence[Floats], means: Floats) -> Solution:
        factor = factor_of(with_noise(self._covariance.copy(), self._sites, noise))
        alpha, _ = dpotrs(factor, means, lower=1)

        def spread() -> Spread:
            whitening, _ = dtrtri(factor, lower=1)
            return Spread(whitening, _gram_blocks(whitening, self._sites))

        return Solution(alpha, self._covariance @ alpha, alpha, spread)


class _Inducing:
    """What Z leaves unexplained in a group counts as that group's noise (the PITC approximation).

    With k_ZZ = LLᵀ and V = L⁻¹ k(Z, sites), C is VᵀV + Λ, and A = I + VΛ⁻¹Vᵀ.
    """

    def __init__(self, kernel: JointKernel, sites: TaskSites) -> None:
        some = np.linspace(0, len(sites) - 1, min(len(sites), _CANDIDATES)).astype(np.intp)
        covariance = kernel(sites.x[some], sites.task[some], sites.x[some], sites.task[some])
        least = _NEGLIGIBLE * covariance.diagonal().max()
        rows, self._factor = inducing_rows(covariance, _MOST_INDUCING, least)
        self.rows, self._sites = some[rows], sites
        cross = kernel(sites.x, sites.task, sites.x[self.rows], sites.task[self.rows]).T
        self._projection = solve_triangular(self._factor, cross, lower=True, overwrite_b=True)
        among = kernel.at_points(sites.x[sites.first])
        self._unexplained = [
            among[
                sites.task[rows][:, :, None],
                sites.task[rows][:, None],
                sites.point[rows][:, :1, None],
            ]
            - explained
            + least * np.eye(rows.shape[1])
            for rows, explained in zip(
                sites.blocks, _gram_blocks(self._projection, sites), strict=True
            )
        ]

    def solve(self, noise: Sequence[Floats], means: Floats) -> Solution:
        sites, projection = self._sites, self._projection
        precisions = [np.linalg.inv(a + b) for a, b in zip(noise, self._unexplained, strict=True)]

        def over_noise(columns: Floats) -> Floats:
            """Λ⁻¹ columns."""
            result = np.empty(columns.shape)
            for rows, precision in zip(sites.blocks, precisions, strict=True):
                result[rows] = precision @ columns[rows]
            return result

        scaled = over_noise(projection.T)
        values, vectors = eigh(projection @ scaled)  # of A − I
        values = values.clip(0)
        whitened = vectors @ (means @ scaled @ vectors / (1 + values))
        fitted = whitened @ projection

        def spread() -> Spread:
            # I − A⁻¹ = RᵀR, and any triangle with the square of RL⁻¹ will do for T.
            root = (vectors * np.sqrt(values / (1 + values))).T @ dtrtri(self._factor, lower=1)[0]
            whitening = qr(root[:, ::-1], mode="r")[0][::-1, ::-1]
            lost = _gram_blocks((scaled @ (vectors / np.sqrt(1 + values))).T, sites)
            return Spread(
                np.asfortranarray(whitening), [a - b for a, b in zip(precisions, lost, strict=True)]
            )

        weights = solve_triangular(self._factor, whitened, lower=True, trans="T")
        return Solution(weights, fitted, over_noise((means - fitted)[:, None])[:, 0], spread)
