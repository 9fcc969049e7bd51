from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.space import box
from krigo.space.encoding import Encoding


class Space(Encoding):
    def feasible(self, x: Floats) -> Bools:
        return np.asarray((np.abs(self.snap(x) - x) <= 1e-12).all(axis=1))

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        return self.rest(box.latin_hypercube(self, n, rng))

    def perturb(self, x: Floats, scale: float | Floats, rng: np.random.Generator) -> Floats:
        return self.rest(box.step(self, x, np.broadcast_to(scale, x.shape), rng))


SpaceLike: TypeAlias = Space | Mapping[str, Any]


def as_space(space: SpaceLike) -> Space:
    return space if isinstance(space, Space) else Space(space)
