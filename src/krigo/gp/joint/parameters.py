"""Named hyperparameters as one vector, with their prior."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
from scipy.linalg import block_diag

from krigo.arrays import Floats

Values = dict[str, Floats]


@dataclass(frozen=True, eq=False)
class Belief:
    """About some parameters: a normal law, or with `is_sparse` independent Student laws.

    Those have two degrees of freedom. They suit what should be absent unless the data call for it,
    and may then be large. A parameter whose variance is 0 is given.
    """

    centre: Floats
    covariance: Floats
    low: float
    high: float
    is_sparse: bool = False

    @classmethod
    def each(
        cls,
        centre: Floats,
        sd: Floats | float,
        low: float,
        high: float,
        *,
        together: float = 0.0,
        is_sparse: bool = False,
    ) -> "Belief":
        """Each has its own `sd`, beside a shift that all of them take `together`."""
        variance = np.broadcast_to(np.square(sd), len(centre))
        shift = together * (variance > 0)
        return cls(centre, np.diag(variance) + np.outer(shift, shift), low, high, is_sparse)

    def given(self, values: Floats | float | None) -> "Belief":
        """With these values known, apart from any that are NaN. None stands for the centre."""
        centre = self.centre if values is None else np.broadcast_to(values, len(self.centre))
        is_free = np.isnan(centre)
        covariance = self.covariance * is_free * is_free[:, None]
        return replace(self, centre=np.where(is_free, self.centre, centre), covariance=covariance)


class Beliefs:
    def __init__(self, beliefs: Mapping[str, Belief]) -> None:
        sizes = [len(belief.centre) for belief in beliefs.values()]
        self._slices = {
            name: slice(end - size, end)
            for name, size, end in zip(beliefs, sizes, accumulate(sizes), strict=True)
        }
        covariance = block_diag(*(belief.covariance for belief in beliefs.values()))
        self.free = covariance.diagonal() > 0
        self._centre = np.concatenate([belief.centre for belief in beliefs.values()])
        self._precision = np.linalg.inv(covariance[np.ix_(self.free, self.free)])
        each = [(belief.low, belief.high, belief.is_sparse) for belief in beliefs.values()]
        self.low, self.high, self._is_sparse = np.repeat(each, sizes, axis=0)[self.free].T

    def vector(self, values: Values) -> Floats:
        """The free parameters: these, and for any others the prior's centre."""
        whole = self._centre.copy()
        for name in values.keys() & self._slices.keys():
            whole[self._slices[name]] = values[name]
        return np.asarray(whole[self.free])

    def values(self, vector: Floats) -> Values:
        whole = self._centre.copy()
        whole[self.free] = vector
        return self.split(whole)

    def split(self, whole: Floats) -> Values:
        return {name: whole[place] for name, place in self._slices.items()}

    def penalty(self, vector: Floats) -> tuple[float, Floats, Floats]:
        """−log density up to a constant, with its gradient and a stand-in for its Hessian."""
        drift = vector - self._centre[self.free]
        pull = self._precision @ drift
        square = np.abs(drift * pull)
        value = np.where(self._is_sparse, 1.5 * np.log1p(square / 2), drift * pull / 2).sum()
        softening = np.where(self._is_sparse, 3 / (2 + square), 1)
        return float(value), softening * pull, softening[:, None] * self._precision
