"""`krigo tell`: read the results in a sheet into the study."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from krigo.cli.common import DecimalMark, StudyFilePath, explained

if TYPE_CHECKING:
    from krigo.cli.sheets import Results
    from krigo.study import Imported, ImportStatus
    from krigo.study.tables import Rows

_STATUS_WORDS = {
    "told": "told",
    "amended": "told as really run, in place of the plan",
    "corrected": "corrected",
    "skipped": "skipped",
    "noted": "known already, with new notes",
    "known": "known already",
}


@explained()
def tell(
    study_file: StudyFilePath,
    sheet: Annotated[Path, typer.Argument(help="The results, as .csv or .xlsx.")],
    correct: Annotated[
        bool, typer.Option("--correct", help="Replace results that were told differently.")
    ] = False,
    new: Annotated[
        bool, typer.Option("--new", help="The rows without ids are new, though the name is not.")
    ] = False,
    source: Annotated[
        str | None, typer.Option(help="The name that this table was told under, if not its own.")
    ] = None,
    past: Annotated[
        bool, typer.Option("--past", help="The id column is your own: keep it as a note.")
    ] = False,
    decimal: DecimalMark = None,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Settings far from the range or the plan are meant.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be recorded, and record nothing.")
    ] = False,
) -> None:
    """Record a filled-in batch, or past experiments. One mistake, and nothing is recorded."""
    from krigo.cli.sheets import ResultReader, SheetError
    from krigo.cli.sheets.doubts import doubts
    from krigo.cli.studyfile import read_study_file
    from krigo.study import Conflict
    from krigo.study.tables import TableConflict

    file = read_study_file(study_file)
    file.measured.check_takes_tables()
    study = file.study() if dry_run and not file.store.exists() else file.open()
    try:
        results = ResultReader(
            sheet, study, headings=file.settings.columns, decimal=decimal, past=past
        ).read()
        record = partial(
            study.import_results,
            results.entries,
            results.past,
            source=source or sheet.name,
            correct=correct,
            new=new,
        )
        told, imported = record(dry_run=True)
        if not confirm and (
            found := doubts(results, told, _with_results(results, imported), study)
        ):
            raise SheetError(*found, "If the sheet is right as it stands, pass --confirm")
        if not dry_run:
            told, imported = record()
    except ValueError as error:
        fix = " To replace what was told, pass --correct." * isinstance(error, Conflict)
        fix += " If these are further results, pass --new." * isinstance(error, TableConflict)
        raise ValueError(f"{error}.\nNothing was recorded.{fix}") from None

    for line in _summary(results, told, imported, ranking=len(study.measured.alternatives) > 1):
        typer.echo(line)
    if dry_run:
        typer.echo("This was a dry run: nothing was recorded.")
    else:
        budget = f" of {study.budget}" if study.budget else ""
        typer.echo(f"Open trials: {len(study.pending)}. Budget used: {study.spent:g}{budget}.")
        for caution in study.result().cautions:
            typer.echo(caution)


def _with_results(results: Results, imported: Imported) -> list[ImportStatus]:
    return [imported.statuses[row] for row in results.past.in_table.tolist()]


def _summary(
    results: Results, told: list[ImportStatus], imported: Imported, *, ranking: bool
) -> Iterator[str]:
    counts = Counter[str](told)
    done = ", ".join(
        f"{counts[key]} {words}" for key, words in _STATUS_WORDS.items() if counts[key]
    )
    if done or not imported.statuses:
        yield f"Trials: {done}." if done else "The sheet completes no trial."
    if imported.statuses:
        rarer = {name: getattr(imported, name) for name in ("corrected", "withdrawn", "skipped")}
        more = "".join(f", {count:,} {name}" for name, count in rarer.items() if count)
        usual = f"{imported.added:,} added, {imported.known:,} known already"
        yield f"Rows without an id: {usual}{more}."
    if imported.copy_of:
        yield (
            f"This file begins with all the rows of {imported.copy_of}, and both count. If it is "
            f"that table under another name, withdraw its trials and tell it with --source."
        )
    outcomes = [
        (run.outputs is None, status)
        for entry, status in zip(results.entries, told, strict=True)
        for run in entry.runs
    ]
    outcomes += zip(results.past.has_failed.tolist(), _with_results(results, imported), strict=True)
    if failed := sum(
        has_failed and status not in ("known", "noted") for has_failed, status in outcomes
    ):
        caveat = " They are left out, which biases the ranking if they were the worst." * ranking
        yield f"Failed runs: {failed}.{caveat}"
    if results.blank:
        yield f"Rows without a result: {results.blank}."
    for number, (filled, rows) in sorted(results.incomplete.items()):
        yield (
            f"Trial {number} is not recorded from this sheet: {filled} of its {rows} rows are "
            f"filled in. Complete the others, or write skipped in them, and tell it again."
        )
    if results.percentages:
        yield f"Percentages read as fractions, 50% as 0.5: {', '.join(results.percentages)}."
    notes, seed = results.notes, results.past.headings.detail("seed")
    if seed in notes and _pairs_by(seed, results.past):
        notes = [name for name in notes if name != seed]
        yield f"Rows with the same settings and {seed} are paired: they share their random numbers."
    if notes:
        yield f"Columns kept as notes: {', '.join(notes)}."


def _pairs_by(column: str | None, rows: Rows) -> bool:
    """Whether the rows are imported with the seeds in this column, and so paired by them."""
    from krigo.space.variables import is_missing

    for site in rows.sites if rows.spec.shares_seeds else ():
        seeded = (i for i, row in enumerate(site.rows[0]) if not is_missing(rows.cell(row, column)))
        if (first := next(seeded, None)) is not None:
            return rows.result(site.take([first])).proposal.paired
    return False
