"""The noise of several tasks, and how much of it they share on the same random numbers.

A sample of a row is its mean plus s·(tanh t·Z + sech t·E). Z is one draw for the whole group, and E
is each task's own, which for tasks that are numbers is correlated by Q = exp(−|u_a − u_b|/ℓ). So
t = 0 is a simulator that ignores its seed, and a large t one whose noise cancels.

Both log s and t are linear in features of the point and the task. Neither follows the fitted mean:
among counts, a mean that fits a lucky zero would silence that row's noise, and then fit it closer.
Only events have s in units of their law's sd, which their link makes safe.

Symbols
    Σ       (groups, m, m) the covariance of one sample of each of a group's m rows
    N       the same shape: ∂Σ/∂θᵢ = eᵢNᵢ + (eᵢNᵢ)ᵀ, where θᵢ is row i's log s, t or log ℓ
    S, ν    a group's co-moments, and their degrees of freedom
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import eval_legendre

from krigo.arrays import Floats, Ints
from krigo.gp.joint.sites import TaskSites
from krigo.gp.parameters import Values
from krigo.gp.spec import JointSpec

# However many samples a site has, it says only so much about its neighbours.
_MOST_FREEDOM = 30.0
# The least share of a variance that is a task's own: no fitted s makes all noise cancel.
LEAST_UNSHARED = 1e-4
_LEAST_SD = 1e-7
_QUIETEST = 5.0  # the least −log A


def degree_of(spec: JointSpec) -> int:
    return 1 + max(1, 6 // len(spec.categorical))


def input_features(spec: JointSpec, x: Floats) -> tuple[Floats, Floats]:
    """Those of first order, and the polynomials of higher degree."""
    centred = 2 * x[:, ~spec.categorical].clip(0, 1) - 1
    higher = eval_legendre(np.arange(2, degree_of(spec) + 1), centred[..., None])
    codes = x[:, spec.categorical].T
    labels = [code[:, None] == np.arange(n) for code, n in zip(codes, spec.levels, strict=True)]
    return np.hstack([centred, *labels]), higher.reshape(len(x), math.prod(higher.shape[1:]))


def degrees_of_features(spec: JointSpec) -> Floats:
    first, higher = (f.shape[1] for f in input_features(spec, np.zeros((1, len(spec.categorical)))))
    return np.append(np.ones(first), np.resize(np.arange(2, degree_of(spec) + 1), higher))


def features(spec: JointSpec, x: Floats, task: Ints) -> list[Floats]:
    """Of log s, t and log ℓ, in the order of `priors.joint_noise_beliefs`."""
    is_task, (first, higher) = np.eye(spec.tasks)[task], input_features(spec, x)
    by_task = (is_task[:, :, None] * first[:, None]).reshape(len(x), -1)
    shared = np.column_stack([is_task, first, higher])
    return [np.hstack([shared, by_task]), shared, np.ones((len(x), 1))]


@dataclass(frozen=True, eq=False)
class Amplitude:
    """log s for every task, relative to its typical value."""

    spec: JointSpec
    coefficients: Floats
    typical: float = 0.0
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def of(cls, spec: JointSpec, p: Values, sites: TaskSites) -> "Amplitude":
        at_sites = sites.at_rows(cls(spec, p["sd"]))
        typical = float(np.log(np.exp(at_sites).mean()))
        return cls(spec, p["sd"], typical, -_QUIETEST, at_sites.max() - typical + 1)

    def __call__(self, x: Floats) -> Floats:
        k, (first, higher) = self.spec.tasks, input_features(self.spec, x)
        p, n = self.coefficients, first.shape[1]
        slopes = p[k : k + n] + p[-k * n :].reshape(k, n)
        log_sd = p[:k, None] + slopes @ first.T + higher @ p[k + n : -k * n]
        return np.asarray((log_sd - self.typical).clip(self.low, self.high))


class Noise:
    """At some rows, over the `scale` of each.

    A `given` variance of each one's own is added, and correlations are cut by the share `unshared`.
    """

    def __init__(
        self,
        spec: JointSpec,
        p: Values,
        columns: list[Floats],
        task: Ints,
        scale: Floats,
        given: Floats | None,
        unshared: float,
    ) -> None:
        self._unshared = unshared
        self.columns, self._spec, self._task, self._given = columns, spec, task, given
        self._scale, self._floor = (
            scale,
            (_LEAST_SD**2 + (0 if given is None else given)) / scale**2,
        )
        self._sd = np.exp((columns[0] @ p["sd"]).clip(-30, 30)) / scale
        t = (columns[1] @ p["sharing"]).clip(-30, 30)
        self._tanh, self._sech = np.tanh(t), 1 / np.cosh(t)
        self._near, self._by_reach = np.eye(spec.tasks), np.zeros((spec.tasks, spec.tasks))
        if spec.places is not None:
            distance = np.abs(spec.places[:, None] - spec.places) * np.exp(-p["reach"])
            self._near = np.exp(-distance)
            self._by_reach = self._near * distance

    @property
    def variance(self) -> Floats:
        return np.asarray(self._sd**2 + self._floor)

    def under(self, p: Values) -> "Noise":
        return Noise(
            self._spec, p, self.columns, self._task, self._scale, self._given, self._unshared
        )

    def of_means(self, sites: TaskSites, size: Floats | None = None) -> list[Floats]:
        """Σ/size, for each of the sites' blocks."""
        size = sites.size if size is None else size
        return [self.covariance(rows) / size[rows[:, :1, None]] for rows in sites.blocks]

    def covariance(self, rows: Ints) -> Floats:
        """Σ of the groups with these (groups, m) rows."""
        return np.asarray(
            self._without_floor(rows) + self._floor[rows, None] * np.eye(rows.shape[1])
        )

    def _without_floor(self, rows: Ints) -> Floats:
        sd = self._sd[rows]
        common, own = sd * self._tanh[rows], sd * self._sech[rows]
        total = _outer(common, common) + _outer(own, own) * self._among(self._near, rows)
        return self._cut(total)

    def _cut(self, matrices: Floats) -> Floats:
        return np.asarray(matrices * np.where(np.eye(matrices.shape[1]), 1, 1 - self._unshared))

    def derivatives(self, rows: Ints) -> list[Floats]:
        """N, for each kind of parameter."""
        sd, tanh, sech = self._sd[rows], self._tanh[rows], self._sech[rows]
        common, own, near = sd * tanh, sd * sech, self._among(self._near, rows)
        return [
            self._without_floor(rows),
            self._cut(_outer(own * sech, common) - _outer(own * tanh, own) * near),
            self._cut(_outer(own, own) * self._among(self._by_reach, rows) / 2),
        ]

    def _among(self, matrix: Floats, rows: Ints) -> Floats:
        task = self._task[rows]
        return np.asarray(matrix[task[:, :, None], task[:, None]])


def _outer(a: Floats, b: Floats) -> Floats:
    return np.asarray(a[:, :, None] * b[:, None])


class Replicates(NamedTuple):
    """Groups of one size that have replicates."""

    rows: Ints  # (groups, m)
    variance: Floats  # S/(size − 1)
    freedom: Floats  # (groups,)

    @classmethod
    def of(cls, sites: TaskSites) -> Iterator["Replicates"]:
        for block in sites.blocks:
            block = block[sites.size[block[:, 0]] > 1]
            scatter = sites.scatter[block[:, :, None], sites.task[block][:, None]]
            is_known = ~np.isnan(scatter).any((1, 2))
            # Without co-moments, each row still shows its own variance.
            for rows in filter(len, [block[is_known], block[~is_known].reshape(-1, 1)]):
                scatter = sites.scatter[rows[:, :, None], sites.task[rows][:, None]]
                freedom = sites.size[rows[:, 0]] - 1
                variance = scatter / freedom[:, None, None]
                # Or noise that cancels would pass for less noise.
                variance *= np.where(np.eye(rows.shape[1]), 1, 1 - LEAST_UNSHARED)
                yield cls(rows, variance, freedom / (1 + freedom / _MOST_FREEDOM))

    def likelihood(self, noise: Noise) -> tuple[float, Floats, Floats]:
        """½ Σ ν (log|Σ| + tr Σ⁻¹S/ν), with its gradient and Fisher's information."""
        covariance, derivatives = noise.covariance(self.rows), noise.derivatives(self.rows)
        inverse, freedom = np.linalg.inv(covariance), self.freedom[:, None, None]
        ratio = inverse @ self.variance
        value = 0.5 * self.freedom @ (np.linalg.slogdet(covariance)[1] + ratio.trace(0, 1, 2))
        weight = freedom * (inverse - ratio @ inverse)
        columns = [each[self.rows] for each in noise.columns]
        flat = [each.reshape(self.rows.size, -1) for each in columns]
        gradient = [(weight * n).sum(2).ravel() @ f for n, f in zip(derivatives, flat, strict=True)]
        solved = [n @ inverse for n in derivatives]

        def information(i: int, j: int) -> Floats:
            # ν ((NΣ⁻¹N′ᵀ) ∘ Σ⁻¹ + (NΣ⁻¹) ∘ (N′Σ⁻¹)ᵀ) between the rows of a group
            between = solved[i] @ derivatives[j].mT * inverse + solved[i] * solved[j].mT
            return np.asarray(flat[i].T @ (freedom * between @ columns[j]).reshape(flat[j].shape))

        kinds = range(len(derivatives))
        curvature = np.block([[information(i, j) for j in kinds] for i in kinds])
        return float(value), np.concatenate(gradient), curvature

    def ratios(self, noise: Noise) -> Floats:
        """(groups, m): the variance of each row given the others, as seen over as fitted."""
        inverse = np.linalg.inv(noise.covariance(self.rows))
        seen = (inverse @ self.variance @ inverse).diagonal(0, 1, 2)
        return np.asarray(seen / inverse.diagonal(0, 1, 2))
