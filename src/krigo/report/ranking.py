"""A ranking's answer, and how sure it is, in plain words."""

from collections import defaultdict

from krigo.percentages import percent
from krigo.ranking import Ranking
from krigo.report import words
from krigo.report.content import Answer, Figure, Summary, Table
from krigo.report.words import free_names, listed, rounded, shown
from krigo.space import Choice, Real

_UNCLEAR = 0.25  # the chance of a wrong choice from which the headline is hedged
_CERTAIN = 1e-9


def summarize_ranking(ranking: Ranking) -> Summary:
    question = (
        f"Which of {listed(ranking.alternatives)} has the "
        f"{'highest' if ranking.maximize else 'lowest'} mean, "
        f"depending on {listed(free_names(ranking.space) or ranking.space.names)}"
        f"{words.with_limits(ranking.limits)}?"
    )
    state = words.state(ranking)
    if not ranking.samples:
        return Summary(question, state, Answer(words.no_result(ranking)))
    if not ranking.has_answer:
        missing = [name for name, count in ranking.sample_counts.items() if not count]
        headline = f"There is no answer yet: there are no results for {listed(missing)}."
        return Summary(question, state, Answer(headline))
    return Summary(question, state, _answer(ranking), words.verdict(ranking.model_check))


def _answer(ranking: Ranking) -> Answer:
    chance = ranking.error_probability
    headline = _headline(ranking, is_hedged=chance >= _UNCLEAR)
    # No number of samples proves a choice right, even where the chance underflows to zero.
    wrong = percent(max(chance, _CERTAIN))
    loss = f"{ranking.expected_loss:.2g}" if chance > _CERTAIN else "almost 0"
    figures = [
        Figure("Chance of a wrong choice", wrong, "averaged over the inputs"),
        Figure("Expected loss", loss, "in the results' own units"),
        Figure("Samples", f"{ranking.samples:,}", "on which the answer rests"),
    ]
    if ranking.limits:
        breaks = percent(max(ranking.break_probability, _CERTAIN))
        figures.insert(1, Figure("Chance of breaking a limit", breaks, "averaged over the inputs"))
    mistake, doubt = "another alternative is really better", "two alternatives are close"
    if ranking.limits:
        mistake = "the choice breaks a limit, or passes over a better one that meets them,"
        doubt += ", or one is near a limit"
    certainty = (
        f"At an input picked at random, the chance that {mistake} is {wrong}. Following this "
        f"answer costs {loss} on average, compared with always knowing the best. The doubt is "
        f"greatest where {doubt}."
    )
    return Answer(headline, figures, _table(ranking), certainty, ranking.cautions)


def _headline(ranking: Ranking, *, is_hedged: bool) -> str:
    count = len(ranking.alternatives)
    none = float(ranking.shares.iloc[count:].sum())
    shares = ranking.shares.iloc[:count].sort_values(ascending=False, kind="stable")
    winners = [f"{name} on {percent(share)}" for name, share in shares.items() if share > 0]
    hedge = "The ranking is not clear yet. " * is_hedged
    if not winners:
        return f"{hedge}No alternative is sure to meet the limits at any input."
    where = f"on {percent(shares.iloc[0])} of the inputs"
    if len(winners) > 1:
        where += f", {'and ' * (len(winners) == 2)}{listed(winners[1:], most=4)}"
    elif not none:
        where = "everywhere"
    rest = f" On {percent(none)}, no alternative is sure to meet the limits." * bool(none)
    guess = "As a best guess, " * is_hedged
    return f"{hedge}{guess}{shares.index[0]} is the best choice {where}.{rest}"


def _labels(ranking: Ranking) -> list[str]:
    return [
        *map(str, ranking.alternatives),
        *["none (no alternative is sure to meet the limits)"] * bool(ranking.limits),
    ]


def _table(ranking: Ranking) -> Table:
    counts = [f"{count:,}" for count in ranking.sample_counts.values()]
    columns = [
        ("Alternative", _labels(ranking), False),
        ("Best on", [percent(share) for share in ranking.shares], True),
        ("Samples", counts + [""] * bool(ranking.limits), True),
    ]
    if len(free := free_names(ranking.space)) == 1:
        columns.insert(
            1, (f"Choose it when {free[0]} is", _winning_ranges(ranking, free[0]), False)
        )
    header, cells, numeric = zip(*columns, strict=True)
    return Table(header, list(zip(*cells, strict=True)), numeric)


def _winning_ranges(ranking: Ranking, name: str) -> list[str]:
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
    names = [*ranking.alternatives, *[None] * bool(ranking.limits)]
    return [listed(places[each]) or "never" for each in names]
