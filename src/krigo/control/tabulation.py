"""One date of the backward induction, where a grid of all states is cheaper than a model.

Every action is taken for one date from every node, and is worth its reward and the next date's
tabulated value. All of them share a few stratified shocks, so their differences need no smoothing.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from krigo.arrays import Bools, Floats
from krigo.control.approximation import Grid
from krigo.control.layout import Layout
from krigo.control.process import Process
from krigo.control.rollout import (
    DecisionRule,
    PathSampler,
    Stream,
    generator,
    pairs_allowed_together,
)
from krigo.control.stage import Solved
from krigo.control.stratified import advance_groups, exogenous_columns

_BLOCK = 16_384  # rows
_SPREAD_SHOCKS = 16
_UNITS = 64  # to a close call. Tables are rounded to whole units, which keeps files small
# Shocks are drawn for at least so many paths, or their number could be mistaken for that of a
# shock's own parts.
_FEWEST_PATHS = 400


def tabulate(
    process: Process, t: int, layout: Layout, later: Grid | None, sample: PathSampler
) -> tuple[Solved | None, Grid]:
    """The rule if there is a choice to make, and the value. `later` is the next date's."""
    (axes, is_smooth, shocks), exogenous = layout, exogenous_columns(process)
    nodes = Grid.nodes(axes)
    allowed = process.allowed_at(t, nodes)
    # The nodes that share a path are adjacent, and stay in one block.
    sharing = math.prod(map(len, axes[exogenous:])) if exogenous else 1
    step = sharing * max(1, _BLOCK // (sharing * shocks))
    jobs = [
        (nodes[i : i + step], allowed[:, i : i + step], i * bool(exogenous))
        for i in range(0, len(nodes), step)
    ]
    found = sample.map(partial(_worth, process, t, later, shocks, sharing, sample.seed), jobs)
    worths, spreads, costs = zip(*found, strict=True)
    sample.transitions += sum(costs)
    worth, spread = np.concatenate(worths, axis=1), np.concatenate(spreads) * is_smooth
    value = Grid(axes, _debiased(np.where(allowed, worth, -np.inf).max(0), spread, axes)[None])
    if not (pairs := pairs_allowed_together(allowed)):
        return None, value
    gaps = np.array([filled(worth[i] - worth[j], allowed[i] & allowed[j], axes) for i, j in pairs])
    unit = close_call(gaps) / _UNITS
    rule = DecisionRule(pairs, Grid(axes, gaps.astype(np.float32)).rounded(unit))
    return Solved(rule, np.empty((0, 0))), value.rounded(unit)


def close_call(gaps: Floats) -> float:
    """The size of a small difference between actions, leaving out ties. 0 if all are ties."""
    sizes = np.abs(gaps.ravel()[:: 1 + gaps.size // 50_000])
    sizes = sizes[sizes > 1e-12 * sizes.max(initial=0)]
    return float(np.quantile(sizes, 0.1)) if len(sizes) else 0.0


def _worth(
    process: Process,
    t: int,
    later: Grid | None,
    shocks: int,
    sharing: int,
    seed: int,
    job: tuple[Floats, Bools, int],
) -> tuple[Floats, Floats, int]:
    """(actions, nodes); the mean absolute deviation of each node's next state; and the cost."""
    nodes, allowed, key = job
    action, node = np.nonzero(allowed)
    shared = np.full_like(node, _FEWEST_PATHS // shocks)
    group = node // sharing if exogenous_columns(process) else shared
    rng = generator(seed, Stream.TRAINING, t, key)
    reward, moved, cost = advance_groups(process, t, nodes[node], action, group, shocks, rng)
    rest = process.final_reward(moved) if later is None else later.extended(moved)[0]
    worth = np.zeros(allowed.shape)
    worth[action, node] = (reward + rest * ~process.is_over(moved)).reshape(-1, shocks).mean(1)
    first = moved.reshape(len(node), shocks, -1)[
        np.unique(node, return_index=True)[1], :_SPREAD_SHOCKS
    ]
    return worth, np.abs(first - first.mean(1, keepdims=True)).mean(1), cost


def _debiased(values: Floats, spread: Floats, axes: list[Floats]) -> Floats:
    """Less what linear interpolation will add, which acts as extra variance in every step.

    Between nodes h apart it adds h² V″/12 on average, and less where steps are shorter than that.
    """
    shape = [len(axis) for axis in axes]
    table = values.reshape(shape).copy()
    for j, axis in enumerate(axes):
        if len(axis) > 2 and spread[:, j].any():
            own, h = np.moveaxis(table, j, -1), np.diff(axis)
            width, slopes = (h[1:] + h[:-1]) / 2, np.diff(own) / h
            reach = np.moveaxis(spread[:, j].reshape(shape), j, -1)[..., 1:-1]
            own[..., 1:-1] -= np.diff(slopes) * np.minimum(width / 12, reach / 4)
    return table.ravel()


def filled(values: NDArray[Any], is_known: Bools, axes: list[Floats]) -> NDArray[Any]:
    """The nearest known value elsewhere, above all along the longest axes."""
    if is_known.all():
        return values
    shape = [len(axis) for axis in axes]
    nearest = distance_transform_edt(
        ~is_known.reshape(shape),
        [1 / n**2 for n in shape],
        return_distances=False,
        return_indices=True,
    )
    return np.asarray(values.reshape(shape)[tuple(nearest)].ravel())
