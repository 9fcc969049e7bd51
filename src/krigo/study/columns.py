"""The columns that people expect in a table of trials or points."""

import pandas as pd

from krigo.space import Space
from krigo.space.descriptors import is_row_index
from krigo.space.tables import object_array


def with_objective_named(trials: pd.DataFrame, objective: str) -> pd.DataFrame:
    """The objective once, under its own name, in the place of `value`."""
    if objective == "value":
        return trials
    return trials.drop(columns=objective, errors="ignore").rename(columns={"value": objective})


def candidate_names(space: Space) -> list[str]:
    """The candidates' columns that are not variables, such as a price or a supplier."""
    columns = space.listing.candidates.columns if space.listing else {}
    return [name for name in columns if name not in space.names and not is_row_index(name)]


def candidate_columns(space: Space, points: pd.DataFrame) -> pd.DataFrame:
    """Those columns at each point, with None where the table lacks it."""
    if not (space.listing and (names := candidate_names(space))):
        return pd.DataFrame(index=points.index)
    rows, columns = space.listing.find(space.encode(points)), space.listing.candidates.columns
    found = {n: object_array([*columns[n].tolist(), None])[rows] for n in names}
    return pd.DataFrame(found, points.index, dtype=object)
