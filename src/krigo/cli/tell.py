"""`krigo tell`: read the results in a sheet into the study."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from krigo.cli.common import DecimalMark, StudyFilePath, explained

if TYPE_CHECKING:
    from krigo.cli.sheets import Results
    from krigo.study import ImportStatus

_STATUS_WORDS = {
    "told": "told",
    "amended": "told as really run, in place of the plan",
    "added": "added without an id",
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

    file = read_study_file(study_file)
    study = file.study() if dry_run and not file.store.exists() else file.open()
    try:
        results = ResultReader(
            sheet, study, headings=file.settings.columns, decimal=decimal, past=past
        ).read()
        statuses = study.enter(results.entries, correct=correct, dry_run=True)
        if not confirm and (found := list(doubts(results, statuses, study))):
            raise SheetError(*found[:20], "If the sheet is right as it stands, pass --confirm")
        if not dry_run:
            statuses = study.enter(results.entries, correct=correct)
    except ValueError as error:
        fix = " To replace what was told, pass --correct." * isinstance(error, Conflict)
        raise ValueError(f"{error}.\nNothing was recorded.{fix}") from None

    for line in _summary(results, statuses, ranking=len(study.measured.alternatives) > 1):
        typer.echo(line)
    if dry_run:
        typer.echo("This was a dry run: nothing was recorded.")
    else:
        budget = f" of {study.budget}" if study.budget else ""
        typer.echo(f"Open trials: {len(study.pending)}. Budget used: {study.spent:g}{budget}.")
        for caution in study.result().cautions:
            typer.echo(caution)


def _summary(results: Results, statuses: list[ImportStatus], *, ranking: bool) -> Iterator[str]:
    counts = Counter[str](statuses)
    done = ", ".join(
        f"{counts[key]} {words}" for key, words in _STATUS_WORDS.items() if counts[key]
    )
    yield f"Trials: {done}." if done else "The sheet completes no trial."
    each = zip(results.entries, statuses, strict=True)
    news = [entry for entry, status in each if status not in ("known", "noted")]
    if failed := sum(run.outputs is None for entry in news for run in entry.runs):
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
    if results.notes:
        yield f"Columns kept as notes: {', '.join(results.notes)}."
