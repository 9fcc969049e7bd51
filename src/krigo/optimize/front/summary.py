"""A trade-off's answer."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from krigo.percentages import probability
from krigo.study import words
from krigo.study.summary import Figure, Summary, Table
from krigo.study.words import listed, shown, with_interval

if TYPE_CHECKING:
    import pandas as pd

    from krigo.optimize import Front

_MOST_ROWS = 100


def summarize_front(front: "Front") -> Summary:
    maximize = {name: direction == "max" for name, direction in front.objectives.items()}
    question = f"Which settings come closest to {words.aim(front, maximize, front.limits)}?"
    best, count = front.best(), len(front.points)
    summary = words.unanswered(front, question).with_data(
        objectives=front.objectives,
        points=front.points.reset_index().to_dict("records"),
        compromise=None if best is None else best.to_dict() | {"id": int(str(best.name))},
        hypervolume=front.hypervolume,
        expected_loss=front.expected_loss,
    )
    summary = summary.with_check(front.model_check if front.has_model else None)
    if best is None:
        return replace(summary, headline=words.NONE_FEASIBLE) if front.has_model else summary
    figures = [_figure(front, best, name) for name in front.objectives]
    outcome = listed([f"{figure.label} = {figure.text}" for figure in figures])
    lacking = front.expected_loss
    detail = "of what the best possible trade-offs offer, which more runs may add"
    figures.append(Figure("Expected loss", lacking, probability(lacking), detail))
    settings = words.recipe(front, {name: best[name] for name in front.space.names})
    headline = (
        f"A balanced compromise gives {outcome}, with the settings of trial {best.name} below."
    )
    if settings:
        headline = f"A balanced compromise is {settings}, which gives {outcome}."
    table = _table(front, best)
    found = "No other settings tried are better in any objective."
    if count > 1:
        which = f"{len(table.rows)} of the {count:,}" if len(table.rows) < count else f"the {count}"
        found = (
            f"These are {which} best trade-offs found: a gain in one objective costs in another."
        )
    table, certainty = replace(table, caption=found), ""
    if estimated := [name for name in front.outputs if f"{name} low" in best]:
        names = words.named(front, estimated)
        certainty = f"The values of {names} are estimates, since one result may be luck."
    return replace(summary, headline=headline, table=table, figures=figures, certainty=certainty)


def _texts(point: "pd.Series[Any]", name: str) -> tuple[str, ...]:
    """An output's value, and if it is an estimate the ends of its interval."""
    if f"{name} low" not in point:
        return (shown(point[name]),)
    return with_interval(point[name], point[f"{name} low"], point[f"{name} high"])


def _figure(front: "Front", best: "pd.Series[Any]", name: str) -> Figure:
    value, *ends = _texts(best, name)
    basis = "as listed" if name in front.known_outputs else "measured"
    basis = f"90% interval: {' to '.join(ends)}" if ends else basis
    return Figure(front.heading(name), best[name], value, f"in the compromise; {basis}")


def _table(front: "Front", best: "pd.Series[Any]") -> Table:
    points = front.some_points(_MOST_ROWS)
    columns = [("Trial", [*map(str, points.index)], True)]
    for name in front.outputs:
        cells = [_texts(point, name)[0] for _, point in points.astype(object).iterrows()]
        columns.append((front.heading(name), cells, True))
    columns += words.settings_columns(front, points, front.space.names)
    return Table.of(columns, points.index.tolist().index(best.name))
