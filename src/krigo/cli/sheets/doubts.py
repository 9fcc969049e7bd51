"""Entries that are valid but probably mistakes. `tell` records them only with `--confirm`."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, islice
from typing import Any

import numpy as np

from krigo.cli.sheets.cells import folded
from krigo.cli.sheets.results import Results
from krigo.space.variables import is_number
from krigo.study import ImportStatus, Run, Study

_FAR = 0.5  # of a variable's range
_SUMMARY = re.compile(r"total|sum|mean|average|avg")
_MOST = 20


def doubts(
    results: Results, told: Sequence[ImportStatus], past: Sequence[ImportStatus], study: Study[Any]
) -> list[str]:
    """About a sheet whose entries and past rows would be recorded with these statuses."""
    space, found = study.space, []
    if "amended" in told and not results.as_planned:
        found.append(
            "no row has the settings of the trial with its id; if the ids are yours, pass --past"
        )
    for name in results.percentages if {*told, *past} - {"known"} else ():
        is_variable = name in space.names
        usual = (
            [space.widths[space.names.index(name)]] if is_variable else study.trials.get(name, [])
        )
        if any(is_number(value) and value > 2 for value in usual):
            found.append(
                f"column {name!r} has percentages, read as fractions, but the study's are over 2"
            )
    return [*found, *islice(_about_runs(results, told, past, study), _MOST)]


def _about_runs(
    results: Results, told: Sequence[ImportStatus], past: Sequence[ImportStatus], study: Study[Any]
) -> Iterator[str]:
    space, objective, rows = study.space, study.measured.outputs[0], results.past
    each = zip(results.entries, told, strict=True)
    runs = [
        (run, results.places[entry.trial], status) for entry, status in each for run in entry.runs
    ]
    x = np.reshape(
        [space.encode_point(run.params) for run, *_ in runs], (len(runs), space.dimension)
    )
    is_far = space.beyond_range(np.vstack([x, rows.x]), _FAR)
    of_runs = [run.outputs[objective] if run.outputs else np.nan for run, *_ in runs]
    values = np.append(of_runs, np.where(rows.has_failed, np.nan, rows.values[:, 0]))
    # Whether each is the sum or the mean of the others.
    rest, count = np.nansum(values) - values, np.isfinite(values).sum() - 1
    sums_up = np.isclose(values, [rest, rest / max(count, 1)], 0.005, 0).any(0) & (count > 1)
    is_new = np.isin([*(status for *_, status in runs), *past], ["added", "amended", "corrected"])
    for i in np.flatnonzero(is_new & (is_far.any(1) | sums_up)).tolist():
        if (row := i - len(runs)) < 0:
            run, place = runs[i][:2]
        else:
            run, place = Run(rows.params(row), None, notes=rows.notes(row)), rows.place(row)
        for name in compress(space.names, is_far[i]):
            yield f"{place}, column {name!r}: {run.params[name]:g} is far outside its range"
        if sums_up[i] and any(_SUMMARY.search(folded(note)) for note in run.notes.values()):
            yield f"{place}: this looks like a summary of the other rows"
