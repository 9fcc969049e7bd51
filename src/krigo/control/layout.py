"""Whether a problem can be tabulated within its budget, and on which nodes and how many shocks."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.control.approximation import FEW_VALUES
from krigo.control.budget import BudgetPlan
from krigo.control.process import Process
from krigo.control.rollout import Stream, generator
from krigo.control.stratified import advance_groups, exogenous_columns

_MOST_SMOOTH = 2
_FEWEST_NODES, _USUAL_NODES, _MOST_NODES = 20, 30, 400  # on a smooth axis
# Actions spread a column such as a stock far wider than shocks do, so it takes more nodes.
_STEERED = 12
_STEERED_BUDGET = 3  # and a default budget is this many times as large
_FEWEST_SHOCKS = 4
# By the number of smooth axes: the power of a surplus that goes to each one's nodes, and the most
# shocks that are of use, as a multiple of the fewest.
_SURPLUS_POWER, _MOST_SHOCKS = (0, 1 / 2, 1 / 7), (256, 32, 256)
# The error in the mean of a node's next states, in their sds. The loss goes as its square.
_DRIFT_ERROR = 0.04
_EVENTS, _USUAL_KURTOSIS = 10, 30  # how many of a rare event a node should see
_PROBE_SHOCKS, _PROBE_SHARE = 16, 0.08
_PROBES = 2, 1024  # states at each date: the fewest and the most


class Layout(NamedTuple):
    axes: list[Floats]
    is_smooth: Bools  # where states fall between the nodes
    shocks: int  # at each node


class Tables(NamedTuple):
    layouts: list[Layout]  # one for each date, or none
    probing: int  # the transitions that it took to find them
    budget: int  # of all dates
    share: int = 0  # the most that one date takes


def plan_tables(plan: BudgetPlan, pilot: list[Floats], seed: int, *, is_default: bool) -> Tables:
    process, dates = plan.process, len(pilot)
    typical = [pilot[t] for t in {dates // 4, dates // 2, max(dates - 2, 0)}]
    count = int(_PROBE_SHARE * plan.budget / dates / process.arms / _PROBE_SHOCKS / 2)
    if count < _PROBES[0] or not all(map(_fills_a_small_box, typical)):
        return Tables([], 0, plan.budget)
    # Every date is probed, since a risk may be of one date alone.
    probes = [_Probe.at(process, t, pilot[t], min(count, _PROBES[1]), seed) for t in range(dates)]
    shocks, are_random, are_moved, moves, costs = zip(*probes, strict=True)
    is_steered = ~np.any(are_random, axis=0) | np.any(are_moved, axis=0)
    has_stock = any((_is_smooth(states) & is_steered).any() for states in typical)
    budget = plan.budget * (_STEERED_BUDGET if is_default and has_stock else 1)
    # The floors and one share are kept back, in case a date fails and the rest are ranked.
    share = int(budget - plan.pilot_paths * dates - sum(costs) - plan.floors.sum()) // (dates + 1)
    planner = _Planner(
        process, share, 2 * math.ceil(max(shocks) / 2), is_steered, moves[dates // 2]
    )
    found = [own for states in pilot if (own := planner.layout(states))]
    if len(found) < dates:
        return Tables([], sum(costs), plan.budget)
    return Tables(found, sum(costs), budget, share)


class _Probe(NamedTuple):
    """What a date's shocks and actions do to each column."""

    shocks: float  # how many a node needs
    is_random: Bools
    is_moved: Bools  # by the choice of action
    move: Floats  # the shortest common one, or 0
    cost: int

    @classmethod
    def at(cls, process: Process, t: int, pilot: Floats, count: int, seed: int) -> Self:
        """By two groups of shocks from each of so many states."""
        states = pilot[np.arange(count) % len(pilot)].repeat(2, 0)
        action, group = np.nonzero(process.allowed_at(t, states))
        rng = generator(seed, Stream.DESIGN, t)
        reward, moved, cost = advance_groups(
            process, t, states[group], action, group, _PROBE_SHOCKS, rng
        )
        results = np.column_stack([reward, moved]).reshape(len(group) // 2, 2, _PROBE_SHOCKS, -1)
        results = results - results[:, :1, :1]
        is_random, first = np.asarray(results.any((0, 1, 2))), moved[::_PROBE_SHOCKS]
        _, leader, own = np.unique(group, return_index=True, return_inverse=True)
        is_moved = (first != first[leader[own]]).any(0) & (not exogenous_columns(process))
        moves = np.array([*map(_common_move, (first - states[group]).T)])
        return cls(_shocks_needed(results[..., is_random]), is_random[1:], is_moved, moves, cost)


def _shocks_needed(results: Floats) -> float:
    """From results by state, group, shock and quantity. Stratifying does least for rare events."""
    results = results - results.mean((1, 2), keepdims=True)
    results /= np.abs(results).max((0, 1, 2), initial=0)
    results /= np.sqrt((results**2).mean((0, 1, 2)))
    between = (np.diff(results.mean(2), axis=1) ** 2).mean((0, 1)).max(initial=0) / 2
    # The kurtosis of a rare event is about one over its chance.
    rarity = (results**4).mean((0, 1, 2)).max(initial=0) - _USUAL_KURTOSIS
    return float(max(_PROBE_SHOCKS * between / _DRIFT_ERROR**2, _EVENTS * rarity, _FEWEST_SHOCKS))


@dataclass(frozen=True, eq=False)
class _Planner:
    process: Process
    transitions: float  # for each date
    least_shocks: int
    is_steered: Bools
    move: Floats

    def layout(self, states: Floats) -> Layout | None:
        values, is_smooth = [*map(_distinct, states.T)], _is_smooth(states)
        if (smooth := int(is_smooth.sum())) > _MOST_SMOOTH or self.process.labelled[
            is_smooth
        ].any():
            return None
        sizes = np.where(is_smooth, np.where(self.is_steered, _STEERED, 1.0), [*map(len, values)])
        # Columns that share a step cost no transitions, but they take time.
        simulated = sizes[: exogenous_columns(self.process) or None].prod() * self.process.arms
        room = self.transitions / max(simulated, sizes.prod() / 4)
        surplus = room / self.least_shocks / _USUAL_NODES**smooth
        nodes = _USUAL_NODES * max(surplus, 0) ** (
            _SURPLUS_POWER[smooth] if surplus > 1 else 1 / max(smooth, 1)
        )
        if nodes < _FEWEST_NODES or (surplus < 1 and not smooth):
            return None
        counts = np.minimum(nodes * sizes, _MOST_NODES)
        for j in np.flatnonzero(is_smooth & self.is_steered).tolist():
            values[j] = _even_axis(values[j], counts[j], self.move[j])
            counts[~self.is_steered] *= min(counts[j] / len(values[j]), 1.5)
        for j in np.flatnonzero(is_smooth & ~self.is_steered).tolist():
            values[j] = _axis(values[j], counts[j])
        room /= (np.array([*map(len, values)]) / sizes)[is_smooth].prod()
        shocks = 2 * int(min(room, _MOST_SHOCKS[smooth] * self.least_shocks) / 2 + 1e-9)
        return Layout(values, is_smooth, shocks)


def _common_move(moves: Floats) -> float:
    sizes, counts = np.unique(np.abs(moves).round(12), return_counts=True)
    return float(next(iter(sizes[(sizes > 0) & (counts > 0.1 * len(moves))]), 0))


def _distinct(column: Floats) -> Floats:
    """One value may have been reached in several ways, with different rounding."""
    values = np.unique(column)
    return np.asarray(values[np.diff(values, prepend=-np.inf) > 1e-12 * np.abs(values).max()])


def _is_smooth(states: Floats) -> Bools:
    return np.array([len(_distinct(column)) > FEW_VALUES for column in states.T])


def _fills_a_small_box(states: Floats) -> bool:
    """Whether the smooth columns are few, and are low, middling and high in every combination."""
    smooth = states[:, _is_smooth(states)].T
    if len(smooth) != _MOST_SMOOTH:
        return len(smooth) < _MOST_SMOOTH
    first, second = (
        np.quantile(np.unique(own), [1 / 3, 2 / 3]).searchsorted(own) for own in smooth
    )
    return len(np.unique(3 * first + second)) == 9


def _axis(values: Floats, count: float) -> Floats:
    """Up to so many nodes among a column's values, half by their rank and half evenly."""
    share = (np.linspace(0, 1, len(values)) + (values - values[0]) / np.ptp(values)) / 2
    return _like(values, np.interp(np.linspace(0, 1, int(count)), share, values))


def _even_axis(values: Floats, count: float, move: float) -> Floats:
    """If it can, a common move goes from node to node, which spares an interpolation."""
    spacing = float(np.ptp(values)) / (int(count) - 1)
    spacing = move / (move // spacing) if move >= spacing else spacing
    inner = np.arange(values[0], values[-1] - 1e-6 * spacing, spacing)
    return _like(values, np.append(inner, values[-1]))


def _like(values: Floats, nodes: Floats) -> Floats:
    """A column of whole numbers keeps to those that it has had."""
    if (values == values.round()).all():
        nodes = values[values.searchsorted(nodes - 1e-9).clip(0, len(values) - 1)]
    return np.unique(nodes)
