"""The share of the true front's hypervolume that the points found lack.

Along a direction λ from the reference r, a set reaches as far as max over points of min (r − y)/λ.
Its hypervolume is in proportion to the mean over directions of that reach to the power of the
number of objectives (Zhang and Golovin, 2020), which is cheap for many draws at once.
"""

import numpy as np

from krigo.arrays import Floats
from krigo.models.surrogate import Surrogate
from krigo.optimize.draws import as_fitted, axial_draws, joint_draws, promising
from krigo.optimize.front.region import is_undominated
from krigo.optimize.front.rule import STATED_MARGIN, HypervolumeRule, reference
from krigo.optimize.recommend import feasible_runs
from krigo.search.domain import LARGEST_GRID
from krigo.search.maximize import Search

_CANDIDATES, _RIVALS, _DRAWS, _STARTS, _DIRECTIONS = 2000, 150, 64, 12, 256


def missed_share(rule: HypervolumeRule, seed: int, surrogate: Surrogate) -> float:
    """By joint draws at the front and its most promising rivals. It is 1 without a front."""
    space, runs, rng = surrogate.space, surrogate.runs, np.random.default_rng(seed)
    model, objectives = as_fitted(surrogate), surrogate.objectives
    x = np.unique(runs.x[feasible_runs(space, runs, surrogate.outputs, surrogate.models)], axis=0)
    if not (len(x) and model.feasible.any()):
        return 1.0
    y = np.column_stack([each.quantiles(x, [0])[0] for each in objectives])
    x, y = x[front := is_undominated(y)], y[front]
    search = Search(space, rng, lambda x: np.zeros(len(x), bool))
    if (grid := space.grid(LARGEST_GRID)) is not None:
        groups = [grid]
    else:
        # The true front mostly runs between the points found.
        a, b = x[rng.integers(len(x), size=(2, _CANDIDATES))]
        between = space.snap(np.where(space.categorical, a, a + rng.random((len(a), 1)) * (b - a)))
        near = search.perturbed(x, _CANDIDATES, 1e-3)
        groups = [between[space.feasible(between)], near, space.sample(_CANDIDATES, rng)]
    score = rule.score(model, search)
    points = np.vstack([x, *(promising(score, each, _RIVALS, rng) for each in groups)])
    spread = np.array([each.data.spread() or 1.0 for each in objectives])
    corner = reference(y, spread, rule.thresholds / runs.unit[: len(spread)], STATED_MARGIN)
    unit = np.maximum(np.abs(corner - y).max(0), 1e-9 * spread)
    directions = np.abs(rng.normal(size=(_DIRECTIONS, len(spread))))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    starts = x[y[:, 0].argsort()[np.linspace(0, len(x) - 1, min(len(x), _STARTS)).astype(np.intp)]]
    shares = []
    for found, (values, is_feasible) in [
        (len(x), joint_draws(model, points[None], _DRAWS, rng)),
        (len(starts), axial_draws(model, starts[None], _DRAWS, rng)),
    ]:
        ahead = ((corner - np.moveaxis(values[:, 0], 0, -1)) / unit).clip(0)
        ahead *= is_feasible[0, ..., None]
        shares.append(np.mean([_missed(draw, found, directions) for draw in ahead]))
    return float(max(shares))


def _missed(ahead: Floats, found: int, directions: Floats) -> float:
    """`ahead` is r − y, and the points found are its first rows."""
    volume = np.min(ahead.T[:, :, None] / directions.T[:, None], axis=0) ** ahead.shape[1]
    return float(1 - volume[:found].max(0).sum() / (volume.max(0).sum() + 1e-300))
