"""Ranking problems whose true means are known, and the true loss of an answer to one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from krigo.arrays import Floats, Ints

Columns = Mapping[str, ArrayLike]

# Twenty halvings of a 4,096th place a boundary within 2.4e-10 of the range.
_CELLS = 4096
_HALVINGS = 20


class Chooser(Protocol):
    """Anything that names an alternative at each point, as a `Ranking` does."""

    def choose(self, points: Any, /) -> NDArray[Any]: ...


@dataclass(frozen=True, eq=False)
class RankingProblem:
    """The arguments of `krigo.rank`, with the truth to judge its answer by. The lowest mean wins.

    Attributes:
        name: What to call the problem in a table.
        space: The variables.
        simulators: For each alternative, a function of the variables, `rng` and `replicates`.
        budget: The customary number of samples.
        surfaces: For each alternative, its exact mean as a function of the variables' columns.
        noise_sd: Each alternative's noise, or None where it varies over the space.
        grid: Equally weighted points over which `true_loss` averages, or None for a single
            real variable, which is integrated between the boundaries instead.
    """

    name: str
    space: dict[str, Any]
    simulators: dict[str, Callable[..., Floats]] = field(repr=False)
    budget: int
    surfaces: dict[str, Callable[..., Floats]] = field(repr=False)
    noise_sd: dict[str, float] | None
    grid: Columns | None = field(repr=False)

    def means(self, points: Columns | pd.DataFrame) -> pd.DataFrame:
        """The exact means at the points, a column per alternative."""
        columns = {name: np.asarray(points[name]) for name in self.space}
        return pd.DataFrame({name: mean(**columns) for name, mean in self.surfaces.items()})

    def true_loss(self, ranking: Chooser) -> float:
        """How far the chosen alternative's mean exceeds the lowest, averaged over the space."""
        if self.grid is None:
            return self._interval_loss(ranking)
        return self.grid_loss(ranking, self.grid)

    def grid_loss(self, ranking: Chooser, points: Columns) -> float:
        """The same excess, averaged over the given points."""
        return float(self._excess(points, self._chosen(ranking, points)).mean())

    def _chosen(self, ranking: Chooser, points: Columns) -> Ints:
        names = np.asarray(ranking.choose(points))
        chosen = pd.Index(list(self.surfaces)).get_indexer(pd.Index(names))
        if (chosen < 0).any():
            raise ValueError(
                f"The ranking chose {str(names[chosen < 0][0])!r}, but the alternatives of "
                f"{self.name} are {list(self.surfaces)}."
            )
        return chosen

    def _excess(self, points: Columns, chosen: Ints) -> Floats:
        means = self.means(points).to_numpy()
        excess: Floats = means[np.arange(len(means)), chosen] - means.min(axis=1)
        return excess

    def _interval_loss(self, ranking: Chooser) -> float:
        # A good ranking errs only on intervals narrower than any fixed grid's step, so find where
        # its choice and the true one change. Between those places the excess is smooth.
        ((name, (low, high)),) = self.space.items()
        nodes = np.linspace(low, high, _CELLS + 1)
        changes = _changes(lambda x: self._chosen(ranking, {name: x}), nodes)
        crossings = _changes(lambda x: self.means({name: x}).to_numpy().argmin(axis=1), nodes)
        edges = np.unique(np.concatenate([nodes, changes, crossings]))
        middle, half = (edges[:-1] + edges[1:]) / 2, np.diff(edges) / 2
        chosen = self._chosen(ranking, {name: middle})

        # Gauss's two-point rule: ∫ f ≈ half (f(middle − half/√3) + f(middle + half/√3))
        below = self._excess({name: middle - half / np.sqrt(3)}, chosen)
        above = self._excess({name: middle + half / np.sqrt(3)}, chosen)
        return float(half @ (below + above) / (high - low))


def _changes(label: Callable[[Floats], Ints], nodes: Floats) -> Floats:
    """Where a label changes between neighbouring nodes, by bisecting all such cells at once."""
    labels = label(nodes)
    cells = np.flatnonzero(labels[:-1] != labels[1:])
    left, right = nodes[cells], nodes[cells + 1]
    for _ in range(_HALVINGS if cells.size else 0):
        middle = (left + right) / 2
        unchanged = label(middle) == labels[cells]
        left, right = np.where(unchanged, middle, left), np.where(unchanged, right, middle)
    return (left + right) / 2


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
