"""Simulate in blocks, here or on workers. The samples are the same either way."""

from dataclasses import dataclass
from enum import IntEnum
from functools import partial

import numpy as np
from numpy.random import Generator

from krigo.arrays import Bools, Floats, Ints
from krigo.control.rollout import Rollout
from krigo.execution.parallel import Map, serial_map

_BLOCK = 16_384  # paths: enough to hide Python's overhead, and few enough to stay in cache


class Stream(IntEnum):
    """Independent random streams, so that no evaluation can meet a training path."""

    PILOT, DESIGN, TRAINING, EVALUATION, BOUND = range(5)


def generator(seed: int, stream: Stream, *keys: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *keys)))


@dataclass
class PathSampler:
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
