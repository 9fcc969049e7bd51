"""Variables that hold the values in a table's columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from krigo.space.validation import MAX_STEPS
from krigo.space.variables import Choice, Integer, Real, Variable, is_missing, is_number

_CROWDED = 0.1  # of a range: with half the values in so little, it is on a log scale
_APART = 0.1  # of a range: how far below it a blank is put


def variable_of(name: str, cells: NDArray[Any]) -> Variable:
    """A range for numbers, and choices for anything else. A blank is a value of its own."""
    if cells.dtype.kind not in "fiu":
        values = [None if is_missing(cell) else cell for cell in dict.fromkeys(cells.tolist())]
        given = [value for value in values if value is not None]
        if not (given and all(map(is_number, given))):
            return Choice(sorted(dict.fromkeys(values), key=str))
        cells = np.array([np.nan if is_missing(cell) else cell for cell in cells.tolist()], float)
    if np.isinf(cells).any():
        raise ValueError(f"column {name!r} has an infinite value: leave it blank, or cap it")
    if (is_blank := np.isnan(cells)).all():
        return Choice([None])
    low, high = np.nanmin(cells).item(), np.nanmax(cells).item()
    log = low > 0 and bool(np.nanmedian(cells) - low < _CROWDED * (high - low))
    if not is_blank.any():
        is_whole = cells.dtype.kind != "f" and max(abs(low), abs(high)) < MAX_STEPS / 2
        return Integer(low, high, log) if is_whole else Real(low, high, log)
    below = low * (low / high) ** _APART if log else low - _APART * (high - low or abs(low) or 1)
    return Real(below, high, log, missing=below)
