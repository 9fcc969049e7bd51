"""Fitted surfaces in forms that are quick along millions of paths, and plain to store."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from krigo import gp
from krigo.arrays import Bools, Floats, Ints
from krigo.control.process import Process

Arrays = dict[str, NDArray[Any]]

_NODES = 10_000
_NODES_ON_AN_AXIS = 32, 400  # the fewest that resolve a continuous column, and the most needed
FEW_VALUES = 48  # of a column, which then all have a node. Any other column is smooth
_LARGE_TABLE = 1000  # nodes
_LONG_AXIS = 16  # nodes, from which an axis is taken for a continuum


class FeatureScaling(NamedTuple):
    """Takes features to about the unit cube, leaving out those that never vary."""

    used: Bools
    low: Floats
    width: Floats
    labelled: Bools

    @classmethod
    def over(cls, features: Floats, labelled: Bools) -> Self:
        used = np.ptp(features, axis=0) > 0
        used[0] |= not used.any()
        labelled = np.append(labelled, np.zeros(len(used) - len(labelled), dtype=bool))[used]
        low, high = np.quantile(features[:, used], [0.002, 0.998], axis=0)
        width = np.where(high > low, high - low, np.ptp(features[:, used], axis=0))
        return cls(used, low, np.where(width > 0, width, 1.0), labelled)

    def __call__(self, features: Floats) -> Floats:
        return np.asarray((features[:, self.used] - self.low) / self.width)


@dataclass(frozen=True, eq=False)
class Expansion:
    """Posterior means as sums over their sites: exact in any dimension, at a cost for each site."""

    scale: FeatureScaling
    parts: list[tuple[gp.Kernel, Floats, Floats]]  # a kernel, its sites and their weights
    offsets: Floats

    @classmethod
    def of(cls, scale: FeatureScaling, posteriors: list[gp.Posterior]) -> Self:
        """A trend that is not constant is left out."""
        trends = [posterior.prior.trend for posterior in posteriors]
        offsets = np.array([t.value if isinstance(t, gp.Constant) else 0.0 for t in trends])
        return cls(scale, [(p.prior.kernel, p.x, p.weights) for p in posteriors], offsets)

    def __call__(self, process: Process, t: int, states: Floats) -> Floats:
        x = self.scale(process.features(t, states))
        with gp.single_threaded():
            sums = [kernel.times(x, sites, weights) for kernel, sites, weights in self.parts]
        return np.asarray(sums + self.offsets[:, None])

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {**self.scale._asdict(), "offsets": self.offsets}
        for i, (kernel, sites, weights) in enumerate(self.parts):
            arrays |= {
                f"kernel{i}": kernel_to_array(kernel),
                f"sites{i}": sites,
                f"weights{i}": weights,
            }
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        scale = FeatureScaling(*(arrays[name] for name in FeatureScaling._fields))
        parts = [
            (
                kernel_from_array(arrays[f"kernel{i}"], scale.labelled),
                arrays[f"sites{i}"],
                arrays[f"weights{i}"],
            )
            for i in range(len(arrays["offsets"]))
        ]
        return cls(scale, parts, arrays["offsets"])


def kernel_to_array(kernel: gp.Kernel) -> Floats:
    return np.concatenate(
        [kernel.metric.lengthscale, kernel.metric.bend, [kernel.variance, kernel.level]]
    )


def kernel_from_array(array: Floats, labelled: Bools) -> gp.Kernel:
    lengthscale, bend = array[:-2].reshape(2, -1)
    return gp.Kernel(
        gp.FAMILIES["matern52"], gp.Metric(lengthscale, labelled, bend), *array[-2:].tolist()
    )


@dataclass(frozen=True, eq=False)
class Grid:
    """Values at the nodes of a grid: linear between them, and level beyond its edges."""

    axes: list[Floats]
    values: Floats  # (surfaces, nodes), with the last axis running fastest
    unit: float = 0.0  # a power of two of which all values are multiples, or 0

    @staticmethod
    def axes_over(states: Floats, labelled: Bools, effort_factor: float) -> list[Floats] | None:
        """Nodes that follow where the states lie, or None if it would take too many."""
        distinct = [np.unique(column) for column in states.T]
        if np.prod([float(len(values)) for values in distinct]) <= _NODES_ON_AN_AXIS[1]:
            return distinct
        smooth = (
            (np.array([len(values) for values in distinct]) > FEW_VALUES) & ~labelled
        ).tolist()
        room = (
            effort_factor
            * _NODES
            / np.prod([1.0 if s else len(v) for v, s in zip(distinct, smooth, strict=True)])
        )
        count = int(min(room ** (1 / max(1, sum(smooth))), _NODES_ON_AN_AXIS[1]))
        if count < (_NODES_ON_AN_AXIS[0] if any(smooth) else 1):
            return None
        # Half by rank and half evenly: fine where states are dense, and still covering the tails.
        share = np.linspace(0, 1, count)
        return [
            (np.quantile(values, share) + values[0] + share * np.ptp(values)) / 2
            if is_smooth and len(values) > count
            else values
            for values, is_smooth in zip(distinct, smooth, strict=True)
        ]

    @staticmethod
    def nodes(axes: list[Floats]) -> Floats:
        return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))

    def __call__(self, process: Process, t: int, states: Floats) -> Floats:
        return self._interpolated(states, 0.0)

    def rounded(self, unit: float) -> "Grid":
        """To no more than that unit. A small table is left as it is."""
        if self.values.shape[1] < _LARGE_TABLE or unit <= 2.0**-50 * np.abs(self.values).max():
            return self
        unit = 2.0 ** math.floor(math.log2(unit))
        return Grid(self.axes, (self.values / unit).round() * unit, unit)

    def extended(self, states: Floats, offset: Ints | int = 0) -> Floats:
        """The same, but straight on beyond the ends of a long axis, for up to a third of it.

        Where the values hold several grids end to end, `offset` is the start of each state's.
        """
        return self._interpolated(states, 1 / 3, offset)

    def _interpolated(self, states: Floats, reach: float, offset: Ints | int = 0) -> Floats:
        corner, between = np.zeros(len(states), dtype=np.intp) + offset, []
        for axis, stride, column in zip(self.axes, self._strides, states.T, strict=True):
            if len(axis) > 1:
                place = np.interp(column, *_places(axis, reach * (len(axis) >= _LONG_AXIS)))
                below = place.astype(np.intp).clip(0, len(axis) - 1)
                if (place != below).any():
                    below = below.clip(0, len(axis) - 2)
                    between.append((stride, place - below))
                corner += stride * below
        layers = [
            self.values.take(corner + sum(steps), axis=1)
            for steps in product(*[(0, stride) for stride, _ in between])
        ]
        for _, share in reversed(between):
            layers = [a + share * (b - a) for a, b in zip(layers[::2], layers[1::2], strict=True)]
        return layers[0]

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {f"axis{i}": axis for i, axis in enumerate(self.axes)}
        if not self.unit:
            return arrays | {"values": self.values}
        # Differences along every axis are small whole numbers, which compress well.
        steps = (self.values / self.unit).astype(np.int64).reshape(-1, *map(len, self.axes))
        for axis in range(1, steps.ndim):
            steps = np.diff(steps, axis=axis, prepend=0) if steps.shape[axis] > 2 else steps
        folded = ((steps << 1) ^ (steps >> 63)).astype("<u8")
        planes = np.moveaxis(folded[..., None].view(np.uint8), -1, 0)
        size = max(1, -(-int(folded.max()).bit_length() // 8))
        return arrays | {
            "steps": planes[:size].copy(),
            "unit": np.array(self.unit, self.values.dtype),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        axes = [arrays[f"axis{i}"] for i in range(sum(name.startswith("axis") for name in arrays))]
        if "values" in arrays:
            return cls(axes, arrays["values"])
        folded = np.sum([p.astype(np.int64) << 8 * i for i, p in enumerate(arrays["steps"])], 0)
        steps, unit = (folded >> 1) ^ -(folded & 1), arrays["unit"]
        for axis in range(1, steps.ndim):
            steps = steps.cumsum(axis) if steps.shape[axis] > 2 else steps
        return cls(
            axes, (steps.reshape(len(steps), -1) * float(unit)).astype(unit.dtype), float(unit)
        )

    @cached_property
    def _strides(self) -> list[int]:
        sizes = [len(axis) for axis in self.axes]
        return [int(np.prod(sizes[i + 1 :])) for i in range(len(sizes))]


def _places(axis: Floats, reach: float) -> tuple[Floats, Floats]:
    places = np.arange(float(len(axis)))
    if not reach:
        return axis, places
    margin = reach * np.ptp(axis)
    first, last = -margin / (axis[1] - axis[0]), places[-1] + margin / (axis[-1] - axis[-2])
    return np.r_[axis[0] - margin, axis, axis[-1] + margin], np.r_[first, places, last]


Approximation = Grid | Expansion


def approximation_from_arrays(arrays: Arrays) -> Approximation:
    return (Expansion if "offsets" in arrays else Grid).from_arrays(arrays)
