"""Draws from the parameters' posterior, over every basin in which a run fits about as well."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from krigo.arrays import Bools, Floats
from krigo.calibration.basin import Basin

_WALKERS, _STEPS, _KEPT = 200, 200, 20
_MOST_RIVALS = 6  # that are looked at
_SLIGHT = 0.01  # a basin's share


class Part(NamedTuple):
    basin: Basin
    draws: Floats
    share: float = 1.0


def posterior(main: Basin, rng: Generator) -> list[Part]:
    """The main basin comes first."""
    runs, parts = main.runs, [Part(main, _chain(main, rng))]
    gaps = _gaps(main)
    # A search stops short of its fit by about this much.
    is_open = gaps < 12 + runs.x.shape[1] + 0.05 * len(main.sds)
    for _ in range(_MOST_RIVALS):
        for part in parts:
            is_open &= ~_is_within(runs.x, part.draws)
        if (centre := runs.best(is_open)) is None:
            break
        is_open[centre] = False
        rival = Basin.around(centre, runs, main.parameters, main.observed)
        if not any(_is_within(rival.mode[None], part.draws).item() for part in parts):
            parts.append(Part(rival, _chain(rival, rng)))
    shares = softmax([_log_mass(part, main) for part in parts])
    kept = [part._replace(share=share) for part, share in zip(parts, shares, strict=True)]
    return [kept[0], *(part for part in kept[1:] if part.share > _SLIGHT)]


def _gaps(main: Basin) -> Floats:
    """Each run's −2 log posterior, over the best one's."""
    gaps = main.runs.cost - main.runs.cost.min()
    return np.asarray(gaps / main.variance if main.exceeds_sd else gaps)


def _is_within(x: Floats, draws: Floats) -> Bools:
    low, high = draws.min(0), draws.max(0)
    return np.asarray((np.abs(x - (low + high) / 2) <= 0.75 * (high - low)).all(1))


def _log_mass(part: Part, main: Basin) -> float:
    """By Laplace's approximation."""
    basin, observed = part.basin, main.observed
    curve = observed.curve.copy()
    curve[observed.is_seen] += basin.errors * basin.sds
    squares = float(observed.misfit(curve)) ** 2
    cost = len(basin.sds) * (np.log(squares) if main.learns_sd else squares)
    spread = np.atleast_2d(np.cov(part.draws.T)) + 1e-24 * np.eye(part.draws.shape[1])
    return float(np.linalg.slogdet(spread)[1] - cost - basin.parameters.penalty(basin.mode)) / 2


def _chain(basin: Basin, rng: Generator) -> Floats:
    return _evolved(basin.cost, basin.rough_draws(_WALKERS, rng), rng)


def _evolved(cost: Callable[[Floats], Floats], x: Floats, rng: Generator) -> Floats:
    """Differential evolution Monte Carlo (ter Braak, 2006): steps are gaps between walkers."""
    costs, kept, (n, d) = cost(x), [], x.shape
    for _ in range(_STEPS):
        sizes = 2.4 / np.sqrt(2 * d) * rng.choice([0.25, 1], (n, 1))
        moved = x + sizes * (x[rng.permutation(n)] - x[rng.permutation(n)])
        is_taken = (new := cost(moved)) < costs + 2 * rng.exponential(size=n)
        x, costs = np.where(is_taken[:, None], moved, x), np.where(is_taken, new, costs)
        kept.append(x)
    return np.concatenate(kept[: _STEPS // 2 - 1 : -_STEPS // 2 // _KEPT])
