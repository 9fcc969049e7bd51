"""A trade-off's answer in plain words."""

from krigo.optimize import Front
from krigo.report import words
from krigo.report.content import Answer, Figure, Summary, Table
from krigo.report.words import counted, shown, with_interval

_MOST_ROWS = 25


def summarize_front(front: Front) -> Summary:
    maximize = {name: direction == "max" for name, direction in front.objectives.items()}
    question = f"Which settings come closest to {words.aim(maximize, front.limits)}?"
    state = words.state(front)
    if not front.has_model:
        return Summary(question, state, Answer(words.no_result(front)))
    return Summary(question, state, _answer(front), words.verdict(front.model_check))


def _answer(front: Front) -> Answer:
    if (best := front.best()) is None:
        return Answer(
            "No settings are known to meet all the requirements.", cautions=front.cautions
        )
    figures = []
    for name in front.objectives:
        value, basis = shown(best[name]), "measured"
        if f"{name} low" in best:
            value, start, end = with_interval(best[name], best[f"{name} low"], best[f"{name} high"])
            basis = f"90% interval: {start} to {end}"
        figures.append(Figure(name, value, f"in the compromise; {basis}"))
    points = front.some_points(_MOST_ROWS)[[*front.space.names, *front.outputs]]
    rows = [[*map(shown, row)] for row in points.itertuples()]
    header = ["Trial", *points.columns]
    table = Table(header, rows, [True] * len(header), points.index.tolist().index(best.name))
    found = f"No other trial beats these in every objective: {counted(len(front.points), 'point')}"
    found += f", of which the table has {len(rows)}" * (len(rows) < len(front.points))
    headline = f"Trial {best.name} is a balanced compromise."
    return Answer(headline, figures, table, f"{found}. More runs may find better.", front.cautions)
