"""A Gaussian process of many outputs, through their leading principal components."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.gp import priors
from krigo.gp.kernel import SMOOTH

_MOST_COMPONENTS = 60
_MUCH_NOISE = 0.01  # as a share of the outputs' variance


class Emulator(NamedTuple):
    model: gp.Columns
    axes: Floats  # (components, outputs), orthonormal
    rest: Floats  # (outputs,): what no change of the parameters has moved

    @classmethod
    def fit(cls, x: Floats, y: Floats, *, is_noisy: bool, may_oscillate: bool = False) -> Self:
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
        components = y @ axes.T
        model = gp.Columns.fit(spec, x, components, is_noisy=is_noisy)
        # From long length scales, a fit takes outputs that oscillate for noise.
        noise = model.shared.prior.noise(x[:1])[0]
        if may_oscillate and noise > _MUCH_NOISE * components.var(0).sum():
            short = replace(spec, length=priors.SHORT_LENGTH)
            other = gp.Columns.fit(short, x, components, is_noisy=is_noisy)
            model = max(model, other, key=lambda each: _log_evidence(each, components))
        return cls(model, axes, typical - typical @ axes.T @ axes)

    def outputs(self, components: Floats) -> Floats:
        return np.asarray(self.rest + components @ self.axes)

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """The outputs' means and variances."""
        mean, variance = self.model.predict(x)
        return self.outputs(mean), variance @ self.axes**2


def _log_evidence(model: gp.Columns, y: Floats) -> float:
    """For each column, up to a constant, with the overall variance at its likeliest."""
    squares = (model.shared.innovations(y - model.centre) ** 2).sum()
    return float(model.shared.log_density() - len(y) / 2 * np.log(squares + 1e-300))
