"""`krigo report`: a study as one HTML file."""

from pathlib import Path
from typing import Annotated

import typer

from krigo.cli.arguments import StudyPath
from krigo.cli.errors import explained


@explained()
def report(
    study: StudyPath,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The file to write; by default, beside the study."),
    ] = None,
    title: Annotated[str | None, typer.Option(help="By default, the study's name.")] = None,
) -> None:
    """Write a report to share: one HTML file that works offline."""
    from krigo.cli.studyfile import read_study

    output = output or study.with_suffix(".html")
    read_study(study).result().report(output, title=title or study.stem)
    typer.echo(f"Wrote {output}")
