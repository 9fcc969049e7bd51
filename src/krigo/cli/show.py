"""`krigo show`: the answer so far."""

import typer

from krigo.cli.arguments import AsJson, StudyPath
from krigo.cli.errors import explained


@explained()
def show(study: StudyPath, as_json: AsJson = False) -> None:
    """Show the answer so far, the budget used and the failures, even during a run."""
    from krigo.cli.status import status_data, status_in_words, to_json
    from krigo.cli.studyfile import read_study

    opened = read_study(study)
    result = opened.result()
    typer.echo(to_json(status_data(opened, result)) if as_json else status_in_words(opened, result))
