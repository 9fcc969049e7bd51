"""`krigo rank`: from a table of results to a ranking, with no study file."""

from __future__ import annotations

from collections import Counter
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from krigo.cli.common import DecimalMark, explained

if TYPE_CHECKING:
    from krigo.cli.sheets.numbers import Numbers
    from krigo.cli.sheets.sheet import Sheet


@explained()
def rank(
    log: Annotated[
        Path, typer.Argument(help="A .csv or .xlsx file: inputs, the alternative and its result.")
    ],
    objective: Annotated[str, typer.Option(help="The column of results.")] = "value",
    maximize: Annotated[bool, typer.Option("--maximize", help="The highest mean wins.")] = False,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", "-i", help="An input's column. By default, all the others."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A new .krigo file, for predict, export and report."),
    ] = None,
    decimal: DecimalMark = None,
) -> None:
    """Say which alternative is best where, from results that you have already."""
    from krigo.cli.sheets.sheet import read_sheet
    from krigo.ranking import rank_log

    if output and output.suffix != ".krigo":
        raise ValueError(f"--output is a study's file, such as {output.with_suffix('.krigo')}")
    if output and output.exists():
        raise FileExistsError(f"{output} exists already; remove it, or choose another name")
    names = ["alternative", objective, *(inputs or ())]
    sheet = read_sheet(log, names, optional=["status", "seed", "replicates", "sd"])
    sheet.require(names)
    numbers = sheet.numbers(sheet.columns, decimal)
    table = {name: _column(sheet, name, numbers, name == objective) for name in sheet.columns}
    ranking = rank_log(table, inputs or None, objective=objective, maximize=maximize, path=output)
    typer.echo(ranking)


def _column(sheet: Sheet, name: str, numbers: Numbers, is_result: bool) -> list[Any]:
    """Numbers if most cells are, so that a slip among them is refused, and else text."""
    from krigo.cli.sheets.cells import is_absent, is_blank
    from krigo.cli.sheets.numbers import as_written, readings

    cells = [row.cells[name] for row in sheet.rows]
    is_given = [not is_absent(cell) for cell in cells]
    counts = Counter(compress(cells, is_given))
    words = [count for cell, count in counts.items() if not readings(cell)]
    # A setting such as 1, 2 or "auto" repeats all of its values.
    is_setting = bool(words) and min(counts.values()) > 1
    is_numeric = is_result or (2 * sum(words) < sum(is_given) and not is_setting)
    if name in ("alternative", "seed"):
        return [None if is_blank(cell) else as_written(cell) for cell in cells]
    if not is_numeric:
        return [None if is_blank(cell) else str(cell).strip() for cell in cells]
    values = []
    for row, has_number in zip(sheet.rows, is_given, strict=True):
        with sheet.at(row, name) as cell:
            values.append(float(numbers.read(cell, name)) if has_number else float("nan"))
    return values
