"""An exploration's answer."""

from dataclasses import replace
from typing import TYPE_CHECKING

from krigo.percentages import percent
from krigo.search.tails import RAREST
from krigo.study import words
from krigo.study.summary import Figure, Summary, Table
from krigo.study.words import rounded

if TYPE_CHECKING:
    from krigo.optimize.response.result import Response

_MOST_ROWS = 12


def summarize_response(result: "Response") -> Summary:
    names = words.named(result, words.free_names(result.space))
    question = f"How does {result.heading(result.objective)} depend on {names}?"
    if result.limits:
        question = f"How often do {names} fail to keep {words.held(result, result.limits)}?"
    summary = words.unanswered(result, question)
    summary = summary.with_check(result.model_check if result.has_model else None)
    if not result.has_answer:
        return summary
    return (_of_chance if result.limits else _of_surface)(result, summary)


def _of_chance(result: "Response", summary: Summary) -> Summary:
    chance, (low, high) = result.break_probability, result.break_interval
    headline = f"The chance of breaking a limit is {chance:.3g}"
    if not chance:
        headline = "No inputs are known to break a limit"
    elif chance < 0.5:
        headline += f", or 1 in {float(f'{1 / chance:.3g}'):,.10g}"
    interval = f"90% interval: {low:.3g} to {max(high, RAREST):.3g}"
    noisy = "The limits are on the mean at each input. A single noisy run breaks them more often."
    return replace(
        summary.with_data(break_probability=chance, break_interval=[low, high]),
        headline=f"{headline}.",
        figures=[Figure("Chance of breaking a limit", chance, f"{chance:.3g}", interval)],
        certainty="" if result.deterministic else noisy,
    )


def _of_surface(result: "Response", summary: Summary) -> Summary:
    spread, error, name = result.distribution, result.error, result.heading(result.objective)
    mean, low, high = (rounded(spread[key], spread["sd"] / 10) for key in ("mean", "5%", "95%"))
    detail = f"root mean square, beside an sd of {spread['sd']:.3g} over the inputs"
    summary = replace(
        summary.with_data(error=error, distribution=spread.to_dict(), sobol=None),
        headline=f"The {name} averages {mean}, and is {low} to {high} at nine inputs in ten.",
        figures=[Figure("Error of a prediction", error, f"{error:.2g}", detail)],
        certainty="" if result.deterministic else "These figures leave out the noise of a run.",
    )
    if not result.has_independent_inputs:
        return summary
    indices = result.sobol().loc[words.free_names(result.space)]
    leading = indices.sort_values("total", ascending=False).head(_MOST_ROWS)
    rows = [
        [
            result.heading(key),
            percent(first),
            percent(total),
            f"{percent(least)} to {percent(most)}",
        ]
        for key, first, _, _, total, least, most in leading.itertuples()
    ]
    header = ["Share of the variance", "Alone", "In total", "Range of the total"]
    table = Table(header, rows, [False, True, True, True])
    return replace(summary.with_data(sobol=indices.to_dict("index")), table=table)
