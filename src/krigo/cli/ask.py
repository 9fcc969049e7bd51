"""`krigo ask`: write a batch of trials for people to run."""

from typing import Annotated

import typer

from krigo.cli.common import Force, SheetPath, StudyFilePath, explained


@explained()
def ask(
    study_file: StudyFilePath,
    count: Annotated[
        int, typer.Option("--count", "-n", min=1, help="How many trials a new batch has.")
    ] = 1,
    output: SheetPath = None,
    force: Force = False,
    context: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A context as it is today. It may be repeated."),
    ] = None,
    more: Annotated[
        bool, typer.Option("--more", help="Add new trials although some are still open.")
    ] = False,
) -> None:
    """Write a sheet of trials to run by hand. While some are open, it lists those again."""
    from krigo.cli.sheets import batch_table, check_replaceable, drop_downs, write_sheet
    from krigo.cli.sheets.points import read_settings
    from krigo.cli.studyfile import read_study_file

    file = read_study_file(study_file)
    file.measured.check_takes_tables()
    study, headings = file.open(), file.settings.columns
    for remark in file.remarks:
        _say(remark)
    if output:
        check_replaceable(output, study, headings, force=force)
    still_open = len(study.pending)
    wanted = count if more or not still_open else 0
    given = read_settings(context, study.space) if context else None
    new = len(study.ask(wanted, context=given)) if wanted else 0
    if trials := study.pending:
        table = batch_table(trials, study)
        lists = {headings.get(name, name): cells for name, cells in drop_downs(study).items()}
        write_sheet(table.rename(columns=headings), output, lists)
        rows = f", in {len(table)} rows" * (len(table) > len(trials))
        _say(
            f"Trials{f' in {output}' if output else ''}: {new} new, {still_open} still open{rows}."
        )
        results = ", ".join(headings.get(name, name) for name in study.measured.outputs)
        _say(f"Fill in {results}, then: krigo tell {study_file} {output or 'SHEET'}")
    if not wanted:
        _say("For new trials before these are told, pass --more.")
    elif new < wanted:
        _say(f"The study has no further trials to give ({study.stop_reason or 'for now'}).")


def _say(message: str) -> None:
    typer.echo(message, err=True)  # the standard output may be the sheet
