"""The course of an optimization, run by run."""

import numpy as np
import pandas as pd

from krigo import gp
from krigo.optimize.recommend import Recommender
from krigo.optimize.surrogate import Modeller
from krigo.trials import History


def trace_table(recommender: Recommender, modeller: Modeller, history: History) -> pd.DataFrame:
    runs, sign = modeller.log.head(modeller.log.count), recommender.planner.sign
    objective = recommender.planner.outputs[0].name
    outcomes = [history.outcomes[int(number)] for number in runs.id]
    feasible = recommender.observed_feasible(runs)
    observed = np.fmin.accumulate(np.where(feasible, runs.mean[:, 0], np.nan))
    estimated = np.full((len(runs), 2), np.nan)
    # Each estimate needs a model, so they are made 16 times to a doubling and held in between.
    for count in sorted({len(runs), *(gp.round_down(n + 1, 5) for n in range(len(runs)))}):
        with gp.single_threaded():
            estimated[count - 1 :] = _recommendation(recommender, modeller, count)
    finished = np.array([outcome.finished for outcome in outcomes], dtype=float)
    began = np.min(finished - np.nan_to_num(runs.seconds), initial=np.inf)
    return pd.DataFrame(
        {
            "id": runs.id.astype(int),
            "value": [o.moments.select(objective)[0][0] if o.moments else np.nan for o in outcomes],
            "feasible": feasible,
            "penalty": runs.ok & ~runs.usable,
            "best_observed": sign * observed,
            "best_estimated": sign * estimated[:, 0],
            "recommended": pd.Series(estimated[:, 1]).astype("Int64"),
            "seconds": runs.seconds,
            "elapsed": np.maximum.accumulate(finished) - began,
        }
    )


def _recommendation(
    recommender: Recommender, modeller: Modeller, count: int
) -> tuple[float, float]:
    """The value, with lower better, and the trial's id of the point best after so many runs."""
    if (surrogate := modeller.surrogate(count)) is None:
        return np.nan, np.nan
    if (pick := recommender.pick(surrogate, recommender.criterion, recommender.alpha)) is None:
        return np.nan, np.nan
    value = pick.score if pick.observed else surrogate.objective.quantiles(pick.x[None], [0]).item()
    return value, np.nan if pick.run is None else surrogate.runs.id[pick.run]
