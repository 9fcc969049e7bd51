"""An optimization's answer, and how sure it is."""

from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from krigo.gp.normal import NINETY
from krigo.study import words
from krigo.study.summary import Figure, Summary, Table
from krigo.study.words import band, counted, free_names, named, rounded, shown, with_interval

if TYPE_CHECKING:
    from krigo.optimize.result import Optimum, Point


def summarize_optimum(optimum: "Optimum") -> Summary:
    goal = words.aim(optimum, {optimum.objective: optimum.maximize}, optimum.limits)
    best = optimum.recommended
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
    name, recipe = optimum.heading(optimum.objective), words.recipe(optimum, best.params)
    settings = f", {recipe}," if recipe else ""
    if optimum.deterministic and best.trial is not None:
        value, basis = shown(best.value), f"measured in trial {best.trial}"
        headline = f"The best settings found{settings} give {name} = {value}."
        certainty = "The results are taken to be free of noise, so a repeat should give the same."
    else:
        value, start, end = with_interval(best.value, *best.interval)
        basis = f"90% interval: {start} to {end}"
        headline = f"With the recommended settings{settings or ','} {name} is about {value}."
        certainty = f"These are the settings of trial {best.trial}."
        if best.trial is None:
            certainty = "These settings come from the model, and have not been run."
        if noise := optimum.objective not in optimum.tails and optimum.noise_sd:
            certainty += (
                f" The interval is for the mean: one run varies by ±{rounded(noise, noise)}."
            )
    figures = [Figure(name, best.value, value, basis), *_limited_outputs(optimum)]
    if not optimum.deterministic and (lucky := optimum.best("observed")):
        label = f"Best single {'trial' if optimum.tails else 'run'}"
        detail = f"in trial {lucky.trial}, perhaps by luck"
        figures.append(Figure(label, lucky.value, shown(lucky.value), detail))
    if optimum.stop_reason != "exhausted":
        loss, detail = optimum.expected_loss, "by which other settings may be better"
        figures.append(Figure("Expected loss", loss, rounded(loss, loss), detail))
    table = words.settings_table(optimum, best.params)
    return replace(summary, headline=headline, table=table, figures=figures, certainty=certainty)


def _limited_outputs(optimum: "Optimum") -> list[Figure]:
    figures = []
    for name, (mean, sd) in optimum.limited_outputs.items():
        if sd:
            value, margin = (rounded(v, NINETY * sd) for v in (mean, NINETY * sd))
            basis = f"estimated to ±{margin}"
        else:
            value, basis = shown(mean), "as listed" if name in optimum.known_outputs else "measured"
        detail = f"{basis}; must be {band(*optimum.limits[name])}"
        figures.append(Figure(optimum.heading(name), mean, value, detail))
    return figures


def _with_none_feasible(summary: Summary, optimum: "Optimum") -> Summary:
    done = optimum.counted_trials[optimum.counted_trials["status"] == "ok"]
    rows = []
    for name, (low, high) in optimum.limits.items():
        values = pd.to_numeric(done[name], errors="coerce").dropna().to_numpy(float)
        if met := int(((low <= values) & (values <= high)).sum()):
            record = f"met in {met:,} of {counted(len(values), 'trial')}"
        else:
            nearest = values[abs(values - values.clip(low, high)).argmin()]
            record = f"never met; the nearest was {shown(nearest)}"
        rows.append((optimum.heading(name), band(low, high), record))
    table = Table(["Output", "Limit", "So far"], rows, [False] * 3) if rows else None
    names = named(optimum, free_names(optimum.space) or optimum.space.names)
    certainty = (
        f"That does not prove that there are none: more trials, looser limits or a wider "
        f"range of {names} may find some."
    )
    return replace(summary, headline=words.NONE_FEASIBLE, table=table, certainty=certainty)


def list_best_few(optimum: "Optimum") -> tuple[Table, str] | None:
    """The table and what it holds, if there is a second setting to show."""
    if len(points := optimum.best_few()) < 2:
        return None
    settings = pd.DataFrame([point.params for point in points], dtype=object)
    columns = [("Trial", [shown(point.trial) for point in points], True)]
    heading, is_estimated = optimum.heading(optimum.objective), not optimum.deterministic
    if is_estimated:
        texts = [with_interval(point.value, *point.interval) for point in points]
        columns.append((heading, [value for value, _, _ in texts], True))
        columns.append(("90% interval", [f"{low} to {high}" for _, low, high in texts], True))
    else:
        columns.append((heading, [shown(point.value) for point in points], True))
    for name in optimum.limits:
        own = optimum.predict(settings, name)
        cells = [*map(rounded, own["mean"], NINETY * own["sd"])]
        columns.append((optimum.heading(name), cells, True))
    columns += words.settings_columns(optimum, settings, free_names(optimum.space))
    note = "The answer, then the best other settings that were run and clearly differ."
    note += " All meet the limits." * bool(optimum.limits)
    note += (
        " The order and the values are the model's, since one result may be luck." * is_estimated
    )
    return Table.of(columns, marked=0), note
