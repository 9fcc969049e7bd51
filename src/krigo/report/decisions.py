"""The best decision in every context, and how sure it is, in plain words."""

from krigo.optimize import Decisions
from krigo.percentages import percent
from krigo.report import words
from krigo.report.content import Answer, Figure, Summary, Table
from krigo.report.words import listed, rounded, shown, with_interval


def summarize_decisions(result: Decisions) -> Summary:
    goal = words.aim({result.objective: result.maximize}, result.limits)
    question = f"For each {listed(result.context)}, which {listed(result.decisions)} gives {goal}?"
    state = words.state(result)
    if not result.has_model:
        return Summary(question, state, Answer(words.no_result(result)))
    answer = Answer("No decision is known to meet all the requirements.", cautions=result.cautions)
    verdict = words.verdict(result.model_check)
    return Summary(question, state, _answer(result) if result.has_answer else answer, verdict)


def _answer(result: Decisions) -> Answer:
    name, loss, rows = result.objective, result.expected_loss, []
    for *settings, mean, low, high in result.examples.itertuples(index=False):
        value, start, end = with_interval(mean, low, high)
        rows.append([*map(shown, settings), value, f"{start} to {end}" if value else ""])
    header = [*result.context, *result.decisions, name, "90% interval"]
    figures = [Figure("Expected loss", rounded(loss, loss), f"of {name}, on average over contexts")]
    if result.limits:
        figures += [
            Figure("With a decision", percent(result.decided_share), "of the contexts"),
            Figure("Chance of breaking a limit", percent(result.break_probability), "on average"),
        ]
    return Answer(
        "These are the best decisions in some typical contexts.",
        figures,
        Table(header, rows, [True] * len(header)),
        f"The true best decisions may be better than these by about {rounded(loss, loss)}.",
        result.cautions,
    )
