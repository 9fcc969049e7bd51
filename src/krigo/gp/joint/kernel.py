"""The covariance of a surface over (input, task), as a sum of three parts.

    common  λ_a λ_b · A(x, a)^γ A(x′, b)^γ · k₀(x, x′)
    own     σ_a σ_b B_ab · A(x, a)^γ′ A(x′, b)^γ′ · k₁(x, x′)
    plain   (B_ab + c) · k₂(x, x′)

A is the sd of the noise. Where a system is congested, its mean, its noise and the differences
between its variants all soar together, beside a plain cost such as wages. With γ = 0 they do not.

Each k is a sum over families from smooth to rough, with one metric, so the data weigh smoothness as
they do any variance. For tasks that are numbers u,

    B_ab = w·matern(|u_a − u_b|/ℓ) + (1 − w) [a = b],

and w near 0 says that the numbers are mere labels. For other tasks B is the identity.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from krigo.arrays import Floats, Ints
from krigo.gp.joint.sites import TaskSites
from krigo.gp.kernel import FAMILIES, USUAL, Family
from krigo.gp.metric import Derivatives, Metric
from krigo.gp.parameters import Values
from krigo.gp.spec import JointSpec

LEVEL = 1.0  # the variance of the mean that all tasks share

Amplitude = Callable[[Floats], Floats]
"""log A: (p, d) points in, (k, p) out."""


class Part(NamedTuple):
    """tasks[a, b] · A^power A′^power · (variances[0] + Σ variance·ρ(q(x, x′)))."""

    metric: Metric
    families: Sequence[Family]
    variances: Floats
    power: float
    tasks: Floats
    by_tasks: Values  # (parameters, k, k): the derivatives of `tasks`
    fidelity: int | None = None  # its column

    def constant(self, a: Floats, b: Floats) -> Floats:
        """Half of it is each level's own, since a cheap one may be off by any amount."""
        if (j := self.fidelity) is None:
            return np.full((len(a), len(b)), self.variances[0])
        return np.asarray(self.variances[0] * (1 + (a[:, j, None] == b[:, j])) / 2)

    def __call__(self, a: Floats, b: Floats) -> Floats:
        """The last factor alone."""
        q, total = self.metric(a, b), self.constant(a, b)
        for family, variance in zip(self.families, self.variances[1:], strict=True):
            correlation = family.correlation(q.copy())
            correlation *= variance
            total += correlation
        return total


@dataclass(frozen=True, eq=False)
class JointKernel:
    parts: Sequence[Part]
    amplitude: Amplitude

    @classmethod
    def of(cls, spec: JointSpec, p: Values, amplitude: Amplitude) -> Self:
        k, unit = spec.tasks, np.eye(spec.tasks)
        order, by_order = _order(spec.places, p["order"], k)
        loading, scale, overlap = p["loading"], np.exp(p["scale"]), np.exp(p["overlap"])
        scales = np.outer(scale, scale)
        by_loading = unit[:, :, None] * loading + unit[:, None] * loading[:, None]
        by_scale = (unit[:, :, None] + unit[:, None]) * scales * order
        of_tasks = [
            (np.outer(loading, loading), {"loading": by_loading}),
            (scales * order, {"scale": by_scale, "order": scales * by_order}),
            (order + overlap, {"order": by_order, "overlap": overlap * np.ones((1, k, k))}),
        ]
        ends = np.cumsum([1 + len(each) for each in spec.families[:-1]])
        each = zip(
            spec.families,
            np.split(p["length"], 3),
            np.split(np.exp(p["variance"]), ends),
            p["power"],
            of_tasks,
            strict=True,
        )
        parts = [
            Part(
                Metric(
                    np.exp(lengths), spec.categorical, p["bend"], spec.descriptors, p["relevance"]
                ),
                [FAMILIES[family] for family in families],
                variances,
                power,
                *tasks,
                spec.fidelity,
            )
            for families, lengths, variances, power, tasks in each
        ]
        return cls(parts, amplitude)

    def at_points(self, x: Floats) -> Floats:
        """(k, k, p): between the tasks at each point."""
        log_amplitude = self.amplitude(x)
        total = np.full((len(log_amplitude), *log_amplitude.shape), LEVEL)
        for part in self.parts:
            factor = np.exp(part.power * log_amplitude)
            total += part.variances.sum() * part.tasks[..., None] * factor * factor[:, None]
        return total

    def __call__(self, x: Floats, task: Ints, other_x: Floats, other_task: Ints) -> Floats:
        """Between rows. Adjacent rows at one point share the work."""
        (x, point), (other_x, other_point) = _points(x), _points(other_x)
        left, right = (
            self.amplitude(x)[task, point],
            self.amplitude(other_x)[other_task, other_point],
        )
        total = np.full((len(task), len(other_task)), LEVEL)
        for part in self.parts:
            term = spread(part(x, other_x), point, other_point)
            term *= _of_tasks(part, task, left, other_task, right)
            total += term
        return total


def spread(matrix: Floats, rows: Ints, columns: Ints) -> Floats:
    return matrix.take(columns, 1).take(rows, 0)


def _of_tasks(
    part: Part, task: Ints, log_amplitude: Floats, other: Ints, of_other: Floats
) -> Floats:
    left = np.eye(len(part.tasks))[task] * np.exp(part.power * log_amplitude)[:, None]
    return np.asarray(left @ (part.tasks[:, other] * np.exp(part.power * of_other)))


def _points(x: Floats) -> tuple[Floats, Ints]:
    is_new = np.append(True, (x[1:] != x[:-1]).any(1))[: len(x)]
    return x[is_new], np.cumsum(is_new) - 1


def _order(places: Floats | None, p: Floats, k: int) -> tuple[Floats, Floats]:
    """B, and its derivatives in log ℓ and logit w."""
    if places is None:
        return np.eye(k), np.zeros((2, k, k))
    q, w = (places[:, None] - places) ** 2 * np.exp(-2 * p[0]), expit(p[1])
    near, slope = FAMILIES[USUAL].with_slope(q.copy())
    apart = near - np.eye(k)
    return np.eye(k) + w * apart, np.array([-2 * w * slope * q, w * (1 - w) * apart])


class KernelDerivatives:
    """The kernel among some sites, and sums over its derivatives, without forming any of them."""

    def __init__(self, kernel: JointKernel, sites: TaskSites) -> None:
        log_amplitude = sites.at_rows(kernel.amplitude)
        self._terms = [_Term(part, sites, log_amplitude) for part in kernel.parts]
        self.covariance = np.full((len(sites), len(sites)), LEVEL)
        for term in self._terms:
            self.covariance += term.of_points * term.of_tasks

    def total(self, weight: Floats) -> Values:
        """Σ weight ∘ ∂K, for each parameter. The weight is symmetric."""
        return _by_name([term.total(weight) for term in self._terms])

    def times(self, vector: Floats) -> Values:
        """∂K @ vector, in a column for each parameter."""
        return _by_name([term.times(vector) for term in self._terms])

    def times_by_amplitude(self, vector: Floats, changes: Floats) -> Floats:
        """∂K @ vector, for each column of changes in the rows' log A."""
        weighted = reduce(np.add, (t.power * t.of_points * t.of_tasks for t in self._terms))
        return rescaled_times(weighted, vector, changes)


def rescaled_times(covariance: Floats, vector: Floats, changes: Floats) -> Floats:
    """∂covariance @ vector, for each column of changes in the rows' log sd."""
    return changes * (covariance @ vector)[:, None] + covariance @ (changes * vector[:, None])


class _Sums(NamedTuple):
    """Along the last axis."""

    metric: list[Floats]  # log length scales, bends and relevances
    variances: Floats
    power: Floats
    tasks: Values


def _by_name(parts: list[_Sums]) -> Values:
    lengths, bends, relevances = zip(*(part.metric for part in parts), strict=True)
    sums = {"variance": np.concatenate([part.variances for part in parts], -1)}
    for part in parts:
        sums |= {name: sums.get(name, 0) + each for name, each in part.tasks.items()}
    powers = np.stack([part.power for part in parts], -1)
    shared = {"bend": np.sum(bends, 0), "relevance": np.sum(relevances, 0)}
    return sums | shared | {"length": np.concatenate(lengths, -1), "power": powers}


class _Term:
    """One part. What depends on the points alone is computed once for each group."""

    def __init__(self, part: Part, sites: TaskSites, log_amplitude: Floats) -> None:
        self._part, self._sites, self._log_amplitude = part, sites, log_amplitude
        self.power = part.power
        self._derivatives = Derivatives(part.metric, x := sites.x[sites.first])
        q = self._derivatives.q
        self._families, self._slope = [part.constant(x, x)], np.zeros(q.shape)
        for family, variance in zip(part.families, part.variances[1:], strict=True):
            correlation, slope = family.with_slope(q.copy())
            self._families.append(variance * correlation)
            self._slope += variance * slope
        self._sum = reduce(np.add, self._families)
        self._factor = np.exp(part.power * log_amplitude)
        self._by_task = np.eye(sites.tasks)[sites.task] * self._factor[:, None]
        self.of_points = spread(self._sum, sites.point, sites.point)
        self.of_tasks = _of_tasks(part, sites.task, log_amplitude, sites.task, log_amplitude)

    def total(self, weight: Floats) -> _Sums:
        sites, part = self._sites, self._part
        by_points = sites.by_group(sites.by_group(weight * self.of_tasks).T)
        by_rows = (weight * self.of_points) @ self._by_task
        of_rows = self._factor * (by_rows * part.tasks[sites.task]).sum(1)
        by_tasks = self._by_task.T @ by_rows
        return _Sums(
            self._derivatives.split(self._derivatives.total(self._slope * by_points)),
            np.array([np.vdot(by_points, family) for family in self._families]),
            2 * self._log_amplitude @ of_rows,
            {name: np.tensordot(each, by_tasks) for name, each in part.by_tasks.items()},
        )

    def times(self, vector: Floats) -> _Sums:
        sites, part, factor = self._sites, self._part, self._factor[:, None]
        point, task = sites.point, sites.task
        at_points = sites.by_group(self._by_task * vector[:, None])
        mixed, by_rows = at_points @ part.tasks, factor * (self._sum @ at_points)[point]
        of_metric = np.array([self._derivatives.times(self._slope, each) for each in mixed.T])
        variances = factor * np.transpose([(each @ mixed)[point, task] for each in self._families])
        logs = self._log_amplitude
        power = logs * variances.sum(1) + (self.of_points * self.of_tasks) @ (logs * vector)
        return _Sums(
            self._derivatives.split(factor * of_metric[task, point]),
            variances,
            power,
            {
                n: np.einsum("pib,ib->ip", each[:, task], by_rows)
                for n, each in part.by_tasks.items()
            },
        )
