"""A history as a DataFrame."""

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from krigo.space import Space, Table
from krigo.trials.goal import TrialSpec
from krigo.trials.history import History
from krigo.trials.trial import HIDDEN_NOTES, PENDING, Name, Outcome, Trial

# pandas loads on first use, so that workers start without it.
if TYPE_CHECKING:
    import pandas as pd

_RESULT_COLUMNS = ("alternative", "replicates", "value", "status")
DETAIL_COLUMNS = ("sd", "dropped", "origin", "seed", "seconds", "error")


def trials_table(history: History, space: Space, spec: TrialSpec) -> "pd.DataFrame":
    each = history.trials.values()
    return table_of([(t, history.outcomes.get(t.id, PENDING)) for t in each], space, spec)


def table_of(
    entries: Iterable[tuple[Trial, Outcome]], space: Space, spec: TrialSpec
) -> "pd.DataFrame":
    """A row for each trial and alternative: id, variables, result, other outputs and details."""
    trials, results, outputs, details = [], [], [], []
    for trial, outcome in entries:
        for result, output, detail in _rows(trial, outcome, spec):
            trials.append(trial)
            results.append(result)
            outputs.append(output)
            details.append(detail)

    columns: dict[str, Any] = {"id": [trial.id for trial in trials]}
    columns |= {name: typed_column([t.params[name] for t in trials]) for name in space.names}
    columns |= {name: [row[i] for row in results] for i, name in enumerate(_RESULT_COLUMNS)}
    columns["alternative"] = typed_column(columns["alternative"])
    names = dict.fromkeys(name for row in outputs for name in row)
    others = [(name, _whole_kept([row.get(name) for row in outputs])) for name in names]
    others += [(name, [row[i] for row in details]) for i, name in enumerate(DETAIL_COLUMNS)]
    table = with_columns(columns, others)
    return table.drop(columns="alternative") if spec.alternatives == ("",) else table


def typed_column(values: list[Any]) -> "pd.Series[Any]":
    """Left to itself, pandas would turn None into NaN and 1 into 1.0."""
    import pandas as pd

    return pd.Series(values, dtype=None if len(set(map(type, values))) == 1 else object)


def _whole_kept(values: list[Any]) -> Any:
    """A note such as an id stays whole although some rows lack it."""
    return typed_column(values) if set(map(type, values)) == {int, type(None)} else values


def with_columns(columns: dict[str, Any], others: Iterable[tuple[str, Any]]) -> "pd.DataFrame":
    """A table of both. One of the others whose name is taken gets an underscore after it."""
    import pandas as pd

    columns = dict(columns)
    for name, values in others:
        while name in columns:
            name += "_"
        columns[name] = values
    return pd.DataFrame(columns)


def index_of(points: Table) -> "pd.Index[Any] | None":
    """The index for a table of answers, so that it lines up with the user's own."""
    import pandas as pd

    return points.index if isinstance(points, pd.DataFrame) else None


def sd_column(output: str, spec: TrialSpec) -> str:
    return "sd" if output == spec.outputs[0] else f"{output} sd"


def difference_column(output: str, alternative: Name, spec: TrialSpec) -> str:
    return f"{sd_column(output, spec)} from {alternative}"


def _sds(
    outcome: Outcome, row: int, trial: Trial, spec: TrialSpec
) -> tuple[float, dict[str, float]]:
    """The objective's sd, and the others that it takes to use the row as a past result."""
    moments, own = outcome.moments, outcome.measured(spec.outputs[0])[1]
    assert moments is not None
    others = (name for name in moments.outputs if name != spec.outputs[0])
    scatters = {sd_column(name, spec): moments.select(name)[1][row, row] for name in others}
    for output in moments.outputs if len(trial.alternatives) > 1 and trial.paired else ():
        scatter = moments.select(output)[1]
        apart = (scatter[row, row] + scatter.diagonal() - 2 * scatter[row]).clip(0)
        columns = (difference_column(output, name, spec) for name in trial.alternatives)
        scatters |= zip(columns, apart, strict=True)
    freedom = moments.count - 1
    sds = {name: math.sqrt(scatter / freedom) for name, scatter in scatters.items()}
    return math.sqrt(own[row, row] / freedom), sds


def _rows(
    trial: Trial, outcome: Outcome, spec: TrialSpec
) -> Iterator[tuple[tuple[Any, ...], dict[str, Any], tuple[Any, ...]]]:
    moments, objective = outcome.moments, spec.outputs[0]
    seconds = math.nan if outcome.seconds is None else outcome.seconds
    for position, alternative in enumerate(trial.alternatives):
        outputs = {n: note for n, note in outcome.notes.items() if n not in HIDDEN_NOTES}
        value = sd = math.nan
        if moments:
            outputs |= {name: moments.select(name)[0][position] for name in moments.outputs}
            value = outcome.measured(objective)[0][position]
            if objective == "value":
                outputs.pop(objective, None)
            if moments.count > 1:
                sd, others = _sds(outcome, position, trial, spec)
                outputs |= others
        yield (
            (alternative, outcome.samples(trial), value, outcome.status),
            outputs,
            (sd, outcome.dropped, trial.origin, trial.seed_of(alternative), seconds, outcome.error),
        )
