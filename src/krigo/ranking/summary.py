"""A ranking's answer and how sure it is, and the parts that a selection shares."""

from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from krigo.percentages import NEGLIGIBLE, percent, probability
from krigo.space import Choice, Real
from krigo.study import words
from krigo.study.summary import Figure, Summary, Table
from krigo.study.words import free_names, listed, rounded, shown

if TYPE_CHECKING:
    from krigo.ranking import Ranking, Selection

_UNCLEAR = 0.25  # the chance of a wrong choice from which the headline is hedged


def summarize_choice(
    result: "Ranking | Selection", inputs: str = "", over: str = "the inputs"
) -> Summary:
    """The question, and the figures that say how sure the choice is."""
    wins = "highest" if result.maximize else "lowest"
    count = len(result.alternatives)
    among = listed(result.alternatives) if count <= words.MOST_LISTED else f"{count:,} alternatives"
    question = f"Which of {among} has the {wins} {result.measure}"
    summary = words.unanswered(result, f"{question}{', depending on ' * bool(inputs)}{inputs}?")
    summary = summary.with_data(samples=result.samples, expected_loss=None, error_probability=None)
    if not result.has_answer:
        unrun = [name for name, count in result.sample_counts.items() if not count]
        lacking = listed(unrun) or "an output with a limit"
        headline = f"There is no answer yet: there are no results for {lacking}."
        return replace(summary, headline=headline) if result.samples else summary
    chance, loss = result.error_probability, result.expected_loss
    where = f"averaged over {over}" if inputs else "that another alternative is the best"
    cost = rounded(loss, loss) if chance > NEGLIGIBLE else "almost 0"
    figures = [
        Figure("Chance of a wrong choice", chance, probability(chance), where),
        Figure("Expected loss", loss, cost, "against always choosing the true best"),
        Figure("Samples", result.samples, f"{result.samples:,}", "on which the answer rests"),
    ]
    return replace(summary, figures=figures).with_data(expected_loss=loss, error_probability=chance)


def with_limits(summary: Summary, result: "Ranking | Selection") -> Summary:
    """Add the limits, if any, and the chance of breaking one, which is None without an answer."""
    if not result.limits:
        return summary
    breaks = result.break_probability if result.has_answer else None
    question = f"{summary.question.removesuffix('?')}{words.with_limits(result, result.limits)}?"
    summary = replace(summary, question=question).with_data(break_probability=breaks)
    if breaks is None:
        return summary
    text = probability(breaks)
    figure = Figure("Chance of breaking a limit", breaks, text, "with the chosen alternative")
    wrong = "A choice is wrong if it breaks a limit, or passes over a better one that meets them."
    certainty = f"{wrong} {summary.certainty}".strip()
    return replace(summary, figures=[figure, *summary.figures], certainty=certainty)


def summarize_ranking(ranking: "Ranking") -> Summary:
    inputs = words.named(ranking, free_names(ranking.space) or ranking.space.names)
    summary = summarize_choice(ranking, inputs, _inputs(ranking))
    if not ranking.has_answer:
        return with_limits(summary.with_check(None).with_data(shares=None), ranking)
    check, shares = ranking.model_check, ranking.shares.iloc[: len(ranking.alternatives)]
    certainty = f"The doubt is greatest where the choice changes. {check.caveat}"
    if ranking.is_over_log:
        certainty = f"The shares and the loss are averaged over the log's inputs. {certainty}"
    summary = replace(
        summary, headline=_headline(ranking), table=_table(ranking), certainty=certainty
    )
    summary = summary.with_check(check).with_data(shares=shares.to_dict())
    return with_limits(summary, ranking)


def _inputs(ranking: "Ranking") -> str:
    return "the log's inputs" if ranking.is_over_log else "the inputs"


def _headline(ranking: "Ranking") -> str:
    count, is_hedged = len(ranking.alternatives), ranking.error_probability >= _UNCLEAR
    none = float(ranking.shares.iloc[count:].sum())
    shares = ranking.shares.iloc[:count].sort_values(ascending=False, kind="stable")
    winners = [f"{name} on {percent(share)}" for name, share in shares.items() if share > 0]
    hedge = "The ranking is not clear yet. " * is_hedged
    if not winners:
        return f"{hedge}No alternative is sure to meet the limits at any input."
    where = f"on {percent(shares.iloc[0])} of {_inputs(ranking)}"
    if len(winners) > 1:
        where += f", {'and ' * (len(winners) == 2)}{listed(winners[1:], most=4)}"
    elif not none:
        where = "throughout the log" if ranking.is_over_log else "everywhere"
    rest = f" On {percent(none)}, no alternative is sure to meet the limits." * bool(none)
    guess = "As a best guess, " * is_hedged
    return f"{hedge}{guess}{shares.index[0]} is the best choice {where}.{rest}"


def _table(ranking: "Ranking") -> Table:
    names, counts = ranking.shares.index, ranking.sample_counts
    columns = [
        ("Alternative", [str(name) if name in counts else "none" for name in names], False),
        ("Best on", [percent(share) for share in ranking.shares], True),
        ("Samples", [f"{counts[name]:,}" if name in counts else "" for name in names], True),
    ]
    if len(free := free_names(ranking.space)) == 1:
        heading = f"Choose it when {ranking.heading(free[0])} is"
        columns.insert(1, (heading, _winning_ranges(ranking, free[0]), False))
    return Table.of(columns)


def list_rules(ranking: "Ranking") -> tuple[Table, str] | None:
    """The table and what it holds. With one input or one winner, the answer says it all."""
    if not ranking.has_answer or len(free_names(ranking.space)) < 2:
        return None
    rules = ranking.rules()
    # These are the last columns. A variable may have taken one of their names.
    share, loss = rules.iloc[:, -3 if ranking.limits else -2 :].to_numpy(float).T[:2]
    names = ["none" if name is None else str(name) for name in rules.iloc[:, 0]]
    usual = max(names, key=lambda name: share[np.equal(names, name)].sum())
    rows = [
        [names[i], rules.iloc[:, 1].tolist()[i], percent(share[i])]
        for i in (-share).argsort(kind="stable")
        if names[i] != usual
    ]
    if not rows:
        return None
    rows.append([usual, "otherwise", percent(share[np.equal(names, usual)].sum())])
    added = float(loss.sum())
    note = "A short form of the map. "
    note += f"Following it adds {rounded(added, added)} to the expected loss"
    if ranking.limits:
        note += f", and breaks a limit with a chance of {probability(rules.iloc[:, -1].sum())}"
    return Table(["Choose", "When", "Share of the inputs"], rows, [False, False, True]), f"{note}."


def _winning_ranges(ranking: "Ranking", name: str) -> list[str]:
    """Where each alternative wins along the only variable."""
    variable = ranking.space.variables[name]
    places: dict[object, list[str]] = defaultdict(list)
    for rule in ranking.rules().to_dict("records"):
        if isinstance(variable, Choice):
            places[rule["alternative"]] += [str(v) for v in variable.values if v in rule[name]]
            continue
        ends = rule[f"{name} low"], rule[f"{name} high"]
        texts = list(map(shown, ends))
        if isinstance(variable, Real) and variable.step is None:
            # A boundary is known to a fraction of the range at best.
            span = variable.high - variable.low
            texts = [rounded(end, (end if variable.log else span) / 10) for end in ends]
        places[rule["alternative"]].append(" to ".join(dict.fromkeys(texts)))
    return [listed(places[each]) or "never" for each in ranking.shares.index]
