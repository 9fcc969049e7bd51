"""What each action is worth over one date, at many levels that share their factors.

A level is a part of the state that actions move, such as a stock or a mode. The other parts are
factors. They move by themselves, so the next date's value is needed at few points in them.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from krigo.arrays import Bools, Floats, Ints
from krigo.control.approximation import Grid
from krigo.control.process import Process
from krigo.control.stratified import advance_groups


class Structure(NamedTuple):
    is_level: Bools  # if none is, every part may be steered
    is_certain: bool  # whether rewards and the next levels are free of the shock


class NextValue(NamedTuple):
    axes: list[Floats]  # of the levels
    table: Callable[[Floats], Floats]  # (states, nodes), at the states' factors


def look_ahead(
    process: Process,
    t: int,
    states: Floats,
    structure: Structure,
    later: NextValue | None,
    shocks: int,
    rng: Generator,
) -> tuple[Floats, int]:
    """From states (sites, levels, columns), the worths (sites, actions, levels) and the cost.

    An action that is not allowed has NaN. Without `later`, the terminal reward follows.
    """
    (sites, levels, columns), is_level = states.shape, structure.is_level
    states = states.reshape(-1, columns)
    allowed = process.allowed_at(t, states).reshape(-1, sites, levels).swapaxes(0, 1)
    site, action, level = np.nonzero(allowed)
    rows, first = states.take(site * levels + level, axis=0), site.searchsorted(np.arange(sites))
    if later and structure.is_certain:
        reward, moved, cost = process.advance(t, rows, action, site, rng)
        check_factors(process, t, moved, first[site], is_level)
        _, ahead, more = advance_groups(
            process, t, rows[first], action[first], site[first], shocks, rng
        )
        table = later.table(ahead).reshape(sites, shocks, -1).mean(1)
        rest, cost = interpolated(table, later.axes, site, moved[:, is_level]), cost + more
    else:
        reward, moved, cost = advance_groups(process, t, rows, action, site, shocks, rng)
        path, leaders = (
            (shocks * each[:, None] + np.arange(shocks)).ravel() for each in (site, first)
        )
        if later is None:
            rest = process.final_reward(moved)
        elif is_level.any():
            check_factors(process, t, moved, leaders[path], is_level)
            rest = interpolated(later.table(moved[leaders]), later.axes, path, moved[:, is_level])
        else:
            rest = later.table(moved)[:, 0]
    worth = np.full(allowed.shape, np.nan)
    worth[allowed] = (reward + rest * ~process.is_over(moved)).reshape(len(site), -1).mean(1)
    return worth, cost


def interpolated(table: Floats, axes: list[Floats], row: Ints, levels: Floats) -> Floats:
    """In a table of shape (rows, nodes), between the nodes."""
    grids = Grid(axes, table.reshape(1, -1))
    return grids.extended(levels, row * math.prod(map(len, axes))).ravel()


def check_factors(process: Process, t: int, moved: Floats, leader: Ints, is_level: Bools) -> None:
    """A probe may have missed a state in which an action does move a factor."""
    is_live = ~process.is_over(moved)
    for j in np.flatnonzero(~is_level).tolist():
        column = moved[:, j]
        if (is_live & (np.abs(column - column[leader]) > 1e-9 * np.abs(column).max())).any():
            raise ValueError(f"at date {t}, actions move {process.names[j]!r} in a few states")
