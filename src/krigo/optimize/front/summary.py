"""A trade-off's answer."""

from dataclasses import replace
from typing import TYPE_CHECKING

from krigo.percentages import probability
from krigo.study import words
from krigo.study.summary import Figure, Summary, Table
from krigo.study.words import listed, shown, with_interval

if TYPE_CHECKING:
    from krigo.optimize import Front

_MOST_ROWS = 25


def summarize_front(front: "Front") -> Summary:
    maximize = {name: direction == "max" for name, direction in front.objectives.items()}
    question = f"Which settings come closest to {words.aim(maximize, front.limits)}?"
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
    figures = []
    for name in front.objectives:
        value, basis = shown(best[name]), "measured"
        if f"{name} low" in best:
            value, start, end = with_interval(best[name], best[f"{name} low"], best[f"{name} high"])
            basis = f"90% interval: {start} to {end}"
        figures.append(Figure(name, best[name], value, f"in the compromise; {basis}"))
    outcome = listed([f"{figure.label} = {figure.text}" for figure in figures])
    lacking = front.expected_loss
    detail = "of the best front's hypervolume, which more runs may add"
    figures.append(Figure("Expected loss", lacking, probability(lacking), detail))
    settings = words.settings(front.space, {name: best[name] for name in front.space.names})
    headline = f"A balanced compromise is {settings} (trial {best.name}), which gives {outcome}."
    points = front.some_points(_MOST_ROWS)[[*front.space.names, *front.outputs]]
    rows = [[*map(shown, row)] for row in points.itertuples()]
    header = ["Trial", *points.columns]
    table = Table(header, rows, [True] * len(header), points.index.tolist().index(best.name))
    found = "No other settings tried are better in any objective."
    if count > 1:
        which = f"{len(rows)} of the {count:,}" if len(rows) < count else f"the {count}"
        found = (
            f"These are {which} best trade-offs found: a gain in one objective costs in another."
        )
    if estimated := [name for name in front.outputs if f"{name} low" in best]:
        found += f" The values of {listed(estimated)} are estimates, since one result may be luck."
    return replace(summary, headline=headline, table=table, figures=figures, certainty=found)
