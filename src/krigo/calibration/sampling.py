"""Draws from the parameters' posterior, over every basin in which a run fits about as well."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from krigo.arrays import Bools, Floats
from krigo.calibration.basin import Basin
from krigo.calibration.posterior import Posterior

_WALKERS, _STEPS, _KEPT = 200, 200, 20
_MOST_RIVALS = 6  # that are looked at
_NEAREST = 1e-9  # to a bound, in the cube
_SLIGHT = 0.01  # a basin's share


class Part(NamedTuple):
    posterior: Posterior
    draws: Floats
    share: float = 1.0

    @classmethod
    def of(cls, basin: Basin, rng: Generator) -> Self:
        posterior, starts = Posterior(basin), basin.rough_draws(_WALKERS, rng)
        # A mode that is a long step away may itself lie where the model does not hold.
        others = (
            basin.mode if basin.has_converged else rng.choice(basin.runs.x[basin.rows], _WALKERS)
        )
        starts = np.where(basin.covers(starts)[:, None], starts, others)
        return cls(posterior, _evolved(posterior.cost, _off_bounds(posterior, starts, rng), rng))

    @property
    def basin(self) -> Basin:
        return self.posterior.basin


def parts_of(main: Basin, rng: Generator) -> list[Part]:
    """The main basin comes first."""
    runs, parts = main.runs, [Part.of(main, rng)]
    # A search stops short of its fit by about this much.
    is_open = runs.cost - runs.cost.min() < 12 + runs.x.shape[1] + 0.05 * len(main.weights)
    for _ in range(_MOST_RIVALS):
        for part in parts:
            is_open &= ~_is_within(runs.x, part.draws)
        if (centre := runs.best(is_open)) is None:
            break
        is_open[centre] = False
        rival = Basin.around(centre, runs, main.parameters, main.observed)
        if not any(_is_within(rival.mode[None], part.draws).item() for part in parts):
            parts.append(Part.of(rival, rng))
    shares = softmax([_log_mass(part) for part in parts])
    kept = [part._replace(share=share) for part, share in zip(parts, shares, strict=True)]
    return [kept[0], *(part for part in kept[1:] if part.share > _SLIGHT)]


def _is_within(x: Floats, draws: Floats) -> Bools:
    low, high = draws.min(0), draws.max(0)
    return np.asarray((np.abs(x - (low + high) / 2) <= 0.75 * (high - low)).all(1))


def _log_mass(part: Part) -> float:
    """By Laplace's approximation."""
    basin = part.basin
    cost = basin.observed.costs(part.posterior.squares).sum()
    spread = np.atleast_2d(np.cov(part.draws.T)) + 1e-24 * np.eye(part.draws.shape[1])
    return float(np.linalg.slogdet(spread)[1] - cost - basin.parameters.penalty(basin.mode)) / 2


def _off_bounds(posterior: Posterior, x: Floats, rng: Generator) -> Floats:
    """As far as the posterior lets each go. Walkers that all lie on a bound never leave it."""
    is_held = np.abs(x - 0.5) > posterior.basin.parameters.reach - _NEAREST
    if not is_held.any():
        return x
    inward = is_held * np.sign(0.5 - x) * rng.random(x.shape)
    most = posterior.cost(x) + 2 * rng.exponential(size=len(x))
    for moved in x + np.geomspace(_NEAREST, 1, 10)[:, None, None] * inward:
        x = np.where((posterior.cost(moved) < most)[:, None], moved, x)
    return x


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
