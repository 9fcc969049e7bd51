"""A calibration's answer."""

from dataclasses import replace
from typing import TYPE_CHECKING

from krigo.study import words
from krigo.study.summary import Figure, Summary, Table

if TYPE_CHECKING:
    from krigo.calibration.result import Fit


def summarize_fit(fit: "Fit", *, is_lost: bool) -> Summary:
    names = words.free_names(fit.space)
    question = f"Which values of {words.named(fit, names)} make the model match the data?"
    summary = words.unanswered(fit, question).with_data(params=fit.params, intervals=None, sd=None)
    if not fit.has_answer:
        too_few = f"There is no answer yet: it takes over {len(names)} runs within the ranges."
        return replace(summary, headline=too_few) if fit.status_counts["ok"] else summary
    intervals = fit.intervals.loc[names]
    rows = [
        [fit.heading(name), *words.with_interval(*row)] for name, *row in intervals.itertuples()
    ]
    sds = fit.sd if isinstance(fit.sd, dict) else {"the data": fit.sd}
    best = words.listed([words.equation(*row[:2]) for row in rows])
    opening = "No good fit was found. The closest" if is_lost else "The best fit"
    return replace(
        summary.with_data(intervals=intervals.to_dict("index"), sd=fit.sd),
        headline=f"{opening} has {best}.",
        table=Table(["Parameter", "Estimate", "Low", "High"], rows, [False, True, True, True]),
        figures=[
            Figure(f"Error in {name}", sd, f"{sd:.3g}", "the sd about the fitted curve")
            for name, sd in sds.items()
        ],
        certainty="Each parameter is 90% likely to lie from low to high, if the model is right.",
    )
