"""The candidates' further columns in a sheet, which tell people what to order and from whom."""

from collections.abc import Mapping

import pandas as pd

from krigo.cli.sheets.cells import Cell, as_cell, folded
from krigo.cli.sheets.headings import RESERVED, bare
from krigo.cli.sheets.numbers import readings
from krigo.space import Space
from krigo.study.columns import candidate_columns, candidate_names
from krigo.trials.table import DETAIL_COLUMNS

_TAKEN = {*RESERVED, *DETAIL_COLUMNS, "value", "mean"}


def candidate_cells(
    space: Space, points: pd.DataFrame, headings: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """One whose name means something else in a sheet gets "candidate" in front."""
    renamed = {n: f"candidate {n}" for n in candidate_names(space) if bare(n) in _TAKEN}
    return candidate_columns(space, points).rename(columns={**renamed, **(headings or {})})


def with_candidates(table: pd.DataFrame, space: Space) -> pd.DataFrame:
    """With the columns that it lacks at its end. Where it has one as a note, they fill the gaps."""
    table = table.copy()
    for name, cells in candidate_cells(space, table).items():
        table[name] = cells.where(table[name].isna(), table[name]) if name in table else cells
    return table


def is_as_listed(cell: Cell, listed: object) -> bool:
    """Whatever a spreadsheet has done to its form."""
    written = as_cell(listed)
    numbers = {*readings(cell).values()} & {*readings(written).values()}
    return bool(numbers) or folded(cell) == folded(written)
