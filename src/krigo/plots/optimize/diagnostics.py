"""What the objective's model leans on, and how well it predicts."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from krigo.gp.normal import FAR
from krigo.plots.canvas import Canvas, Legend
from krigo.plots.optimize.marks import RUN, Mark, Marks
from krigo.plots.optimize.ruler import Ruler
from krigo.plots.palette import BLUE, GREY, RED
from krigo.plots.text import literal

_MOST_BARS = 25
_OUTLIER = Mark(f"over {FAR} sd off", "D", RED)


def plot_importance(marks: Marks, ax: Axes | None) -> tuple[Canvas, Legend]:
    importance = marks.optimum.importance
    shown = importance.head(_MOST_BARS)
    canvas = Canvas.single(ax)
    (panel,) = canvas.panels
    bars = panel.barh(range(len(shown)), shown, color=BLUE)
    panel.bar_label(bars, fmt="{:.0%}", padding=3, fontsize="small")
    panel.set_yticks(range(len(shown)), [literal(name) for name in shown.index])
    panel.set(
        xlabel=f"share of the variation in {literal(marks.optimum.objective)} that involves it",
        xlim=(0, 1.1 * shown.max() or 1.0),
        ylim=(len(shown) - 0.5, -0.5),
    )
    panel.xaxis.set_major_formatter(PercentFormatter(1.0))
    if len(shown) < len(importance):
        canvas.title(f"the first {len(shown)} of {len(importance)} variables")
    return canvas, []


def plot_fit(marks: Marks, ax: Axes | None) -> tuple[Canvas, Legend]:
    optimum = marks.optimum
    table = optimum.leave_one_out()
    if len(table) < 2:
        raise ValueError("the fit can be checked once two points have a value")
    # These are the last columns. A variable may have taken one of their names.
    value, predicted, z = table.iloc[:, -3:].to_numpy(float).T
    canvas = Canvas.single(ax)
    (panel,) = canvas.panels
    far = np.abs(z) > FAR
    legend = RUN.draw(panel, value[~far], predicted[~far])
    legend += _OUTLIER.draw(panel, value[far], predicted[far])

    ruler = Ruler.of(np.append(value, predicted), "high" if optimum.maximize else "low")
    (line,) = panel.plot(*[[ruler.low, ruler.high]] * 2, color=GREY, linewidth=1)
    ruler.dress(panel, "x")
    ruler.dress(panel, "y")
    panel.set(xlabel=literal(optimum.objective), ylabel="predicted from the other runs")
    return canvas, [*legend, ("perfect prediction", line)]
