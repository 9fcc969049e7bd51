"""A Gaussian process of many outputs, through their leading principal components."""

from typing import NamedTuple, Self

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.gp import priors
from krigo.gp.kernel import SMOOTH

_MOST_COMPONENTS = 60


class Emulator(NamedTuple):
    model: gp.Columns
    axes: Floats  # (components, outputs), orthonormal
    rest: Floats  # (outputs,): what no change of the parameters has moved

    @classmethod
    def fit(cls, x: Floats, y: Floats, *, is_noisy: bool) -> Self:
        apart = y - (typical := y.mean(0))
        sizes, vectors = np.linalg.eigh(apart @ apart.T)
        count = np.clip((sizes > 1e-14 * sizes[-1]).sum(), 1, min(_MOST_COMPONENTS, y.shape[1]))
        axes = np.linalg.qr(apart.T @ vectors[:, ::-1][:, :count])[0].T
        spec = gp.ModelSpec(
            np.zeros(x.shape[1], bool),
            SMOOTH,
            length=priors.CURVE_LENGTH,
            typical_noise=priors.SOME_NOISE if is_noisy else priors.NO_NOISE,
            precision=0.1,
        )
        model = gp.Columns.fit(spec, x, y @ axes.T, is_noisy=is_noisy)
        return cls(model, axes, typical - typical @ axes.T @ axes)

    def outputs(self, components: Floats) -> Floats:
        return np.asarray(self.rest + components @ self.axes)

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """The outputs' means and variances."""
        mean, variance = self.model.predict(x)
        return self.outputs(mean), variance @ self.axes**2
