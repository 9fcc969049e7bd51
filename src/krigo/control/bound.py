"""Andersen and Broadie's upper bound on the value of stopping with one right.

For any martingale M from 0, the value is at most E max_t (g_t − M_t), with g the payoff. Taking M
from the policy's own value L makes the bound L₀ plus a gap, which is small if the policy is good:

    gap = E max_t (g_t − L_t + Σ over earlier dates s at which it stops of (C_s − g_s))

C is the value of continuing, found by inner paths, and L_t is g_t where the policy stops and C_t
elsewhere. Their noise can only raise the bound.
"""

import numpy as np

from krigo.arrays import Floats
from krigo.control.rollout import PathSampler, Rollout, generator
from krigo.control.stopping import CONTINUE, STOP, Stopping


def duality_gaps(
    problem: Stopping, rollout: Rollout, paths: int, inner: int, sample: PathSampler
) -> Floats:
    """The gap along each of so many outer paths."""
    rng, everyone = generator(sample.seed, sample.stream), np.arange(paths)
    states = np.tile(problem.origin, (paths, 1))
    gap, drift = np.zeros(paths), np.zeros(paths)
    for t in range(1, problem.stages):
        states = problem.advance(t - 1, states, np.full(paths, CONTINUE), everyone, rng).states
        if t == problem.dates:  # There the policy takes any payoff, so g = L or nothing is had.
            return np.maximum(gap, drift)
        # No best policy stops for nothing, so those dates need no place in the maximum.
        if len(rows := np.flatnonzero(problem.allowed_at(t, states)[STOP])):
            own = states[rows]
            arms = np.array([[True], [False]]).repeat(len(rows), axis=1)
            totals = sample(rollout, t, own, arms, np.full(len(rows), inner), 0)[CONTINUE]
            early = problem.payoffs(t, own) - totals.reshape(len(rows), inner).mean(1)
            stops = rollout.choose(t, own) == STOP
            gap[rows] = np.maximum(gap[rows], drift[rows] + np.where(stops, 0, early))
            drift[rows] -= np.where(stops, early, 0)
    return gap
