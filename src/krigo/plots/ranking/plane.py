"""What a map of winners needs of the model. Variances are dear, so few are found."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter, minimum_filter

from krigo.arrays import Bools, Floats
from krigo.plots.slices import Slice
from krigo.ranking import Ranking

SURE = 0.95
_STRIDE = 4  # between the points of the first, coarse look


def costs_and_doubt(ranking: Ranking, cut: Slice, chosen: NDArray[Any]) -> tuple[Floats, Floats]:
    """At each point of the slice.

    The means, with lower better, are NaN away from a change of winner. The doubt is positive where
    the winner is under `SURE`, and exact near where that begins.
    """
    winners = cut.fill(pd.factorize(chosen)[0])
    inside = ~np.isnan(winners)
    winners[~inside] = -2  # since -1 stands for no winner

    def points(rows: Bools) -> dict[str, NDArray[Any]]:
        return {name: column[rows] for name, column in cut.points.items()}

    costs = np.full((len(chosen), len(ranking.alternatives)), np.nan)
    if (edge := _varies(winners, 1)[inside]).any():
        means = ranking.predict(points(edge)).to_numpy()[:, ::2]
        costs[edge] = -means if ranking.maximize else means

    doubt = np.zeros(winners.shape)

    def find_doubt(where: Bools) -> None:
        if (where := where & inside).any():
            chances = ranking.probabilities(points(where[inside])).to_numpy()
            doubt[where] = SURE - np.maximum(chances.max(axis=1), 1 - chances.sum(axis=1))

    # Neighbours along a short axis, or one of choices, may be unlike.
    strides = (1 if a.unordered or len(a.encoded) < 16 * _STRIDE else _STRIDE for a in cut.axes)
    nearest = [
        np.rint(np.arange(size) / stride).astype(int).clip(max=(size - 1) // stride) * stride
        for size, stride in zip(winners.shape, reversed([*strides]), strict=True)
    ]
    coarse = np.zeros(winners.shape, bool)
    coarse[np.ix_(*nearest)] = True
    find_doubt(coarse)
    doubt = doubt[np.ix_(*nearest)]
    find_doubt(~coarse & (_varies(winners, _STRIDE) | _varies(np.sign(doubt), _STRIDE)))
    return costs, doubt[inside]


def _varies(grid: Floats, reach: int) -> Bools:
    return np.asarray(maximum_filter(grid, 2 * reach + 1) != minimum_filter(grid, 2 * reach + 1))
