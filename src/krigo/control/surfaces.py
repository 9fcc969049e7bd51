"""What each action is worth: on a grid in the steered parts, and by kernels in the others."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple, Self

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.control.approximation import Arrays, Grid
from krigo.control.process import Process
from krigo.gp.inducing import Basis

_BLOCK = 1 << 18  # numbers held at once


class Inputs(NamedTuple):
    """Takes states to the standardised inputs of a regression. A label becomes an indicator."""

    columns: Floats  # the feature that each input reads
    codes: Floats  # the label that it indicates, or NaN
    centre: Floats
    scale: Floats

    @classmethod
    def over(cls, process: Process, t: int, states: Floats, is_level: Bools) -> Self:
        features, parts = process.features(t, states), [(0, np.inf)]
        for j, column in enumerate(features.T):
            if j >= len(is_level) or not is_level[j]:
                is_label = j < len(is_level) and process.labelled[j]
                parts += [(j, code) for code in (np.unique(column) if is_label else [np.nan])]
        columns, codes = np.array(parts).T
        raw = cls(columns, codes, np.zeros(1), np.ones(1))(process, t, states)
        # The first input is always 0, and stays only if no other varies.
        used = np.ptp(raw, axis=0) > 1e-12 * np.abs(raw).max(0)
        scale = np.where(used, raw.std(0), 1)
        used[0] = not used.any()
        return cls(columns[used], codes[used], raw.mean(0)[used], scale[used])

    def __call__(self, process: Process, t: int, states: Floats) -> Floats:
        raw = process.features(t, states)[:, self.columns.astype(np.intp)]
        raw = np.where(np.isnan(self.codes), raw, raw == self.codes)
        return np.asarray((raw - self.centre) / self.scale)


@dataclass(frozen=True, eq=False)
class Surfaces:
    """Σ over r of fᵣ(factors) gᵣ(action, levels), where f is a sum of kernels and g a grid."""

    is_level: Bools
    axes: list[Floats]  # of the levels
    inputs: Inputs
    basis: Basis
    weights: Floats  # (basis functions, r)
    loadings: Floats  # (r, actions, nodes)

    def __call__(self, process: Process, t: int, states: Floats) -> Floats:
        """(actions, states)"""
        worth, (rank, actions, _) = [], self.loadings.shape
        for block in np.array_split(states, 1 + len(states) * rank * actions // _BLOCK):
            loadings = self._grid(process, t, block[:, self.is_level]).reshape(rank, actions, -1)
            worth.append(np.einsum("nr,ran->an", self._terms(process, t, block), loadings))
        return np.hstack(worth)

    def best(self, process: Process, t: int, states: Floats) -> Floats:
        """(states, nodes): the value at each state's factors, and every node of the levels."""
        terms, (rank, actions, nodes) = self._terms(process, t, states), self.loadings.shape
        worth = (terms.astype(np.float32) @ self.loadings.reshape(rank, -1)).reshape(
            -1, actions, nodes
        )
        if not process.allows_all:
            every = at_levels(states, self.is_level, self.axes).reshape(-1, states.shape[1])
            allowed = process.allowed_at(t, every).reshape(actions, -1, nodes)
            worth[~allowed.swapaxes(0, 1)] = -np.inf
        return np.asarray(reduce(np.maximum, worth.swapaxes(0, 1)), dtype=float)

    def to_arrays(self) -> Arrays:
        arrays = {name: getattr(self, name) for name in ("is_level", "weights", "loadings")}
        axes = {f"axis{i}": axis for i, axis in enumerate(self.axes)}
        return arrays | axes | self.inputs._asdict() | self.basis._asdict()

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            arrays["is_level"],
            [arrays[f"axis{i}"] for i in range(arrays["is_level"].sum())],
            Inputs(*(arrays[name] for name in Inputs._fields)),
            Basis(*(arrays[name] for name in Basis._fields)),
            arrays["weights"],
            arrays["loadings"],
        )

    def _terms(self, process: Process, t: int, states: Floats) -> Floats:
        x = self.inputs(process, t, states)
        with gp.single_threaded():
            return self.basis.times(x, self.weights)

    @cached_property
    def _grid(self) -> Grid:
        return Grid(self.axes, self.loadings.reshape(-1, self.loadings.shape[2]).astype(float))


def at_levels(states: Floats, is_level: Bools, axes: list[Floats]) -> Floats:
    """(states, nodes, columns): each state's factors with every node of the levels."""
    nodes = Grid.nodes(axes) if axes else np.empty((1, 0))
    every = states[:, None].repeat(len(nodes), 1)
    every[:, :, is_level] = nodes
    return every
