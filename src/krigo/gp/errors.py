"""Errors of predictions, and whether they are larger than the model said.

One result is mostly noise, and says little of the model's own error. So results are also judged
together, in the directions where that error stands out from the noise: averages over many of them.

Symbols
    r       (n,) the sites' means less their predictions
    C, T    (n, n) the covariance of those predictions, and the diagonal one of the noise
    e, u    the eigenvalues of T^(−½) C T^(−½), and T^(−½) r along its eigenvectors
    λ       the factor by which the model understates its variance: u has variances 1 + λe
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial import KDTree

from krigo.arrays import Floats
from krigo.gp.normal import FAR
from krigo.gp.posterior import cholesky

_FACTORS = 2.0 ** np.linspace(0, 20, 81)  # λ
_FEWEST_FOR_A_PATTERN = 20
_LEAST_SIGNAL = 0.2  # e
_TAILS = 8  # degrees of freedom of u, since an average of skewed samples is not quite normal
_MARGIN = 3.0  # in log likelihood, which an honest model exceeds in under one study in a hundred


class Errors(NamedTuple):
    z: Floats  # each r in its own sds
    factor: float  # the likeliest λ
    evidence: float  # its log likelihood, over that of 1
    pattern: float  # the correlation of neighbours' remaining errors, in its standard errors
    task: int | None = None  # whose they are, if they are of only one
    of_sites: bool = True  # and not of differences between sites

    @classmethod
    def of(
        cls, x: Floats, residual: Floats, covariance: Floats, noise: Floats, seen: Floats
    ) -> Self:
        """`noise` is that of each site's mean, and `seen` is the same by its own replicates."""
        variance = covariance.diagonal().clip(0)
        noise = noise + 1e-9 * (variance.max() + residual**2) + 1e-300  # to outweigh rounding in C
        z = residual / np.sqrt(variance + np.maximum(noise, seen))
        sd = np.sqrt(noise)
        e, vectors = np.linalg.eigh(covariance / sd / sd[:, None])
        e, vectors = e[e > _LEAST_SIGNAL], vectors[:, e > _LEAST_SIGNAL]
        u, spread = (residual / sd) @ vectors, 1 + _FACTORS[:, None] * e
        likelihood = -0.5 * (np.log(spread) + (_TAILS + 1) * np.log1p(u * u / spread / _TAILS)).sum(
            1
        )
        factor, evidence = (
            float(_FACTORS[likelihood.argmax()]),
            float(likelihood.max() - likelihood[0]),
        )
        # A model too stiff to follow a feature takes it for noise, but neighbours then err alike.
        rest = residual / sd - vectors @ u
        if len(rest) < _FEWEST_FOR_A_PATTERN or not rest.any():
            return cls(z, factor, evidence, 0.0)
        _, near = KDTree(x).query(x, 2)
        common = rest[near].prod(1)
        # Many pairs count twice, being each other's nearest.
        pattern = max(float(common.mean() / max(np.mean(rest**2), 0.25)), 0) * math.sqrt(
            len(rest) / 2
        )
        if pattern > FAR:
            factor = max(factor, float(common @ noise / (variance.sum() + 1e-300)))
        return cls(z, factor, evidence, pattern)

    @classmethod
    def under(
        cls, noise: Floats, x: Floats, residual: Floats, covariance: Floats, seen: Floats
    ) -> Self:
        """The same for a whole matrix of noise, of which `seen` is a multiple."""
        factor = cholesky(noise.copy, np.zeros(len(x)), 1e-13 * noise.diagonal())
        whitening = solve_triangular(factor, np.eye(len(x)), lower=True)
        whitened = whitening @ residual, whitening @ covariance @ whitening.T
        return cls.of(x, *whitened, np.ones(len(x)), seen)

    def is_too_large(self, tests: int) -> bool:
        """Allowing for how many sets of errors are put to this test."""
        many_are_far = np.count_nonzero(np.abs(self.z) > FAR) > 2 + 0.03 * len(self.z)
        is_unlikely = max(self.evidence, self.pattern**2 / 3) > _MARGIN + math.log(tests)
        return bool(many_are_far or is_unlikely)
