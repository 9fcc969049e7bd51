"""What a sheet may mean, but far more often has by a slip. `--confirm` lets it in."""

from collections.abc import Sequence
from itertools import compress

from krigo.cli.sheets.cells import folded
from krigo.cli.sheets.results import Results
from krigo.space import Space
from krigo.study import ImportStatus

_FAR = 0.5  # of a variable's range
_SUMMARIES = {"total", "sum", "mean", "average"}


def doubts(results: Results, statuses: Sequence[ImportStatus], space: Space) -> list[str]:
    """About the entries that would be recorded with these statuses."""
    found = []
    if "amended" in statuses and not results.as_planned:
        found.append(
            "no row has the settings of the trial with its id; if the ids are your own, pass --past"
        )
    for entry, status in zip(results.entries, statuses, strict=True):
        place = entry.place.rpartition(", column ")[0]
        for run in entry.runs if status in ("added", "amended", "corrected") else ():
            far = space.beyond_range(space.encode_point(run.params), _FAR)
            found += [
                f"{place}, column {name!r}: {run.params[name]:g} is far outside its range"
                for name in compress(space.names, far)
            ]
            if status == "added" and _SUMMARIES & {folded(note) for note in run.notes.values()}:
                found.append(f"{place}: this looks like a summary of other rows")
    return found
