"""`rank_log`: from a table of results to a ranking, in one call."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from numpy.typing import NDArray

from krigo.checks import checking_options
from krigo.ranking.goal import Rank
from krigo.ranking.long_log import MOST_TRIALS, LongLogRanking
from krigo.ranking.result import Ranking
from krigo.search.weights import Weights
from krigo.space import RESERVED_NAMES, Choice, Table
from krigo.space.descriptors import is_row_index
from krigo.space.inferred import variable_of
from krigo.space.tables import columns_of, read_table
from krigo.space.variables import Variable, is_missing
from krigo.study import Study
from krigo.trials.table import DETAIL_COLUMNS

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MOST_LABELS = 50  # a column of text with more is taken for the names of cases


@checking_options
def rank_log(
    log: Table,
    inputs: Sequence[str] | None = None,
    *,
    objective: str = "value",
    maximize: bool = False,
    paired: bool | None = None,
    limits: Mapping[str, tuple[float | None, float | None]] | None = None,
    weights: Weights = None,
    on_error: Literal["stop", "drop"] = "stop",
    path: str | PathLike[str] | None = None,
) -> Ranking:
    """Learn which alternative has the lowest mean at every input, from results that you have.

    Args:
        log: A table with a row for each result: the inputs, the `alternative` and the outputs.
        inputs: The columns that are known before an alternative is chosen. By default, they are
            all the others, but for dates, row numbers and text with over 50 values.
        path: A file to keep the study in, where the log has the source "log".

    `Rank` describes the other options.
    """
    columns, outputs = read_table(log, columns_of(log))[1], [objective, *(limits or ())]
    if isinstance(inputs, str):
        raise TypeError(f"inputs is a list of columns, such as [{inputs!r}]")
    for name in ["alternative", *outputs, *(inputs or ())]:
        if name not in columns:
            raise ValueError(f"the log has no column {name!r}; it has {list(columns)}")
    details = {*RESERVED_NAMES, *DETAIL_COLUMNS, *outputs, *(f"{name} sd" for name in outputs)}
    if "status" not in columns:  # it is no study's own table, so its origin is the user's
        details.discard("origin")
    others = [n for n in columns if n not in details and not _orders_rows(n, columns[n])]
    space = {name: variable_of(name, columns[name]) for name in inputs or others}
    if inputs is None:
        space = {name: each for name, each in space.items() if not _names_cases(each)}
    if not space or inputs == []:
        raise ValueError("the log has no inputs; without any, use Study(None, Rank(...)).add_table")
    names = [
        name for name in dict.fromkeys(columns["alternative"].tolist()) if not is_missing(name)
    ]
    options: dict[str, Any] = {"paired": paired, "limits": limits, "weights": weights}
    goal = Rank(names, objective=objective, maximize=maximize, on_error=on_error, **options)
    kept = {name: column for name, column in columns.items() if name in space or name in details}
    is_new = path is not None and not Path(path).exists()
    study = Study[Ranking](space, goal, seed=0, path=path)
    # Rows on one seed are compared trial by trial, and a file keeps trials.
    if not (path or paired or "seed" in kept) and _is_long(kept, [*space, "alternative"]):
        return LongLogRanking(study, kept)
    try:
        study.add_table(kept, source="log")
    except ValueError:
        if study.path and is_new:  # a mistake leaves no file behind
            Path(study.path).unlink(missing_ok=True)
        raise
    return study.result()


def _is_long(columns: Mapping[str, NDArray[Any]], site: Sequence[str]) -> bool:
    """Rows that are equal in the columns of a `site` make one trial."""
    if len(columns["alternative"]) <= MOST_TRIALS:
        return False
    is_repeat = pd.DataFrame({name: columns[name] for name in site}, copy=False).duplicated()
    return bool((~is_repeat).sum() > MOST_TRIALS)


def _orders_rows(name: str, cells: NDArray[Any]) -> bool:
    """Whether it holds dates or row numbers, which a new case would not share."""
    if cells.dtype.kind in "fiu":
        return is_row_index(name) and not (cells % 1).any()
    given = (cell for cell in cells.tolist() if not is_missing(cell))
    return cells.dtype.kind in "mM" or all(_DATE.match(str(cell)) for cell in given)


def _names_cases(variable: Variable) -> bool:
    return isinstance(variable, Choice) and len(variable.values) > _MOST_LABELS
