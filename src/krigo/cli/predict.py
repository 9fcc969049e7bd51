"""`krigo predict`: what the model expects at inputs of the user's choosing."""

from __future__ import annotations

import warnings
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from krigo.cli.common import AsJson, DecimalMark, Force, SheetPath, StudyPath, explained

if TYPE_CHECKING:
    from collections.abc import Iterator

    import pandas as pd

    from krigo.optimize import Decisions
    from krigo.optimize.modelled import ModelledResult
    from krigo.ranking import Ranking
    from krigo.space import Space


@explained()
def predict(
    study: StudyPath,
    inputs: Annotated[
        Path, typer.Argument(help="A .csv or .xlsx file with a column for each variable.")
    ],
    output: SheetPath = None,
    force: Force = False,
    decimal: DecimalMark = None,
    as_json: AsJson = False,
) -> None:
    """Predict for each row of a table. It gives the result, or the best alternative or decision."""
    from krigo.cli.sheets import (
        check_replaceable,
        drop_downs,
        label_choices,
        read_points,
        with_candidates,
        write_sheet,
    )
    from krigo.cli.sheets.sheet import read_sheet
    from krigo.cli.status import to_json
    from krigo.cli.studyfile import read_with_headings
    from krigo.optimize import Decisions
    from krigo.optimize.modelled import ModelledResult
    from krigo.trials import with_columns

    if as_json and output:
        raise ValueError("--json prints the table, so it does not go with --output")
    if output and output.exists() and output.samefile(inputs):
        raise ValueError(f"--output would overwrite the inputs in {inputs}; choose another name")
    opened, headings = read_with_headings(study)
    if not opened.space.dimension:
        raise ValueError("this study has no inputs to predict at: `krigo show` gives its answer")
    if opened.measured.reader:
        raise ValueError("a calibration has no inputs to predict at: `krigo report` draws its fit")
    result = opened.result()
    space = opened.space
    if isinstance(result, Decisions):
        given = read_sheet(inputs, space.names, headings).columns
        space = space if set(result.decisions) & set(given) else space.part(result.context)
    points = read_points(inputs, space, decimal, headings)
    with warnings.catch_warnings(record=True, action="always", category=RuntimeWarning) as caught:
        if space is not opened.space:
            answer = _decisions(result, points[list(result.context)], labelled=not as_json)
        elif isinstance(result, ModelledResult):
            answer = _values(result, points)
        else:
            answer = _choices(result, points)
        answers = [*answer, *_extrapolated(space, points)]
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        typer.echo(f"Warning: {message}.", err=True)
    table = with_columns({name: points[name] for name in points.columns}, answers)
    if isinstance(result, ModelledResult) and space is opened.space:
        table = with_candidates(table, space)
    if as_json:
        typer.echo(to_json(table.to_dict("records")))
    else:
        if output:
            check_replaceable(output, opened, headings, force=force)
        write_sheet(label_choices(table, space), output, drop_downs(opened))


def _extrapolated(space: Space, points: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    from krigo.study.result import EXTRAPOLATION

    if (far := space.beyond_range(space.encode(points), EXTRAPOLATION)).any():
        yield "outside range", [", ".join(compress(space.names, row)) for row in far]


def _decisions(
    result: Decisions, contexts: pd.DataFrame, *, labelled: bool
) -> Iterator[tuple[str, Any]]:
    from krigo.cli.sheets import label_choices

    chosen = result.choose(contexts)
    points = contexts.join(chosen[chosen.notna().any(axis=1)], how="inner")
    written = label_choices(points, result.space) if labelled else points
    for name, values in [*written[list(result.decisions)].items(), *_values(result, points)]:
        yield str(name), values.reindex(contexts.index)


def _values(result: ModelledResult, points: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    import pandas as pd

    objectives = list(getattr(result, "objectives", [result.objective]))
    for output in result.outputs:
        for column, values in result.predict(points, output).items():
            yield str(column) if [output] == objectives else f"{output} {column}", values
    if result.limits or result.status_counts["failed"]:
        yield "feasible", pd.Series(result.predict_feasible(points), points.index)


def _choices(ranking: Ranking, points: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    yield "best", ranking.choose(points)
    levels, probabilities = ranking.predict(points), ranking.probabilities(points)
    for name in ranking.alternatives:
        yield f"{name} probability", probabilities[name]
        yield f"{name} mean", levels[name, "mean"]
        yield f"{name} sd", levels[name, "sd"]
    if ranking.limits:
        for name, chances in ranking.predict_feasible(points).items():
            yield f"{name} feasible", chances
