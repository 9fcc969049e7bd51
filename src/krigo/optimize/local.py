"""Local steps: a probe along each axis, and then steps within a trust region.

Symbols
    v   (k,) a step, with the trust region as the unit ball
    T   (k, k) from that to the space: the point is c + v T
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import pdist, squareform

from krigo.arrays import Bools, Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.neighbourhood import Neighbourhood, first_radius
from krigo.optimize.rules import Step
from krigo.search.maximize import Search

_OPTIMISM = 0.4  # in sds. It keeps the sites from falling into a line.
_CAUTION = 1.0  # in sds, at a limit
_ITERATIONS = 12
_SHARES = np.array([1, 0.999, 0.95, 0.8, 0.6, 0.4, 0.2, 0.1, 0.03])  # of a step that is refused


def probe(model: FantasyModel, columns: Bools, search: Search) -> Floats | None:
    """A move from the best point in one variable, which no two runs yet differ in alone."""
    used = np.unique(np.concatenate([model.surrogate.runs.x, model.pending]).round(9), axis=0)
    differences = squareform(pdist(used, "hamming")) * used.shape[1]
    first, second = np.nonzero(differences.round() == 1)
    for column in np.flatnonzero(columns & (used[first] == used[second]).all(0)):
        x = np.tile(model.incumbents[0], (2, 1))
        x[:, column] += first_radius(columns.sum()) * search.rng.permutation([-1, 1])
        if (found := _first_allowed(x[np.abs(x[:, column] - 0.5) <= 0.5], search)) is not None:
            return found
    return None


def trust_region_step(local: Neighbourhood, model: FantasyModel, search: Search) -> Step | None:
    """The lowest optimistic value within the region, among points that should meet the limits."""
    space, columns = search.space, local.columns
    pending = local.to_local(model.pending[(model.pending == local.centre)[:, ~columns].all(1)])
    reach = local.inherited.radius / local.scale
    pending = pending[np.linalg.norm(pending, axis=1) < 2.5 * reach]
    # The first of a batch takes the best step. The others learn about its surroundings.
    reach *= 2 ** search.rng.uniform(-1, 1) if len(pending) else 1
    objective, optimism = local.models[0].believing(pending), _OPTIMISM * (1 + 3 * len(pending))
    to_space = np.zeros((len(local.to_z), space.dimension))
    to_space[:, columns] = reach * np.linalg.inv(local.to_z)

    def bound(v: Floats) -> tuple[float, Floats]:
        mean, sd, slope, sd_slope = objective.predict(reach * v)
        return mean - optimism * sd, reach * (slope - optimism * sd_slope)

    level, _, slope, _ = objective.predict(np.zeros(len(to_space)))
    start = 0.3 * _direction(search.rng.normal(size=len(slope))) - 0.5 * _direction(slope)
    margins = _margins(local, model, to_space, reach)
    rows, low, high = _linear_constraints(local, search, to_space)
    v = _solve(bound, start, margins, rows, low, high)
    if (stepped := columns & ~space.continuous).any() and (columns & space.continuous).any():
        # The real variables make up for the rounding of the others.
        rounded = (space.snap((local.centre + v @ to_space)[None])[0] - local.centre)[stepped]
        rows = np.concatenate([rows, to_space.T[stepped]])
        v = _solve(bound, v, margins, rows, np.append(low, rounded), np.append(high, rounded))
    x = _first_allowed(local.centre + _SHARES[:, None] * (v @ to_space), search)
    if x is None:
        return None
    mean, sd, *_ = objective.predict(local.to_local(x))
    return Step(x, (level - mean + _OPTIMISM * sd) * local.units[0])


def _margins(
    local: Neighbourhood, model: FantasyModel, to_space: Floats, reach: float
) -> Callable[[Floats], tuple[Floats, Floats]]:
    """What must not be negative, with its gradients: for the region, the limits and failures."""
    known = [each.predict(np.zeros(len(to_space)))[:2] for each in local.models]
    failure = model.surrogate.failure

    def margins(v: Floats) -> tuple[Floats, Floats]:
        values, slopes = [1 - float(v @ v)], [-2 * v]
        for i, sign, slack in local.limits:
            mean, sd, slope, sd_slope = local.models[i].predict(reach * v)
            rise = sign * (mean - known[i][0]) + _CAUTION * (sd - known[i][1])
            values.append((slack - rise) / reach)
            slopes.append(-sign * slope - _CAUTION * sd_slope)
        if failure is not None:
            x = local.centre + v @ to_space
            label, variance, slope, variance_slope = (
                each[0] for each in failure.posterior.predict_with_gradient(x[None])
            )
            sd = np.sqrt(variance) + 1e-12
            values.append(-label - _CAUTION * sd)
            slopes.append(-to_space @ (slope + _CAUTION * variance_slope / (2 * sd)))
        return np.array(values), np.array(slopes)

    return margins


def _linear_constraints(
    local: Neighbourhood, search: Search, to_space: Floats
) -> tuple[Floats, Floats, Floats]:
    """low ≤ rows·v ≤ high, for the cube and the space's linear constraints."""
    d = len(local.centre)
    rows, low, high = np.eye(d), np.zeros(d), np.ones(d)
    if (system := search.space.linear_system()) is not None:
        rows, low, high = map(np.concatenate, zip((rows, low, high), system, strict=True))
    return rows @ to_space.T, low - rows @ local.centre, high - rows @ local.centre


def _solve(
    function: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    margins: Callable[[Floats], tuple[Floats, Floats]],
    rows: Floats,
    low: Floats,
    high: Floats,
) -> Floats:
    """SLSQP, with everything scaled to about 1, and without the rows that the ball cannot reach."""
    size = np.linalg.norm(rows, axis=1) + 1e-300
    rows, low, high = rows / size[:, None], low / size, high / size
    equal = (low == high) & (size > 1e-200)
    below, above = (low > -1) & (low < high), (high < 1) & (low < high)
    sides, ends = np.concatenate([rows[below], -rows[above]]), np.append(low[below], -high[above])
    unit = np.linalg.norm(function(start)[1]) + 1e-100

    @lru_cache(1)
    def inequalities(key: bytes) -> tuple[Floats, Floats]:
        values, slopes = margins(v := np.frombuffer(key))
        return np.append(values, sides @ v - ends), np.concatenate([slopes, sides])

    def scaled(v: Floats) -> tuple[float, Floats]:
        value, slope = function(v)
        return float(value / unit), slope / unit

    constraints = [
        {
            "type": "ineq",
            "fun": lambda v: inequalities(v.tobytes())[0],
            "jac": lambda v: inequalities(v.tobytes())[1],
        },
        {"type": "eq", "fun": lambda v: rows[equal] @ v - low[equal], "jac": lambda v: rows[equal]},
    ]
    options = {"maxiter": _ITERATIONS, "ftol": 1e-5}
    v = minimize(  # type: ignore[call-overload]
        scaled, start, jac=True, method="SLSQP", constraints=constraints, options=options
    ).x
    return np.asarray(v / max(1, np.linalg.norm(v)) if np.isfinite(v).all() else start)


def _direction(v: Floats) -> Floats:
    return v / (float(np.linalg.norm(v)) + 1e-300)


def _first_allowed(x: Floats, search: Search) -> Floats | None:
    """The first of these points that may be run, once rounded."""
    space, x = search.space, search.space.snap(x)
    seen = (space.as_seen(row[None]) for row in x[space.feasible(x)])
    return next((row[0] for row in seen if space.feasible(row) & ~search.excluded(row)), None)
