"""An optimization's answer, and how sure it is."""

from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from krigo.gp.normal import NINETY
from krigo.space import Choice
from krigo.study import words
from krigo.study.summary import Figure, Summary, Table
from krigo.study.words import band, counted, free_names, listed, rounded, shown, with_interval

if TYPE_CHECKING:
    from krigo.optimize.result import Optimum, Point


def summarize_optimum(optimum: "Optimum") -> Summary:
    goal, best = (
        words.aim({optimum.objective: optimum.maximize}, optimum.limits),
        optimum.recommended,
    )
    summary = words.unanswered(optimum, f"Which settings give {goal}?").with_data(
        expected_loss=best and optimum.expected_loss,
        params=optimum.params,
        value=optimum.value,
        interval=best and best.interval,
    )
    summary = summary.with_check(optimum.model_check if optimum.has_model else None)
    if best:
        return _with_answer(summary, optimum, best)
    return _with_none_feasible(summary, optimum) if optimum.has_model else summary


def _with_answer(summary: Summary, optimum: "Optimum", best: "Point") -> Summary:
    name, settings = optimum.objective, words.settings(optimum.space, best.params)
    if optimum.deterministic and best.trial is not None:
        value, basis = shown(best.value), f"measured in trial {best.trial}"
        headline = f"The best settings found, {settings}, give {name} = {value}."
        certainty = "The results are taken to be free of noise, so a repeat should give the same."
    else:
        value, start, end = with_interval(best.value, *best.interval)
        basis = f"90% interval: {start} to {end}"
        headline = f"With the recommended settings, {settings}, {name} is about {value}."
        certainty = f"These are the settings of trial {best.trial}."
        if best.trial is None:
            certainty = "These settings come from the model, and have not been run."
        if noise := optimum.noise_sd:
            certainty += (
                f" The interval is for the mean: one run varies by ±{rounded(noise, noise)}."
            )
    figures = [Figure(name, best.value, value, basis), *_limited_outputs(optimum)]
    if not optimum.deterministic and (lucky := optimum.best("observed")):
        detail = f"in trial {lucky.trial}, perhaps by luck"
        figures.append(Figure("Best single run", lucky.value, shown(lucky.value), detail))
    if optimum.stop_reason != "exhausted":
        loss, detail = optimum.expected_loss, "by which other settings may be better"
        figures.append(Figure("Expected loss", loss, rounded(loss, loss), detail))
    table = words.settings_table(optimum.space, best.params)
    return replace(summary, headline=headline, table=table, figures=figures, certainty=certainty)


def _limited_outputs(optimum: "Optimum") -> list[Figure]:
    figures = []
    for name, (mean, sd) in optimum.limited_outputs.items():
        if sd:
            value, margin = (rounded(v, NINETY * sd) for v in (mean, NINETY * sd))
            basis = f"estimated to ±{margin}"
        else:
            value, basis = shown(mean), "measured"
        figures.append(Figure(name, mean, value, f"{basis}; must be {band(*optimum.limits[name])}"))
    return figures


def _with_none_feasible(summary: Summary, optimum: "Optimum") -> Summary:
    done = optimum.trials[optimum.trials["status"] == "ok"]
    rows = []
    for name, (low, high) in optimum.limits.items():
        values = pd.to_numeric(done[name], errors="coerce").dropna().to_numpy(float)
        if met := int(((low <= values) & (values <= high)).sum()):
            record = f"met in {met:,} of {counted(len(values), 'trial')}"
        else:
            nearest = values[abs(values - values.clip(low, high)).argmin()]
            record = f"never met; the nearest was {shown(nearest)}"
        rows.append((name, band(low, high), record))
    table = Table(["Output", "Limit", "So far"], rows, [False] * 3) if rows else None
    certainty = (
        f"That does not prove that there are none: more trials, looser limits or a wider "
        f"range of {listed(free_names(optimum.space) or optimum.space.names)} may find some."
    )
    return replace(summary, headline=words.NONE_FEASIBLE, table=table, certainty=certainty)


def list_best_few(optimum: "Optimum") -> tuple[Table, str] | None:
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
