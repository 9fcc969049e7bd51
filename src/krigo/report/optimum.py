"""An optimization's answer, and how sure it is, in plain words."""

import numpy as np
import pandas as pd
from scipy.special import bdtr
from scipy.stats import rankdata

from krigo.arrays import Floats
from krigo.gp.normal import FAR, NINETY
from krigo.optimize import Optimum
from krigo.optimize.result import Point
from krigo.report import words
from krigo.report.content import Answer, Figure, Summary, Verdict
from krigo.report.words import (
    at_an_edge,
    band,
    counted,
    free_names,
    listed,
    rounded,
    settings_table,
    shown,
)

_FEWEST = 10
_WEAK = 0.5


def summarize_optimum(optimum: Optimum) -> Summary:
    goal = f"the {'highest' if optimum.maximize else 'lowest'} {optimum.objective}"
    if limits := [f"{name} {band(*sides)}" for name, sides in optimum.limits.items()]:
        goal += f", with {listed(limits)}"
    question = f"Which settings give {goal}?"
    state = words.state(optimum)
    if not optimum.has_model:
        return Summary(question, state, Answer(words.no_result(optimum)))
    best = optimum.recommended
    return Summary(
        question, state, _answer(optimum, best) if best else _none(optimum), _fit(optimum)
    )


def _answer(optimum: Optimum, best: Point) -> Answer:
    name, (low, high) = optimum.objective, best.interval
    if optimum.deterministic and best.trial is not None:
        value, basis = shown(best.value), f"measured in trial {best.trial}"
        headline = f"The best settings found give {name} = {value}."
        certainty = "The results are taken to be free of noise, so a repeat should give the same."
    else:
        value, start, end = (rounded(v, (high - low) / 2) for v in (best.value, low, high))
        basis = f"90% interval: {start} to {end}"
        headline = f"With the recommended settings, {name} is about {value}."
        certainty = (
            f"On average, {name} there lies between {start} and {end}, with 90% probability."
        )
        if noise := optimum.noise_sd:
            certainty += f" A single run varies around that by about ±{rounded(noise, noise)}."
        if best.trial is None:
            certainty += " These settings come from the model, and have not been run."
        else:
            certainty += f" These are the settings of trial {best.trial}."
    if optimum.stop_reason != "exhausted":
        certainty += " Settings that were not tried may be better still."
    cautions = optimum.cautions
    if edges := at_an_edge(optimum.space, best.params):
        cautions.append(
            f"The answer lies at the edge of the range of {listed(edges)}. "
            "If that range can be widened, there may be more to gain."
        )
    figures = [Figure(name, value, basis), *_limited_outputs(optimum)]
    return Answer(
        headline, figures, settings_table(optimum.space, best.params), certainty, cautions
    )


def _limited_outputs(optimum: Optimum) -> list[Figure]:
    figures = []
    for name, (mean, sd) in optimum.limited_outputs.items():
        if sd:
            value, margin = (rounded(v, NINETY * sd) for v in (mean, NINETY * sd))
            basis = f"estimated to ±{margin}"
        else:
            value, basis = shown(mean), "measured"
        figures.append(Figure(name, value, f"{basis}; must be {band(*optimum.limits[name])}"))
    return figures


def _none(optimum: Optimum) -> Answer:
    done = optimum.trials[optimum.trials["status"] == "ok"]
    figures = []
    for name, (low, high) in optimum.limits.items():
        values = pd.to_numeric(done[name], errors="coerce").dropna().to_numpy(float)
        if met := int(((low <= values) & (values <= high)).sum()):
            detail = f"met in {met:,} of {counted(len(values), 'trial')}"
        else:
            nearest = values[abs(values - values.clip(low, high)).argmin()]
            detail = f"never met; the nearest was {shown(nearest)}"
        figures.append(Figure(f"Limit on {name}", band(low, high), detail))
    return Answer(
        "No settings are known to meet all the requirements.",
        figures,
        certainty=f"That does not prove that there are none: more trials, looser limits or a wider "
        f"range of {listed(free_names(optimum.space) or optimum.space.names)} may find some.",
    )


def _fit(optimum: Optimum) -> Verdict:
    # These are the last columns. A variable may have taken one of their names.
    value, predicted, z = optimum.leave_one_out().iloc[:, -3:].to_numpy(float).T
    return judge(z, rank_correlation(value, predicted))


def judge(z: Floats, agreement: float | None = None) -> Verdict:
    """Judge errors measured in their own sds, and the rank correlation of value and prediction."""
    count = len(z)
    if count < _FEWEST:
        return Verdict(
            "Not possible",
            "There are too few distinct points to check it, so treat the answer as provisional.",
            f"The check needs results at {_FEWEST} points, and has {count}.",
            is_warning=True,
        )
    inside, far = int((abs(z) <= NINETY).sum()), int((abs(z) > FAR).sum())
    evidence = (
        f"Each of {count:,} points was predicted from the others. {inside / count:.0%} fell within "
        f"the model's 90% range, and {counted(far, 'point') if far else 'none'} lay over {FAR} "
        "standard deviations off."
    )
    if agreement is not None:
        evidence += f" The rank correlation of results and predictions is {agreement:z.2f}."
    # A shortfall must be both too large for chance and large enough to matter.
    too_few_inside = inside < 0.8 * count and bdtr(inside, count, 0.9) < 0.02
    if too_few_inside or far > max(2, 0.05 * count):
        meaning = (
            "The model misses by more than it expects to, so the answer is less sure than stated."
        )
        return Verdict("Overconfident", meaning, evidence, is_warning=True)
    if agreement is not None and agreement < _WEAK:
        meaning = (
            "The model can hardly tell better points from worse ones: the results are mostly "
            "noise, or too few for this many variables."
        )
        return Verdict("Weak", meaning, evidence, is_warning=True)
    return Verdict("Good", "The model's errors are no larger than it says they are.", evidence)


def rank_correlation(first: Floats, second: Floats) -> float | None:
    """Spearman's coefficient, or None if either series is constant."""
    if not (np.ptp(first) and np.ptp(second)):
        return None
    return float(np.corrcoef(rankdata(first), rankdata(second))[0, 1])
