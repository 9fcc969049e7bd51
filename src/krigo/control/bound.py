"""A dual upper bound on the best value: the policy's own value, plus a gap.

Let A_t(s, a) be the advantage of action a in state s: what taking it and then following the policy
earns, less what following the policy earns. Any other policy is better by the expected sum of the
advantages of its actions. So none is better by more than one who knows the shocks in advance:

    gap = E max over sequences of actions of Σ_t A_t(s_t, a_t)

This is information relaxation, with the penalty taken from the policy's value. With one right it
is Andersen and Broadie's bound. Along an outer path the maximum is a recursion over the states
that actions can reach. Inner paths estimate A without bias, and their noise can only raise the gap.
"""

import math
from typing import NamedTuple

import numpy as np

from krigo.arrays import Bools, Floats, Ints
from krigo.control.evaluation import Estimate
from krigo.control.process import Process
from krigo.control.rollout import PathSampler, Rollout, generator
from krigo.control.stopping import Stopping

_MOST_STATES = 64  # of a `Control`, at one date of one outer path
_SCREEN_SHARE, _LEAST_SCREEN = 16, 50  # screening takes a 16th of the inner paths, at least 50
_CLEAR = 4  # standard errors by which screening must favour the policy's action
_MOST_SAMPLES = 1_000_000  # held at once


class _Reachable(NamedTuple):
    """The distinct states at one date of all outer paths."""

    states: Floats
    allowed: Bools  # (actions, states)
    successor: Ints  # (actions, states): a row of the next date, or −1 where nothing follows


class TooManyStatesError(ValueError):
    """The actions of a `Control` lead to more states than can be followed one by one."""


def duality_gap(rollout: Rollout, paths: int, inner: int, sample: PathSampler) -> Estimate:
    """At most how much the best policy is worth more than this one."""
    dates = _reachable(rollout.process, paths, sample)
    gaps, stakes = np.zeros(0), np.zeros(0)
    for t, (states, allowed, successor) in reversed(list(enumerate(dates))):
        advantage = np.zeros(allowed.shape)
        if len(rows := np.flatnonzero(allowed.sum(0) > 1)):
            arms = allowed[:, rows]
            advantage[:, rows] = own = _advantages(rollout, t, states[rows], arms, inner, sample)
            stakes = np.append(stakes, own[own != 0])
        gaps = np.where(allowed, advantage + np.append(gaps, 0)[successor], -np.inf).max(0)
    return mean_gap(gaps, stakes)


def mean_gap(gaps: Floats, stakes: Floats) -> Estimate:
    """From each outer path's gap, and what other actions would have gained or lost along them."""
    # Most paths meet no wrong decision, so a sample may well show no spread at all. Allow for
    # one more path, on which a decision picked at random is wrong.
    gap = Estimate.of(gaps)
    unseen = math.sqrt(np.sum(stakes**2) / max(1, len(stakes))) / len(gaps)
    return Estimate(gap.value, math.hypot(gap.standard_error, unseen))


def _reachable(process: Process, paths: int, sample: PathSampler) -> list[_Reachable]:
    rng = generator(sample.seed, sample.stream)
    states, path, dates = np.tile(process.origin, (paths, 1)), np.arange(paths), []
    for t in range(process.stages):
        allowed = process.allowed_at(t, states)
        dates.append(_Reachable(states, allowed, successor := np.full(allowed.shape, -1)))
        if t == process.stages - 1:
            break
        row, action = np.nonzero(allowed.T)
        moved = process.advance(t, states[row], action, path[row], rng).states
        live = ~process.is_over(moved)
        row, action, moved = row[live], action[live], moved[live]
        # Sums of the same steps in another order differ by rounding.
        scale = np.abs(moved).max(0)
        keys = np.column_stack([path[row], (moved / np.where(scale > 0, scale, 1)).round(12)])
        _, first, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        successor[action, row] = inverse.ravel()
        states, path = moved[first], path[row[first]]
        if not isinstance(process, Stopping) and (most := np.bincount(path).max()) > _MOST_STATES:
            raise TooManyStatesError(
                f"no upper bound for this Control: on the same shocks its actions lead to {most} "
                f"states by date {t + 1}, and the bound can follow at most {_MOST_STATES}. More "
                f"take one or two stocks beside parts that no action moves, and a budget that "
                f"was large enough to put the stocks on a grid"
            )
    return dates


def _advantages(
    rollout: Rollout, t: int, states: Floats, arms: Bools, inner: int, sample: PathSampler
) -> Floats:
    """(actions, states), and 0 where an action is not among the arms."""
    size, parts = max(1, _MOST_SAMPLES // inner), []
    few = max(inner // _SCREEN_SHARE, _LEAST_SCREEN)
    for key, low in enumerate(range(0, len(states), size)):
        own, own_arms = states[low : low + size], arms[:, low : low + size]
        counts = np.full(len(own), inner)
        if inner > 2 * few:
            # A clear decision needs few paths. Those that screen are not reused, or A is biased.
            screen = np.full(len(own), few)
            gains = _gains(rollout, t, own, own_arms, screen, sample, 2 * key + 1)
            gains = gains.reshape(len(arms), len(own), few)
            counts[(gains.mean(2) + _CLEAR * gains.std(2) / math.sqrt(few) <= 0).all(0)] = few
        gains = _gains(rollout, t, own, own_arms, counts, sample, 2 * key)
        parts.append(np.add.reduceat(gains, counts.cumsum() - counts, axis=1) / counts)
    return np.concatenate(parts, axis=1)


def _gains(
    rollout: Rollout,
    t: int,
    states: Floats,
    arms: Bools,
    counts: Ints,
    sample: PathSampler,
    key: int,
) -> Floats:
    """(actions, inner paths): each arm's total less that of the policy's own action."""
    totals = sample(rollout, t, states, arms, counts, key)
    chosen = rollout.choose(t, states).repeat(counts)
    return np.asarray((totals - totals[chosen, np.arange(len(chosen))]) * arms.repeat(counts, 1))
