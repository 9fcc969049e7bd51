"""What shocks and actions do to each part of the state, found by trying them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.control.approximation import FEW_VALUES
from krigo.control.budget import BudgetPlan
from krigo.control.process import Process
from krigo.control.rollout import Stream, generator
from krigo.control.stratified import advance_groups, exogenous_columns
from krigo.execution.parallel import Map

EVENTS = 10  # how many of a rare event an average should see
_FEWEST_SHOCKS = 4
# The error in the mean of a node's next states, in their sds. The loss goes as its square.
_DRIFT_ERROR = 0.04
_USUAL_KURTOSIS = 30
_SHOCKS, _SHARE = 16, 0.08  # in a group; and of the budget
_PAIRS = 50  # of states that differ only in steered columns, at each date
_STATES = 2, 1024  # in one probe: the fewest and the most


class _Probe(NamedTuple):
    """Of one date. The quantities are the reward and then the columns of the next state."""

    moments: Floats  # (4, quantities): Σ 1, Σ e², Σ e⁴ over the noise e; Σ (a group's mean e)²
    is_moved: Bools  # columns, by the choice of action
    move: Floats  # each column's shortest common one, or 0
    reached: dict[str, Any]  # a few next states, which have each column's extremes and labels
    cost: int


@dataclass(frozen=True, eq=False)
class Survey:
    """Probes of every date, since a risk may be of one date alone."""

    process: Process
    pilot: list[Floats]
    seed: int
    moments: Floats  # (dates, 4, quantities)
    is_moved: Bools
    move: Floats
    reached: Floats
    cost: int

    @classmethod
    def of(cls, plan: BudgetPlan, pilot: list[Floats], seed: int) -> Self | None:
        """None if the budget is too small."""
        process, dates = plan.process, len(pilot)
        count = min(int(_SHARE * plan.budget / dates / process.arms / _SHOCKS / 2), _STATES[1])
        if count < _STATES[0]:
            return None
        probes = [_probe(process, seed, (t, (), pilot[t][:count])) for t in range(dates)]
        return cls(
            process,
            pilot,
            seed,
            np.array([probe.moments for probe in probes]),
            np.any([probe.is_moved for probe in probes], axis=0),
            probes[dates // 2].move,
            _outline(np.vstack([*map(_outline, pilot), *_reached(process, probes)])),
            sum(probe.cost for probe in probes),
        )

    def deepened(self, transitions: float, map_: Map) -> Self:
        """After up to so many more transitions, which may meet an event that is rarer yet."""
        dates, count = len(self.pilot), min(_STATES[1], len(self.pilot[0]))
        rounds = int(transitions / dates / self.process.arms / _SHOCKS / 2 / count)
        if not rounds:
            return self
        jobs = (
            (t, (0, i), states.take(i * count + np.arange(count), axis=0, mode="wrap"))
            for t, states in enumerate(self.pilot)
            for i in range(rounds)
        )
        probes = map_(partial(_probe, self.process, self.seed), jobs)
        moments = np.reshape([probe.moments for probe in probes], (dates, rounds, 4, -1)).sum(1)
        return replace(
            self,
            moments=self.moments + moments,
            reached=_outline(np.vstack([self.reached, *_reached(self.process, probes)])),
            cost=self.cost + sum(probe.cost for probe in probes),
        )

    @property
    def is_random(self) -> Bools:
        """For each quantity."""
        return np.asarray(self.moments[:, 1].any(0))

    @property
    def is_steered(self) -> Bools:
        """The columns that actions move, or that shocks do not."""
        return np.asarray(self.is_moved | ~self.is_random[1:])

    @property
    def rarities(self) -> Floats:
        """For each quantity, the transitions to one rare event (about its kurtosis), or 0."""
        count, second, fourth, _ = self.moments.swapaxes(0, 1)
        kurtosis = count * fourth / np.where(second > 0, second, 1) ** 2
        return np.asarray((kurtosis.max(0) - _USUAL_KURTOSIS).clip(0))

    @property
    def shocks(self) -> float:
        """How many one state needs. Stratifying does least for rare events."""
        _, second, _, between = self.moments.swapaxes(0, 1)
        drift = 2 * _SHOCKS**2 * (between / np.where(second > 0, second, 1)).max()
        return float(max(drift / _DRIFT_ERROR**2, EVENTS * self.rarities.max(), _FEWEST_SHOCKS))

    def values(self, t: int) -> list[Floats]:
        """Of each column. Where a rare event leads, the pilot may have been at other dates only."""
        return list(self._values[t])

    @cached_property
    def _values(self) -> list[list[Floats]]:
        values = [[*map(distinct, states.T)] for states in self.pilot]
        for j in np.flatnonzero(self.rarities[1:]).tolist():
            for date in values[1:]:
                date[j] = distinct(np.append(date[j], self.reached[:, j]))
        return values


def steered_columns(process: Process, pilot: list[Floats], seed: int) -> tuple[Bools, int]:
    """Those that depend on the action or on another such; and the cost of finding them."""
    columns = np.arange(len(process.names))
    if exogenous := exogenous_columns(process):
        return columns >= exogenous, 0
    is_steered, cost = np.zeros(len(columns), dtype=bool), 0
    for _ in columns:
        known = is_steered.copy()
        for t in range(len(pilot)):
            states = pilot[t][: 2 * _PAIRS].copy()
            states[1::2, ~known] = states[::2, ~known]
            rng = generator(seed, Stream.DESIGN, t, 2, 0)
            try:
                row, action = np.nonzero(process.allowed_at(t, states).T)
                cost, path = cost + len(row), row // 2
                moved = process.advance(t, states[row], action, path, rng).states
            except Exception:
                # Parts of two states need not make a third, and then none can be set apart.
                return np.ones_like(is_steered), cost
            change = np.abs(moved - moved[path.searchsorted(path)]).max(0)
            is_steered |= change > 1e-9 * np.abs(moved).max(0)
        if (is_steered == known).all() or is_steered.all():
            break
    return is_steered, cost


def distinct(column: Floats) -> Floats:
    """One value may have been reached in several ways, with different rounding."""
    values = np.unique(column)
    return np.asarray(values[np.diff(values, prepend=-np.inf) > 1e-12 * np.abs(values).max()])


def smooth_columns(states: Floats) -> Bools:
    return np.array([len(distinct(column)) > FEW_VALUES for column in states.T])


def _probe(process: Process, seed: int, job: tuple[int, tuple[int, ...], Floats]) -> _Probe:
    """By two groups of shocks from each state."""
    t, key, states = job
    states = states.repeat(2, 0)
    action, group = np.nonzero(process.allowed_at(t, states))
    rng = generator(seed, Stream.DESIGN, t, *key)
    reward, moved, cost = advance_groups(process, t, states[group], action, group, _SHOCKS, rng)
    noise = np.vstack([reward, moved.T]).reshape(-1, len(group) // 2, 2, _SHOCKS)
    noise -= noise[:, :, :1, :1].copy()  # so that what is constant has exactly none
    means = noise.mean(3)
    squares = (noise - means.mean(2)[..., None, None]).reshape(len(noise), -1) ** 2
    moments = [
        np.full(len(noise), squares.shape[1]),
        squares.sum(1),
        (squares**2).sum(1),
        2 * means.var(2).sum(1),
    ]
    first = moved[::_SHOCKS]
    _, leader, member = np.unique(group, return_index=True, return_inverse=True)
    is_moved = (first != first[leader[member]]).any(0) & (not exogenous_columns(process))
    moves = np.array([*map(_common_move, (first - states[group]).T)])
    # As the user knows them, since a worker may have met a label that is new.
    reached = process.columns(_outline(moved))
    return _Probe(np.array(moments), is_moved, moves, reached, cost)


def _reached(process: Process, probes: Iterable[_Probe]) -> list[Floats]:
    return [process.read(probe.reached) for probe in probes]


def _outline(states: Floats) -> Floats:
    """States with the two ends of each column, and all its values if they are few."""
    rows = [states.argmin(0), states.argmax(0)]
    for column in states.T:
        if len(np.unique(column[:: 1 + len(column) // 1024])) <= FEW_VALUES:
            firsts = np.unique(column, return_index=True)[1]
            rows += [firsts] * (len(firsts) <= FEW_VALUES)
    return np.asarray(states[np.unique(np.concatenate(rows))])


def _common_move(moves: Floats) -> float:
    sizes, counts = np.unique(np.abs(moves).round(12), return_counts=True)
    return float(next(iter(sizes[(sizes > 0) & (counts > 0.1 * len(moves))]), 0))
