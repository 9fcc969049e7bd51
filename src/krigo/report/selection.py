"""A selection's answer, and how sure it is, in plain words."""

from krigo.percentages import percent
from krigo.ranking import Selection
from krigo.report import words
from krigo.report.content import Answer, Figure, Summary, Table
from krigo.report.words import listed, rounded


def summarize_selection(selection: Selection) -> Summary:
    wins = "highest" if selection.maximize else "lowest"
    question = f"Which of {listed(selection.alternatives)} has the {wins} mean?"
    if not selection.has_answer:
        headline = "There is no answer yet: some alternatives have no results."
        answer = Answer(headline if selection.samples else words.no_result(selection))
        return Summary(question, words.state(selection), answer)
    rows = []
    for name, row in selection.contenders().iterrows():
        mean, low, high = (rounded(row[column], row["sd"]) for column in ("mean", "low", "high"))
        chance = percent(min(max(row["probability"], 1e-9), 1 - 1e-9))
        rows.append((str(name), mean, f"{low} to {high}", chance, f"{row['samples']:,.0f}"))
    header = "Alternative", "Mean", "90% interval", "Chance of being best", "Samples"
    figures = [
        Figure("Chance of being best", rows[0][3], f"for {selection.best}"),
        Figure("Expected loss", f"{selection.expected_loss:.2g}", "in the results' own units"),
        Figure("Samples", f"{selection.samples:,}", "on which the answer rests"),
    ]
    certainty = ""
    if selection.confidence is not None and selection.stop_reason == "confidence":
        certainty = (
            f"With {100 * selection.confidence:g}% confidence, no alternative is better by more "
            f"than {selection.indifference:g}."
        )
    table = Table(header, rows, [False, *[True] * 4], marked=0)
    answer = Answer(f"{selection.best} seems best.", figures, table, certainty, selection.cautions)
    return Summary(question, words.state(selection), answer)
