"""A model of one point's neighbourhood alone.

One GP over the whole space must compromise between its parts, and knows only the axes. A local
one has its own scale, and can turn its axes to follow a valley that runs askew.

Symbols
    c   (d,) the centre; k of its columns may move
    A   (k, k) the axes: the local point u in the unit cube stands for c + (u − ½) A
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.optimize.surface import Surface
from krigo.optimize.warp import Warp
from krigo.space import Space

_NEIGHBOURS = 24, 64  # at least and at most
_FEWEST_LEVELS = 9  # a variable with fewer allowed values has no neighbourhood to speak of


@dataclass(frozen=True, eq=False)
class Frame:
    centre: Floats
    columns: Bools
    axes: Floats

    @cached_property
    def inverse(self) -> Floats:
        return np.linalg.inv(self.axes).astype(float)

    def to_local(self, x: Floats) -> Floats:
        return np.asarray(0.5 + (x - self.centre)[:, self.columns] @ self.inverse)

    def to_space(self, u: Floats) -> Floats:
        x = np.tile(self.centre, (len(u), 1))
        x[:, self.columns] += (u - 0.5) @ self.axes
        return x

    def around(self, x: Floats) -> Self:
        """Stretched along its axes until the cube just holds these points."""
        extent = np.abs(self.to_local(x) - 0.5).max(0)
        extent = np.maximum(extent, 0.1 * extent.max())
        return replace(self, axes=2 * extent[:, None] * self.axes)


class Neighbourhood(NamedTuple):
    evidence: float
    frame: Frame
    warp: Warp
    model: gp.ModelSpec
    posterior: gp.Posterior  # over local points


def neighbourhood(space: Space, objective: Surface, centre: Floats) -> Neighbourhood | None:
    """The likeliest of a few models of the sites nearest the centre, if there are enough."""
    columns = ~space.categorical & space.active(centre[None])[0]
    columns &= [column.size >= _FEWEST_LEVELS for column in space.columns]
    k = int(columns.sum())
    sites = objective.sites.take((objective.sites.x == centre)[:, ~columns].all(1))
    if not k or len(sites.x) < k + 3:
        return None
    # Trust the whole-space model halfway on which variables matter.
    lengths = np.sqrt(objective.fit.prior.kernel.metric.lengthscale[columns])
    frame = Frame(centre, columns, np.diag(lengths))
    quadratic_terms = (k + 1) * (k + 2) // 2
    nearest = np.argsort(((frame.to_local(sites.x) - 0.5) ** 2).sum(1))
    sites = sites.take(nearest[: np.clip(quadratic_terms + 2 * k + 3, *_NEIGHBOURS)])
    x, values = sites.x, objective.warp.inverse(sites.mean)
    least, span = float(values.min()), float(np.ptp(values))
    if not span:
        return None

    def fitted(frame: Frame, warp: Warp, model: gp.ModelSpec) -> Neighbourhood:
        own = gp.Sites.from_samples(frame.to_local(x), values)
        warp = warp.standardising(own)
        own = warp.apply(own)
        posterior = gp.fit(model, own, start="typical").condition(own)
        evidence = gp.log_evidence(posterior, own) + float(np.log(warp.slope(values)).sum())
        return Neighbourhood(evidence, frame, warp, model, posterior)

    frame = frame.around(x)
    plain = gp.ModelSpec(
        np.zeros(k, dtype=bool), bends=False, noise="constant", typical_noise=1e-6, precision=0.3
    )
    linear, log = (
        Warp("linear", least, span),
        Warp("log", least, np.median(values).item() - least or span),
    )
    options = [
        fitted(frame, linear, replace(plain, family="squared-exponential")),
        fitted(frame, log, plain),
    ]
    if len(x) > quadratic_terms:
        options.append(fitted(frame, linear, replace(plain, trend="quadratic")))
    best = max(options, key=lambda option: option.evidence)
    if k == 1 or len(x) <= 3 * k:
        return best
    turned = fitted(_along_slopes(best).around(x), best.warp, best.model)
    # The turn was itself fitted to these values, so it must win by a margin.
    return turned if turned.evidence > best.evidence + k / 2 else best


def _along_slopes(local: Neighbourhood) -> Frame:
    """The frame turned to the principal directions of the model's gradients at its sites."""
    slopes = local.posterior.predict_with_gradient(local.posterior.x)[2]
    slopes /= np.sqrt(np.linalg.norm(slopes, axis=1, keepdims=True)) + 1e-300
    directions = np.linalg.eigh(slopes.T @ slopes)[1]
    return replace(local.frame, axes=directions.T @ local.frame.axes)
