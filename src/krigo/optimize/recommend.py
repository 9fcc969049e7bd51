"""Which point to call best, now and after each earlier run."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.feasibility import SURE, is_feasible
from krigo.models.refits import round_down
from krigo.models.runs import TrialArrays
from krigo.models.surrogate import Surrogate, SurrogateFitter
from krigo.optimize.planner import Planner
from krigo.optimize.rules import lowest_bound
from krigo.trials import History

CRITERIA = ("auto", "observed", "visited-mean", "visited-bound", "mean", "bound")


class Recommendation(NamedTuple):
    x: Floats
    run: int | None  # a row of the runs that was made there
    score: float  # the criterion's value, in the user's units with lower better
    observed: bool = False  # the score is the value as it was seen


@dataclass(frozen=True, eq=False)
class Recommender:
    planner: Planner
    criterion: str
    alpha: float

    def feasible(self, runs: TrialArrays, surrogate: Surrogate | None = None) -> Bools:
        """The runs that gave a value and are feasible: surely by a surrogate, or else as seen."""
        space, limited = self.planner.space, self.planner.outputs[1:]
        models = None if surrogate is None else surrogate.models[1:]
        return runs.usable & is_feasible(space, runs.x, limited, runs.mean.T[1:], models, SURE)

    def pick(self, surrogate: Surrogate, criterion: str, alpha: float) -> Recommendation | None:
        runs, objective = surrogate.runs, surrogate.objective
        if criterion == "observed" or (criterion == "auto" and objective.deterministic):
            feasible = self.feasible(runs, None if criterion == "observed" else surrogate)
            if not feasible.any():
                return None
            run = int(np.where(feasible, runs.mean[:, 0], np.inf).argmin())
            return Recommendation(runs.x[run], run, float(runs.mean[run, 0]), observed=True)

        sds = -float(ndtri(alpha)) if criterion.endswith("bound") else 0.0
        rows, best = np.flatnonzero(self.feasible(runs, surrogate)), None
        if len(rows):
            mean, variance = objective.posterior.predict(runs.x[rows])
            bound = mean + sds * np.sqrt(variance)
            run = int(rows[bound.argmin()])
            best = Recommendation(runs.x[run], run, float(bound.min()))
        if criterion in ("mean", "bound"):
            model = FantasyModel(surrogate, "mean", objective.posterior, surrogate.limits())
            rng = np.random.default_rng(self.planner.seed)
            found = lowest_bound(model, rng, sds=sds, least_chance=SURE)
            if found is not None and (best is None or found[1] < best.score):
                best = Recommendation(found[0], None, found[1])
        return best and best._replace(score=objective.warp.inverse(np.array([best.score])).item())


def trace_table(
    recommender: Recommender, fitter: SurrogateFitter, history: History
) -> pd.DataFrame:
    runs, sign = fitter.runs(), recommender.planner.sign
    objective = recommender.planner.outputs[0].name
    outcomes = [history.outcomes[int(number)] for number in runs.id]
    feasible = recommender.feasible(runs)
    observed = np.fmin.accumulate(np.where(feasible, runs.mean[:, 0], np.nan))
    estimated = np.full((len(runs), 2), np.nan)
    # Each estimate needs a model, so they are made 16 times to a doubling and held in between.
    for count in sorted({len(runs), *(round_down(n + 1, 5) for n in range(len(runs)))}):
        with gp.single_threaded():
            estimated[count - 1 :] = _recommendation(recommender, fitter, count)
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
    recommender: Recommender, fitter: SurrogateFitter, count: int
) -> tuple[float, float]:
    """The value, with lower better, and the trial's id of the point best after so many runs."""
    if (surrogate := fitter.surrogate(count)) is None:
        return np.nan, np.nan
    if (pick := recommender.pick(surrogate, recommender.criterion, recommender.alpha)) is None:
        return np.nan, np.nan
    value = pick.score if pick.observed else surrogate.objective.quantiles(pick.x[None], [0]).item()
    return value, np.nan if pick.run is None else surrogate.runs.id[pick.run]
