"""Which point to call best, now and after each earlier run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from krigo.arrays import Bools, Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.feasibility import SURE, Output, is_feasible
from krigo.models.output import OutputModel
from krigo.models.refits import round_down
from krigo.models.runs import TrialArrays
from krigo.models.surrogate import Surrogate, SurrogateFitter, scaled
from krigo.optimize.confirmation import best_point
from krigo.optimize.rules import lowest_bound
from krigo.space import PointIndex, Space
from krigo.trials import History

if TYPE_CHECKING:
    from krigo.optimize.strategy import OptimizeStrategy

CRITERIA = ("auto", "observed", "visited-mean", "visited-bound", "mean", "bound")


class Recommendation(NamedTuple):
    x: Floats
    run: int | None  # a row of the runs that was made there
    score: float  # the criterion's value, in the runs' unit
    observed: bool = False  # the score is the value as it was seen


def recommend(
    surrogate: Surrogate, criterion: str, alpha: float, seed: int, *, anywhere: bool = False
) -> Recommendation | None:
    """Under noise, "auto" looks beyond the points run if told to, or if none of them will do."""
    pick = None if anywhere else _by_criterion(surrogate, criterion, alpha, seed)
    if pick or criterion != "auto":
        return pick
    if not surrogate.is_noisy or surrogate.space.missing_constraints:
        return _by_criterion(surrogate, criterion, alpha, seed)
    if (x := best_point(surrogate, np.random.default_rng(seed), SURE)) is None:
        return None
    run = int(PointIndex(surrogate.runs.x).find(x[None])[0])
    return Recommendation(
        x, run if run >= 0 else None, surrogate.objective.quantiles(x[None], [0]).item()
    )


def _by_criterion(
    surrogate: Surrogate, criterion: str, alpha: float, seed: int
) -> Recommendation | None:
    runs, objective = surrogate.runs, surrogate.objective
    feasible = feasible_runs(
        surrogate.space,
        runs,
        surrogate.outputs,
        None if criterion == "observed" else surrogate.models,
    )
    if criterion == "observed" or (criterion == "auto" and objective.deterministic):
        if not feasible.any():
            return None
        run = int(np.where(feasible, runs.mean[:, 0], np.inf).argmin())
        return Recommendation(runs.x[run], run, float(runs.mean[run, 0]), observed=True)

    sds = -float(ndtri(alpha)) if criterion.endswith("bound") else 0.0
    rows, best = np.flatnonzero(feasible), None
    if len(rows):
        bound = objective.posterior.mean(runs.x[rows])
        if sds:
            bound = bound + sds * np.sqrt(objective.posterior.predict(runs.x[rows])[1])
        run = int(rows[bound.argmin()])
        best = Recommendation(runs.x[run], run, float(bound.min()))
    # Without some of the constraints, only a point that was run is known to be allowed.
    if criterion in ("mean", "bound") and not surrogate.space.missing_constraints:
        model = FantasyModel.plain(surrogate)
        found = lowest_bound(model, np.random.default_rng(seed), sds=sds, least_chance=SURE)
        if found is not None and (best is None or found[1] < best.score):
            best = Recommendation(found[0], None, found[1])
    return best and best._replace(score=objective.values(np.array([best.score])).item())


def feasible_runs(
    space: Space,
    runs: TrialArrays,
    outputs: Sequence[Output],
    models: Sequence[OutputModel] | None = None,
) -> Bools:
    """Those that gave a value and are feasible: surely by the models, or else as observed."""
    limited = models and models[1:]
    return runs.usable & is_feasible(space, runs.x, outputs[1:], runs.mean.T[1:], limited, SURE)


def trace_table(
    strategy: "OptimizeStrategy", fitter: SurrogateFitter, history: History
) -> pd.DataFrame:
    runs = fitter.runs()
    objective = strategy.spec.modelled[0]
    outcomes = [history.outcomes[int(number)] for number in runs.id]
    feasible = feasible_runs(strategy.space, runs, scaled(strategy.outputs, runs))
    observed = np.fmin.accumulate(np.where(feasible, runs.mean[:, 0], np.nan))
    estimated = np.full((len(runs), 2), np.nan)
    # Each estimate needs a model, so they are made 16 times to a doubling, from 128 runs on only
    # twice, and held in between.
    counts = (round_down(n, 5 if n < 128 else 2) for n in range(1, len(runs)))
    for count in sorted({len(runs), *counts}):
        estimated[count - 1 :] = _recommendation(strategy, fitter, count)
    finished = np.array([outcome.finished for outcome in outcomes], dtype=float)
    began = np.min(finished - np.nan_to_num(runs.seconds), initial=np.inf)
    return pd.DataFrame(
        {
            "id": runs.id.astype(int),
            "value": [o.measured(objective)[0][0] if o.moments else np.nan for o in outcomes],
            "feasible": feasible,
            "penalty": runs.ok & ~runs.usable,
            "best_observed": runs.unit[0] * observed,
            "best_estimated": estimated[:, 0],
            "recommended": pd.Series(estimated[:, 1]).astype("Int64"),
            "seconds": runs.seconds,
            "elapsed": np.maximum.accumulate(finished) - began,
        }
    )


def _recommendation(
    strategy: "OptimizeStrategy", fitter: SurrogateFitter, count: int
) -> tuple[float, float]:
    """The value and the trial's id of the point best after so many runs."""
    if (surrogate := fitter.surrogate(count)) is None:
        return np.nan, np.nan
    if (pick := recommend(surrogate, strategy.criterion, strategy.alpha, strategy.seed)) is None:
        return np.nan, np.nan
    value = pick.score if pick.observed else surrogate.objective.quantiles(pick.x[None], [0]).item()
    return value * surrogate.runs.unit[0], np.nan if pick.run is None else surrogate.runs.id[
        pick.run
    ]
