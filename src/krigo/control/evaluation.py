"""Follow a policy on common paths: one seed gives the same shocks to any start, policy or model.

Training drops a path once it has stopped, which moves every later path's draws. Here the
simulator gets every path at every date, and a new generator at each.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from krigo.arrays import Bools, Floats, Ints
from krigo.control.process import Process
from krigo.control.rollout import Rollout, Stream, generator
from krigo.control.stopping import Stopping
from krigo.execution.parallel import Map

_BLOCK = 16_384  # paths to a job. It decides the draws, so changing it changes a seed's results.


class Estimate(NamedTuple):
    value: float
    standard_error: float

    @classmethod
    def of(cls, samples: Floats) -> Self:
        return cls(float(samples.mean()), float(samples.std(ddof=1) / math.sqrt(len(samples))))


class DateOfPaths(NamedTuple):
    """One date of every path. The action and reward of one that is not `live` are 0."""

    t: int
    live: Bools
    states: Floats
    action: Ints
    reward: Floats
    following: Floats


@dataclass(frozen=True)
class CommonPaths:
    """So many fresh paths, simulated in blocks here or on workers."""

    paths: int
    seed: int
    map: Map

    def totals(self, rollout: Rollout, t: int, state: Floats) -> Floats:
        """Each path's total reward from one state at date t."""
        sizes = [min(_BLOCK, self.paths - done) for done in range(0, self.paths, _BLOCK)]
        blocks = self.map(partial(_block_totals, rollout, t, state, self.seed), enumerate(sizes))
        return np.concatenate(blocks)


def follow(
    rollout: Rollout, first: int, states: Floats, seed: int, block: int = 0
) -> Iterator[DateOfPaths]:
    """From date `first`, until the last or until every path is over."""
    process = rollout.process
    for t in range(first, process.stages):
        live = ~process.is_over(states)
        if not len(rows := np.flatnonzero(live)):
            return
        action = np.zeros(len(states), dtype=np.intp)
        action[rows] = rollout.choose(t, states.take(rows, axis=0))
        rng = generator(seed, Stream.EVALUATION, t, block)
        reward, following = _advance_all(process, t, states, action, rng)
        yield DateOfPaths(t, live, states, action, reward, following)
        states = following


def _block_totals(
    rollout: Rollout, t: int, state: Floats, seed: int, job: tuple[int, int]
) -> Floats:
    block, paths = job
    states, totals = np.tile(state, (paths, 1)), np.zeros(paths)
    for date in follow(rollout, t, states, seed, block):
        totals += date.reward
        states = date.following
    return totals + rollout.process.final_reward(states)


def _advance_all(
    process: Process, t: int, states: Floats, action: Ints, rng: Generator
) -> tuple[Floats, Floats]:
    path = np.arange(len(states))
    if not isinstance(process, Stopping):
        return process.advance(t, states, action, path, rng)[:2]
    # `advance` moves x only while a right is left, so lend every path one.
    rights, lent = process.names.index("rights"), states.copy()
    lent[:, rights] += 1
    reward, following, _ = process.advance(t, lent, action, path, rng)
    following[:, rights] -= 1
    return reward, following
