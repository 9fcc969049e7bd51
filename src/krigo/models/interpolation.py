"""Predictions at very many points, by cubic splines through exact ones on a grid.

An exact variance costs n² for n sites, and a spline 4ᵈ for d columns. The splines are compared with
exact predictions in the middle of each cell, where they err most. Any point at which that error is
not small beside the posterior's own sd is predicted exactly.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from krigo import gp
from krigo.arrays import Floats, Ints
from krigo.models.minimum import MANY_POINTS

Predict = Callable[[Floats], tuple[Floats, Floats]]
"""Points in; means and variances out, with a row for each surface and a column for each point."""

TOLERANCE = 0.005  # of an sd, in the mean and in the sd itself
_SAFETY = 2.0  # the error in the middle of a cell only estimates that in the rest of it
_MOST_COLUMNS = 3
_POINTS_PER_NODE = 40
_FINEST, _COARSEST = 1 / 24, 1 / 2  # steps, in length scales: no bump fits between such nodes
_LEAST_CELLS = 3  # a cubic takes four nodes


def interpolated(exact: Predict, x: Floats, metrics: Sequence[gp.Metric]) -> tuple[Floats, Floats]:
    """`exact(x)` to within the tolerance, if it is as smooth as a kernel on these metrics."""
    if len(x) < MANY_POINTS:
        return exact(x)
    if not (columns := metrics[0].categorical_columns):
        return _on_a_grid(exact, x, metrics)
    order = np.lexsort(x[:, columns].T)
    groups = np.split(order, 1 + np.flatnonzero(np.diff(x[:, columns][order], axis=0).any(1)))
    if len(groups) * _POINTS_PER_NODE * (_LEAST_CELLS + 1) > len(x):
        return exact(x)
    parts = np.concatenate([_on_a_grid(exact, x[rows], metrics) for rows in groups], axis=2)
    mean, variance = parts[:, :, order.argsort()]
    return mean, variance


def _on_a_grid(exact: Predict, x: Floats, metrics: Sequence[gp.Metric]) -> tuple[Floats, Floats]:
    """For points that differ only in numeric columns."""
    # These are slow to load, and seldom needed.
    from scipy.interpolate import NdBSpline, make_interp_spline
    from scipy.ndimage import maximum_filter

    if not (axes := _axes(x, metrics)):
        return exact(x)

    def tabulated(ticks: Sequence[Floats]) -> tuple[Floats, Floats]:
        """A grid's points, and the means and then the variances there, along the last axis."""
        grid = np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1)
        points = np.tile(x[0], (grid[..., 0].size, 1))
        points[:, list(axes)] = grid.reshape(len(points), -1)
        return grid, np.vstack(exact(points)).T.reshape(*grid.shape[:-1], -1)

    coefficients, knots = tabulated(list(axes.values()))[1], []
    for axis, nodes in enumerate(axes.values()):
        along = make_interp_spline(nodes, coefficients, axis=axis)
        coefficients = np.moveaxis(along.c, 0, axis)
        knots.append(along.t)
    spline = NdBSpline(tuple(knots), coefficients, 3)

    middles, truth = tabulated([(nodes[:-1] + nodes[1:]) / 2 for nodes in axes.values()])
    # An error may pass through 0 right in the middle of a cell, but not in its neighbours too.
    error = maximum_filter(np.abs(spline(middles) - truth), 3, axes=tuple(range(len(axes))))
    of_mean, of_variance = np.split(error * (_SAFETY / TOLERANCE), 2, axis=-1)
    least_variance = np.maximum(of_mean**2, of_variance / 2)

    mean, variance = np.split(spline(x[:, list(axes)]).T, 2)
    cells = tuple(_cell(nodes, x[:, column]) for column, nodes in axes.items())
    doubtful = np.flatnonzero((variance < least_variance[cells].T).any(0))
    mean[:, doubtful], variance[:, doubtful] = exact(x[doubtful])
    return mean, variance


def _axes(x: Floats, metrics: Sequence[gp.Metric]) -> dict[int, Floats]:
    """The nodes along each column that varies, or none if a grid would not pay."""
    line = np.linspace(x.min(0), x.max(0), 256)
    columns = np.flatnonzero(line[-1] > line[0]).tolist()
    # How far along the line each of its points is, in the shortest of the length scales.
    steps = np.max([np.diff(metric.scaled(line), axis=0) for metric in metrics], axis=0)
    distance = np.vstack([np.zeros(x.shape[1]), steps.cumsum(0)])
    for step in np.geomspace(_FINEST, _COARSEST, 40) if len(columns) <= _MOST_COLUMNS else ():
        counts = {j: 1 + max(math.ceil(distance[-1, j] / step), _LEAST_CELLS) for j in columns}
        if math.prod(counts.values()) * _POINTS_PER_NODE <= len(x):
            axes = {
                j: np.interp(np.linspace(0, distance[-1, j], count), distance[:, j], line[:, j])
                for j, count in counts.items()
            }
            # A column that varies only by rounding has no room for distinct nodes.
            return axes if all(np.diff(nodes).min() > 1e-12 for nodes in axes.values()) else {}
    return {}


def _cell(nodes: Floats, values: Floats) -> Ints:
    return np.searchsorted(nodes[1:-1], values)
