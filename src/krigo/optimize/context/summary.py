"""The best decision in every context, and how sure it is."""

from dataclasses import replace
from typing import TYPE_CHECKING

from krigo.percentages import percent, probability
from krigo.study import words
from krigo.study.summary import Figure, Summary, Table
from krigo.study.words import named, rounded, shown, with_interval

if TYPE_CHECKING:
    from krigo.optimize import Decisions


def summarize_decisions(result: "Decisions") -> Summary:
    goal = words.aim(result, {result.objective: result.maximize}, result.limits)
    contexts, decisions = (named(result, names) for names in (result.context, result.decisions))
    verb = "give" if len(result.decisions) > 1 else "gives"
    question = f"For each {contexts}, which {decisions} {verb} {goal}?"
    loss, decided, breaks = result.expected_loss, result.decided_share, result.break_probability
    summary = words.unanswered(result, question).with_data(
        expected_loss=loss if result.has_answer else None,
        value=result.value,
        examples=result.examples.to_dict("records") if result.has_answer else None,
        decided_share=decided,
        break_probability=breaks,
    )
    summary = summary.with_check(result.model_check if result.has_model else None)
    if not result.has_answer:
        return replace(summary, headline=words.NONE_FEASIBLE) if result.has_model else summary
    rows = []
    for *settings, mean, low, high in result.examples.itertuples(index=False):
        value, start, end = with_interval(mean, low, high)
        rows.append([*map(shown, settings), value, f"{start} to {end}" if value else ""])
    names = [*result.context, *result.decisions, result.objective]
    header = [*map(result.heading, names), "90% interval"]
    table = Table(header, rows, [True] * len(header))
    detail = "by which the true best decisions may be better, averaged over the contexts"
    figures = [Figure("Expected loss", loss, rounded(loss, loss), detail)]
    if result.limits:
        figures += [
            Figure("With a decision", decided, percent(decided), "of the contexts"),
            Figure("Chance of breaking a limit", breaks, probability(breaks), "on average"),
        ]
    headline = "These are the best decisions in some typical contexts."
    if decided < 1:
        headline += f" No decision is sure to be feasible in {percent(1 - decided)} of contexts."
    return replace(summary, headline=headline, table=table, figures=figures)
