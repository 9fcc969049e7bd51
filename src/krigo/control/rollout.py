"""Follow a policy forward, with several arms on each path that share its shocks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from krigo.arrays import Bools, Floats, Ints
from krigo.control.approximation import Approximation
from krigo.control.differences import Pairs, regrets
from krigo.control.process import Process
from krigo.control.surfaces import Surfaces
from krigo.execution.parallel import Map, serial_map

_BLOCK = 16_384  # paths: enough to hide Python's overhead, and few enough to stay in cache

Value = Callable[[Process, int, Floats], Floats]  # of shape (1, states)


class DecisionRule(NamedTuple):
    """One date's policy: for some pairs of actions, how much more the first is worth.

    Without pairs, it has what each action is worth.
    """

    pairs: Pairs
    differences: Approximation | Surfaces

    def regrets(self, process: Process, t: int, states: Floats, allowed: Bools) -> Floats:
        ahead = self.differences(process, t, states)
        return (
            regrets(-ahead, self.pairs, allowed)
            if self.pairs
            else np.where(allowed, -ahead, np.inf)
        )

    def value(self, process: Process, t: int, states: Floats) -> Floats:
        """(1, states). Only a rule without pairs has one."""
        return np.asarray(
            -self.regrets(process, t, states, process.allowed_at(t, states)).min(0)[None]
        )


def pairs_allowed_together(allowed: Bools) -> list[tuple[int, int]]:
    """The pairs of actions that some state has a choice between."""
    pairs = combinations(range(len(allowed)), 2)
    return [(i, j) for i, j in pairs if (allowed[i] & allowed[j]).any()]


@dataclass(frozen=True, eq=False)
class Rollout:
    """A process, with the rules to follow and where to stop following them."""

    process: Process
    rules: Mapping[int, DecisionRule]
    ending: tuple[int, Value] | None = None  # a date, and the fitted value there

    def choose(self, t: int, states: Floats) -> Ints:
        allowed, rule = self.process.allowed_at(t, states), self.rules.get(t)
        # A loop over the few actions is far quicker than argmin along the short axis.
        action = np.zeros(len(states), dtype=np.intp)
        for number in range(1, len(allowed)):
            action[allowed[number] & ~allowed[:number].any(0)] = number
        contested = np.flatnonzero(allowed.sum(0, dtype=np.int8) > 1)
        if rule is not None and len(contested):
            among = states.take(contested, axis=0)
            regret = rule.regrets(self.process, t, among, allowed.take(contested, axis=1))
            best, least = np.zeros(len(contested), dtype=np.intp), regret[0]
            for number, own in enumerate(regret[1:], 1):
                best, least = np.where(own < least, number, best), np.minimum(own, least)
            action[contested] = best
        return action

    def compare(self, t: int, states: Floats, arms: Bools, rng: Generator) -> tuple[Floats, int]:
        """Each arm's total reward, and the cost. Arms that all meet leave out what they share."""
        path, action = np.nonzero(arms.T)
        totals, cost = self._follow(t, states.take(path, axis=0), path, action, rng)
        table = np.zeros(arms.shape)
        table[action, path] = totals
        return table, cost

    def value(self, t: int, states: Floats, rng: Generator) -> tuple[Floats, int]:
        """The total reward from each state, and the cost in transitions."""
        return self._follow(t, states, np.arange(len(states)), None, rng)

    def _follow(
        self, start: int, states: Floats, path: Ints, first: Ints | None, rng: Generator
    ) -> tuple[Floats, int]:
        """The rows of a path are adjacent. With first actions, only their differences matter."""
        process, totals, cost = self.process, np.zeros(len(states)), 0
        rows, whole = np.arange(len(states)), np.bincount(path)[path]
        end = process.stages if self.ending is None else self.ending[0]
        for t in range(start, end):
            action = first if first is not None and t == start else self.choose(t, states)
            reward, states, transitions = process.advance(t, states, action, path, rng)
            totals[rows] += reward
            cost += transitions
            live = ~process.is_over(states)
            if first is not None:
                live &= ~_met(states, path, whole)
            if not live.all():
                keep = np.flatnonzero(live)
                if not len(keep):
                    return totals, cost
                states, rows = states.take(keep, axis=0), rows[keep]
                whole, path = whole[keep], path[keep]
                path = np.cumsum(np.diff(path, prepend=path[0]) > 0)
        rest = (
            process.final_reward(states)
            if self.ending is None
            else self.ending[1](process, end, states)[0]
        )
        totals[rows] += rest
        return totals, cost


def _met(states: Floats, path: Ints, whole: Ints) -> Bools:
    """The rows of paths whose arms have all come to one state: from here on they earn the same."""
    same = path[1:] == path[:-1]
    if not same.any():
        return np.zeros(len(path), dtype=bool)
    for column in states.T:
        same &= np.abs(column[1:] - column[:-1]) <= 1e-12 * np.abs(column[1:])
    agreeing = 1 + np.bincount(path[1:][same], minlength=path[-1] + 1)[path]
    return np.asarray((agreeing == whole) & (whole > 1))


class Stream(IntEnum):
    """Independent random streams, so that no evaluation can meet a training path."""

    PILOT, DESIGN, TRAINING, EVALUATION, BOUND = range(5)


def generator(seed: int, stream: Stream, *keys: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *keys)))


@dataclass
class PathSampler:
    """Simulates in blocks, here or on workers. The samples are the same either way."""

    seed: int
    stream: Stream
    map: Map = serial_map
    transitions: int = 0  # simulated so far

    def __call__(
        self, rollout: Rollout, t: int, states: Floats, arms: Bools | None, counts: Ints, key: int
    ) -> Floats:
        """`counts` samples from each state in turn: of its value, or with `arms` of each action."""
        site = np.repeat(np.arange(len(states)), counts)
        blocks = np.array_split(site, -(-len(site) // _BLOCK))
        rngs = [generator(self.seed, self.stream, t, key, i) for i in range(len(blocks))]
        jobs = zip(blocks, rngs, strict=True)
        results = self.map(partial(_simulate, rollout, t, states, arms), jobs)
        self.transitions += sum(cost for _, cost in results)
        return np.concatenate([samples for samples, _ in results], axis=-1)


def _simulate(
    rollout: Rollout, t: int, states: Floats, arms: Bools | None, job: tuple[Ints, Generator]
) -> tuple[Floats, int]:
    site, rng = job
    if arms is None:
        return rollout.value(t, states[site], rng)
    return rollout.compare(t, states[site], arms[:, site], rng)
