"""Entries that are valid but probably mistakes. `tell` records them only with `--confirm`."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

from krigo.cli.sheets.cells import folded
from krigo.cli.sheets.results import Results
from krigo.space.variables import is_number
from krigo.study import ImportStatus, Study

_FAR = 0.5  # of a variable's range
_SUMMARY = re.compile(r"total|sum|mean|average|avg")


def doubts(results: Results, statuses: Sequence[ImportStatus], study: Study[Any]) -> Iterator[str]:
    """About the entries that would be recorded with these statuses."""
    space, objective = study.space, study.measured.outputs[0]
    if "amended" in statuses and not results.as_planned:
        yield "no row has the settings of the trial with its id; if the ids are yours, pass --past"
    for name in results.percentages if set(statuses) - {"known"} else ():
        is_variable = name in space.names
        usual = (
            [space.widths[space.names.index(name)]] if is_variable else study.trials.get(name, [])
        )
        if any(is_number(value) and value > 2 for value in usual):
            yield f"column {name!r} has percentages, read as fractions, but the study's are over 2"
    values = [run.outputs[objective] for e in results.entries for run in e.runs if run.outputs]
    for entry, status in zip(results.entries, statuses, strict=True):
        place = entry.place.rpartition(", column ")[0]
        for run in entry.runs if status in ("added", "amended", "corrected") else ():
            far = space.beyond_range(space.encode_point(run.params), _FAR)
            for name in compress(space.names, far):
                yield f"{place}, column {name!r}: {run.params[name]:g} is far outside its range"
            is_labelled = any(_SUMMARY.search(folded(note)) for note in run.notes.values())
            if is_labelled and run.outputs and _sums_up(run.outputs[objective], values):
                yield f"{place}: this looks like a summary of the other rows"


def _sums_up(value: float, values: list[float]) -> bool:
    """Whether it is the sum or the mean of the rest of the values."""
    rest, count = math.fsum(values) - value, len(values) - 1
    return count > 1 and any(math.isclose(value, v, rel_tol=0.005) for v in (rest, rest / count))
