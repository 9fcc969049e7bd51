"""The table of trials, cut to a size that a browser and a reader can take."""

import pandas as pd

from krigo.optimize import Optimum
from krigo.ranking import Ranking
from krigo.report.content import Table
from krigo.report.words import shown

_MOST_ROWS = 300
_LONGEST_CELL = 200
_REST = "The command “krigo export” gives them all."


def detail(trials: pd.DataFrame, name: str) -> str:
    """The column of a detail, whose name gains underscores if a user's column has taken it."""
    return next(column for column in reversed(trials.columns) if column.rstrip("_") == name)


def list_optimum(optimum: Optimum, recommended: int | None) -> tuple[Table, str]:
    """The table, and what it leaves out."""
    trials = optimum.trials.copy()
    for name, (low, high) in optimum.limits.items():
        if name in trials:
            outside = ~trials[name].astype(float).between(low, high)
            trials.loc[outside & (trials["status"] == "ok"), "status"] = "outside limits"
    note = ""
    if len(trials) > _MOST_ROWS:
        ranked = trials[trials["status"] == "ok"].sort_values(
            "value", ascending=not optimum.maximize
        )
        best, latest = ranked["id"].head(_MOST_ROWS // 2), trials["id"].tail(_MOST_ROWS // 2)
        kept = trials[trials["id"].isin([*best, *latest, recommended])]
        note = f"These are the best and the latest: {len(kept)} of {len(trials):,} trials. {_REST}"
        trials = kept
    if optimum.objective != "value" and optimum.objective in trials:
        trials["value"] = trials.pop(optimum.objective)
        trials = trials.rename(columns={"value": optimum.objective})
    return _table(trials, recommended), note


def list_ranking(ranking: Ranking) -> tuple[Table, str]:
    """The table, and what it leaves out."""
    trials, note = ranking.trials, ""
    if len(trials) > _MOST_ROWS:
        note = f"These are the latest {_MOST_ROWS} of {len(trials):,} rows. {_REST}"
    return _table(trials.tail(_MOST_ROWS), None), note


def _table(trials: pd.DataFrame, marked: int | None) -> Table:
    hidden = [detail(trials, name) for name in ("origin", "seed", "error")]
    dropped, seconds = detail(trials, "dropped"), detail(trials, "seconds")
    trials = trials.assign(**{seconds: [float(f"{time:.3g}") for time in trials[seconds]]})
    hidden += [
        name for name, usual in [("replicates", 1), (dropped, 0)] if all(trials[name] == usual)
    ]
    columns = {
        str(name): values.tolist()
        for name, values in trials.drop(columns=hidden).items()
        if values.notna().any()
    }
    numeric = [
        all(value is None or isinstance(value, int | float) for value in values)
        for values in columns.values()
    ]
    rows = [[_cell(value) for value in row] for row in zip(*columns.values(), strict=True)]
    ids = trials["id"].tolist()
    return Table(list(columns), rows, numeric, ids.index(marked) if marked in ids else None)


def _cell(value: object) -> str:
    text = shown(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
