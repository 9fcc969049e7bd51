"""The duality gap where actions lead to too many levels to follow, beside factors that they leave.

The penalty for knowing the shocks comes from the fitted value V. Let Q_t(s, a) be the expected
reward plus V_{t+1}, by inner shocks. Along an outer path the factors are fixed, and

    D_t(s) = max over a of Q_t(s, a) − V_t(s) + D_{t+1}(s′)

is a recursion in the levels alone. V_0 + E D_0 is an upper bound, whatever V is. With the policy's
own actions in place of the maximum it is the policy's value, so the gap is the difference.
D is interpolated on a grid finer than the policy's. It is small, and so is the error of that.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.control.approximation import FEW_VALUES, Grid
from krigo.control.bound import mean_gap
from krigo.control.evaluation import Estimate
from krigo.control.file import Stage
from krigo.control.layout import even_axis
from krigo.control.lookahead import NextValue, Structure, check_factors, interpolated, look_ahead
from krigo.control.probe import distinct, steered_columns
from krigo.control.process import Process
from krigo.control.rollout import PathSampler, Rollout, Stream, generator
from krigo.control.surfaces import at_levels

_NODES = 1, 400, 48  # on each smooth axis, by their number
_INNER_TO_A_SHOCK = 32  # stratified shocks over one date do the work of many whole paths
_PATHS = 8  # outer ones in a job
_PILOT_PATHS = 400


def stock_gap(
    rollout: Rollout, records: Mapping[int, Stage], paths: int, inner: int, sample: PathSampler
) -> Estimate | None:
    """None unless there are factors, and a fitted value at every date."""
    process = rollout.process
    if not all(each.surfaces or isinstance(each.value, Grid) for each in records.values()):
        return None
    rng = generator(sample.seed, Stream.BOUND, 0)
    pilot = [states for states, _ in process.pilot(_PILOT_PATHS, rng)]
    is_level = steered_columns(process, pilot, sample.seed)[0]
    values = [_value(process, t, records[t], is_level) for t in range(process.stages)]
    stocks = max(sum(len(distinct(c)) > FEW_VALUES for c in s.T[is_level]) for s in pilot)
    if is_level.all() or not is_level.any() or stocks >= len(_NODES) or not all(values):
        return None
    structure = Structure(is_level, _is_certain(process, pilot, is_level, rng))
    shocks, nodes = 2 * -(-inner // (2 * _INNER_TO_A_SHOCK)), _NODES[max(stocks, 1)]
    jobs = [(done, min(_PATHS, paths - done)) for done in range(0, paths, _PATHS)]
    follow = partial(_gaps, rollout, [*values, None], structure, shocks, nodes, sample.seed)
    return mean_gap(*map(np.concatenate, zip(*sample.map(follow, jobs), strict=True)))


def _gaps(
    rollout: Rollout,
    values: list[NextValue | None],
    structure: Structure,
    shocks: int,
    nodes: int,
    seed: int,
    job: tuple[int, int],
) -> tuple[Floats, Floats]:
    """Each path's gap, and the stakes of the policy's decisions."""
    (key, paths), process, is_level = job, rollout.process, structure.is_level
    followed, path, dates = np.tile(process.origin, (paths, 1)), np.arange(paths), []
    axes, earned, stakes = list(process.origin[is_level, None]), np.zeros(paths), np.zeros(0)
    for t, value in enumerate(values[:-1]):
        # The last level of each path is the one to which the policy has led.
        states = np.concatenate([at_levels(followed, is_level, axes), followed[:, None]], axis=1)
        rng = generator(seed, Stream.BOUND, t, key)
        with gp.single_threaded():
            worth = look_ahead(process, t, states, structure, values[t + 1], shocks, rng)[0]
            if t and value:
                levels, row = states[..., is_level], path.repeat(states.shape[1])
                fitted = interpolated(
                    value.table(followed), value.axes, row, levels.reshape(len(row), -1)
                )
                worth -= fitted.reshape(paths, 1, -1)
        site, action, level = np.nonzero(is_allowed := ~np.isnan(worth))
        moved = process.advance(t, states[site, level], action, site, rng).states
        check_factors(process, t, moved, site.searchsorted(site), is_level)
        chosen = rollout.choose(t, followed)
        earned += (taken := worth[path, chosen, -1])
        advantage = worth[..., -1] - taken[:, None]
        stakes = np.append(stakes, advantage[np.abs(advantage) > 0])
        followed = moved[(level == states.shape[1] - 1) & (action == chosen[site])]
        axes = [_axis(column, nodes) for column in moved.T[is_level]]
        dates.append((worth, is_allowed, moved[:, is_level], axes))
    rest = np.nanmax(dates.pop()[0][..., :-1], axis=1)
    for worth, is_allowed, levels, axes in reversed(dates):
        worth[is_allowed] += interpolated(rest, axes, np.nonzero(is_allowed)[0], levels)
        rest = np.nanmax(worth[..., :-1], axis=1)
    return rest.ravel() - earned, stakes


def _axis(reached: Floats, nodes: int) -> Floats:
    values = distinct(reached)
    return values if len(values) <= nodes else even_axis(values, nodes, 0)


def _value(process: Process, t: int, stage: Stage, is_level: Bools) -> NextValue | None:
    if surfaces := stage.surfaces:
        is_same = (surfaces.is_level == is_level).all()
        return NextValue(surfaces.axes, partial(surfaces.best, process, t)) if is_same else None
    assert isinstance(stage.value, Grid)
    axes = [stage.value.axes[j] for j in np.flatnonzero(is_level)]
    return NextValue(axes, partial(_tabulated, stage.value, is_level, axes))


def _tabulated(value: Grid, is_level: Bools, axes: list[Floats], states: Floats) -> Floats:
    every = at_levels(states, is_level, axes).reshape(-1, len(is_level))
    return np.asarray(value.extended(every).reshape(len(states), -1))


def _is_certain(
    process: Process, pilot: list[Floats], is_level: Bools, rng: np.random.Generator
) -> bool:
    """Whether two shocks give the same rewards and the same next levels, in all these states."""
    for t, states in enumerate(pilot):
        action, row = np.nonzero(process.allowed_at(t, states))
        first, second = (process.advance(t, states[row], action, row, rng) for _ in range(2))
        if (first.reward != second.reward).any() or (first.states != second.states)[
            :, is_level
        ].any():
            return False
    return True
