"""`krigo predict`: what the model expects at inputs of the user's choosing."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from krigo.cli.common import AsJson, SheetPath, StudyPath, explained

if TYPE_CHECKING:
    from collections.abc import Iterator

    import pandas as pd

    from krigo.optimize import Optimum
    from krigo.ranking import Ranking
    from krigo.study import Study


@explained()
def predict(
    study: StudyPath,
    inputs: Annotated[
        Path, typer.Argument(help="A .csv or .xlsx file with a column for each variable.")
    ],
    output: SheetPath = None,
    as_json: AsJson = False,
) -> None:
    """Predict the result, or the best alternative, for each row of a table of inputs."""
    from krigo.cli.sheets import check_replaceable, label_choices, read_points, write_sheet
    from krigo.cli.status import to_json
    from krigo.cli.studyfile import read_study
    from krigo.optimize import Optimum
    from krigo.trials import with_columns

    if as_json and output:
        raise ValueError("--json prints the table, so it does not go with --output")
    if output and output.exists() and output.samefile(inputs):
        raise ValueError(f"--output would overwrite the inputs in {inputs}; choose another name")
    opened = read_study(study)
    points, result = read_points(inputs, opened.space), opened.result()
    answers = _values(result, points) if isinstance(result, Optimum) else _choices(result, points)
    table = with_columns({name: points[name] for name in points.columns}, answers)
    if as_json:
        typer.echo(to_json(table.to_dict("records")))
    else:
        if output and not _is_earlier_answer(output, table, opened):
            check_replaceable(output, opened)
        write_sheet(label_choices(table, opened.space), output)


def _is_earlier_answer(path: Path, table: pd.DataFrame, study: Study[Any]) -> bool:
    """Whether the file ends with the column that our answers do, and so is not a lab's sheet."""
    from krigo.cli.sheets import read_points

    try:
        return bool(read_points(path, study.space).columns[-1] == table.columns[-1])
    except (ValueError, OSError):
        return False


def _values(optimum: Optimum, points: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    for column, values in optimum.predict(points).items():
        yield str(column), values
    for output in optimum.limits:
        for column, values in optimum.predict(points, output).items():
            yield f"{output} {column}", values
    if optimum.limits or (optimum.trials["status"] == "failed").any():
        yield "feasible", optimum.predict_feasible(points)


def _choices(ranking: Ranking, points: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    yield "best", ranking.choose(points)
    levels, probabilities = ranking.predict(points), ranking.probabilities(points)
    for name in ranking.alternatives:
        yield f"{name} probability", probabilities[name]
        yield f"{name} mean", levels[name, "mean"]
        yield f"{name} sd", levels[name, "sd"]
