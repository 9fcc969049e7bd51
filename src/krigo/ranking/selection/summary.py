"""A selection's answer, and how sure it is."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from krigo.percentages import probability
from krigo.ranking.summary import summarize_choice, with_limits
from krigo.study.summary import Summary, Table
from krigo.study.words import rounded

if TYPE_CHECKING:
    from krigo.ranking import Selection


def summarize_selection(selection: "Selection") -> Summary:
    summary = summarize_choice(selection).with_data(best=selection.best, contenders=None)
    if not selection.has_answer:
        return with_limits(summary, selection)
    contenders = selection.contenders().reset_index(names="alternative").to_dict("records")
    rows = []
    for row in contenders:
        mean, low, high = (rounded(row[column], row["sd"]) for column in ("mean", "low", "high"))
        chance = probability(row["probability"])
        rows.append(
            [str(row["alternative"]), mean, f"{low} to {high}", chance, f"{row['samples']:,}"]
        )
    value = "Mean" if selection.measure == "mean" else "Estimate"
    header = ["Alternative", value, "90% interval", "Chance of being best", "Samples"]
    if selection.limits:
        header.append("Meets the limits")
        rows = [
            [*row, probability(each["feasible"])]
            for row, each in zip(rows, contenders, strict=True)
        ]
    marked = next(
        (i for i, row in enumerate(contenders) if row["alternative"] == selection.best), None
    )
    certainty = ""
    if selection.confidence is not None and selection.stop_reason == "confidence":
        certainty = (
            f"With {100 * selection.confidence:g}% confidence, no alternative is better by more "
            f"than {selection.indifference:g}."
        )
    table = Table(header, rows, [False, *[True] * (len(header) - 1)], marked)
    headline = "No alternative is sure to meet the limits."
    if selection.best is not None:
        headline = f"{selection.best} seems best. {_rarest_events(selection)}"
    summary = replace(summary, headline=headline, table=table, certainty=certainty)
    summary = summary.with_data(contenders=contenders)
    return with_limits(summary, selection)


def _rarest_events(selection: "Selection") -> str:
    """Those that 95% of studies would have seen in as many samples."""
    counts = dict(selection.sample_counts)
    sizes = counts.pop(selection.best), min(counts.values())
    spacings = (-1 / math.expm1(math.log(0.05) / size) for size in sizes)
    of_best, of_rivals = (f"{each:.2g}" if each < 2 else f"{int(each):,}" for each in spacings)
    return (
        f"An event as rare as 1 in {of_best} would have shown in its samples, and 1 in {of_rivals} "
        "in every rival's."
    )
