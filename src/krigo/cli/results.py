"""`krigo show`, `export` and `report`: a study's results as words, a table or a page."""

from pathlib import Path
from typing import Annotated

import typer

from krigo.cli.common import AsJson, SheetPath, StudyPath, explained


@explained()
def show(study: StudyPath, as_json: AsJson = False) -> None:
    """Show the answer so far, the budget used and the failures, even during a run."""
    from krigo.cli.status import status_data, status_in_words, to_json
    from krigo.cli.studyfile import read_study

    opened = read_study(study)
    result = opened.result()
    typer.echo(to_json(status_data(opened, result)) if as_json else status_in_words(opened, result))


@explained()
def export(study: StudyPath, output: SheetPath = None) -> None:
    """Write every trial as a table, pending ones too."""
    from krigo.cli.sheets import check_replaceable, label_choices, write_sheet
    from krigo.cli.studyfile import read_study

    opened = read_study(study)
    if output is not None:
        check_replaceable(output, opened)
    write_sheet(label_choices(opened.trials, opened.space), output)


@explained()
def report(
    study: StudyPath,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The file to write; by default, beside the study."),
    ] = None,
    title: Annotated[str | None, typer.Option(help="By default, the study's name.")] = None,
    details: Annotated[
        bool, typer.Option("--details", help="Give errors in full, with any paths or secrets.")
    ] = False,
) -> None:
    """Write a report to share: one HTML file that works offline."""
    from krigo.cli.studyfile import read_study

    output = output or study.with_suffix(".html")
    read_study(study).result().report(output, title=title or study.stem, details=details)
    typer.echo(f"Wrote {output}")
