"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer


def _spare_the_study(path: Path | None) -> Path | None:
    if path and path.suffix.lower() in (".krigo", ".toml"):
        raise typer.BadParameter(f"{path} is the name of a study; end it in .csv or .xlsx")
    return path


StudyPath = Annotated[
    Path, typer.Argument(metavar="STUDY", help="The study's .toml file, or its .krigo file.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
SheetPath = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        dir_okay=False,
        callback=_spare_the_study,
        help="A .csv or .xlsx file. By default, CSV is printed.",
    ),
]
