"""`krigo show`, `export` and `report`: a study's results as words, a table or a page."""

from pathlib import Path
from typing import Annotated

import typer

from krigo.cli.common import AsJson, Force, SheetPath, StudyPath, explained


@explained()
def show(study: StudyPath, as_json: AsJson = False) -> None:
    """Show the answer so far, the budget used and the failures. It works during a run."""
    from krigo.cli.reading import read_answer
    from krigo.cli.status import status_data, status_in_words, to_json

    opened, result = read_answer(study)
    typer.echo(to_json(status_data(opened, result)) if as_json else status_in_words(opened, result))


@explained()
def export(
    study: StudyPath,
    output: SheetPath = None,
    force: Force = False,
    rules: Annotated[
        bool, typer.Option("--rules", help="Write a ranking's map as a few boxes instead.")
    ] = False,
) -> None:
    """Write every trial as a table, pending ones too."""
    from krigo.cli.sheets import (
        check_replaceable,
        drop_downs,
        label_choices,
        with_candidates,
        write_sheet,
    )
    from krigo.cli.sheets.points import label_rules
    from krigo.cli.studyfile import read_study
    from krigo.ranking import Ranking
    from krigo.study.columns import with_objective_named

    opened = read_study(study)
    if output is not None:
        check_replaceable(output, opened, force=force)
    if not rules:
        trials = with_objective_named(opened.trials, opened.goal.trial_spec.outputs[0])
        table = label_choices(with_candidates(trials, opened.space), opened.space)
        write_sheet(table, output, drop_downs(opened))
    elif isinstance(result := opened.result(), Ranking):
        write_sheet(label_rules(result.rules(), opened.space), output)
    else:
        raise ValueError("--rules is for a ranking with inputs")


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
    from krigo.cli.reading import read_answer

    output = output or study.with_suffix(".html")
    read_answer(study)[1].report(output, title=title or study.stem, details=details)
    typer.echo(f"Wrote {output}")
