"""The pictures of the best decision in every context."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from krigo.checks import check_choice
from krigo.optimize import Decisions
from krigo.plots.axis import Axis
from krigo.plots.canvas import BLUE, Canvas, Legend, Style, describe, literal
from krigo.plots.optimize.charts import MODEL_CHARTS
from krigo.plots.optimize.marks import RUN
from krigo.plots.slices import Slice, View

_CONTEXTS, _SETTINGS = 121, 161  # along each axis
_MOST_PANELS = 4  # on each side
_STYLE = Style(BLUE, "o", "solid")


def plot_decisions(
    result: Decisions,
    kind: str = "decision",
    *,
    variables: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    check_choice("kind", kind, ["decision", "value", *MODEL_CHARTS])
    if kind in MODEL_CHARTS:
        canvas, legend = MODEL_CHARTS[kind](result, ax)
    else:
        canvas, legend = _against_contexts(result, kind, variables, at or {}, ax)
    if legend:
        canvas.legend(list(dict(legend).items()))
    return canvas.figure


def _against_contexts(
    result: Decisions,
    kind: str,
    variables: str | Sequence[str] | None,
    at: Mapping[str, Any],
    ax: Axes | None,
) -> tuple[Canvas, Legend]:
    """A column of panels for each context variable, and a row for each decision."""
    space, most = result.space.part(result.context), _MOST_PANELS if ax is None else 1
    sites = space.encode(result.trials)
    view = View(space, variables, at, sites, line_resolution=_CONTEXTS, headings=result.headings)
    cuts = view.lines()[:most]
    free = [name for name in result.decisions if result.space.free[result.space.names.index(name)]]
    rows = (free or result.decisions)[:most] if kind == "decision" else [result.objective]
    canvas = Canvas.table(len(rows), len(cuts), sharey=True) if ax is None else Canvas.single(ax)
    legend: Legend = []
    for column, cut in enumerate(cuts):
        panels = canvas.panels[column :: len(cuts)]
        for panel, name in zip(panels, rows, strict=True):
            legend += (_draw_decision if kind == "decision" else _draw_value)(
                panel, result, cut, name
            )
            cut.format_axes(panel)
            panel.set_ylabel(literal(result.heading(name)) * (column == 0))
        if cut.held:
            panels[0].set_title(f"at {describe(cut.held, 30, result.headings)}", fontsize="small")
    canvas.make_room()
    return canvas, legend


def _draw_decision(panel: Axes, result: Decisions, cut: Slice, name: str) -> Legend:
    across, up = cut.axes[0], Axis(result.space, name, _SETTINGS)
    chosen, is_near = result.near_best(cut.points, name, up.encoded)
    shade = np.array([cut.fill(np.where(row, 1, np.nan)) for row in is_near.T])
    tint = ListedColormap([_STYLE.tint])
    panel.pcolormesh(across.edges, up.edges, shade, cmap=tint, rasterized=True, gid="near-best")
    style = {"linestyle": "none", "marker": "_", "markersize": 14, "markeredgewidth": 2.5}
    (line,) = panel.plot(
        across.positions,
        up.place(cut.fill(chosen)),
        color=BLUE,
        zorder=4,
        gid="best",
        **(style if across.stepped else {"marker": ".", "linestyle": "none"} if up.stepped else {}),
    )
    runs = result.space.encode(result.counted_trials[result.counted_trials["status"] == "ok"])
    z = runs[:, np.isin(result.space.names, result.context)]
    shown = cut.near(z) & cut.shows(z) & result.space.active(runs)[:, up.index]
    marks = RUN._replace(size=3.5).draw(
        panel, across.place(z[shown, across.index]), up.place(runs[shown, up.index])
    )
    up.format_axis(panel, "y")
    return [("best", line), ("may be as good", Patch(color=_STYLE.tint)), *marks]


def _draw_value(panel: Axes, result: Decisions, cut: Slice, name: str) -> Legend:
    table = result.predict(cut.points)
    (places, mean), (_, low), (_, high) = (cut.outline(table[c]) for c in ("mean", "low", "high"))
    band = panel.fill_between(places, low, high, color=_STYLE.tint, gid="interval")
    (line,) = panel.plot(places, mean, color=BLUE, gid="mean")
    return [("under the best decision", line), ("90% interval", band)]
