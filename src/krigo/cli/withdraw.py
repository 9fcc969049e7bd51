"""`krigo withdraw`: take trials back."""

from typing import Annotated

import typer

from krigo.cli.common import StudyPath, explained


@explained()
def withdraw(
    study: StudyPath,
    ids: Annotated[list[int] | None, typer.Argument(help="The trials' ids.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Every trial that failed, too.")] = False,
    reason: Annotated[str, typer.Option(help="Why, to keep with them.")] = "",
) -> None:
    """Take trials back. They then use no budget and teach nothing, but stay on file."""
    from krigo.cli.studyfile import read_study

    if not (ids or failed):
        raise ValueError("give the ids of the trials to withdraw, or --failed")
    opened = read_study(study)
    numbers = {
        *(ids or ()),
        *(trial.id for trial in opened.history.with_status("failed") if failed),
    }
    opened.withdraw(numbers, reason)
    typer.echo(f"Trials withdrawn: {len(numbers)}. Budget used: {opened.spent:g}.")
