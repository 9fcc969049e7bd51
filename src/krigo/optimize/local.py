"""A step within a trust region around the best point, by a model of its neighbourhood."""

from dataclasses import replace

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.optimize import acquisitions
from krigo.optimize.acquisitions import Score, Term
from krigo.optimize.ascent import ascend
from krigo.optimize.neighbourhood import Neighbourhood, neighbourhood
from krigo.optimize.turn import Step, Turn

_CANDIDATES, _STARTS = 200, 3
# Exploring is the other steps' job, so this one counts only part of the model's sd.
_DOUBT = 0.5


def local_step(turn: Turn) -> Step | None:
    space, outlook = turn.search.space, turn.outlook
    local = neighbourhood(space, outlook.surrogate.objective, outlook.anchors[0])
    if local is None:
        return None
    frame, columns, score = local.frame, local.frame.columns, _improvement(local, outlook.stand_ins)
    # The region reaches as far as the few closest neighbours, and so shrinks as they crowd in.
    k = len(frame.axes)
    reach = np.sort(np.abs(local.posterior.x - 0.5).max(1))[: k + 4][-1]
    region = replace(frame, axes=2 * reach * frame.axes)

    def with_gradient(u: Floats) -> tuple[Floats, Floats]:
        unbounded = region.to_space(u)
        x = np.where(columns, unbounded.clip(0, 1), unbounded)
        value, gradient = score.with_gradient(frame.to_local(x))
        log_chance, slope = outlook.feasibility.with_gradient(x)
        gradient = (gradient @ frame.inverse.T + slope[:, columns]) * (x == unbounded)[:, columns]
        return value + log_chance, gradient @ region.axes.T

    def allowed(u: Floats) -> Bools:
        return space.feasible(space.snap(region.to_space(u)))

    sizes = 10.0 ** turn.rng.uniform(-2, 0, (_CANDIDATES, 1))
    u = 0.5 + (turn.rng.random((_CANDIDATES, k)) - 0.5) * sizes
    x = space.snap(region.to_space(u))
    value = np.where(space.feasible(x), score(frame.to_local(x)) + outlook.feasibility(x), -np.inf)
    u = u[np.argsort(-value)[:_STARTS]]
    everything, first_steps = np.ones(u.shape, dtype=bool), np.full(len(u), 0.05)
    u, value = ascend(
        with_gradient, u, everything, first_steps, allowed=allowed if space.constraints else None
    )
    x = space.as_seen(space.snap(region.to_space(u)))
    value[turn.taken(x) | ~space.feasible(x)] = -np.inf
    if value.max() == -np.inf:
        return None
    return Step.of(x[value.argmax()], value.max(), local.warp, local.warp.origin)


def _improvement(local: Neighbourhood, stand_ins: Floats) -> Score:
    frame, posterior = local.frame, local.posterior
    best = float(posterior.mean(frame.to_local(frame.centre[None]))[0])
    u = frame.to_local(stand_ins[(stand_ins == frame.centre)[:, ~frame.columns].all(1)])
    for point in u[np.abs(u - 0.5).max(1, initial=0) < 1][-len(posterior.x) :]:
        posterior = posterior.updated(point, max(best, float(posterior.mean(point[None])[0])))
    return Score([Term(posterior, acquisitions.expected_improvement(best, _DOUBT))])
