"""A step within a trust region around the best point, by a model of its neighbourhood alone.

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
from krigo.gp import priors
from krigo.models.fantasy import FantasyModel, fantasize
from krigo.models.output import OutputModel
from krigo.models.warp import Warp
from krigo.optimize import acquisitions
from krigo.optimize.rules import Step
from krigo.search.bfgs import batched_bfgs
from krigo.search.maximize import Score, Search, Term
from krigo.space import Space

_NEIGHBOURS = 24, 64  # at least and at most
_LEAST_TO_ROTATE = 3  # neighbours for each variable
_FEWEST_LEVELS = 9  # a variable with fewer allowed values has no neighbourhood to speak of
_CANDIDATES, _STARTS = 200, 3
# Exploring is the other steps' job, so this one counts only part of the model's sd.
_SD_FACTOR = 0.5


@dataclass(frozen=True, eq=False)
class LocalFrame:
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
    frame: LocalFrame
    model: OutputModel  # over local points
    warp: Warp  # the model's


def neighbourhood(space: Space, objective: OutputModel, centre: Floats) -> Neighbourhood | None:
    """The likeliest of a few models of the sites nearest the centre, if there are enough."""
    columns = ~space.categorical & ~space.listed & space.active(centre[None])[0]
    columns &= ~space.continuous | space.movable(centre[None])[0]
    columns &= [column.size >= _FEWEST_LEVELS for column in space.columns]
    k = int(columns.sum())
    sites = objective.sites.take((objective.sites.x == centre)[:, ~columns].all(1))
    if not k or len(sites.x) < k + 3:
        return None
    # Trust the whole-space model halfway on which variables matter.
    lengths = np.sqrt(objective.prior.kernel.metric.lengthscale[columns])
    frame = LocalFrame(centre, columns, np.diag(lengths))
    quadratic_terms = (k + 1) * (k + 2) // 2
    nearest = np.argsort(((frame.to_local(sites.x) - 0.5) ** 2).sum(1))
    sites = sites.take(nearest[: np.clip(quadratic_terms + 2 * k + 3, *_NEIGHBOURS)])
    x, values = sites.x, objective.warp.inverse(sites.mean)
    if not np.ptp(values):
        return None

    def fitted(frame: LocalFrame, warp: Warp, spec: gp.ModelSpec) -> gp.Scored[Neighbourhood]:
        data = gp.Sites.from_samples(frame.to_local(x), values)
        warp = warp.standardising(data)
        model = OutputModel.fit(spec, data, warp, "typical")
        return gp.Scored(Neighbourhood(frame, model, warp), model.evidence)

    frame = frame.around(x)
    forms = _forms(values, k, has_trend=len(x) > quadratic_terms)
    best = gp.select(*(fitted(frame, *form) for form in forms))
    if k == 1 or len(x) <= _LEAST_TO_ROTATE * k:
        return best.model
    rotated = fitted(_along_slopes(best.model).around(x), best.model.warp, best.model.model.spec)
    # The rotation was itself fitted to these values, so it must win by a margin.
    return gp.select(best, rotated, margin=k / 2).model


def _forms(values: Floats, k: int, *, has_trend: bool) -> list[tuple[Warp, gp.ModelSpec]]:
    """Those for a smooth minimum, a sharp one and, given enough sites, a quadratic one."""
    least, span = float(values.min()), float(np.ptp(values))
    plain = gp.ModelSpec(
        np.zeros(k, dtype=bool),
        bends=False,
        noise="constant",
        typical_noise=priors.NO_NOISE,
        precision=0.3,
    )
    linear = Warp("linear", least, span)
    log = Warp("log", least, np.median(values).item() - least or span)
    forms = [(linear, replace(plain, family="squared-exponential")), (log, plain)]
    return forms + [(linear, replace(plain, trend="quadratic"))] * has_trend


def _along_slopes(local: Neighbourhood) -> LocalFrame:
    """The frame turned to the principal directions of the model's gradients at its sites."""
    slopes = local.model.posterior.predict_with_gradient(local.model.posterior.x)[2]
    slopes /= np.sqrt(np.linalg.norm(slopes, axis=1, keepdims=True)) + 1e-300
    directions = np.linalg.eigh(slopes.T @ slopes)[1]
    return replace(local.frame, axes=directions.T @ local.frame.axes)


def trust_region_step(model: FantasyModel, search: Search) -> Step | None:
    space = search.space
    local = neighbourhood(space, model.objective, model.incumbents[0])
    if local is None:
        return None
    frame, columns, score = local.frame, local.frame.columns, _improvement(local, model.pending)
    # The region reaches as far as the few closest neighbours, and so shrinks as they crowd in.
    k = len(frame.axes)
    radius = np.sort(np.abs(local.model.posterior.x - 0.5).max(1))[: k + 4][-1]
    region = replace(frame, axes=2 * radius * frame.axes)

    def with_gradient(u: Floats) -> tuple[Floats, Floats]:
        unbounded = region.to_space(u)
        x = np.where(columns, unbounded.clip(0, 1), unbounded)
        value, gradient = score.with_gradient(frame.to_local(x))
        log_chance, slope = model.feasibility.with_gradient(x)
        gradient = (gradient @ frame.inverse.T + slope[:, columns]) * (x == unbounded)[:, columns]
        return value + log_chance, gradient @ region.axes.T

    def allowed(u: Floats) -> Bools:
        return space.feasible(space.snap(region.to_space(u)))

    sizes = 10.0 ** search.rng.uniform(-2, 0, (_CANDIDATES, 1))
    u = 0.5 + (search.rng.random((_CANDIDATES, k)) - 0.5) * sizes
    x = space.snap(region.to_space(u))
    value = np.where(space.feasible(x), score(frame.to_local(x)) + model.feasibility(x), -np.inf)
    u = u[np.argsort(-value)[:_STARTS]]
    everything, first_steps = np.ones(u.shape, dtype=bool), np.full(len(u), 0.05)
    u, value = batched_bfgs(
        with_gradient, u, everything, first_steps, allowed=allowed if space.constraints else None
    )
    x = space.as_seen(space.snap(region.to_space(u)))
    value[search.excluded(x) | ~space.feasible(x)] = -np.inf
    if value.max() == -np.inf:
        return None
    return Step.of(x[value.argmax()], value.max(), local.warp, local.warp.origin)


def _improvement(local: Neighbourhood, fantasies: Floats) -> Score:
    frame, posterior = local.frame, local.model.posterior
    best = float(posterior.mean(frame.to_local(frame.centre[None]))[0])
    u = frame.to_local(fantasies[(fantasies == frame.centre)[:, ~frame.columns].all(1)])
    posterior = fantasize(
        posterior, u[np.abs(u - 0.5).max(1, initial=0) < 1][-len(posterior.x) :], best
    )
    return Score([Term(posterior, acquisitions.expected_improvement(best, _SD_FACTOR))])
