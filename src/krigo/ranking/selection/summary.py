"""A selection's answer, and how sure it is."""

from dataclasses import replace
from typing import TYPE_CHECKING

from krigo.percentages import probability
from krigo.ranking.summary import summarize_choice
from krigo.study.summary import Summary, Table
from krigo.study.words import rounded

if TYPE_CHECKING:
    from krigo.ranking import Selection


def summarize_selection(selection: "Selection") -> Summary:
    summary = summarize_choice(selection).with_data(best=selection.best, contenders=None)
    if not selection.has_answer:
        return summary
    contenders = selection.contenders().reset_index(names="alternative").to_dict("records")
    rows = []
    for row in contenders:
        mean, low, high = (rounded(row[column], row["sd"]) for column in ("mean", "low", "high"))
        chance = probability(row["probability"])
        rows.append(
            (str(row["alternative"]), mean, f"{low} to {high}", chance, f"{row['samples']:,}")
        )
    header = "Alternative", "Mean", "90% interval", "Chance of being best", "Samples"
    marked = [row["alternative"] for row in contenders].index(selection.best)
    certainty = ""
    if selection.confidence is not None and selection.stop_reason == "confidence":
        certainty = (
            f"With {100 * selection.confidence:g}% confidence, no alternative is better by more "
            f"than {selection.indifference:g}."
        )
    table = Table(header, rows, [False, *[True] * 4], marked)
    headline = f"{selection.best} seems best."
    summary = replace(summary, headline=headline, table=table, certainty=certainty)
    return summary.with_data(contenders=contenders)
