"""A GP of one neighbourhood: a quadratic with unknown coefficients, and a smooth remainder.

Its kernel is a weighted sum of fixed parts. So a fit is one factorisation, and one step of MacKay's
fixed-point rule then gives the weights for the next fit.

Symbols
    z   (n, k) the sites, about the centre at 0, on axes along which the function curves alike
    B   (k, k) from those axes to the variables' own: u = z B
    w   the weights of z·z′, |z|²|z′|², Σ u²u′², (z·z′)², each remainder, and the misfit
    α   K⁻¹y
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import lapack

from krigo.arrays import Floats
from krigo.gp import priors
from krigo.gp.kernel import FAMILIES

_JITTERS = 1e-12, 1e-8, 1e-4
_REMAINDERS = [(FAMILIES[name], length**-2) for name, length in priors.LOCAL_REMAINDERS]


@dataclass(frozen=True, eq=False)
class QuadraticGP:
    """The sites and the values should be of about size 1, and the centre's value 0."""

    z: Floats
    y: Floats
    to_variables: Floats
    weights: Floats

    def predict(self, t: Floats) -> tuple[float, float, Floats, Floats]:
        """The mean and the sd at one point, and their gradients."""
        (line, bowl, axes, cross), w = self.weights[:4], self.weights
        dot, norm, u = self.z @ t, t @ t, t @ self.to_variables
        # ∂k/∂t = by_z·z + by_t·t, and the part along the variables' axes
        k = 1 + (line + cross * dot) * dot + bowl * norm * self._norms + axes * self._squares @ u**2
        by_z, by_t = line + 2 * cross * dot, 2 * bowl * self._norms
        apart = np.maximum(self._norms + norm - 2 * dot, 0)
        for weight, (family, rate) in zip(w[4:-1], _REMAINDERS, strict=True):
            rho, slope = family.with_slope(rate * apart)
            slope *= 2 * weight * rate
            k, by_z, by_t = k + weight * rho, by_z - slope, by_t + slope

        def gradient(a: Floats) -> Floats:
            along = self.to_variables @ (u * (a @ self._squares))
            return np.asarray((a * by_z) @ self.z + (a @ by_t) * t + 2 * axes * along)

        v = self._whitener @ k
        prior = 1 + (line + (bowl + cross) * norm) * norm + axes * (u**4).sum() + w[4:-1].sum()
        by_prior = (line + 2 * (bowl + cross) * norm) * t + 2 * axes * self.to_variables @ u**3
        sd, size = np.sqrt(max(prior - v @ v, 0) + 1e-13), np.sqrt(self._variance)
        sd_slope = (by_prior - gradient(v @ self._whitener)) / sd
        return k @ self._alpha, size * sd, gradient(self._alpha), size * sd_slope

    def hessian(self) -> Floats:
        """The mean's, at the centre."""
        (_, bowl, axes, cross), alpha, b = self.weights[:4], self._alpha, self.to_variables
        outer, even = 2 * cross * alpha, 2 * bowl * alpha @ self._norms
        for weight, (family, rate) in zip(self.weights[4:-1], _REMAINDERS, strict=True):
            slope, further = (family.with_slope(rate * self._norms + h)[1] for h in (0, 1e-7))
            outer += 4 * weight * rate**2 * alpha * (further - slope) / 1e-7
            even += 2 * weight * rate * alpha @ slope
        along = 2 * axes * (b * (alpha @ self._squares)) @ b.T
        return np.asarray((self.z.T * outer) @ self.z + even * np.eye(len(b)) + along)

    def next_weights(self) -> Floats:
        """Each grows if its part explains more than its degrees of freedom would by chance."""
        w, parts, alpha = self.weights, self._parts(), self._alpha
        explained = w * (parts @ alpha @ alpha) / self._variance
        freedom = w * np.tensordot(parts, self._whitener.T @ self._whitener)
        pull = (np.array(priors.LOCAL_WEIGHTS) / w).clip(1e-6, 1e6) ** 0.125
        strength = priors.LOCAL_STRENGTH
        ratio = (explained.clip(0) + strength * pull) / (freedom.clip(0) + strength / pull)
        return np.asarray((w * np.sqrt(ratio)).clip(1e-12, 1e4))

    def believing(self, z: Floats) -> Self:
        """As if these points had given their predicted means."""
        y = np.append(self.y, [self.predict(t)[0] for t in z])
        return replace(self, z=np.concatenate([self.z, z]), y=y) if len(z) else self

    def _parts(self) -> Floats:
        dot, norms = self.z @ self.z.T, self._norms
        apart = np.maximum(norms[:, None] + norms - 2 * dot, 0)
        polynomial = dot, np.outer(norms, norms), self._squares @ self._squares.T, dot * dot
        remainders = (family.correlation(rate * apart) for family, rate in _REMAINDERS)
        # A value may be missed by more the higher and further it is, so that walls bend no floor.
        return np.array([*polynomial, *remainders, np.diag(self.y**2 * norms)])

    @cached_property
    def _norms(self) -> Floats:
        return np.asarray((self.z**2).sum(1))

    @cached_property
    def _squares(self) -> Floats:
        return np.asarray((self.z @ self.to_variables) ** 2)

    @cached_property
    def _whitener(self) -> Floats:
        """L⁻¹, where K = LLᵀ."""
        k = 1 + np.tensordot(self.weights, self._parts(), 1)
        for jitter in _JITTERS:
            factor, failed = lapack.dpotrf(k + jitter * np.diag(k.diagonal()), lower=1)
            if not failed:
                return np.asarray(lapack.dtrtri(factor, lower=1)[0])
        raise np.linalg.LinAlgError("a neighbourhood's covariance is not positive definite")

    @cached_property
    def _alpha(self) -> Floats:
        return np.asarray(self._whitener.T @ (self._whitener @ self.y))

    @cached_property
    def _variance(self) -> float:
        """The likeliest factor on the kernel."""
        return max(float(self.y @ self._alpha) / len(self.y), 1e-100)
