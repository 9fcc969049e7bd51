"""`krigo run`: run a study's trials through its program."""

import os
from enum import StrEnum
from typing import Annotated

import typer

from krigo.cli.common import INTERRUPTED, STOPPED, AsJson, StudyFilePath, explained


class Earlier(StrEnum):
    keep = "keep"
    withdraw = "withdraw"


@explained()
def run(
    study: StudyFilePath,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Run one trial, show what happens, record nothing.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Trials to run at once, in place of the file's.")
    ] = None,
    earlier: Annotated[
        Earlier | None,
        typer.Option(help="What to do with earlier results, if the command or a template changed."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run the study's program until the budget is spent. Run it again to resume."""
    if os.name != "posix":
        raise ValueError("`krigo run` needs a POSIX system, such as WSL; `ask` and `tell` do not")
    from krigo.cli.programs.driver import run_study
    from krigo.cli.programs.dry_run import report_in_words, try_trial
    from krigo.cli.status import status_data, status_in_words, to_json
    from krigo.cli.studyfile import read_study_file

    file = read_study_file(study)
    for remark in file.remarks:
        typer.echo(remark, err=True)
    if dry_run:
        reports = try_trial(file)
        words = [*map(report_in_words, reports), "Nothing was recorded in the study."]
        typer.echo(to_json(reports) if as_json else "\n\n".join(words))
        raise typer.Exit(STOPPED if any(report["error"] for report in reports) else 0)

    opened, result = run_study(file, workers or file.settings.workers, earlier)
    result.headings = file.settings.columns
    typer.echo(to_json(status_data(opened, result)) if as_json else status_in_words(opened, result))
    if result.stop_reason == "interrupted":
        raise typer.Exit(INTERRUPTED)
    raise typer.Exit(0 if result.has_answer else STOPPED)
