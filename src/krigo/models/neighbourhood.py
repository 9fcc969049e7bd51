"""Models of the runs nearest the best one, which hand on what they learn from step to step.

Each inherits a metric, the weights of its kernels and a radius of trust from the one that came
before the last local run. So it is a function of the results, and costs one factorisation.

Symbols
    c   (d,) the centre; k of its columns may move
    M   (k, k) the metric, with determinant 1: a running geometric mean of |Hessian|
    z   (x − c) M^½/scale, a local point
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import nnls

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.gp import priors
from krigo.models.feasibility import Output, is_feasible
from krigo.models.runs import TrialArrays
from krigo.space import Space

_FEWEST_LEVELS = 9  # a variable with fewer allowed values has no neighbourhood to speak of
_MOST_SITES = 250
_RATE = 0.2  # the newest Hessian's share in the metric
_TYPICAL = 0.6  # the quantile of distances, and of values, that counts as 1


class Inheritance(NamedTuple):
    log_metric: Floats
    weights: list[Floats]  # for each output
    radius: float  # in the metric


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    centre: Floats
    columns: Bools
    values: Floats  # of each output, at the centre
    outputs: Sequence[Output]
    inherited: Inheritance
    to_z: Floats  # (k, k) M^½/scale
    scale: float
    models: list[gp.QuadraticGP]  # of (output − value)/unit
    units: Floats

    def to_local(self, x: Floats) -> Floats:
        return np.asarray((x - self.centre)[..., self.columns] @ self.to_z)

    @cached_property
    def limits(self) -> list[tuple[int, float, float]]:
        """(output, sign, slack) for each side of a limit: sign·model must not exceed the slack."""
        return [
            (i, sign, sign * (bound - self.values[i]) / self.units[i])
            for i, output in enumerate(self.outputs)
            for sign, bound in [(-1.0, output.low), (1.0, output.high)]
            if np.isfinite(bound)
        ]

    def reaching_next_values(self, space: Space) -> Self | None:
        """Trusted as far as each discrete variable's next value, if it is not already."""
        levels = np.array([column.size for column in space.columns], float)[self.columns]
        spans = np.linalg.norm(np.linalg.inv(self.to_z), axis=0) / self.scale
        radius = float((1 / (levels - 1) / spans).max())
        if radius <= self.inherited.radius:
            return None
        return replace(self, inherited=self.inherited._replace(radius=radius))

    def after(self, x: Floats, gain: float) -> Inheritance:
        """What is handed on, once a local run at x has gained so much on the centre."""
        t, radius = self.to_local(x), self.inherited.radius
        length = self.scale * float(np.linalg.norm(t))
        hoped = self.models[0].predict(0 * t)[0] - self.models[0].predict(t)[0]
        if gain == 0:  # on a plateau, only a longer step can show anything
            radius = max(radius, 2 * length)
        elif gain < 0:
            # In many variables a step fails for want of runs, more often than for its length.
            radius = np.clip(2 * length, 0.3 * radius, radius) * 0.5 ** (len(t) ** -0.5)
        elif gain > 0.25 * hoped * self.units[0]:
            radius = max(2 * length, 0.7 * radius)
        log_metric = (1 - _RATE) * self.inherited.log_metric + _RATE * self._log_curvature()
        weights = [model.next_weights() for model in self.models]
        return Inheritance(log_metric, weights, float(np.clip(radius, 1e-9, len(t) ** 0.5 / 2)))

    def _log_curvature(self) -> Floats:
        """That of the Lagrangian, since along a limit the limit's own bend counts."""
        hessian = self.models[0].hessian()
        if self.limits:
            origin, reach = np.zeros(len(hessian)), self.inherited.radius / self.scale
            slopes = [model.predict(origin)[2] for model in self.models]
            # Least-squares multipliers, with a penalty on those of limits that are out of reach.
            normals = np.array([sign * slopes[i] for i, sign, _ in self.limits]).T
            slacks = np.diag([slack / reach for *_, slack in self.limits])
            target = np.append(-slopes[0], np.zeros(len(slacks)))
            multipliers = nnls(np.concatenate([normals, slacks]), target)[0]
            for (i, sign, _), multiplier in zip(self.limits, multipliers, strict=True):
                hessian += sign * multiplier * self.models[i].hessian() if multiplier else 0
        return _of_eigenvalues(_centred_logarithms, self.to_z @ hessian @ self.to_z)


def _feasible_values(space: Space, runs: TrialArrays, outputs: Sequence[Output]) -> Floats:
    """Each run's value if it is feasible as observed, and otherwise infinity."""
    feasible = runs.complete & is_feasible(space, runs.x, outputs[1:], runs.mean.T[1:])
    return np.where(feasible, runs.mean[:, 0], np.inf)


def local_columns(space: Space, centre: Floats) -> Bools:
    """Those that a local step may move."""
    columns = ~space.categorical & ~space.listed & space.active(centre[None])[0]
    columns &= ~space.continuous | space.movable(centre[None])[0]
    return np.asarray(columns & [column.size >= _FEWEST_LEVELS for column in space.columns])


def first_radius(k: int) -> float:
    """Wide enough to step over ripples. But a probe of each of many variables wanders far."""
    return min(max(0.6 / k, 0.05), 0.15)


def neighbourhood(
    space: Space, runs: TrialArrays, outputs: Sequence[Output], earlier: Neighbourhood | None
) -> Neighbourhood | None:
    """None if too few runs are like the best. `earlier` is that before the last local run."""
    values = _feasible_values(space, runs, outputs)
    if values[best := values.argmin()] == np.inf:
        return None
    centre = runs.x[best]
    columns = local_columns(space, centre)
    alike = np.flatnonzero(runs.complete & (runs.x == centre)[:, ~columns].all(1))
    if not 0 < (k := int(columns.sum())) < len(alike):
        return None
    if earlier is None or (earlier.columns != columns).any():
        weights = [np.array(priors.LOCAL_WEIGHTS)] * len(outputs)
        inherited = Inheritance(np.zeros((k, k)), weights, first_radius(k))
    else:
        last = np.flatnonzero(runs.origin == "local")[-1]
        inherited = earlier.after(runs.x[last], earlier.values[0] - values[last])
        if runs.origin[best] != "local" and (centre != earlier.centre).any():
            # Another kind of step has moved the centre, perhaps to another basin.
            jump = earlier.scale * float(np.linalg.norm(earlier.to_local(centre)))
            inherited = inherited._replace(radius=max(inherited.radius, min(jump, first_radius(k))))
    root = _of_eigenvalues(np.exp, inherited.log_metric / 2)
    z = (runs.x[alike] - centre)[:, columns] @ root
    distances = np.linalg.norm(z, axis=1)
    # Enough for a whole quadratic in few variables, and for its diagonal in many.
    count = min(max(4 * k + 12, min(int(0.6 * (k + 1) * (k + 2)), 100)), max(_MOST_SITES, 2 * k))
    nearest = np.argsort(distances, kind="stable")[:count]
    scale, y = _typical(distances[nearest]), runs.mean[alike[nearest]] - runs.mean[best]
    units = np.array([_typical(np.abs(each)) for each in y.T])
    to_variables = np.linalg.inv(root).astype(float)
    to_variables /= np.linalg.norm(to_variables, axis=0)
    models = [
        gp.QuadraticGP(z[nearest] / scale, each.clip(-1e8, 1e8), to_variables, weights)
        for each, weights in zip((y / units).T, inherited.weights, strict=True)
    ]
    frame = inherited, root / scale, scale
    return Neighbourhood(centre, columns, runs.mean[best], outputs, *frame, models, units)


def _typical(sizes: Floats) -> float:
    return float(np.quantile(sizes, _TYPICAL) or sizes.max() or 1.0)


def _centred_logarithms(curvatures: Floats) -> Floats:
    size = np.abs(curvatures) + 1e-300
    logarithms = np.log(size + 1e-4 * size.max() + 0.1 * np.median(size))
    return np.asarray(logarithms - logarithms.mean())


def _of_eigenvalues(function: Callable[[Floats], Floats], symmetric: Floats) -> Floats:
    values, vectors = np.linalg.eigh(symmetric)
    return np.asarray((vectors * function(values)) @ vectors.T)
