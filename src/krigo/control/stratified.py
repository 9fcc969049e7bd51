"""Random numbers that are spread evenly over each group of paths, and right for every path."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from krigo.arrays import Floats, Ints
from krigo.control.process import Process, Transition
from krigo.control.stopping import Stopping


class StratifiedGenerator(np.random.Generator):
    """Normal and uniform draws for `paths` paths form a Latin hypercube in each group of them.

    The second half of a group mirrors the first (antithetic variates). Other draws are plain.
    """

    def __init__(self, source: np.random.Generator, paths: int, group: int) -> None:
        super().__init__(source.bit_generator)
        self._paths, self._half = paths, group // 2

    def spawn(self, n_children: int) -> list[np.random.Generator]:
        return np.random.Generator(self.bit_generator).spawn(n_children)

    def __reduce__(self) -> Any:
        return np.random.Generator(self.bit_generator).__reduce__()

    def random(self, size: Any = None, *args: Any, **options: Any) -> Any:
        u = None if args or options else self._uniform(size)
        return super().random(size, *args, **options) if u is None else u

    def standard_normal(self, size: Any = None, *args: Any, **options: Any) -> Any:
        u = None if args or options else self._uniform(size)
        return super().standard_normal(size, *args, **options) if u is None else ndtri(u)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        u = self._uniform(np.broadcast(loc, scale).shape if size is None else size)
        return super().normal(loc, scale, size) if u is None else loc + scale * ndtri(u)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        u = self._uniform(np.broadcast(low, high).shape if size is None else size)
        return super().uniform(low, high, size) if u is None else low + np.subtract(high, low) * u

    def _uniform(self, size: Any) -> Floats | None:
        """None unless exactly one axis is as long as the paths."""
        shape = [] if size is None else np.atleast_1d(size).tolist()
        if shape.count(self._paths) != 1:
            return None
        axis, half = shape.index(self._paths), self._half
        others = shape[:axis] + shape[axis + 1 :]
        halves = (*others, self._paths // (2 * half), half)
        strata = self.permuted(np.broadcast_to(np.arange(half), halves), axis=-1)
        low = ((strata + super().random(halves)) / (2 * half)).clip(1e-16)
        u = np.where(super().random(halves) < 0.5, low, 1 - low)
        u = np.concatenate([u, 1 - u], axis=-1).reshape(*others, self._paths)
        return np.ascontiguousarray(np.moveaxis(u, -1, axis))


def advance_groups(
    process: Process,
    t: int,
    states: Floats,
    action: Ints,
    group: Ints,
    shocks: int,
    rng: np.random.Generator,
) -> Transition:
    """Each state under each of its group's shocks."""
    path = (shocks * group[:, None] + np.arange(shocks)).ravel()
    stratified = StratifiedGenerator(rng, shocks * (int(group.max()) + 1), shocks)
    return process.advance(t, states.repeat(shocks, 0), action.repeat(shocks), path, stratified)


def exogenous_columns(process: Process) -> int:
    """How many of the first columns move by themselves, so that all the rest can share a step."""
    return len(process.start) if isinstance(process, Stopping) else 0
