"""The pictures of a calibration."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from krigo.calibration import Fit
from krigo.checks import check_choice
from krigo.plots.canvas import BLUE, GREY, INK, RED, Canvas, Legend, Style, literal
from krigo.study.words import free_names

_MOST_SERIES, _MOST_PARAMETERS, _DRAWS = 9, 6, 600
_STYLE = Style(BLUE, "o", "solid")


def plot_fit(
    fit: Fit,
    kind: str = "fit",
    *,
    x: ArrayLike | Mapping[str, ArrayLike] | None = None,
    variables: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Figure:
    check_choice("kind", kind, ["fit", "pairs", "progress"])
    if kind == "pairs":
        if ax is not None:
            raise ValueError("the pairs take a whole figure, so they take no ax")
        canvas, legend = _pairs(fit, variables)
    else:
        canvas, legend = _curves(fit, x, ax) if kind == "fit" else _progress(fit, ax)
    canvas.legend(legend)
    return canvas.figure


def _curves(
    fit: Fit, x: ArrayLike | Mapping[str, ArrayLike] | None, ax: Axes | None
) -> tuple[Canvas, Legend]:
    table = fit.predict()
    is_named = table.index.nlevels > 1
    series = list(table.groupby(level=0, sort=False)) if is_named else [("output", table)]
    canvas = Canvas.grid(min(len(series), _MOST_SERIES), ax)
    for panel, (name, rows) in zip(canvas.panels, series, strict=False):
        given = x[str(name)] if isinstance(x, Mapping) else x
        places = np.arange(len(rows)) if given is None else np.ravel(given)
        if len(places) != len(rows):
            raise ValueError(f"x has {len(places)} values, but {name} has {len(rows)}")
        band = panel.fill_between(places, rows["low"], rows["high"], color=_STYLE.tint, gid="band")
        (line,) = panel.plot(places, rows["mean"], color=BLUE, gid="mean")
        (data,) = panel.plot(places, rows["observed"], ".", color=INK, markersize=4, gid="data")
        panel.set(ylabel=literal(name), xlabel="position" * (given is None))
    return canvas, [("data", data), ("best fit", line), ("90% interval", band)]


def _pairs(fit: Fit, variables: Sequence[str] | None) -> tuple[Canvas, Legend]:
    """By default, of the parameters that are least well known."""
    draws, free = fit.draws(_DRAWS), free_names(fit.space)
    spread = dict(zip(fit.space.names, fit.space.encode(draws).std(0), strict=True))
    widest = sorted(free, key=lambda name: -spread[name])[:_MOST_PARAMETERS]
    names = list(variables or sorted(widest, key=free.index))
    for name in names:
        check_choice("a variable", name, free)
    canvas, best = Canvas.table(len(names), len(names), sharey=False), fit.intervals["estimate"]
    canvas.figure.set_size_inches(1.5 * len(names) + 3.2, 1.4 * len(names) + 1.2)
    for (row, column), panel in zip(np.ndindex(len(names), len(names)), canvas.panels, strict=True):
        across, up = names[column], names[row]
        if column > row:
            panel.remove()
            continue
        if column == row:
            panel.hist(draws[across], 25, color=_STYLE.tint, gid="histogram")
            mark = panel.axvline(best[across], color=RED)
            panel.set_yticks([])
        else:
            panel.plot(draws[across], draws[up], ".", color=BLUE, markersize=2, alpha=0.3)
            panel.plot(best[across], best[up], "+", color=RED, markersize=9)
        panel.locator_params(nbins=3)
        panel.tick_params(
            labelsize="small", labelbottom=row == len(names) - 1, labelleft=not column
        )
        panel.set_xlabel(literal(fit.heading(across)) * (row == len(names) - 1))
        panel.set_ylabel(literal(fit.heading(up)) * (column == 0 < row))
    return canvas, [("best fit", mark), ("posterior", Patch(color=_STYLE.tint))]


def _progress(fit: Fit, ax: Axes | None) -> tuple[Canvas, Legend]:
    canvas, trials = Canvas.single(ax), fit.trials
    panel, misfit = canvas.panels[0], trials["value"].where(trials["status"] == "ok")
    (runs,) = panel.plot(trials["id"], misfit, ".", color=GREY)
    (best,) = panel.step(trials["id"], misfit.cummin().ffill(), where="post", color=BLUE)
    panel.set(xlabel="trial", ylabel="misfit", yscale="log" if misfit.min() > 0 else "linear")
    return canvas, [("run", runs), ("best so far", best)]
