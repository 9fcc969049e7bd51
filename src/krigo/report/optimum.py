"""An optimization's answer, and how sure it is, in plain words."""

import pandas as pd

from krigo.gp.normal import NINETY
from krigo.optimize import Optimum
from krigo.optimize.result import Point
from krigo.report import words
from krigo.report.content import Answer, Figure, Summary, Table
from krigo.report.words import (
    at_an_edge,
    band,
    counted,
    free_names,
    listed,
    rounded,
    settings_table,
    shown,
    with_interval,
)
from krigo.space import Choice


def summarize_optimum(optimum: Optimum) -> Summary:
    goal = words.aim({optimum.objective: optimum.maximize}, optimum.limits)
    question = f"Which settings give {goal}?"
    state = words.state(optimum)
    if not optimum.has_model:
        return Summary(question, state, Answer(words.no_result(optimum)))
    best = optimum.recommended
    return Summary(
        question,
        state,
        _answer(optimum, best) if best else _none(optimum),
        words.verdict(optimum.model_check),
    )


def list_best_few(optimum: Optimum) -> tuple[Table, str] | None:
    """The table and what it holds, if there is a second setting to show."""
    if len(points := optimum.best_few()) < 2:
        return None
    names, is_estimated = free_names(optimum.space), not optimum.deterministic
    settings = [point.params for point in points]
    limited = [optimum.predict(settings, name) for name in optimum.limits]
    rows = []
    for i, point in enumerate(points):
        row = [shown(point.trial), *(shown(point.params[name]) for name in names)]
        if is_estimated:
            value, start, end = with_interval(point.value, *point.interval)
            row += [value, f"{start} to {end}"]
        else:
            row.append(shown(point.value))
        rows.append(row + [rounded(own["mean"][i], NINETY * own["sd"][i]) for own in limited])
    header = ["Trial", *names, optimum.objective, *["90% interval"] * is_estimated, *optimum.limits]
    is_text = [isinstance(optimum.space.variables[name], Choice) for name in names]
    numeric = [True, *(not text for text in is_text), *[True] * (len(header) - len(names) - 1)]
    note = "The answer, then the best other settings that were run and clearly differ."
    note += " All meet the limits." * bool(optimum.limits)
    note += (
        " The order and the values are the model's, since one result may be luck." * is_estimated
    )
    return Table(header, rows, numeric, marked=0), note


def _answer(optimum: Optimum, best: Point) -> Answer:
    name = optimum.objective
    if optimum.deterministic and best.trial is not None:
        value, basis = shown(best.value), f"measured in trial {best.trial}"
        headline = f"The best settings found give {name} = {value}."
        certainty = "The results are taken to be free of noise, so a repeat should give the same."
    else:
        value, start, end = with_interval(best.value, *best.interval)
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
        gain = rounded(optimum.expected_loss, optimum.expected_loss)
        certainty += f" Settings that were not tried may be better still, by about {gain}."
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
