"""The pictures of an exploration."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from krigo.arrays import Floats
from krigo.checks import check_choice
from krigo.optimize import Response
from krigo.plots.canvas import BLUE, ORANGE, RED, Canvas, Legend, literal
from krigo.plots.optimize.charts import plot_fit
from krigo.plots.optimize.marks import FAILED, INFEASIBLE, RUN, PointMarks
from krigo.plots.optimize.models import Field, plot_fields
from krigo.plots.slices import View
from krigo.space import Real, Space
from krigo.space.distributed import Distributed

_MOST_BARS, _DRAWS = 25, 2000


class _Marks(PointMarks):
    lacks_an_answer = False


def plot_response(
    response: Response,
    kind: str = "model",
    *,
    variables: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    check_choice("kind", kind, ["model", *_CHARTS])
    if kind != "model" and (variables is not None or at is not None):
        raise ValueError(f"`variables` and `at` are for the kind 'model', not {kind!r}")
    if kind == "model":
        canvas, legend = _model(response, variables, at or {}, ax)
    else:
        canvas, legend = _CHARTS[kind](response, ax)
    if legend:
        canvas.legend(legend)
    return canvas.figure


def _model(
    response: Response,
    variables: str | Sequence[str] | None,
    at: Mapping[str, Any],
    ax: Axes | None,
) -> tuple[Canvas, Legend]:
    trials = response.trials[response.trials["status"].isin(["ok", "failed"])]
    space = _spanning(response.space, trials)
    fields, failed = [], (trials["status"] == "failed").to_numpy()
    breaks = np.zeros(len(trials), bool)
    for name in response.outputs:
        values = trials["value" if name == response.objective else name].to_numpy(float)
        low, high = response.limits.get(name, (-np.inf, np.inf))
        breaks |= (values < low) | (values > high)
        limits = tuple(side for side in (low, high) if np.isfinite(side))
        fields.append(Field(name, partial(response.predict, output=name), values, limits=limits))
    sites = space.encode(trials)
    marks = _Marks(response, sites, {RUN: ~breaks & ~failed, INFEASIBLE: breaks, FAILED: failed})
    centre = _centre(response, space, sites[breaks])
    view = View(space, variables, at, sites[:0], centre, headings=response.headings)
    slices = view.slices(single=ax is not None)
    return plot_fields(fields if ax is None else fields[:1], slices, marks, ax)


def _spanning(space: Space, trials: pd.DataFrame) -> Space:
    """With each distribution as a range that holds its runs, which may lie far out in a tail."""
    variables = dict(space.variables)
    for name, variable in space.variables.items():
        if isinstance(variable, Distributed):
            ends = [variable.low, variable.high, *trials[name]]
            variables[name] = Real(min(ends), max(ends), variable.log)
    return space.changed(variables, space.constraints)


def _centre(response: Response, space: Space, breaking: Floats) -> Floats:
    """The run that breaks a limit nearest to the typical inputs, or else a typical input."""
    drawn = space.snap(space.encode(response.draws(_DRAWS)))
    typical = np.median(drawn, 0)
    points = breaking if len(breaking) else drawn
    return np.asarray(points[(((points - typical) / (drawn.std(0) + 1e-9)) ** 2).sum(1).argmin()])


def _sobol(response: Response, ax: Axes | None) -> tuple[Canvas, Legend]:
    table = response.sobol().sort_values("total", ascending=False).head(_MOST_BARS)
    canvas, legend = Canvas.single(ax), Legend()
    panel, places = canvas.panels[0], np.arange(len(table))
    for kind, label, colour, shift in [
        ("total", "in total", BLUE, -0.2),
        ("first", "alone", ORANGE, 0.2),
    ]:
        reach = [table[kind] - table[f"{kind} low"], table[f"{kind} high"] - table[kind]]
        bars = panel.barh(places + shift, table[kind], 0.4, xerr=reach, color=colour, ecolor="0.45")
        legend.append((label, bars[0]))
    panel.set_yticks(places, [literal(response.heading(name)) for name in table.index])
    panel.set(xlabel=f"share of the variance of {literal(response.heading(response.objective))}")
    panel.invert_yaxis()
    panel.xaxis.set_major_formatter(PercentFormatter(1.0))
    return canvas, legend


def _distribution(response: Response, ax: Axes | None) -> tuple[Canvas, Legend]:
    values, canvas = response.draws().iloc[:, -1], Canvas.single(ax)
    panel = canvas.panels[0]
    panel.hist(values.clip(*values.quantile([0.001, 0.999])), 60, density=True, color=BLUE)
    panel.set(
        xlabel=literal(response.heading(response.objective)), ylabel="density over the inputs"
    )
    sides = filter(np.isfinite, response.limits.get(response.objective, ()))
    legend: Legend = [("limit", panel.axvline(side, color=RED)) for side in sides]
    return canvas, legend[:1]


_CHARTS = {"sobol": _sobol, "distribution": _distribution, "fit": plot_fit}
