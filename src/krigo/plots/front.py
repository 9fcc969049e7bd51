"""The pictures of a trade-off."""

from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from krigo.checks import check_choice
from krigo.optimize import Front
from krigo.plots.canvas import BLUE, GREY, Canvas, Legend, literal
from krigo.plots.optimize.marks import INFEASIBLE, RECOMMENDED, Mark

_UNDOMINATED = Mark("undominated", "o", BLUE, 7, layer=4)
_DOMINATED = Mark("dominated", "o", GREY, 4.5)
_COMPROMISE = RECOMMENDED._replace(label="compromise")


def plot_front(front: Front, kind: str = "front", *, ax: Axes | None = None) -> Figure:
    check_choice("kind", kind, ["front", "progress"])
    if not front.has_model:
        raise ValueError("there is nothing to plot: no run has succeeded")
    if kind == "progress":
        canvas, progress = Canvas.single(ax), front.progress
        (panel,) = canvas.panels
        panel.step(progress.index, progress, where="post", color=BLUE, marker="o", markevery=[-1])
        panel.set(xlabel="trial", ylabel="hypervolume")
        panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        return canvas.figure
    pairs = list(combinations(front.objectives, 2))
    canvas = Canvas.grid(len(pairs)) if ax is None else Canvas.single(ax)
    legends = [
        _draw_pair(own, front, *pair) for own, pair in zip(canvas.panels, pairs, strict=False)
    ]
    canvas.legend(legends[0])
    return canvas.figure


def _draw_pair(panel: Axes, front: Front, across: str, up: str) -> Legend:
    points, best = front.points, front.best()
    others = front.tried.drop(index=points.index)
    is_feasible = others.iloc[:, -1].to_numpy(bool)
    groups = {
        _UNDOMINATED: points,
        _DOMINATED: others[is_feasible],
        INFEASIBLE: others[~is_feasible],
    }
    legend: Legend = []
    for mark, rows in groups.items():
        legend += mark.draw(panel, rows[across].to_numpy(float), rows[up].to_numpy(float))
    if best is not None:
        legend += _COMPROMISE.draw(panel, [best[across]], [best[up]])
    for name, other, side in [(across, up, "x"), (up, across, "y")]:
        if f"{name} low" in points:
            ends = points[other], points[f"{name} low"], points[f"{name} high"]
            (panel.hlines if side == "x" else panel.vlines)(*ends, BLUE, alpha=0.3)
        better = "lower" if front.objectives[name] == "min" else "higher"
        panel.set(**{f"{side}label": f"{literal(name)} ({better} is better)"})
        # Far worse runs would squash the front into a corner.
        if width := len(points) > 2 and np.ptp(points[name]):
            low, high = np.clip(
                (panel.get_xlim if side == "x" else panel.get_ylim)(),
                points[name].min() - width * (0.1 if better == "lower" else 1),
                points[name].max() + width * (1 if better == "lower" else 0.1),
            )
            panel.set(**{f"{side}lim": (low, high)})
    return legend
