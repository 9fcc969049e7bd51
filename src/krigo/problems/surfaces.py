"""Ranking problems made of formulas and normal noise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from krigo.arrays import Floats
from krigo.problems.ranking import RankingProblem


def toy() -> RankingProblem:
    """A curve against a constant on [0, 1], crossing at 0.31935 and 0.92791.

    From section 4.1 of Hu and Ludkovski, *Sequential Design for Ranking Response Surfaces*.
    """
    surfaces: dict[str, Callable[..., Floats]] = {"curve": _curve, "flat": _flat}
    noise_sd = {"curve": 0.2, "flat": 0.1}
    return RankingProblem(
        name="toy",
        space={"x": (0.0, 1.0)},
        simulators={name: _Noisy(mean, noise_sd[name]) for name, mean in surfaces.items()},
        budget=200,
        surfaces=surfaces,
        noise_sd=noise_sd,
        grid=None,
    )


def five_surfaces() -> RankingProblem:
    """Five surfaces on [−2, 2]², each the lowest on between 3% and 54% of the square."""
    surfaces: dict[str, Callable[..., Floats]] = {
        "dome": _dome,
        "bowl": _bowl,
        "wave": _wave,
        "well": _well,
        "valley": _valley,
    }
    noise_sd = dict.fromkeys(surfaces, 0.5)
    edges = np.linspace(-2.0, 2.0, 257)
    midpoints = (edges[:-1] + edges[1:]) / 2
    x, y = np.meshgrid(midpoints, midpoints)
    return RankingProblem(
        name="five surfaces",
        space={"x": (-2.0, 2.0), "y": (-2.0, 2.0)},
        simulators={name: _Noisy(mean, noise_sd[name]) for name, mean in surfaces.items()},
        budget=500,
        surfaces=surfaces,
        noise_sd=noise_sd,
        grid={"x": x.ravel(), "y": y.ravel()},
    )


@dataclass(frozen=True)
class _Noisy:
    """A mean plus normal noise. Unlike a closure, it can be pickled for a worker."""

    mean: Callable[..., Floats]
    sd: float

    def __call__(self, rng: np.random.Generator, replicates: int, **variables: float) -> Floats:
        return rng.normal(float(self.mean(**variables)), self.sd, replicates)


def _curve(x: Floats) -> Floats:
    return 5 / 8 * (np.sin(10 * x) / (1 + x) + 2 * x**3 * np.cos(5 * x) + 0.841)


def _flat(x: Floats) -> Floats:
    return 0.5 + 0 * x


def _dome(x: Floats, y: Floats) -> Floats:
    return 2 - x**2 - 0.5 * y**2


def _bowl(x: Floats, y: Floats) -> Floats:
    return 2 * (x - 1) ** 2 + 2 * y**2 - 2


def _wave(x: Floats, y: Floats) -> Floats:
    mean: Floats = 2 * np.sin(2 * x) + 2
    return mean


def _well(x: Floats, y: Floats) -> Floats:
    return 8 * (x - 1) ** 2 + 8 * y**2 - 3


def _valley(x: Floats, y: Floats) -> Floats:
    return 0.5 * (x + 3) ** 2 + 16 * y**2 - 6
