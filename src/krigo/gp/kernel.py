"""Covariance functions over the encoded space.

Symbols
    q   the squared scaled distance between two points
    ρ   a family's correlation, as a function of q
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from krigo.arrays import Floats
from krigo.gp.metric import Metric
from krigo.gp.tasks import ByTask

BLOCK_ENTRIES = 1 << 16
USUAL, SMOOTH, KINKED = "matern52", "squared-exponential", "matern32"
ROUGH = "matern12"  # the family that can follow a jump


class Family(NamedTuple):
    """ρ(q) alone, and ρ(q) with dρ/dq. Both may overwrite q: these arrays are the largest."""

    name: str
    correlation: Callable[[Floats], Floats]
    with_slope: Callable[[Floats], tuple[Floats, Floats]]


def _root_and_decay(q: Floats, factor: float) -> tuple[Floats, Floats]:
    q *= factor
    h = np.sqrt(q, out=q)
    decay = np.negative(h)
    return h, np.exp(decay, out=decay)


def _matern52_from(h: Floats, decay: Floats) -> Floats:
    # ρ = (1 + h + h²/3) e^(−h) with h = √(5q)
    rho = h * (1 / 3)
    rho += 1
    rho *= h
    rho += 1
    rho *= decay
    return rho


def _matern52(q: Floats) -> Floats:
    return _matern52_from(*_root_and_decay(q, 5))


def _matern52_with_slope(q: Floats) -> tuple[Floats, Floats]:
    h, decay = _root_and_decay(q, 5)
    rho = _matern52_from(h, decay)
    # dρ/dq = −(5/6) (1 + h) e^(−h)
    h += 1
    h *= decay
    h *= -5 / 6
    return rho, h


def _matern32(q: Floats) -> Floats:
    h, decay = _root_and_decay(q, 3)
    h += 1
    h *= decay
    return h


def _matern32_with_slope(q: Floats) -> tuple[Floats, Floats]:
    # ρ = (1 + h) e^(−h) with h = √(3q), and dρ/dq = −(3/2) e^(−h)
    h, decay = _root_and_decay(q, 3)
    return (1 + h) * decay, -1.5 * decay


def _matern12(q: Floats) -> Floats:
    return _root_and_decay(q, 1)[1]


def _matern12_with_slope(q: Floats) -> tuple[Floats, Floats]:
    # ρ = e^(−h) with h = √q, and dρ/dq = −e^(−h)/2h. Where q is 0, so are its own derivatives.
    h, decay = _root_and_decay(q, 1)
    return decay, np.divide(decay, -2 * h, out=np.zeros(h.shape), where=h > 0)


def _squared_exponential(q: Floats) -> Floats:
    # ρ = e^(−q/2). The cap keeps clear of subnormal numbers, which slow BLAS a hundredfold.
    np.minimum(q, 300, out=q)
    q *= -0.5
    return np.exp(q, out=q)


def _squared_exponential_with_slope(q: Floats) -> tuple[Floats, Floats]:
    rho = _squared_exponential(q)
    return rho, -0.5 * rho


FAMILIES = {
    family.name: family
    for family in [
        Family(USUAL, _matern52, _matern52_with_slope),
        Family(KINKED, _matern32, _matern32_with_slope),
        Family(ROUGH, _matern12, _matern12_with_slope),
        Family(SMOOTH, _squared_exponential, _squared_exponential_with_slope),
    ]
}


class Covariance(ABC):
    """All that a posterior needs of a kernel. Kernels add and multiply."""

    @abstractmethod
    def __call__(self, a: Floats, b: Floats) -> Floats:
        """k(a, b), as a new matrix that the caller may overwrite."""

    @abstractmethod
    def diagonal(self, a: Floats) -> Floats | float:
        """k(a, a) for each row."""

    @property
    @abstractmethod
    def jitter(self) -> float:
        """The least variance that reliably outweighs rounding in a factorisation."""

    def times(self, a: Floats, b: Floats, weights: Floats) -> Floats:
        """k(a, b) @ weights, in blocks that bound the memory and stay in cache."""
        products = [self(a[rows], b) @ weights for rows in _blocks(len(a), len(b))]
        return np.concatenate([np.empty(0), *products])

    def triangle(self, a: Floats) -> Floats:
        """k(a, a), of which only the upper triangle is sure to be filled in."""
        matrix = np.empty((len(a), len(a)))
        for rows in _blocks(len(a), len(a)):
            matrix[rows, rows.start :] = self(a[rows], a[rows.start :])
        return matrix

    def __add__(self, other: "Covariance") -> "Covariance":
        return _Combination(np.add, self, other)

    def __mul__(self, other: "Covariance") -> "Covariance":
        return _Combination(np.multiply, self, other)


def _blocks(rows: int, columns: int) -> list[slice]:
    step = 1 + BLOCK_ENTRIES // max(columns, 1)
    return [slice(start, start + step) for start in range(0, rows, step)]


@dataclass(frozen=True, eq=False)
class _Combination(Covariance):
    operation: np.ufunc
    left: Covariance
    right: Covariance

    def __call__(self, a: Floats, b: Floats) -> Floats:
        covariance = self.left(a, b)
        return np.asarray(self.operation(covariance, self.right(a, b), out=covariance))

    def diagonal(self, a: Floats) -> Floats:
        return np.asarray(self.operation(self.left.diagonal(a), self.right.diagonal(a)))

    @property
    def jitter(self) -> float:
        # For a product, this takes one of the factors to be a correlation.
        return self.left.jitter + self.right.jitter


@dataclass(frozen=True, eq=False)
class Kernel(Covariance):
    """k(a, b) = variance·ρ(q) + level + slope·t + curve·t², where t = (a − ½)ᵀ(b − ½).

    The last three terms are the normal priors of a trend's unknown constant, linear and quadratic
    coefficients. Held here, the trend's uncertainty goes through every formula for free.

    With tasks, the first term is multiplied by each point's `amplitude`, and each task also has an
    unknown level of its own. With fidelities, each also strays from the others by an independent
    draw from the `discrepancy`.
    """

    family: Family
    metric: Metric
    variance: float
    level: float = 0.0
    slope: float = 0.0
    curve: float = 0.0  # only with a slope
    amplitude: ByTask | None = None
    discrepancy: "Kernel | None" = None  # whose amplitude has the fidelities for its tasks

    def __call__(self, a: Floats, b: Floats) -> Floats:
        covariance = self.covariance_from(self.family.correlation(self.metric(a, b)), a, b)
        if apart := self.discrepancy:
            covariance += apart(a, b) * apart.same_task(a, b)
        return covariance

    def same_task(self, a: Floats, b: Floats) -> Floats:
        assert self.amplitude is not None
        return self.amplitude.tasks.in_common(a, b)

    def covariance_from(self, correlation: Floats, a: Floats, b: Floats) -> Floats:
        """Turn ρ(q(a, b)) into k(a, b), in place."""
        correlation *= self.signal(a, b)
        if self.amplitude:
            correlation += self.level * self.amplitude.tasks.in_common(a, b)
        if self.level:
            correlation += self.level
        if self.slope:
            t = self._centred(a) @ self._centred(b).T
            correlation += (self.slope + self.curve * t) * t
        return correlation

    def signal(self, a: Floats, b: Floats) -> Floats | float:
        """The factor on ρ."""
        if not self.amplitude:
            return self.variance
        return np.outer(self.variance * self.amplitude(a), self.amplitude(b))

    def diagonal(self, a: Floats) -> Floats | float:
        total: Floats | float = self.variance + self.level
        if self.amplitude:
            levels = 1 + len(self.amplitude.tasks.labels)
            total = self.variance * self.amplitude(a) ** 2 + self.level * levels
        if self.discrepancy:
            total = total + self.discrepancy.diagonal(a)
        if not self.slope:
            return total
        t = (self._centred(a) ** 2).sum(1)
        return np.asarray(total + (self.slope + self.curve * t) * t)

    def with_gradient(self, a: Floats, b: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """k(a, b), and a function from weights w to the gradient of Σⱼ wᵢⱼ k(aᵢ, bⱼ) in each aᵢ."""
        metric = self.metric
        scaled_a, scaled_b = metric.scaled(a), metric.scaled(b)
        correlation, steepness = self.family.with_slope(metric.between(a, b, scaled_a, scaled_b))
        steepness *= self.signal(a, b)
        outer, covariance = 2 * metric.slope(a), self.covariance_from(correlation, a, b)
        if apart := self.discrepancy:
            (of_apart, its_gradient), is_same = apart.with_gradient(a, b), apart.same_task(a, b)
            covariance += of_apart * is_same

        def gradient(weight: Floats) -> Floats:
            # dq/dz = 2 (z − z′) for scaled inputs z
            pull = weight * steepness
            total = outer * (pull.sum(1)[:, None] * scaled_a - pull @ scaled_b)
            if self.slope:
                t = self._centred(a) @ self._centred(b).T
                total += (weight * (self.slope + 2 * self.curve * t)) @ self._centred(b)
            return np.asarray(total + its_gradient(weight * is_same) if apart else total)

        return covariance, gradient

    def with_jacobian(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """k(a, b), and its (a, b, d) derivatives in a. The kernel must be stationary."""
        metric = self.metric
        scaled_a, scaled_b = metric.scaled(a), metric.scaled(b)
        correlation, steepness = self.family.with_slope(metric.between(a, b, scaled_a, scaled_b))
        jacobian = scaled_a[:, None] - scaled_b
        jacobian *= (2 * self.signal(a, b) * steepness)[..., None]
        jacobian *= metric.slope(a)[..., None, :]
        return self.covariance_from(correlation, a, b), jacobian

    def diagonal_gradient(self, a: Floats) -> Floats | float:
        if not self.slope:
            return 0.0
        centred = self._centred(a)
        t = (centred**2).sum(1, keepdims=True)
        return np.asarray(2 * centred * (self.slope + 2 * self.curve * t))

    def scaled_by(self, factor: float) -> "Kernel":
        variance, level, slope, curve = (
            factor * v for v in (self.variance, self.level, self.slope, self.curve)
        )
        apart = self.discrepancy and self.discrepancy.scaled_by(factor)
        return replace(
            self, variance=variance, level=level, slope=slope, curve=curve, discrepancy=apart
        )

    @property
    def is_rough(self) -> bool:
        return self.family.name == ROUGH

    @property
    def jitter(self) -> float:
        jitter = 1e-13 * self.variance + 1e-14 * (self.level + self.slope + self.curve)
        return jitter + self.discrepancy.jitter if self.discrepancy else jitter

    def _centred(self, a: Floats) -> Floats:
        return np.where(self.metric.categorical, 0.0, a - 0.5)
